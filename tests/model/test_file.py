import datetime
import enum
import io
import os
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dtree
from dtree.model import container
from tests.model.damage import damaged, opened, packed, refuse_or_use, saved, sealed, sound_files, unpacked
from tests.model.models import KINDS, combined, random_model, rows


def loaded(content):
    return dtree.load(io.BytesIO(content))


SMALL = saved(random_model(*KINDS["binary"], n_trees=2, n_splits=4))


@pytest.mark.parametrize("kind", KINDS)
def test_every_bit_of_every_tree_comes_back(kind, tmp_path):
    model = random_model(*KINDS[kind], combine="mean" if KINDS[kind][0] is None else "vote")
    model.trees[0].summaries.weight[0] = -0.0
    model.save(tmp_path / "model.dtree")
    twin = dtree.load(str(tmp_path / "model.dtree"))
    for ours, theirs in zip(model.trees, twin.trees, strict=True):
        assert ours[2:] == theirs[2:]
        for array, other in zip(ours.splits + ours.summaries, theirs.splits + theirs.summaries, strict=True):
            assert array is other is None or (array.dtype, array.tobytes()) == (other.dtype, other.tobytes())
    assert twin.schema == model.schema
    assert combined(twin, rows()).tobytes() == combined(model, rows()).tobytes()
    assert saved(twin) == saved(model)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([0.5, 2], np.float32),
        np.array(["", "naïve 🌳"], "U20"),
        np.array([b"a", b"\xff"]),
        np.array(["2024-01-01", "2024-01-02"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
        np.array(["1", "\ud800"], object),
        np.array([True, 10**30, 2.5, b"x", Decimal("1.10")], object),
        np.array([datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)], object),
        np.array([datetime.time(9, 30), datetime.timedelta(days=-1, microseconds=1)], object),
    ],
    ids=lambda labels: f"{labels.dtype} {type(labels[0]).__name__}",
)
def test_labels_come_back_with_their_types(labels):
    classes = loaded(saved(random_model([labels]))).classes_
    assert classes.dtype == labels.dtype
    assert [repr(label) for label in classes] == [repr(label) for label in labels]


def test_a_label_that_needs_code_to_load_is_refused_by_name():
    with pytest.raises(TypeError, match=r"Plan.*pickle"):
        saved(random_model([np.array(list(enum.Enum("Plan", "basic pro")), object)]))


def test_every_truncation_and_every_changed_byte_is_an_error():
    for index in range(len(SMALL)):
        changed = bytearray(SMALL)
        changed[index] ^= 1 << index % 8
        for content in [SMALL[:index], changed]:
            with pytest.raises(ValueError, match=r"damaged|not a dtree model|empty"):
                loaded(content)


def test_a_newer_file_says_to_upgrade():
    header, body = opened(SMALL)
    with pytest.raises(ValueError, match=rf"version {container.VERSION + 1}.*Upgrade"):
        loaded(sealed(header | {"version": container.VERSION + 1}, body))


def test_a_pickle_is_recognised_and_not_run():
    with pytest.raises(ValueError, match="looks like a pickle"):
        loaded(pickle.dumps(random_model()))


def assert_refused_or_usable(content):
    try:
        model = loaded(content)
    except ValueError as error:
        message = str(error)
    else:
        message = "model file"
        for _ in range(2):  # once for each layout
            assert model.apply(rows(5)).shape == (5, len(model.trees))
        assert len(model.predict(rows(5))) == 5
    assert "model file" in message


@settings(max_examples=600)
@given(
    st.lists(
        st.tuples(st.integers(0, len(opened(SMALL)[1]) - 1), st.integers(0, 255)), min_size=1, max_size=3
    )
)
def test_wrong_arrays_under_a_right_checksum_never_crash(changes):
    header, body = opened(SMALL)
    for index, value in changes:
        body[index] = value
    assert_refused_or_usable(sealed(header, body))


@pytest.mark.parametrize(
    "wrong", [None, -1, 0, 2**70, 1.5, True, "", "|O", "<U999999999999", "<f8", [], [[]], {}]
)
def test_a_wrong_header_under_a_right_checksum_never_crashes(wrong):
    header, body = opened(SMALL)
    for part in [header, *header["arrays"]]:
        for key, right in list(part.items()):
            part[key] = wrong
            assert_refused_or_usable(sealed(header, body))
            part[key] = right


@pytest.fixture(scope="module")
def files():
    return sound_files()


def test_every_kind_of_model_with_changes_under_a_right_checksum_is_refused_or_usable(files):
    assert all(map(refuse_or_use, files.values()))
    outcomes = {refuse_or_use(damaged(content, seed)) for content in files.values() for seed in range(20)}
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["n_rows", "weight"])
def test_a_root_smaller_than_its_children_is_refused(files, name):
    header, arrays = unpacked(files["version_1_median_tree"])
    arrays[name] = arrays[name].copy()
    arrays[name][0] = 0
    with pytest.raises(ValueError, match=r"damaged.*than its root"):
        loaded(packed(header, arrays))


@pytest.mark.parametrize("dtype", ["<U1", "|S4", "<M8[s]", "<m8[s]"])
def test_text_or_times_in_place_of_numbers_are_refused(files, dtype):
    header, arrays = unpacked(files["shallow"])
    for name in arrays.keys() - {item for item in header["classes"] or [] if isinstance(item, str)}:
        wrong = np.frombuffer(b"\xff" * (max(len(arrays[name]), 1) * np.dtype(dtype).itemsize), dtype)
        with pytest.raises(ValueError, match="damaged"):
            loaded(packed(header, arrays | {name: wrong}))


@pytest.mark.parametrize(
    ("name", "array", "number"),
    [
        ("entropy", "threshold", 1e300),  # a date
        ("version_1_median_tree", "threshold", 40),  # an ordered category
        ("version_1_median_tree", "threshold", -np.inf),
        ("entropy", "values", 1e308),  # a class's share
        ("entropy", "values", -0.5),
        ("shallow", "values", np.nan),
        ("shallow", "base", np.inf),
        ("shallow", "weight", -1),
        ("shallow", "n_rows", -1),
    ],
)
def test_a_number_that_no_fit_produces_is_refused(files, name, array, number):
    header, arrays = unpacked(files[name])
    wrong = np.full(len(arrays[array]), number, np.int32 if array == "n_rows" else np.float64)
    arrays[array] = np.where(np.isnan(arrays[array]), np.nan, wrong) if array == "threshold" else wrong
    with pytest.raises(ValueError, match=r"damaged.*The model holds"):
        loaded(packed(header, arrays))


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(failure, tmp_path, monkeypatch):
    def fail(descriptor):
        raise failure

    path = tmp_path / "model.dtree"
    path.write_bytes(SMALL)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        random_model().save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == SMALL


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and permission bits")
def test_saving_again_keeps_a_link_and_a_private_mode(tmp_path):
    target, link = tmp_path / "first", tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target)
    loaded(SMALL).save(link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (SMALL, 0o600)


def test_a_missing_folder_is_reported_with_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"mine\.dtree"):
        random_model().save(tmp_path / "absent" / "mine.dtree")


def test_a_text_file_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="'wb'"):
        random_model().save(io.StringIO())
    with pytest.raises(TypeError, match="'rb'"):
        dtree.load(io.StringIO())


def test_loading_and_predicting_import_only_numpy(tmp_path):
    model = random_model(n_trees=100)
    model.save(tmp_path / "model.dtree")
    program = (
        "import sys, numpy, dtree; model = dtree.load(sys.argv[1]); print(model.predict_one([0, 0, 0]));"
        "model.predict(numpy.zeros((100, 3)));"
        "print({'sklearn', 'pandas', 'scipy', 'narwhals', 'joblib'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.dtree"], text=True)
    assert_array_equal(output.split(), [repr(model.predict_one([0, 0, 0])), "set()"])
