from libc.stdint cimport int32_t, uint32_t

from dtree.engine.arrays cimport Doubles, Flags, Ints

cdef enum:
    NOTHING = 0  # the entry that adds nothing


cdef struct StoredTree:
    # The arrays of a `Tree` that prediction reads. Those that it lacks are empty.
    Ints column, level_counts, levels, n_rows, class_counts, classes
    Doubles threshold, values
    Flags missing_left


cdef class LeafValues:
    cdef readonly Py_ssize_t width
    cdef bint is_dense
    cdef Py_ssize_t n_trees, n_entries, n_pure
    cdef double* values
    cdef int32_t* classes
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* first_entries  # of each tree, and of the one that would come next
    cdef tuple memory  # what those point into

    cdef void append(self, const StoredTree* tree, uint32_t* entries) noexcept
    cdef void append_numbers(self, Doubles values, uint32_t* entries) noexcept
    cdef void append_shares(self, Ints counts, Ints classes, Doubles values, uint32_t* entries) noexcept
    cdef void fetch(self, Py_ssize_t first_tree, Py_ssize_t stop_tree) noexcept nogil
    cdef void add(self, const uint32_t* entries, Py_ssize_t n_rows, double* totals) noexcept nogil
    cdef double sum(self, const uint32_t* entries, Py_ssize_t size, double total) noexcept nogil
