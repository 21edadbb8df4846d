from libc.stdint cimport int32_t, uint8_t

from dtree.engine.kernels cimport RankSource
from dtree.engine.packed_rows cimport PackedRows
from dtree.engine.sparse_ranks cimport SparseRanks


cdef struct RankedColumn:
    const double* values  # per rank, ascending; NaN for the rank of missing
    int32_t n_ranks
    bint has_missing  # if so, rank 0 is missing
    bint has_levels


cdef class RankTable:
    cdef readonly int32_t n_rows, n_columns
    cdef RankedColumn* columns
    cdef RankSource* by_column  # of scale 0 where a column is kept sparse
    cdef PackedRows packed  # None where it would not help
    cdef RankSource* by_row  # within `packed`
    cdef SparseRanks sparse  # None unless one is
    cdef bint is_borrowed  # otherwise the table frees each dense column's values, and the ranks that follow them
    cdef list borrowed

    cdef void point_to(
        self, int32_t column, const double* values, int32_t n_ranks, const uint8_t* ranks
    ) noexcept nogil


cdef inline int32_t last_rank_within(const double* values, int32_t first, int32_t count, double limit) noexcept nogil:
    """The last of `count` ranks from `first` whose value is at most `limit`, or else the first."""
    cdef int32_t half
    while count > 1:
        half = count >> 1
        first = first + half if values[first + half] <= limit else first
        count -= half
    return first
