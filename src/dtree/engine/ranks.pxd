from libc.stdint cimport int32_t

from dtree.engine.kernels cimport RankSource
from dtree.engine.sparse_ranks cimport SparseRanks


cdef struct RankedColumn:
    const double* values  # per rank, ascending; NaN for the rank of missing
    int32_t n_ranks
    bint has_missing  # if so, rank 0 is missing
    bint has_levels


cdef class RankTable:
    cdef readonly int32_t n_rows, n_columns
    cdef int32_t row_bytes  # 0 without a row-major copy
    cdef RankedColumn* columns
    cdef RankSource* by_column  # of width 0 where a column is kept sparse
    cdef RankSource* by_row
    cdef SparseRanks sparse  # None unless one is
    cdef list arrays

    cdef void copy_rows(self, int32_t start, int32_t stop) noexcept nogil
