import datetime as dt
import io
import itertools
import warnings
from collections import defaultdict, namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dtree.table import Column, Kind, Schema
from tests.table.reading import FRAMES, fit, frame, matrix, read, schema_of

nan = np.nan
SIZES = [1, 3, 200]


@pytest.fixture
def people():
    return fit(pd.DataFrame({"Age": [30, 40], "owner's town ": ["Bath", "Oslo"]})).schema


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("n_rows", SIZES)
def test_columns_match_by_name_apart_from_case_and_spaces(people, library, n_rows):
    X = FRAMES[library]({"OWNER'S TOWN": ["Oslo"] * n_rows, "extra": [[1]] * n_rows, " age": [5] * n_rows})
    assert_array_equal(matrix(people.read(X)), [[5, 1]] * n_rows)


def test_an_exact_name_beats_a_similar_one(people):
    X = pd.DataFrame({"age": [1], "Age": [2], "owner's town ": ["Bath"]})
    assert_array_equal(matrix(people.read(X)), [[2, 0]])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["owner's town ", "b", "c"], "missing columns.*: 'Age'"),
        (["Age", "Age", "owner's town "], "duplicate columns named 'Age'"),
        (["age", "AGE", "owner's town "], "duplicate columns named 'Age'"),
    ],
)
def test_a_missing_or_duplicated_column_is_named(people, labels, message):
    with pytest.raises(ValueError, match=message):
        people.read(pd.DataFrame([[1, 2, 3]], columns=labels))


WITH_IDS = Schema(
    (Column("ID", Kind.IGNORED), Column("id"), Column("note", Kind.IGNORED), Column("age")), True
)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("n_rows", SIZES)
def test_a_frame_may_leave_ignored_columns_out(library, n_rows):
    X = FRAMES[library]({"age": [5] * n_rows, "id": [7] * n_rows})
    assert_array_equal(matrix(WITH_IDS.read(X)), [[nan, 7, nan, 5]] * n_rows)


@pytest.mark.parametrize(
    "row",
    [
        {"age": 5, "id": 7},
        {"AGE": 5, "id": 7, "note": "late"},
        pd.Series({"age": 5, "id": 7}),
        namedtuple("Row", "age id")(5, 7),
        ["x1", 7, "late", 5],
    ],
)
def test_a_row_may_leave_ignored_columns_out(row):
    assert_array_equal(WITH_IDS.read_row(row), [nan, 7, nan, 5])


def test_an_ignored_column_does_not_stand_in_for_one_that_is_needed():
    with pytest.raises(ValueError, match=r"fitted on: 'id'\. It has"):
        WITH_IDS.read_row({"ID": 3, "age": 5})


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("n_rows", SIZES)
def test_a_wide_frame_gives_the_columns_asked_and_is_still_checked_in_the_others(library, n_rows):
    values = np.arange(n_rows * 150).reshape(n_rows, 150)
    columns = {f"x{index}": values[:, index].astype([int, np.float32][index % 2]) for index in range(150)}
    schema, reordered = Schema.of_numbers(150, columns), dict(reversed(columns.items()))
    table = matrix(schema.read(FRAMES[library](reordered), asked=lambda: [3, 140]))
    assert_array_equal(table[:, [3, 140]], values[:, [3, 140]])
    assert np.isnan(table[:, 4]).all()
    with pytest.raises(ValueError, match="Column 'x4' held numbers"):
        schema.read(FRAMES[library](reordered | {"x4": ["four"] * n_rows}), asked=lambda: [3, 140])


def test_batches_that_share_a_category_dtype_each_get_their_own_codes_and_warnings():
    schema = schema_of(["a", "b", "c"])
    X = frame(pd.Categorical(["c", "a"] * 100 + ["new", "b"] * 100))
    other = frame(pd.Categorical(["c", "a"] * 100, categories=["c", "new", "b", "a"]))
    for _ in range(2):
        for batch in X[:200], X[:200], other:
            assert_array_equal(matrix(schema.read(batch))[:, 0], [2, 0] * 100)
        with pytest.warns(UserWarning, match="'new'"):
            assert_array_equal(matrix(schema.read(X[200:]))[:, 0], [nan, 1] * 100)


@pytest.mark.parametrize("values", [["c", None, "a"], ["c", "a"], [None]])
def test_a_long_polars_categorical_is_read_by_value(values):
    elsewhere = pl.Series([f"level {index}" for index in range(10_000)], dtype=pl.Categorical)
    X = frame(pl.Series(values * 5000, dtype=elsewhere.dtype))
    codes = [{"a": 0, "c": 2, None: nan}[value] for value in values]
    assert_array_equal(matrix(schema_of(["a", "b", "c"]).read(X))[:, 0], codes * 5000)


def test_a_name_that_resembles_two_is_neither():
    with pytest.raises(ValueError, match=r"missing columns.*'AB'"):
        Schema.of_numbers(2, ["ab", "AB"]).read(pd.DataFrame({"ab": [1], "Ab": [2]}))


@pytest.mark.parametrize("labels", [[0, 1], [2020, 2021], [("a", 1), ("a", 2)], ["a", 7]])
def test_labels_that_are_not_text_match_too(labels):
    X = pd.DataFrame([[1, 2]], columns=labels)
    schema = fit(X).schema
    assert schema.names is None
    assert_array_equal(matrix(schema.read(X[labels[::-1]])), [[1, 2]])
    assert_array_equal(schema.read_row(X.iloc[0].to_dict()), [1, 2])


def test_columns_without_names_match_by_position(people):
    assert_array_equal(matrix(people.read([[5, "Oslo"]])), [[5, 1]])
    assert_array_equal(matrix(people.read(pd.DataFrame([[5, "Oslo"]]))), [[5, 1]])
    assert_array_equal(matrix(Schema.of_numbers(2).read(pd.DataFrame({"b": [1], "a": [2]}))), [[1, 2]])
    with pytest.raises(ValueError, match="X has 3 features, but dtree is expecting 2 features"):
        Schema.of_numbers(2).read(np.ones((1, 3)))


@pytest.mark.parametrize(
    ("at_fit", "arriving", "codes"),
    [
        (["Bath", "Oslo"], [" OSLO ", "bath", "", None, pd.NA], [1, 0, nan, nan, nan]),
        (["007", "12", "A1"], [7, 12.0, np.int8(12)], [0, 1, 1]),
        (["007", "7", "x"], [7, "007"], [1, 0]),
        (["1.50", "x"], np.array([1.5, nan]), [0, nan]),
        (["TRUE", "FALSE", "maybe"], np.array([True, False]), [1, 0]),
        (["1", "True", "x"], [True, 1, 1.0], [1, 0, 0]),
        (pd.Categorical([3, 20]), ["20", " 3.0", 3.0], [1, 0, 0]),
        (pd.Categorical([False, True]), ["true", 0], [1, 0]),
        (pd.Categorical([3, 20]), pd.Categorical([20, None], categories=[99, 20]), [1, nan]),
        (pd.Categorical([dt.date(2020, 1, 1)]), ["2020-01-01T00:00", pd.Timestamp("2020-01-01")], [0, 0]),
        ([1.5, 2.5], ["007", "-1e3", "TRUE", "inf", "NaN", 10**400], [7, -1000, 1, np.inf, nan, np.inf]),
        ([1.5, 2.5], pd.Categorical(["4"], categories=["unused", "4"]), [4]),
        ([dt.date(2020, 1, 1)], np.full(2, nan), [nan, nan]),
        ([dt.date(2020, 1, 1)], ["1970-01-01 00:00:01.0000005", "1970-01", "1970-W01-4"], [1e6 + 0.5, 0, 0]),
        ([dt.timedelta(1)], ["0 days 00:00:01", "-1 day, 23:59:59", "-1 days +23:59:59"], [1e6, -1e6, -1e6]),
        ([None, None], ["text", 3, dt.date(2020, 1, 1)], [nan, 3, nan]),
    ],
)
def test_the_schema_decides_the_kind_whatever_arrives(at_fit, arriving, codes):
    assert_array_equal(read(schema_of(at_fit), arriving), codes)


def test_every_row_survives_being_a_csv_file_of_its_own():
    X = pd.DataFrame(
        {
            "zip": ["02134", "10001", None],
            "ticket": ["113803", "PC 17599", "1e3"],
            "flag": ["true", "false", "unsure"],
            "grade": pd.Categorical([1, None, 3]),
            "when": pd.to_datetime(["2021-03-04 05:06:07", None, "1999-01-01 00:00:00"]).tz_localize("CET"),
            "wait": pd.to_timedelta([1.5, -90_000, None], unit="s"),
        }
    )
    data = fit(X)
    for row in range(len(X)):
        alone = pd.read_csv(io.StringIO(X[row : row + 1].to_csv(index=False)))
        assert_array_equal(matrix(data.schema.read(alone))[0], matrix(data.table)[row])


def test_a_one_row_frame_reads_alike_whichever_dtypes_meet_in_it():
    columns = [
        *(np.array([1, 0], dtype) for dtype in ["?", "u1", "i8", "M8[s]", "m8[ns]"]),
        *(pd.array([1, None], dtype) for dtype in ["boolean", "Int8", "Float32", "int64[pyarrow]"]),
        *(pd.Categorical([level, None]) for level in [True, 1, 0.1, "a", pd.Timestamp("2020-01-01")]),
        np.array([0.1, nan], np.float32),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        pd.to_datetime(["2020-01-01", None]).tz_localize("CET"),
    ]
    for first, second in itertools.combinations_with_replacement(columns, 2):
        X = pd.DataFrame({"first": first, "second": second})
        data = fit(X)
        alone = [matrix(data.schema.read(X[row : row + 1]))[0] for row in range(2)]
        assert_array_equal(alone, matrix(data.table), str(X.dtypes))


@pytest.mark.parametrize("n_rows", SIZES)
def test_unseen_levels_are_missing_with_one_warning(n_rows):
    schema = fit(pd.DataFrame({"town": ["Bath", "Oslo"], "zip": ["01", "001"]})).schema
    with pytest.warns(UserWarning, match="'Pune' in column 'town'; 1 in column 'zip'") as caught:
        table = schema.read(pd.DataFrame({"town": ["Pune"] * n_rows, "zip": 1}))
    assert len(caught) == 1
    assert np.isnan(matrix(table)).all()


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize(
    ("at_fit", "value"),
    [
        (1.5, "n/a"),
        (1.5, "1_000"),
        (1.5, dt.date(2020, 1, 1)),
        (dt.date(2020, 1, 1), "03/04/2021"),
        (dt.date(2020, 1, 1), 20210304),
        (dt.timedelta(1), 5),
    ],
)
def test_a_value_that_cannot_be_converted_is_named(at_fit, value, n_rows):
    schema = schema_of([at_fit])
    with pytest.raises(ValueError, match=rf"Column 'x'.*row {n_rows - 1} holds '?{value}"):
        schema.read(frame([at_fit] * (n_rows - 1) + [value]))
    with pytest.raises(ValueError, match=rf"Column 'x'.*{value}"):
        schema.read_row([value])


def test_a_row_may_be_any_mapping_or_sequence():
    schema = fit(pd.DataFrame({"age": [30, 40], "town": ["Bath", "Oslo"]})).schema
    for row in [
        {"town": "Oslo", "age": 5, "extra": []},
        {"Town": "Oslo", "AGE": "5"},
        pd.Series({"town": "Oslo", "age": 5}),
        pd.Series([5, "Oslo"]),
        namedtuple("Row", "town age")("Oslo", 5),
        (5, "Oslo"),
        np.array([5, "Oslo"]),
    ]:
        assert_array_equal(schema.read_row(row), [5, 1])


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ({"Age": 1}, ValueError, "missing columns.*owner's town"),
        (defaultdict(float, Age=1), ValueError, "missing columns.*owner's town"),
        ([1], ValueError, "1 features"),
        ("ab", TypeError, "str"),
        (np.ones((2, 2)), TypeError, "flat sequence"),
        ([1, ["Bath"]], TypeError, "list.*owner's town"),
    ],
)
def test_a_malformed_row_is_refused(people, row, error, message):
    with pytest.raises(error, match=message):
        people.read_row(row)


MISSING = st.sampled_from([None, nan, pd.NA, pd.NaT, "", " "])
NUMBERS = st.one_of(st.integers(-(2**70), 2**70), st.floats(), st.booleans(), st.decimals(-9, 9, places=2))
ZONES = st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=-5))])
VALUES = st.sampled_from(
    [
        NUMBERS | st.floats().map(repr) | st.integers().map(str),
        NUMBERS,
        st.text("aA 01.", max_size=3) | st.integers(0, 11) | st.booleans(),
        st.datetimes(timezones=ZONES) | st.dates() | st.datetimes().map(dt.datetime.isoformat),
        st.datetimes().map(str) | st.dates().map(str),
        st.timedeltas(dt.timedelta(-99_999), dt.timedelta(99_999)),
    ]
).flatmap(lambda values: st.lists(values | MISSING, min_size=1, max_size=6))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(VALUES, st.booleans())
def test_a_row_reads_the_same_alone_in_a_batch_and_at_fit(values, declared):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(letter case|float64)")
        data = fit(frame(values), categorical_features=[declared])
    assert_array_equal(read(data.schema, values), data.table.column(0))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(-(2**62), 2**62), min_size=1, max_size=5),
    st.sampled_from(["i8", "M8[ns]", "m8[ns]"]),
)
def test_arrays_and_single_values_round_alike(integers, dtype):
    schema = schema_of(np.array([2**61, 2**61 + 1], dtype))
    values = np.array(integers, dtype)
    assert_array_equal(read(schema, values), [schema.read_row([value])[0] for value in values])
