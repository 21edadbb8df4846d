from libc.stdint cimport int32_t, uint32_t

cdef enum:
    NOTHING = 0  # the entry that adds nothing


cdef class LeafValues:
    cdef readonly Py_ssize_t width
    cdef bint is_dense
    cdef Py_ssize_t n_entries, n_pure
    cdef double[::1] values
    cdef int32_t[::1] classes
    cdef Py_ssize_t[::1] starts

    cdef int append(self, summaries, uint32_t* entries) except -1
    cdef void add(self, const uint32_t* entries, Py_ssize_t n_rows, double* totals) noexcept nogil
