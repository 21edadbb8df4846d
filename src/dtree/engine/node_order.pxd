cimport cython
from libc.stdint cimport int32_t

from dtree.engine.arrays cimport Ints
from dtree.engine.buffer cimport Buffer


@cython.final
cdef class Order:
    cdef Buffer memory
    cdef Ints column
    cdef Py_ssize_t n_splits
    cdef Py_ssize_t tallest  # the most nodes that wait for their parent, on the way back from the last node
    cdef int32_t* splits  # ascending, like the leaves
    cdef int32_t* rights  # the right child of each of them
    cdef int32_t* leaves

    cdef Order of(self, nodes)
    cdef tuple links(self)
    cdef tuple questions(self, splits)
