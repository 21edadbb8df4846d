cimport cython
from libc.stdint cimport int32_t, int64_t


cdef struct Sums:
    int64_t weight, amount


cdef struct Link:
    # A row in a list in the order of the targets. Entry 0 and the entry after the last row are empty.
    Sums own
    double target  # in amounts per unit of weight
    int32_t previous, next


cdef struct Median:
    # The first row at which the list weighs more than half, and the sums of the rows before it.
    int32_t place
    Sums before


cdef struct Lineup:
    Link* links
    int32_t n_rows
    Sums total
    Median median


cdef Lineup line_up(Link* links, int32_t n_rows) noexcept nogil


@cython.final
cdef class MedianSweep:
    cdef int64_t[:, ::1] link_memory, cell_memory

    cdef void run(
        self, const Lineup* rows, const int32_t* leaving, int step, int32_t n_leaving, double* losses, double* medians
    ) noexcept nogil
