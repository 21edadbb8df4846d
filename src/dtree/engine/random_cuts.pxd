cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from dtree.engine.kernels cimport SearchKernels, Trial
from dtree.engine.ranks cimport RankTable


cdef struct Grid:
    # Divides a column's finite range into equal cells, in halved values.
    double origin, cells_per_unit
    int32_t* ranks  # per cell: the last rank below the cell before it. NULL if the column has no grid


cdef struct Draw:
    # A value goes left if its half lies within `distance` of `origin`. Halves cannot overflow, and distances from
    # the lowest value survive an exact shift.
    const double* values
    double origin, distance


@cython.final
cdef class RandomCutter:
    cdef const SearchKernels* kernels
    cdef RankTable table
    cdef uint8_t[::1] grid_memory
    cdef int32_t[::1] grid_ranks, near_rows
    cdef Grid* grids
    cdef uint64_t seed  # of the open node

    cdef int32_t place(self, Trial* trials, int32_t n_trials, int32_t n_rows) noexcept nogil
