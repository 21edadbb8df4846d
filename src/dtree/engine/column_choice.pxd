cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t


@cython.final
cdef class ColumnChooser:
    cdef bint chooses_all
    cdef double share
    cdef Py_ssize_t most_interacting, n_passed
    cdef const uint8_t[:, ::1] groups
    cdef uint8_t[::1] is_open, is_passed  # by group, and by column

    cdef void start(self) noexcept nogil
    cdef void passed(self, int32_t column) noexcept nogil
    cdef void choose(self, uint64_t seed, uint8_t* is_tried) noexcept nogil
