"""Data frames, column by column. Text is factorised by the library that holds it, which is fastest."""

import weakref
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table.convert import as_floats
from dtree.table.raw import Coded, Raw, Typed, by_equality, factorize, from_objects, is_exact
from dtree.table.table import Floats

# Up to here, converting value by value beats the fixed cost of handling each column as an array.
FEW_ROWS = 64
# Up to here, a Python dict factorises text in less time than polars needs to plan the query.
FEW_POLARS_ROWS = 4096
# Up to here, copying a column into a matrix takes less time than getting hold of it as an array.
MATRIX_ROWS = 4096
_POLARS_FLOATS = {"Float32", "Float64"}
# Any mixture of these has a common type that rounds no value more than float64 would, with NaN for null.
_POLARS_NUMBERS = {*_POLARS_FLOATS, "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32"}
# A longer list of levels takes too much memory to keep beside the user's own.
_MOST_KEPT_LEVELS = 2**16

_lists: dict[int, list[Any]] = {}


class Source:
    """Rows and columns in some container."""

    labels: list[Any] | None = None
    shape: tuple[int, int]

    def column(self, position: int) -> Raw:
        raise NotImplementedError

    def few_rows(self) -> list[Any] | None:
        """Each row as a sequence of exact values, if that is the quicker way to read this source."""
        return None

    def as_numbers(self, floats_only: bool = False) -> Floats | None:
        """All values as one matrix, if they are plain numbers and that is the quicker way."""
        return None

    def can_select_numbers(self) -> bool:
        """Whether its types promise plain numbers everywhere, and it is quicker to `select` a few columns."""
        return False

    def select(self, positions: list[int]) -> "Source":
        raise NotImplementedError


class PandasFrame(Source):
    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.labels = frame, frame.shape, frame.columns.tolist()

    @cached_property
    def _series(self) -> list[Any]:
        return [series for _, series in self.frame.items()]

    def column(self, position: int) -> Raw:
        return from_pandas(self._series[position])

    def as_numbers(self, floats_only: bool = False) -> Floats | None:
        if 1 < self.shape[0] <= MATRIX_ROWS and self._has_only("f" if floats_only else "biuf"):
            return as_floats(self.frame.to_numpy(None if len(self._dtypes) == 1 else np.float64))
        return None

    def can_select_numbers(self) -> bool:
        """A short frame of one dtype mostly is a matrix already."""
        return (self.shape[0] > MATRIX_ROWS or len(self._dtypes) > 1) and self._has_only("biuf")

    def select(self, positions: list[int]) -> Source:
        return PandasFrame(self.frame.take(positions, axis=1))

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set(self.frame.dtypes.tolist())

    def _has_only(self, kinds: str) -> bool:
        return all(isinstance(dtype, np.dtype) and dtype.kind in kinds for dtype in self._dtypes)

    def few_rows(self) -> list[Any] | None:
        if self.shape[0] == 1 and (row := self._only_row()) is not None:
            return [row]
        return self.frame.to_numpy(dtype=object).tolist() if self.shape[0] <= FEW_ROWS else None

    def _only_row(self) -> list[Any] | None:
        """Several times quicker than `to_numpy`, but it gives all values one dtype, which may not do."""
        try:
            row = self.frame.iloc[0]
        except (TypeError, ValueError, OverflowError):
            return None
        if not isinstance(row.dtype, np.dtype):
            return None
        values = row.to_numpy()
        return values.tolist() if values.dtype == object or is_exact(values) else None


def from_pandas(series: Any) -> Raw:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufMm":
        return Typed(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(series.array.codes, _listed(dtype.categories), True, bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) or (isinstance(dtype, pd.StringDtype) and dtype.storage != "python"):
        import pyarrow as pa

        return from_arrow(pa.array(series.array))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Typed(series.array.tz_convert(None).to_numpy(), zoned=True)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return Typed(series.to_numpy(dtype.numpy_dtype, na_value=0), series.array.isna())
    if isinstance(dtype, pd.StringDtype):
        return from_objects(series.to_numpy(object, na_value=None).tolist())
    return from_objects(series.tolist())


def _listed(categories: Any) -> list[Any]:
    """The same list for as long as this index lives. It cannot change, and all parts of a frame share it."""
    if len(categories) > _MOST_KEPT_LEVELS:
        return categories.tolist()
    key = id(categories)
    if key not in _lists:
        _lists[key] = categories.tolist()
        weakref.finalize(categories, _lists.pop, key, None)
    return _lists[key]


class PolarsFrame(Source):
    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.labels = frame, frame.shape, frame.columns

    def column(self, position: int) -> Raw:
        return from_polars(self.frame.to_series(position))

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.frame.dtypes

    @cached_property
    def _type_names(self) -> set[str]:
        return {kind.__name__ for kind in set(map(type, self._dtypes))}

    def as_numbers(self, floats_only: bool = False) -> Floats | None:
        allowed = _POLARS_FLOATS if floats_only else _POLARS_NUMBERS
        if 1 < self.shape[0] <= MATRIX_ROWS and self._type_names <= allowed:
            return as_floats(self.frame.to_numpy())
        return None

    def can_select_numbers(self) -> bool:
        return self._type_names <= _POLARS_NUMBERS

    def select(self, positions: list[int]) -> Source:
        return PolarsFrame(self.frame[:, positions])

    def few_rows(self) -> list[Any] | None:
        if self.shape[0] > FEW_ROWS:
            return None
        has_times = not self._type_names.isdisjoint(("Datetime", "Duration"))
        if has_times and any(getattr(dtype, "time_unit", None) == "ns" for dtype in self._dtypes):
            return None  # Python's dates stop at microseconds.
        return self.frame.rows()


def from_polars(series: Any) -> Raw:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical):
        if len(series) <= FEW_POLARS_ROWS:
            coded = by_equality(series.to_list())
        elif dtype == pl.Categorical:
            coded = _from_polars_categorical(series)
        else:
            coded = _from_polars_enum(series.cast(pl.Enum(series.unique().drop_nulls())))
        return Coded(coded.codes, coded.values, declared=dtype == pl.Categorical)
    if dtype == pl.Enum:
        return _from_polars_enum(series)
    if dtype.is_float() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return Typed(series.to_numpy(), zoned=getattr(dtype, "time_zone", None) is not None)
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        masked = series.is_null().to_numpy() if series.has_nulls() else None
        return Typed((series if masked is None else series.fill_null(strategy="zero")).to_numpy(), masked)
    return from_objects(series.to_list())


def _physical_codes(series: Any) -> NDArray[np.int32]:
    import polars as pl

    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _from_polars_categorical(series: Any) -> Coded:
    """Its codes are shared with other columns in the process, so they only tell which rows are alike."""
    codes = _physical_codes(series)
    distinct, places = factorize(codes)
    row_of = np.empty(len(distinct), np.intp)
    row_of[places] = np.arange(len(places))
    has_gaps = int(distinct[0] < 0)
    return Coded(places - has_gaps, series.gather(row_of[has_gaps:]).to_list())


def _from_polars_enum(series: Any) -> Coded:
    return Coded(_physical_codes(series), series.dtype.categories.to_list(), declared=True, ordered=True)


class ArrowTable(Source):
    def __init__(self, table: Any) -> None:
        self.table, self.shape, self.labels = table, table.shape, table.schema.names

    def column(self, position: int) -> Raw:
        return from_arrow(self.table.column(position))


def from_arrow(array: Any) -> Raw:
    import pyarrow as pa
    from pyarrow import types

    kind = array.type
    if types.is_string_view(kind):
        return from_arrow(array.cast(pa.large_string()))
    if types.is_string(kind) or types.is_large_string(kind):
        coded = _from_arrow_dictionary(array.dictionary_encode())
        return Coded(coded.codes, coded.values)
    if types.is_dictionary(kind):
        return _from_arrow_dictionary(array)
    if types.is_floating(kind) or types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return Typed(array.to_numpy(zero_copy_only=False), zoned=getattr(kind, "tz", None) is not None)
    if types.is_boolean(kind) or types.is_integer(kind):
        masked = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
        filled = array if masked is None else array.fill_null(pa.scalar(0).cast(kind))
        return Typed(filled.to_numpy(zero_copy_only=False), masked)
    return from_objects(array.to_pylist())


def _from_arrow_dictionary(array: Any) -> Coded:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    indices = array.indices
    codes = (indices.cast(pa.int32()).fill_null(-1) if indices.null_count else indices).to_numpy()
    return Coded(
        codes.astype(np.int32, copy=False),
        array.dictionary.to_pylist(),
        declared=True,
        ordered=array.type.ordered,
    )
