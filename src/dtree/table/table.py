"""The numbers that the engine reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(slots=True)
class Table:
    """Rows of float32 or float64 values, with NaN for missing. The memory may be the user's: never write.

    `columns` is one array of rows by columns, or a list with an array for each column. The arrays are
    aligned and in native byte order, and may have any strides. Only where the reader was told
    to `accept_sparse`, it may be a SciPy CSR array without duplicates or stored zeros.
    """

    n_rows: int
    columns: Floats | list[Floats]

    @property
    def n_columns(self) -> int:
        return len(self.columns) if isinstance(self.columns, list) else self.columns.shape[1]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.columns, list | np.ndarray)

    def column(self, index: int) -> Floats:
        """One column. In a sparse table, that takes a pass over all the non-zeros."""
        if self.is_sparse:
            return self.select([index]).dense().column(0)
        return self.columns[index] if isinstance(self.columns, list) else self.columns[:, index]

    def select(self, indices: Sequence[int] | NDArray[np.intp]) -> "Table":
        """The given columns. Only a sparse table's are copied."""
        if self.is_sparse:
            return Table(self.n_rows, cast(Any, self.columns)[:, indices])
        return Table(self.n_rows, [self.column(index) for index in indices])

    def dense(self) -> "Table":
        """The table itself, unless it is sparse."""
        return Table(self.n_rows, cast(Any, self.columns).toarray()) if self.is_sparse else self

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "Table":
        """The given rows, as numbers, a mask or a slice. A slice copies nothing."""
        if isinstance(self.columns, list):
            columns = [values[rows] for values in self.columns]
            return Table(len(columns[0]), columns)
        matrix = self.columns[rows]
        return Table(matrix.shape[0], matrix)
