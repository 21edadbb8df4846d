from libc.stdint cimport int32_t

from dtree.engine.walk_kernels cimport PlainNode, Slot
from dtree.engine.walk_plain cimport PlainLayout


cdef struct ColumnPlan:
    Py_ssize_t next_rank  # in `Slots.ranks`
    int32_t[3] n_splits, first_slot  # by kind


cdef struct Place:
    # Where a split finds its answer. Only one on a threshold has a rank.
    int32_t slot, rank


cdef class Slots:
    cdef readonly Py_ssize_t size
    cdef readonly bint are_enough
    cdef bint for_packing
    cdef Slot* each
    cdef list memory
    cdef const int32_t* highest_levels  # by column
    cdef tuple plans  # what the next two point into, until all splits have been placed
    cdef ColumnPlan* columns
    cdef int32_t* ranks  # of all thresholds, column by column in the order of the nodes

    cdef Slot* add(self, int32_t column, int32_t kind) noexcept
    cdef int add_ranks(self, int32_t column, thresholds, int32_t* ranks) except -1
    cdef int32_t kind_of(self, PlainLayout plain, const PlainNode* split) noexcept
    cdef Place next_place(self, PlainLayout plain, const PlainNode* split) noexcept


cdef list index_thresholds(Slot* slot, thresholds)
