from libc.stdint cimport int32_t, uint8_t


cdef struct RankedColumn:
    const uint8_t* by_column  # one rank per row, `width` bytes each
    const uint8_t* by_row  # the first row's rank in the row-major copy, if there is one
    const double* values  # per rank, ascending; NaN for the rank of missing
    int32_t n_ranks, width
    bint has_missing  # if so, rank 0 is missing
    bint has_levels


cdef class RankTable:
    cdef readonly int32_t n_rows, n_columns
    cdef int32_t row_bytes  # 0 without a row-major copy
    cdef RankedColumn* columns
    cdef list arrays

    cdef void copy_rows(self, int32_t start, int32_t stop) noexcept nogil
