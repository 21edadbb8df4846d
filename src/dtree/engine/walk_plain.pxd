from libc.stdint cimport int32_t, uint8_t, uint32_t

from dtree.engine.walk cimport Layout
from dtree.engine.walk_kernels cimport LevelSet, PlainNode
from dtree.engine.walk_leaves cimport StoredTree


cdef class PlainLayout(Layout):
    cdef PlainNode* nodes
    cdef Py_ssize_t pool_size, spare_words
    cdef readonly double mean_steps  # that a training row takes in all trees
    cdef uint8_t[::1] is_asked  # by column
    cdef int32_t[::1] highest_levels  # by column, of those that any split lists
    cdef Py_ssize_t[::1] pool_starts  # of each tree, and lastly the end

    cdef void append(self, const StoredTree* tree, PlainNode* nodes, uint32_t* scratch) noexcept
    cdef void ask(self, const StoredTree* tree, PlainNode* nodes, const uint32_t* splits) noexcept
    cdef LevelSet pool_levels(self, const int32_t* levels, Py_ssize_t n_listed) noexcept
