import datetime as dt
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import dtree
from dtree.table import Kind, read_training_data
from dtree.table.frames import FEW_POLARS_ROWS
from dtree.table.limits import MAX_COLUMNS, MAX_ROWS
from tests.table.reading import FRAMES, fit, frame, matrix, read

nan = np.nan
DAY = 86_400e6
DATA = {
    "town": ["Oslo", None, "Bath", "Oslo"],
    "age": [30, 41, None, 7],
    "height": [1.5, None, 0.1, 2.0],
    "member": [True, False, None, True],
    "joined": [dt.datetime(1970, 1, 2), None, dt.datetime(1969, 12, 31), dt.datetime(1970, 1, 1, 12)],
    "wait": [dt.timedelta(seconds=1), dt.timedelta(days=-1), None, dt.timedelta(0)],
}
EXPECTED = [
    [1, 30, 1.5, 1, DAY, 1e6],
    [nan, 41, nan, 0, nan, -DAY],
    [0, nan, 0.1, nan, -DAY, nan],
    [1, 7, 2.0, 1, DAY / 2, 0],
]
CONTAINERS = FRAMES | {
    "lists": lambda data: [list(row) for row in zip(*data.values(), strict=True)],
    "tuples": lambda data: tuple(zip(*data.values(), strict=True)),
    "object array": lambda data: np.array(list(data.values()), object).T,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas on arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "record batch": pa.record_batch,
    "arrow in chunks": lambda data: pa.concat_tables([pa.table(data)[:1], pa.table(data)[1:]]),
    "narwhals": lambda data: nw.from_native(pl.DataFrame(data)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_same_data_in_any_container_gives_the_same_table(container):
    X = CONTAINERS[container](DATA)
    data = fit(X)
    kinds = [Kind.CATEGORY, Kind.NUMBER, Kind.NUMBER, Kind.NUMBER, Kind.DATE, Kind.DURATION]
    assert [column.kind for column in data.schema.columns] == kinds
    assert data.schema.n_levels.tolist() == [2, 0, 0, 0, 0, 0]
    assert_array_equal(matrix(data.table), EXPECTED)
    assert_array_equal(matrix(fit(pd.DataFrame(DATA)).schema.read(X)), EXPECTED)


NUMBERS = [1, None, 3]
TEXT = ["b", None, "a"]
DATES = [dt.date(1970, 1, 2), None, dt.date(1970, 1, 4)]
TIMES = [dt.time(0, 0, 1), None, dt.time(0, 0, 3)]
DECIMALS = [Decimal(1), None, Decimal("3.0")]
COLUMNS = [
    *[
        (values, Kind.NUMBER, [1, nan, 3])
        for values in [
            *(pd.array(NUMBERS, t) for t in ["Int8", "UInt64", "Float32", "float16", "int16[pyarrow]"]),
            *(pl.Series(NUMBERS, dtype=t) for t in [pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Object]),
            *(pa.array(NUMBERS, t) for t in [pa.uint8(), pa.int64(), pa.float32()]),
            pd.arrays.SparseArray([1, nan, 3]),
            DECIMALS,
            pl.Series(DECIMALS),
            pa.array(DECIMALS),
            [np.int8(1), pd.NA, " 3e0 "],
            ["1", " ", b"3"],
            [True, pd.NaT, np.float32(3)],
            ["1", "nan", "3."],
            [1.0, Decimal("NaN"), pa.scalar(3)],
        ]
    ],
    *[
        (values, Kind.CATEGORY, [1, nan, 0])
        for values in [
            *(pd.array(TEXT, t) for t in [object, "string[python]", "string[pyarrow]", "category"]),
            pd.Categorical(TEXT, categories=["z", "b", "a"]),
            pd.array(TEXT, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
            *(pl.Series(TEXT, dtype=t) for t in [pl.String, pl.Categorical, pl.Enum(["a", "b"])]),
            *(pa.array(TEXT, t) for t in [pa.string(), pa.large_string(), pa.binary()]),
            pa.chunked_array([pa.array(part).dictionary_encode() for part in (TEXT[:2], TEXT[2:])]),
            pa.array(TEXT).dictionary_encode(null_encoding="encode"),
            pd.Categorical([10, None, 9]),
            pd.cut([5, nan, 1], [0, 2, 9]),
            [" b\u00a0", "", "a"],
            ["b", np.datetime64("NaT", "s"), 7],
        ]
    ],
    *[
        (values, Kind.DATE, [DAY, nan, 3 * DAY])
        for values in [
            DATES,
            pl.Series(DATES),
            *(pa.array(DATES, t) for t in [pa.date32(), pa.date64()]),
            *(np.array(DATES, f"M8[{unit}]") for unit in ["s", "ms", "us", "ns"]),
            *(pl.Series(DATES).cast(pl.Datetime(unit)) for unit in ["ms", "ns"]),
            pl.Series(DATES).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone("Asia/Tokyo"),
            pd.to_datetime(DATES, utc=True).tz_convert("America/Lima"),
            pd.to_datetime(DATES).to_period("D"),
            pa.array([86_400, None, 259_200], pa.timestamp("s", "Asia/Tokyo")),
            ["1970-01-02", "", "1970-01-04T02:00+02:00"],
            [np.datetime64("1970-01-02"), "NaT", pd.Timestamp("1970-01-04 09:00", tz="Asia/Tokyo")],
        ]
    ],
    *[
        (values, Kind.DURATION, [1e6, nan, 3e6])
        for values in [
            TIMES,
            pl.Series(TIMES),
            pa.array(TIMES),
            pd.to_timedelta(NUMBERS, unit="s"),
            pl.Series([1000, None, 3000]).cast(pl.Duration("ms")),
            pa.array(NUMBERS, pa.duration("s")),
            [dt.timedelta(seconds=1), None, np.timedelta64(3000, "ms")],
        ]
    ],
    *[
        (values, Kind.EMPTY, [nan] * 3)
        for values in [
            [None, "", nan],
            np.full(3, nan),
            pd.Categorical([None] * 3),
            pl.Series([None] * 3),
            pl.Series([None] * 3, dtype=pl.String),
            pa.array([None] * 3),
            pa.array([None] * 3, pa.bool_()),
        ]
    ],
]


@pytest.mark.parametrize(("values", "kind", "expected"), COLUMNS)
def test_every_dtype_is_read_alike_at_fit_and_at_predict(values, kind, expected):
    data = fit(frame(values))
    assert data.schema.columns[0].kind is kind
    assert_array_equal(matrix(data.table)[:, 0], expected)
    assert_array_equal(read(data.schema, values), expected)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_long_polars_column_gets_the_codes_of_a_short_one(dtype):
    values = pl.Series(TEXT * FEW_POLARS_ROWS, dtype=dtype)
    assert_array_equal(fit(frame(values)).table.column(0), [1, nan, 0] * FEW_POLARS_ROWS)


def test_arrow_string_views_are_text():
    assert_array_equal(fit(frame(pa.array(TEXT, pa.string_view()))).table.column(0), [1, nan, 0])


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", ">i4", "u8", "f2", "<f4", ">f4", ">f8", "g", "O", "U4", "T"]
)
def test_arrays_of_any_dtype_become_native_floats(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]]).astype(dtype)
    X.flags.writeable = False
    data = fit(X)
    for table in (data.table, data.schema.read(X)):
        assert table.column(0).dtype in (np.float32, np.float64)
        assert_array_equal(matrix(table), [[0, 1], [1, 1], [1, 0]])


def test_a_misaligned_array_is_copied():
    X = np.frombuffer(b"\0" + np.arange(4.0).tobytes(), offset=1).reshape(2, 2)
    data = fit(X)
    for table in (data.table, data.schema.read(X)):
        assert table.columns.flags.aligned
        assert_array_equal(table.columns, [[0, 1], [2, 3]])


def test_masked_values_are_missing():
    X = np.ma.masked_equal([[1, -99], [-99, 4]], -99)
    data = fit(X)
    for table in (data.table, data.schema.read(X)):
        assert_array_equal(matrix(table), [[1, nan], [nan, 4]])


def test_fields_of_a_structured_array_are_named_columns():
    data = fit(np.array([("b", 2), ("a", 3)], dtype=[("town", "U4"), ("age", ">i2")]))
    assert data.schema.names == ("town", "age")
    assert_array_equal(matrix(data.table), [[1, 2], [0, 3]])


def test_anything_with_an_array_method_is_an_array():
    class Wrapped:
        def __init__(self, values):
            self.values = np.array(values)

        def __array__(self, dtype=None, copy=None):
            return self.values

    data = read_training_data(Wrapped([[1.0], [2.0]]), Wrapped([5, 6]), Wrapped([1, 2]), classify=True)
    assert_array_equal(matrix(data.table), [[1], [2]])
    assert_array_equal(data.weights, [1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_array_is_not_copied(dtype):
    X = np.ones((200, 6), dtype)[::2, ::-2]
    data = fit(X)
    assert data.table.columns is X
    assert data.schema.read(X).columns is X


@pytest.mark.parametrize("library", FRAMES)
def test_float_columns_of_a_frame_are_not_copied(library):
    X = FRAMES[library]({"a": np.arange(200.0), "b": np.ones(200, np.float32), "c": ["x", "y"] * 100})
    table = fit(X).table
    assert np.shares_memory(table.column(0), X["a"].to_numpy())
    assert np.shares_memory(table.column(1), X["b"].to_numpy())


def test_input_is_never_changed():
    X = pd.DataFrame({"a": [" x", "y", None], "b": [1.0, 2.0, nan]})
    y, weights, before = np.array([1.0, 2.0, nan]), np.ones(3), X.copy()
    read_training_data(X, y, weights, classify=False)
    pd.testing.assert_frame_equal(X, before)
    assert_array_equal(y, [1, 2, nan])
    assert_array_equal(weights, 1)


@pytest.mark.parametrize("X", [np.arange(6.0).reshape(3, 2), pd.DataFrame({"a": [0, 2, 4], "b": [1, 3, 5]})])
def test_take_selects_rows(X):
    table = fit(X).table.take(np.array([2, 0]))
    assert table.n_rows == 2
    assert_array_equal(matrix(table), [[4, 5], [0, 1]])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(2), ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "2D array"),
        ({"a": [1, 2]}, ValueError, "dict"),
        (np.ones((0, 3)), ValueError, "no rows"),
        (np.ones((2, 0)), ValueError, "no columns"),
        ([[1, 2], [3]], ValueError, "Row 1 of X has 1 values"),
        (np.ones((2, 1), complex), ValueError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j, 2j]}), ValueError, "Complex data not supported.*'z'"),
        (pd.DataFrame({"tags": ["a", ["b"]]}), TypeError, "list in row 1 of column 'tags'"),
        (pl.DataFrame({"tags": [[1], [2]]}), TypeError, "list in row 0 of column 'tags'"),
        ([[1.0], [{"a": 1}]], TypeError, "argument must be a string, a number"),
        (np.zeros(2, [("point", "f8", 3)]), TypeError, "list in row 0 of column 'point'"),
        (scipy.sparse.eye_array(2), TypeError, "sparse"),
        (pl.LazyFrame({"a": [1, 2]}), TypeError, "Collect"),
        (pd.DataFrame([[1, 2]] * 2, columns=["a", "a"]), ValueError, "duplicate columns named 'a'"),
        (np.broadcast_to(np.int8(0), (MAX_ROWS + 1, 1)), ValueError, "limit is 1,073,741,824"),
        (np.broadcast_to(np.int8(0), (2, MAX_COLUMNS + 1)), ValueError, "limit is 1,048,576"),
    ],
)
def test_what_is_not_a_table_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        read_training_data(X, [0, 1], classify=True)


def test_arrays_and_rows_need_only_numpy():
    program = (
        "import sys; from dtree.table import Schema, read_training_data;"
        "s = read_training_data([['a', '2020-01-01'], ['b', None]], [0, 1], classify=True).schema;"
        "s = Schema.from_json(s.to_json()); s.read([['a', None]] * 99); s.read_row(['B', '2021-01-01']);"
        "assert not {'narwhals', 'pandas', 'polars', 'pyarrow', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(dtree.__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0
