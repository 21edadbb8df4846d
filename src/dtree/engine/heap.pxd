cimport cython
from libc.stdint cimport int32_t


@cython.final
cdef class Heap:
    cdef double[::1] priorities
    cdef int32_t[::1] items
    cdef Py_ssize_t size

    cdef void push(self, double priority, int32_t item) noexcept nogil
    cdef int32_t pop(self) noexcept nogil
    cdef bint precedes(self, double priority, int32_t item, Py_ssize_t place) noexcept nogil
