import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from dtree.table import Kind, infer
from tests.table.reading import column_of, fit, frame, matrix, read, schema_of

nan = np.nan
DATES = pd.date_range("2021-01-01 09:30", periods=30, freq="5D")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["02134", "10001", "94110"], ("02134", "10001", "94110")),
        (["10", "2", "3+"], ("2", "10", "3+")),
        (["NA", "ZA", "None"], ("NA", "None", "ZA")),
        ([" a", "a ", "b\t"], ("a", "b")),
        (["caf\u00e9", "cafe\u0301"], ("cafe\u0301",)),
        (["New\u00a0York", "New York", "\uff2eew York", "New York\u200b"], ("New York",)),
        (["a\0b", "a\0c"], ("a\0b", "a\0c")),
        ([1, "1", 1.0, "x", True], ("1", "True", "x")),
        (["1_000", "0x10"], ("0x10", "1_000")),
        (["2021-02-30", "2021-03-01"], ("2021-02-30", "2021-03-01")),
    ],
)
def test_other_text_is_a_category(values, levels):
    schema = schema_of(values)
    assert schema.columns[0].levels == levels
    assert set(read(schema, values)) == set(range(len(levels)))


@pytest.mark.parametrize(
    "values",
    [
        [f"{code:05d}" for code in range(0, 90_000, 3000)] + ["unknown"],
        [f"{low}-{low + 4}" for low in range(0, 100, 5)],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABC"],
        [f"10.0.{net}.1" for net in range(20)],
        [f"{year}-{(year + 1) % 100:02d}" for year in range(2005, 2025)],
        [str(17_000 + i) for i in range(15)] + [f"PC {i}" for i in range(5)],
    ],
)
def test_codes_made_of_digits_are_a_category(values):
    assert column_of(values * 3).kind is Kind.CATEGORY


@pytest.mark.parametrize("stray", ["?", "n/a", "-", "#DIV/0!", "<5", "1,5", "12O", "2021-01-01", "05"])
@pytest.mark.parametrize("repeats", [1, 10])
def test_a_stray_among_numbers_is_named(stray, repeats):
    values = [str(i + 0.5) for i in range(60)] * repeats + [stray]
    with pytest.raises(
        ValueError, match=rf"'x'.*row {60 * repeats} holds '{re.escape(stray)}'.*categorical_f"
    ):
        column_of(values)


@pytest.mark.parametrize(
    "values",
    [
        *(
            [spelling.format(i) for i in range(10, 40)]
            for spelling in [
                *["{},5", "{},000.50", "{}.000,50", "1 0{}", "1'0{}", "1,{},000", "${}", "-${}.50", "{} €"],
                *["{}%", "{},5 %", "({})", "{}-", "\u2212{}", "{} kg", "{}kg", "1,5E+{}", "'{}", "09:{}"],
            ]
        ),
        *(
            list(DATES.strftime(spelling))
            for spelling in [
                *["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%d %b %Y"],
                *["%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S EST"],
            ]
        ),
        [*DATES.strftime("%Y-%m-%d"), "0000-00-00"],
        [*DATES, "soon"],
        [*range(12), "?", "-", "unknown"],
    ],
    ids=lambda values: str(values[0]),
)
def test_numbers_and_dates_in_other_spellings_are_never_a_silent_category(values):
    with pytest.raises(ValueError, match="'x' looks like numbers or dates"):
        column_of(values * 3)
    assert len(column_of(values, categorical_features=["x"]).levels) == len(values)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["10", "9"]),
        pl.Series(["10", "9"], dtype=pl.Categorical),
        pa.array(["10", "9"]).dictionary_encode(),
    ],
)
def test_a_declared_category_of_digits_stays_a_category(values):
    assert column_of(values).levels == ("9", "10")


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["L", "S"], categories=["S", "M", "L"], ordered=True),
        pl.Series(["L", "S"], dtype=pl.Enum(["S", "M", "L"])),
        pa.DictionaryArray.from_arrays([2, 0], ["S", "M", "L"], ordered=True),
    ],
)
def test_an_ordered_category_keeps_its_order(values):
    schema = schema_of(values)
    assert schema.n_levels.tolist() == [0]
    assert_array_equal(read(schema, ["S", "M", "L"]), [0, 1, 2])


@pytest.mark.parametrize(
    ("n_values", "n_distinct", "kind"),
    [(49, 49, Kind.CATEGORY), (50, 25, Kind.CATEGORY), (50, 26, Kind.IGNORED), (99, 50, Kind.IGNORED)],
)
@pytest.mark.parametrize("dtype", ["string", "category"])
@pytest.mark.filterwarnings("ignore:These columns are ignored")
def test_identifiers_are_over_half_distinct_among_fifty_values(n_values, n_distinct, kind, dtype):
    values = pd.array([f"id{i % n_distinct}" for i in range(n_values)] + [None] * 100, dtype)
    assert column_of(values).kind is kind
    assert column_of(values, categorical_features=[0]).kind is Kind.CATEGORY


def test_ignored_columns_keep_their_place_and_share_one_warning():
    X = pd.DataFrame({"name": [f"n{i}" for i in range(99)], "age": 1, "zip": [f"0{i}" for i in range(99)]})
    with pytest.warns(UserWarning, match="'name', 'zip'") as caught:
        data = fit(X)
    assert len(caught) == 1
    assert "dtree/table" not in caught[0].filename.replace("\\", "/")
    assert data.schema.ignored == (0, 2)
    assert data.table.column(0).strides == (0,)
    assert_array_equal(matrix(data.schema.read(X.assign(name="new"))), [[nan, 1, nan]] * 99)


def test_levels_that_differ_in_case_stay_apart_with_a_warning():
    with pytest.warns(UserWarning, match="'Oslo', 'oslo' in column 'x'"):
        assert column_of(["Oslo", "oslo", "Bath"]).levels == ("Bath", "Oslo", "oslo")


@pytest.mark.parametrize(
    "parameter", [["code"], [1], np.array([1]), [False, True, False], pd.Index(["code"])]
)
def test_categorical_features_adds_columns(parameter):
    X = pd.DataFrame({"age": [1, 2, 3], "code": [30, nan, 4], "town": ["a", "b", "c"]})
    schema = fit(X, categorical_features=parameter).schema
    assert [column.levels for column in schema.columns] == [(), (4, 30), ("a", "b", "c")]


@pytest.mark.parametrize("parameter", [None, "from_dtype", []])
def test_dtypes_declare_categories_whatever_the_parameter(parameter):
    assert column_of(pd.Categorical([5, 6]), categorical_features=parameter).levels == (5, 6)


@pytest.mark.parametrize("parameter", ["x", 0, [1], [-1], ["y"], [True, False], [0.0], [0, "x"]])
def test_impossible_categorical_features_are_refused(parameter):
    with pytest.raises(ValueError, match="categorical_features"):
        column_of([1, 2], categorical_features=parameter)


def test_names_in_categorical_features_need_named_columns():
    with pytest.raises(ValueError, match="without feature names"):
        fit(np.ones((2, 1)), categorical_features=["feature_0"])


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(infer, "MAX_LEVELS", 2)
    with pytest.raises(ValueError, match="'x' has more than 2 levels"):
        column_of(["a", "b", "c"])


LARGE = [1_700_000_000_000_000_000 + step for step in range(20)]


@pytest.mark.parametrize(
    "values",
    [
        np.array(LARGE),
        -np.array(LARGE)[::-1],
        np.array(LARGE, np.uint64) + np.uint64(2**63),
        pd.array(LARGE, "Int64"),
        LARGE,
        list(map(str, LARGE)),
        np.array(LARGE, "M8[ns]"),
        pl.Series(LARGE).cast(pl.Datetime("ns")),
        pl.Series(LARGE).cast(pl.Duration("ns")),
        list(pd.to_datetime(LARGE)),
        list(map(str, pd.to_datetime(LARGE))),
        [dt.datetime(9999, 12, 31, microsecond=step) for step in range(20)],
    ],
)
def test_values_beyond_float64_stay_distinct(values):
    data = fit(frame(values))
    numbers = data.table.column(0)
    assert (np.diff(numbers) > 0).all()
    assert_array_equal(read(data.schema, values), numbers)


@pytest.mark.parametrize("container", [list, pd.DataFrame, lambda rows: np.array(rows, object)])
def test_large_integers_stay_distinct_beside_floats(container):
    rows = [[large, 0.5] for large in LARGE]
    data = fit(container(rows))
    assert_array_equal(np.diff(data.table.column(0)), 1)
    assert_array_equal(matrix(data.schema.read(container(rows[3:4]))), matrix(data.table)[3:4])


def test_values_that_cannot_stay_distinct_bring_a_warning():
    with pytest.warns(UserWarning, match="'feature_0'.*float64"):
        fit(np.array([[0], [2**62], [2**62 + 1]]))


def test_rows_of_weight_zero_decide_nothing():
    X = pd.DataFrame(
        {
            "number": ["1", "2", "?", "7"],
            "town": ["a", "b", "c", "b"],
            "stamp": ["2020-01-01", "2020-01-02", [], None],
            "late": [None, None, "x", "y"],
        }
    )
    data = fit(X, [1, 2, 0, 0])
    assert data.schema == fit(X[:2]).schema
    assert_array_equal(matrix(data.table)[2:], [[nan] * 4, [7, 1, nan, nan]])


def test_a_given_schema_is_reused():
    schema = schema_of(["a", "b", "c"])
    data = fit(frame(["c", "b", "new"]), [1, 1, 0], schema=schema)
    assert data.schema is schema
    assert_array_equal(data.table.column(0), [2, 1, nan])
