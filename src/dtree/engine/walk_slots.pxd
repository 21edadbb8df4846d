from libc.stdint cimport int32_t

from dtree.engine.walk_kernels cimport Question, Slot
from dtree.engine.walk_plain cimport PlainLayout


cdef class Slots:
    cdef readonly Py_ssize_t size
    cdef readonly bint are_enough
    cdef Slot* each
    cdef list memory
    cdef int32_t[:, ::1] first_slot  # by column and kind
    cdef int32_t[::1] ranks  # of all thresholds, column by column in the order of the nodes
    cdef Py_ssize_t[::1] next_rank  # by column
    cdef int32_t[::1] highest_levels  # by column

    cdef Slot* add(self, int32_t column, int32_t kind) noexcept
    cdef int add_ranks(self, int32_t column, thresholds, int32_t[::1] ranks) except -1
    cdef Question next_question(self, PlainLayout plain, Py_ssize_t node) noexcept


cdef list index_thresholds(Slot* slot, const double[::1] thresholds)
