"""The quick ways to read plain numbers agree with the general one."""

import pickle
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from dtree.table import Column, Kind, Schema
from dtree.table.convert import to_number
from dtree.table.row import convert_row
from tests.table.reading import fit, matrix

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]


def extremes(dtype):
    if dtype == "?":
        return np.array([False, True, True])
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    return np.array([limits.min, limits.max, limits.max // 3], dtype)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_short_frame_of_any_two_numeric_types_is_rounded_no_more_than_float64_does(container):
    schema = Schema.of_numbers(2, ["a", "b"])
    for first, second in combinations_with_replacement(DTYPES, 2):
        a, b = extremes(first), extremes(second)
        expected = np.column_stack([a.astype(float), b.astype(float)])
        assert_array_equal(matrix(schema.read(container({"b": b, "extra": b, "a": a}))), expected)


def test_a_null_among_integers_is_missing():
    X = pl.DataFrame(
        {"a": pl.Series([2**31 - 1, None], dtype=pl.Int32), "b": pl.Series([None, 1], dtype=pl.Int8)}
    )
    assert_array_equal(matrix(Schema.of_numbers(2, "ab").read(X)), [[2**31 - 1, np.nan], [np.nan, 1]])


def test_a_row_is_converted_as_each_of_its_values_alone():
    values = [
        0.1,
        -1.0,
        -1,
        2**53 + 1,
        2**63 - 1,
        -(2**63),
        2**63,
        10**400,
        True,
        None,
        "2.5",
        np.float32(0.1),
    ]
    assert_array_equal(convert_row([to_number] * len(values), values), list(map(to_number, values)))


def test_the_columns_of_an_array_are_stored_as_their_count():
    schema = fit(np.zeros((2, 5_000))).schema
    assert len(pickle.dumps(schema)) < 300
    assert schema.to_json()["columns"] == 5_000
    spelled_out = Schema(tuple(Column(f"feature_{position}") for position in range(5_000)))
    for copy in pickle.loads(pickle.dumps(schema)), Schema.from_json(schema.to_json()):
        assert copy == spelled_out
        assert hash(copy) == hash(spelled_out)
        assert_array_equal(copy.n_levels, spelled_out.n_levels)
        assert [copy.positions_of(kind) for kind in Kind] == [spelled_out.positions_of(kind) for kind in Kind]


@pytest.mark.parametrize("count", [0, -1, 2**20 + 1, True, 2.0])
def test_an_impossible_count_of_columns_is_refused(count):
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_json({"named": False, "text_names": True, "columns": count})
