import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtree.model.packing import narrowed, packed, unpacked

EDGES = [sign * 2**power + step for sign in (1, -1) for power in (0, 7, 8, 15, 16, 30) for step in (-1, 0)]
REALS = [0.5, -0.0, 0.1, 1e-45, 2.0**51, -(2.0**52), 2.0**64, 1e39, 1e308, np.inf, -np.inf, np.nan]


def naive_narrowest(array):
    with np.errstate(all="ignore"):
        for dtype in map(np.dtype, ["i1", "u1", "i2", "u2", "f4"]):
            restores = array.astype(dtype).astype(array.dtype).tobytes() == array.tobytes()
            if restores and np.can_cast(dtype, array.dtype) and dtype.itemsize < array.itemsize:
                return array.astype(dtype)
    return array


@given(st.data(), st.sampled_from([np.int32, np.int64, np.float64]), st.integers(64, 400))
def test_an_array_takes_the_smallest_type_that_restores_every_bit(data, dtype, size):
    array = np.zeros(size, dtype)
    odd_ones = st.sampled_from(EDGES + (REALS if dtype is np.float64 else []))
    for place, value in data.draw(st.lists(st.tuples(st.integers(0, size - 1), odd_ones), max_size=3)):
        array[place] = value
    name, content = narrowed(packed(array))
    assert (name, content) == packed(naive_narrowest(array))
    unaligned = memoryview(b"\0" + content)[1:]
    assert unpacked((name, unaligned), dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
@pytest.mark.parametrize(
    "stored", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", "U3", "M8[D]"]
)
def test_any_stored_type_widens_if_that_is_safe_and_is_refused_otherwise(stored, dtype):
    array = np.arange(5).astype(stored)
    if np.can_cast(array.dtype, dtype):
        assert unpacked(packed(array), dtype).tobytes() == array.astype(dtype).tobytes()
    else:
        with pytest.raises(TypeError):
            unpacked(packed(array), dtype)


@pytest.mark.parametrize("stored", ["|b1", "|u1"])
def test_any_byte_but_zero_becomes_a_proper_true(stored):
    assert unpacked((stored, b"\0\1\2\xff"), np.bool_).tobytes() == b"\0\1\1\1"
