"""The numbers that the engine reads."""

from dataclasses import dataclass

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
        """One column of a table that is not sparse."""
        return self.columns[index] if isinstance(self.columns, list) else self.columns[:, index]

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "Table":
        """The given rows, as numbers, a mask or a slice. A slice copies nothing."""
        if isinstance(self.columns, list):
            columns = [values[rows] for values in self.columns]
            return Table(len(columns[0]), columns)
        matrix = self.columns[rows]
        return Table(matrix.shape[0], matrix)
