"""Recognising the container that data came in, without importing the libraries that it might be from."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table import frames
from dtree.table.frames import Source
from dtree.table.limits import check_shape
from dtree.table.raw import Raw, from_array, is_exact
from dtree.table.sparse import Sparse


class Matrix(Source):
    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.shape = array, (array.shape[0], array.shape[1])

    @property
    def is_numeric(self) -> bool:
        return self.array.dtype.kind in "biuf" and type(self.array) is np.ndarray

    def column(self, position: int) -> Raw:
        return from_array(self.array[:, position])

    def few_rows(self) -> list[Any] | None:
        is_quicker = self.shape[0] <= frames.FEW_ROWS and self.array.dtype.kind not in "Mm"
        return self.array.tolist() if is_quicker else None


class Records(Source):
    """A structured array, whose fields are columns."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.names = array, list(array.dtype.names or ())
        self.labels, self.shape = self.names, (len(array), len(self.names))

    def column(self, position: int) -> Raw:
        return from_array(self.array[self.names[position]])


class OneColumn(Source):
    def __init__(self, raw: Raw, n_rows: int) -> None:
        self.raw, self.shape = raw, (n_rows, 1)

    def column(self, position: int) -> Raw:
        return self.raw


def open_table(X: Any, accept_sparse: bool = False) -> Source:
    if accept_sparse and _is_sparse(X):
        return Sparse(X)
    source = _open_frame(X)
    if source is None:
        array = _as_array(X, "X")
        if array.ndim == 1 and array.dtype.names:
            source = Records(array)
        elif array.ndim == 2:
            source = Matrix(array)
        else:
            raise ValueError(
                f"X must have rows and columns, but this {type(X).__name__} has shape {array.shape}. "
                "Reshape your data into a 2D array or a data frame: [row] makes a table of one row, and "
                "X.reshape(-1, 1) or frame[['name']] a table of one column."
            )
    check_shape(*source.shape)
    return source


def open_per_row(values: Any, name: str, n_rows: int) -> Source:
    """Open an argument that gives one value, or several, for each row of X."""
    source = _open_series(values) or _open_frame(values)
    if source is None:
        array = _as_array(values, name)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{name} should be a 1d array, with a value for each row of X, but this "
                f"{type(values).__name__} has shape {array.shape}."
            )
        source = Matrix(array[:, None] if array.ndim == 1 else array)
    if source.shape[0] != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows:,} rows, "
            f"but {name} has {source.shape[0]:,}."
        )
    check_shape(*source.shape, name)
    return source


def _is_a(value: Any, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, name, ())) for name in classes)


def _is_sparse(value: Any) -> bool:
    return _is_a(value, "scipy.sparse", "sparray", "spmatrix")


def _open_frame(X: Any) -> Source | None:
    if isinstance(X, np.ndarray | list | tuple):
        return None
    if _is_a(X, "pandas", "DataFrame"):
        return frames.PandasFrame(X)
    if _is_a(X, "polars", "DataFrame"):
        return frames.PolarsFrame(X)
    if _is_a(X, "pyarrow", "Table", "RecordBatch"):
        return frames.ArrowTable(X)
    if not hasattr(type(X), "columns"):
        return None

    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"A {type(X).__name__} holds no data yet. Collect it, and pass the result.")
    if not isinstance(frame, nw.DataFrame):
        return None
    return _open_frame(frame.to_native() if frame is X else frame.to_arrow())


def _open_series(values: Any) -> Source | None:
    if isinstance(values, np.ndarray | list | tuple):
        return None
    if _is_a(values, "pandas", "Series"):
        return OneColumn(frames.from_pandas(values), len(values))
    if _is_a(values, "polars", "Series"):
        return OneColumn(frames.from_polars(values), len(values))
    if _is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return OneColumn(frames.from_arrow(values), len(values))
    return None


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, list | tuple):
        return _from_lists(values, name)
    if _is_sparse(values):
        raise TypeError(f"{name} is sparse, but dense data is required here. Pass {name}.toarray() instead.")
    array = values if _is_a(values, "numpy.ma", "MaskedArray") else np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}. Pass real numbers.")
    return array


def _from_lists(rows: list[Any] | tuple[Any, ...], name: str) -> NDArray[Any]:
    """An array of the values as given: NumPy alone would turn numbers and NaN beside text into text."""
    first = rows[0] if rows else None
    first_values = first if isinstance(first, list | tuple) else [first]
    try:
        if not any(isinstance(value, str) for value in first_values):
            array = np.asarray(rows)
            if is_exact(array) or (array.dtype.kind in "Mm" and isinstance(first, np.ndarray)):
                return array
    except ValueError:
        pass  # Rows of unequal length, or a list among the values: each has a better message below.
    lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    if len(set(lengths)) > 1:
        row = next(row for row, length in enumerate(lengths) if length != lengths[0])
        raise ValueError(
            f"Row {row} of {name} has {lengths[row]} values, but row 0 has {lengths[0]}. "
            "Give every row the same columns, with None where a value is missing."
        )
    return np.array(rows, dtype=object)
