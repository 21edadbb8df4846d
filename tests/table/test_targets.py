import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from dtree.table import read_training_data
from dtree.table.limits import MAX_CLASSES

nan = np.nan
X = np.arange(3.0)[:, None]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize(
    "labels",
    [[" no", "yes"], ["01", "1"], [-1, 1], [3, 2**62 + 1], [False, True], [0.0, 2.0]],
    ids=str,
)
def test_labels_come_back_as_given(container, labels):
    data = read_training_data(X, container([labels[1], *labels]), classify=True)
    assert [(label, type(label)) for label in data.classes[0].tolist()] == [(v, type(v)) for v in labels]
    assert data.y.dtype == np.int32
    assert_array_equal(data.y, [[1], [0], [1]])


@pytest.mark.parametrize("dtype", ["U3", "S3", "O", "i1", "u8", "f4"])
def test_an_array_of_labels_keeps_its_dtype(dtype):
    y = np.array(["1", "2", "1"]).astype(dtype)
    assert read_training_data(X, y, classify=True).classes[0].dtype == dtype


def test_each_output_keeps_its_own_type_of_label():
    y = pd.DataFrame({"a": ["x", "y", "x"], "b": [7, 7, -1]})
    for given in (y, y.to_numpy().tolist()):
        data = read_training_data(X, given, classify=True)
        assert [classes.tolist() for classes in data.classes] == [["x", "y"], [-1, 7]]
        assert_array_equal(data.y, [[0, 1], [1, 1], [0, 0]])


def test_labels_that_differ_in_case_or_spaces_bring_a_warning():
    with pytest.warns(UserWarning, match="'Yes ', 'yes'"):
        assert len(read_training_data(X, ["yes", "Yes ", "no"], classify=True).classes[0]) == 3


@pytest.mark.parametrize(
    "y", [["1", " 2.5", "3"], pd.array([1, 2.5, 3], "Float32"), pd.Categorical([1, 2.5, 3])]
)
def test_a_regressor_takes_numbers_in_any_form(y):
    data = read_training_data(X, y, classify=False)
    assert data.y.dtype == np.float64
    assert_array_equal(data.y, [[1], [2.5], [3]])


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize(
    "y",
    [
        [1, nan, 2],
        ["1", nan, "2"],
        ["1", " ", "2"],
        [[1, 1], [1, None], [2, 2]],
        pd.array([True, None, False]),
        pd.Categorical([1, None, 2]),
        pl.Series([1, None, 2]),
        np.ma.masked_equal([1, 0, 2], 0),
    ],
)
def test_a_missing_target_names_its_row(y, classify):
    with pytest.raises(ValueError, match="missing value in row 1"):
        read_training_data(X, y, classify=classify)


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize("weights", [None, [nan, 1, 1, 5]])
def test_an_entirely_empty_row_weighs_nothing(classify, weights):
    table = pd.DataFrame({"a": [nan, 1, nan, nan], "b": [" ", "x", None, None]})
    data = read_training_data(table, pd.array([None, 4, 9, None], "Int64"), weights, classify=classify)
    assert_array_equal(data.weights, [0, 1, 1, 0])
    assert_array_equal(data.classes[0][data.y] if classify else data.y, [[4], [4], [9], [4]])


@pytest.mark.parametrize("container", [list, np.array])
def test_a_class_needs_no_weight(container):
    data = read_training_data(np.ones((4, 1)), container([1, 2, 3, 3]), [0, 1, 1, 0], classify=True)
    assert data.classes[0].tolist() == [1, 2, 3]
    assert_array_equal(data.y[:, 0], [0, 1, 2, 2])


@pytest.mark.parametrize(
    ("y", "classify", "message"),
    [
        (None, True, "y is None"),
        (5, True, "y should be a 1d array"),
        ([1, 2], True, "X has 3 rows, but y has 2"),
        (np.ones((3, 0)), False, "y has no columns"),
        ([0, 0.5, 1], True, "continuous.*0.5"),
        (["a", 1, "b"], True, "Unknown label type"),
        ([0, np.inf, 1], True, "infinity"),
        ([0, np.inf, 1], False, "infinity in row 1"),
        (["1", "nan", "2"], False, "missing value.*row 1"),
        (["1", "two", "3"], False, "row 1 holds 'two'.*classifier"),
        ([dt.date(2020, 1, 1)] * 3, False, "row 0 holds 2020-01-01"),
        (np.ones(3, complex), False, "Complex data not supported"),
    ],
)
def test_an_impossible_target_is_refused(y, classify, message):
    with pytest.raises(ValueError, match=message):
        read_training_data(X, y, classify=classify)


def test_a_table_of_empty_rows_is_refused():
    with pytest.raises(ValueError, match="nothing to fit"):
        read_training_data([[None]], [None], classify=True)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="limit is 65,536"):
        read_training_data(np.ones((MAX_CLASSES + 1, 1)), np.arange(MAX_CLASSES + 1), classify=True)


@pytest.mark.parametrize("weights", [2, [2, 2, 2], pd.Series([2, 2, 2], dtype="Int8"), np.full(3, 2, ">f4")])
def test_weights_become_float64(weights):
    read = read_training_data(X, [0, 1, 2], weights, classify=True).weights
    assert read.dtype == np.float64
    assert_array_equal(read, [2, 2, 2])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        *(([1, bad, 1], "row 1") for bad in [-1, nan, None, np.inf, "heavy"]),
        ([0, 0, 0], "zero"),
        ([1e308] * 3, "adds up"),
        ([1, 1], "has 2"),
        (np.ones((3, 2)), "1D"),
    ],
)
def test_impossible_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_training_data(X, [0, 1, 2], weights, classify=True)
