cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t

from dtree.engine.walk cimport Block, Layout
from dtree.engine.walk_kernels cimport Source, Walks
from dtree.engine.walk_slots cimport Slots


@cython.final
cdef class Copies:
    cdef Layout layout
    cdef object own, swapped, columns
    cdef Block block
    cdef list memory
    cdef uint32_t[::1] row_places  # per row: where the layout finds it in the first copy
    cdef uint32_t copy_step  # from there to the next copy

    # Each value of a swapped column has a spare, which holds the swapped value until they are exchanged.
    cdef uint16_t* spare_tiles
    cdef int32_t[:, ::1] slot_spans  # per swapped column: its slots, or in a plain layout just itself
    cdef double[:, ::1] values, spare_values

    cdef int fill_sources(self) except -1
    cdef int fill_tiles(self, Slots slots) except -1
    cdef void locate(self, Walks* walks, const uint32_t* rows, const uint32_t* swaps) noexcept nogil
    cdef void exchange(self, Py_ssize_t place, const Walks* walks) noexcept nogil
