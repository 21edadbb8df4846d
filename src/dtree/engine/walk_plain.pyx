"""The layout that is quick to derive, holds any tree, and reads only the values that a walk asks about."""

import numpy as np

cimport cython
from libc.math cimport isnan
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t

from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, address
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, MAX_WALKS, MISSING_LEFT, NOWHERE, ON_LEVELS, LevelSet, PlainNode, Walks,
)
from dtree.engine.walk_leaves cimport NOTHING, LeafValues

# A set of levels is kept as bits while that takes at most this many words for each level that it lists.
cdef Py_ssize_t WORDS_PER_LEVEL = 8
# Rows of a block are read again for every tree, so they should stay in the second-level cache.
cdef Py_ssize_t BLOCK_VALUES = 2 ** 15


@cython.final
cdef class PlainLayout(Layout):
    """Takes trees of one width that have passed `check_tree`."""

    def __init__(self, trees, Py_ssize_t n_columns):
        roots = np.cumsum([NOWHERE + 1, *(len(tree.splits.column) for tree in trees)])
        n_words = sum(WORDS_PER_LEVEL * len(tree.splits.levels) + len(tree.splits.level_counts) for tree in trees)
        if max(roots[len(trees)], n_words // 2, n_columns << FLAG_BITS) > INT32_MAX:
            raise ValueError("A model is limited to 2 billion nodes, and 500 million listed levels or columns.")
        self.n_trees, self.n_nodes, self.n_columns = len(trees), roots[len(trees)], n_columns
        self.roots = roots.astype(np.uint32)
        self.leaf_values = LeafValues(trees, trees[0].width)
        self.level_pool = np.zeros(n_words + 1, np.uint32)  # pages that stay untouched take no memory
        self.memory = np.zeros(self.n_nodes * sizeof(PlainNode), np.uint8)
        self.nodes = <PlainNode*>address(self.memory)
        self.nodes[NOWHERE].entry = NOTHING
        cdef Py_ssize_t index
        for index in range(self.n_trees):
            self.append(trees[index], self.nodes + self.roots[index])
        self.block_rows = max(BLOCK_VALUES // n_columns, MAX_WALKS // self.n_trees, 1)

    cdef int append(self, tree, PlainNode* nodes) except -1:
        splits = tree.splits
        cdef const int32_t[::1] column = splits.column, level_counts = splits.level_counts, levels = splits.levels
        cdef const double[::1] threshold = splits.threshold
        cdef const uint8_t[::1] missing_left = splits.missing_left
        cdef uint32_t[::1] entries = np.empty(len(tree.summaries.weight), np.uint32)
        self.leaf_values.append(tree.summaries, &entries[0])
        cdef bint by_node = tree.summarises_every_node

        # The splits that lack their right child, and the depth of that child.
        cdef int32_t[:, ::1] waiting = np.empty((column.shape[0] // 2 + 1, 2), np.int32)
        cdef Py_ssize_t node, parent, split = 0, n_sets = 0, n_listed = 0, n_waiting = 0, depth = 0, deepest = 0
        for node in range(column.shape[0]):
            if column[node] < 0:
                nodes[node].entry = entries[node if by_node else node - split]
                deepest = max(deepest, depth)
                if n_waiting:
                    n_waiting -= 1
                    parent, depth = waiting[n_waiting, 0], waiting[n_waiting, 1]
                    nodes[parent].right = node + 1 - parent
                continue
            nodes[node].question = <uint32_t>column[node] << FLAG_BITS | MISSING_LEFT * (missing_left[split] != 0)
            if isnan(threshold[split]):
                nodes[node].question |= ON_LEVELS
                nodes[node].levels = self.pool_levels(&levels[n_listed], level_counts[n_sets])
                n_listed += level_counts[n_sets]
                n_sets += 1
            else:
                nodes[node].threshold = threshold[split]
            split += 1
            depth += 1
            waiting[n_waiting, 0], waiting[n_waiting, 1] = node, depth
            n_waiting += 1
        self.most_steps += deepest + 1
        return 0

    cdef LevelSet pool_levels(self, const int32_t* levels, Py_ssize_t size) noexcept:
        cdef uint32_t* words = &self.level_pool[self.pool_size]
        cdef Py_ssize_t index, n_words = levels[size - 1] // 32 + 1 if size else 1
        cdef bint as_bits = n_words <= WORDS_PER_LEVEL * size + 1
        for index in range(size):
            if as_bits:
                words[levels[index] // 32] |= <uint32_t>1 << levels[index] % 32
            else:
                words[index] = levels[index]
        cdef LevelSet pooled = LevelSet(self.pool_size, n_words if as_bits else -size)
        self.pool_size += n_words if as_bits else size
        return pooled

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_plain(
            self.nodes, &self.level_pool[0], block.sources, block.rows.first + chunk.rows.first, walks
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t index
        for index in range(size):
            nodes[index] = self.nodes[nodes[index]].entry
