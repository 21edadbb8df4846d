from libc.stdint cimport int32_t, uint32_t

from dtree.engine.arrays cimport Doubles

cdef enum:
    NOTHING = 0  # the entry that adds nothing


cdef class LeafValues:
    cdef readonly Py_ssize_t width
    cdef bint is_dense
    cdef Py_ssize_t n_trees, n_entries, n_pure
    cdef double[::1] values
    cdef int32_t[::1] classes
    cdef Py_ssize_t[::1] starts
    cdef Py_ssize_t[::1] first_entries  # of each tree, and of the one that would come next

    cdef int append(self, summaries, uint32_t* entries) except -1
    cdef int append_numbers(self, Doubles values, uint32_t* entries) except -1
    cdef int append_shares(self, summaries, uint32_t* entries) except -1
    cdef void fetch(self, Py_ssize_t first_tree, Py_ssize_t stop_tree) noexcept nogil
    cdef void add(self, const uint32_t* entries, Py_ssize_t n_rows, double* totals) noexcept nogil
    cdef double sum(self, const uint32_t* entries, Py_ssize_t size, double total) noexcept nogil
