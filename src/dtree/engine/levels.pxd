cimport cython
from libc.stdint cimport int32_t, uint64_t

from dtree.engine.buffer cimport Buffer
from dtree.engine.criterion cimport Criterion
from dtree.engine.ranks cimport RankedColumn


@cython.final
cdef class LevelOrderer:
    cdef Criterion criterion
    cdef bint is_exact
    cdef int32_t[::1] place_of_rank, rank_of_place, rows_of_place, places
    cdef uint64_t[::1] scores, items, spare
    cdef double[::1] axis, next_axis, means
    cdef Buffer buffer

    # The levels present in the node that is being ordered.
    cdef int32_t n_present, pitch
    cdef double* totals

    cdef double order(self, const RankedColumn* column, const int32_t* ranks, int32_t* key_of_rank) except -1 nogil
    cdef void find_present(self, const int32_t* ranks) noexcept nogil
    cdef void centre_totals(self) noexcept nogil
    cdef double project(self, int32_t place) noexcept nogil
    cdef void find_principal_axis(self) noexcept nogil
    cdef int find_best_subset(self) noexcept nogil
