"""SciPy's sparse arrays and matrices. They hold plain numbers, and an entry that is not stored is zero."""

from typing import Any

import numpy as np

from dtree.table.convert import as_floats
from dtree.table.frames import Source
from dtree.table.infer import may_merge
from dtree.table.limits import check_shape
from dtree.table.raw import Raw, from_array
from dtree.table.table import Table


class Sparse(Source):
    """`matrix` is a CSR array, sorted, without duplicates or stored zeros. It may share the user's memory."""

    def __init__(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(
                f"X must have rows and columns, but this {type(X).__name__} has shape {X.shape}. "
                "Reshape your data: X.reshape(1, -1) makes a table of one row."
            )
        if X.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: X has dtype {X.dtype}. Pass real numbers.")
        check_shape(*X.shape)
        self.is_boolean = X.dtype == bool
        self.shape, self.matrix = X.shape, _tidy(X if X.format in ("csr", "csc") else X.tocsr())

    def column(self, position: int) -> Raw:
        return from_array(self.matrix[:, [position]].toarray()[:, 0])

    def table(self) -> Table:
        return Table(self.shape[0], self.matrix)


def _tidy(X: Any) -> Any:
    from scipy.sparse import csc_array, csr_array

    # SciPy tidies in place, and remembers what it once found: so work on a matrix of our own.
    kind = csr_array if X.format == "csr" else csc_array
    try:
        matrix = kind((X.data, X.indices, X.indptr), X.shape)
        matrix.check_format(full_check=True)
        if np.diff(matrix.indptr).min() < 0:  # SciPy does not look if the last entry is zero
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"The sparse X is damaged: {error}. Build it again.") from None
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.nnz and may_merge(matrix.data):
        raise ValueError(
            "The sparse X holds integers beyond 2**53, which float64 may not tell apart. Pass X.toarray(), "
            "which keeps them apart, or X.astype(float) to round them."
        )
    matrix.data = as_floats(matrix.data)
    if not matrix.data.all():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    return matrix
