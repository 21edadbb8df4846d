from libc.stdint cimport int32_t

from dtree.engine.walk cimport Layout
from dtree.engine.walk_kernels cimport LevelSet, PlainNode


cdef class PlainLayout(Layout):
    cdef object memory
    cdef PlainNode* nodes
    cdef Py_ssize_t pool_size

    cdef int append(self, tree, PlainNode* nodes) except -1
    cdef LevelSet pool_levels(self, const int32_t* levels, Py_ssize_t size) noexcept
