cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef struct SparseColumn:
    int64_t start, first_value  # in `rows` and `ranks`, and in `values`
    int32_t count, n_ranks, zero_rank
    bint has_missing


@cython.final
cdef class SparseRanks:
    cdef SparseColumn* columns
    cdef int32_t n_columns, n_rows
    cdef int64_t count
    cdef int32_t[::1] rows, ranks
    cdef double[::1] values
    cdef int64_t[::1] row_starts
    cdef uint64_t[::1] by_row  # items of a rank and its column

    cdef void rank_column(
        self, SparseColumn* column, const int32_t* rows, const uint64_t* keys, uint64_t* items, uint64_t* spare
    ) noexcept nogil
    cdef void copy_to_rows(self) noexcept nogil


cdef inline int32_t inward(const SparseColumn* column, int32_t rank) noexcept nogil:
    """Maps ranks to their order in a column, and back: up to just below zero, then from the highest down."""
    return rank if rank < column.zero_rank else column.n_ranks + column.zero_rank - rank
