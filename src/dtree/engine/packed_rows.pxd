cimport cython
from libc.stdint cimport int32_t, uint32_t

from dtree.engine.kernels cimport RankSource


@cython.final
cdef class PackedRows:
    cdef int32_t n_rows, n_columns
    cdef int32_t n_words, free_bits  # of a row
    cdef RankSource* by_row  # the table's
    cdef uint32_t[::1] words

    cdef void add_column(self, int32_t column, int32_t n_ranks, bint has_missing) noexcept
    cdef int fill(self, const RankSource* by_column, int n_threads) except -1
    cdef void pack(self, const RankSource* by_column, size_t start, size_t stop) noexcept nogil
