cimport cython
from libc.stdint cimport int32_t

from dtree.engine.arrays cimport Doubles, Ints
from dtree.engine.buffer cimport Buffer
from dtree.engine.node_order cimport Order


cdef enum:
    # With more classes than this, it pays to list those that a node has.
    FEW_CLASSES = 6


cdef struct Results:
    # By node. `value` is nodes by width and begins as zeros, or else is NULL.
    int32_t* n_rows
    double* weight
    double* impurity
    double* decrease
    double* value


@cython.final
cdef class Merger:
    cdef object tree
    cdef Order order
    cdef Py_ssize_t width
    cdef bint is_logarithmic, lists_classes, by_node
    cdef double unit
    cdef Ints n_rows, class_counts, classes
    cdef Doubles weight, impurity, values
    cdef Buffer result_memory, value_memory, stack_memory

    cdef Merger of(self, tree)
    cdef tuple statistics(self, bint with_values, bint with_decreases)
    cdef Results in_scratch(self) except *
    cdef int run(self, Results results) except -1 nogil
    cdef void copy_summaries(self, const int32_t* nodes, Results results, double* totals) noexcept nogil
    cdef void weigh_decreases(self, Results results) noexcept nogil
    cdef void merge_rows(self, Results results, double* totals) noexcept nogil
    cdef int merge_lists(self, Results results) except -1 nogil
