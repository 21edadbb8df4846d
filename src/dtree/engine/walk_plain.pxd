from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport abs

from dtree.engine.walk cimport Layout
from dtree.engine.walk_kernels cimport LEVELS_IN_MASK, LevelSet, PlainNode
from dtree.engine.walk_leaves cimport StoredTree

ctypedef fused answer_t:
    uint8_t
    uint16_t


cdef class PlainLayout(Layout):
    cdef PlainNode* nodes
    cdef uint32_t* splits  # the nodes that are no leaves, in order
    cdef Py_ssize_t n_splits, pool_size, spare_words
    cdef readonly double mean_steps  # that a training row takes in all trees
    cdef readonly Py_ssize_t largest  # the most nodes in a tree
    cdef readonly Py_ssize_t n_columns_asked
    cdef object is_asked  # an array, by column
    cdef int32_t* highest_levels  # by column, of those that any split lists
    cdef Py_ssize_t* pool_starts  # of each tree, and lastly the end
    cdef object shared  # the memory that other layouts go on to use: all but the nodes and the splits

    cdef void append(self, const StoredTree* tree, uint32_t root, uint32_t* scratch) noexcept
    cdef void ask(self, const StoredTree* tree, uint32_t root) noexcept
    cdef LevelSet pool_levels(self, const int32_t* levels, Py_ssize_t n_listed) noexcept


cdef inline void flip_levels(answer_t* answers, answer_t bit, LevelSet levels, const uint32_t* pool) noexcept:
    """Flips a bit in the answer of each level of a set."""
    cdef uint32_t word, level, members
    for word in pool[levels.start:levels.start + abs(levels.size)]:
        level, members = (word >> LEVELS_IN_MASK) * LEVELS_IN_MASK, <uint16_t>word
        if levels.size < 0:
            level, members = word, 1
        while members:
            answers[level] ^= bit * (members & 1)
            level, members = level + 1, members >> 1
