"""The layout that is quick to derive, holds any tree, and reads only the values that a walk asks about."""

import numpy as np

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, address
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, LEVELS_IN_MASK, MAX_WALKS, MISSING_LEFT, NOWHERE, ON_LEVELS, LevelSet, PlainNode, Walks,
)
from dtree.engine.walk_leaves cimport NOTHING, LeafValues

# Nodes and pooled levels have 32-bit indices.
cdef Py_ssize_t MAX_NODES = 1_000_000_000
# A table of levels may take this many words for each level in it. Few sets need more.
cdef Py_ssize_t WORDS_PER_LEVEL = 16
# Rows of a block are read again for every tree, so they should stay in the second-level cache.
cdef Py_ssize_t BLOCK_VALUES = 2 ** 15
# Each block finds every column anew, which in a very wide frame must not outweigh the walks.
cdef Py_ssize_t MIN_BLOCK_ROWS = 128


@cython.final
cdef class PlainLayout(Layout):
    """Takes trees of one width that have passed `check_tree`."""

    def __init__(self, trees, Py_ssize_t n_columns):
        roots = np.cumsum([NOWHERE + 1, *(len(tree.splits.column) for tree in trees)])
        n_listed = sum(len(tree.splits.levels) for tree in trees)
        n_sets = sum(len(tree.splits.level_counts) for tree in trees)
        if roots[len(trees)] > MAX_NODES or n_listed > MAX_NODES or n_columns > MAX_NODES:
            raise ValueError(f"A model is limited to {MAX_NODES:,} nodes, listed levels and columns.")
        # Room for the worst case: pages that stay untouched take no memory. Tables give way to lists before
        # the pool outgrows its indices.
        self.spare_words = min((WORDS_PER_LEVEL - 1) * n_listed, MAX_NODES)
        self.n_trees, self.n_nodes, self.n_columns = len(trees), roots[len(trees)], n_columns
        self.roots = roots.astype(np.uint32)
        self.width = trees[0].width
        self.leaf_values = LeafValues(trees, self.width)
        self.level_pool = np.zeros(n_listed + n_sets + self.spare_words + 1, np.uint32)
        self.pool_starts = np.zeros(self.n_trees + 1, np.intp)
        self.memory = np.zeros(self.n_nodes * sizeof(PlainNode), np.uint8)
        self.nodes = <PlainNode*>address(self.memory)
        self.is_asked = np.zeros(n_columns, np.uint8)
        _make_leaf(self.nodes + NOWHERE, NOTHING)
        cdef Py_ssize_t index
        for index in range(self.n_trees):
            self.append(trees[index], self.nodes + self.roots[index])
            self.pool_starts[index + 1] = self.pool_size
        self.block_rows = max(BLOCK_VALUES // n_columns, MAX_WALKS // self.n_trees, MIN_BLOCK_ROWS)

    @property
    def n_columns_asked(self):
        return np.count_nonzero(self.is_asked)

    cdef int append(self, tree, PlainNode* nodes) except -1:
        splits = tree.splits
        cdef const int32_t[::1] column = splits.column, n_rows = tree.summaries.n_rows
        cdef const int32_t[::1] level_counts = splits.level_counts, levels = splits.levels
        cdef const double[::1] threshold = splits.threshold
        cdef const uint8_t[::1] missing_left = splits.missing_left
        cdef uint32_t[::1] entries = np.empty(n_rows.shape[0], np.uint32)
        self.leaf_values.append(tree.summaries, &entries[0])
        cdef bint by_node = tree.summarises_every_node

        # The splits that lack their right child, and the depth of that child.
        cdef int32_t[:, ::1] waiting = np.empty((column.shape[0] // 2 + 1, 2), np.int32)
        cdef Py_ssize_t node, parent, summary, split = 0, n_sets = 0, n_listed = 0, n_waiting = 0
        cdef Py_ssize_t depth = 0, deepest = 0
        cdef double all_rows = 0, all_steps = 0
        for node in range(column.shape[0]):
            if column[node] < 0:
                summary = node if by_node else node - split
                _make_leaf(nodes + node, entries[summary])
                all_rows += n_rows[summary]
                all_steps += <double>depth * n_rows[summary]
                deepest = max(deepest, depth)
                if n_waiting:
                    n_waiting -= 1
                    parent, depth = waiting[n_waiting, 0], waiting[n_waiting, 1]
                    nodes[parent].right = node + 1 - parent
                continue
            self.is_asked[column[node]] = True
            nodes[node].question = <uint32_t>column[node] << FLAG_BITS
            nodes[node].question |= MISSING_LEFT * (missing_left[split] != 0)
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
        self.mean_steps += all_steps / max(all_rows, 1)
        return 0

    cdef LevelSet pool_levels(self, const int32_t* levels, Py_ssize_t n_listed) noexcept:
        cdef uint32_t* words = &self.level_pool[self.pool_size]
        cdef LevelSet pooled = LevelSet(self.pool_size, 1)
        cdef Py_ssize_t room = min(WORDS_PER_LEVEL * n_listed, n_listed + self.spare_words)
        while not _fill_table(words, pooled.size, levels, n_listed):
            pooled.size *= 2
            if pooled.size > room:
                pooled.size = -n_listed
                memcpy(words, levels, n_listed * sizeof(int32_t))
                break
        self.pool_size += abs(pooled.size)
        self.spare_words -= max(0, pooled.size - max(1, n_listed))
        if n_listed:
            self.highest_level = max(self.highest_level, levels[n_listed - 1])
        return pooled

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_plain(
            self.nodes, &self.level_pool[0], block.sources, block.rows.first + chunk.rows.first, walks
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t index
        for index in range(size):
            nodes[index] = self.nodes[nodes[index]].entry


cdef inline void _make_leaf(PlainNode* node, uint32_t entry) noexcept:
    node.threshold = NAN
    node.entry = entry


cdef bint _fill_table(uint32_t* words, uint32_t size, const int32_t* levels, Py_ssize_t n_listed) noexcept:
    """Whether every group of levels found a word of its own."""
    cdef Py_ssize_t index
    cdef uint32_t group
    cdef uint32_t* word
    memset(words, 0, size * sizeof(uint32_t))
    for index in range(n_listed):
        group = levels[index] // LEVELS_IN_MASK
        word = words + (group & (size - 1))
        if group > UINT16_MAX or word[0] and word[0] >> LEVELS_IN_MASK != group:
            return False
        word[0] |= group << LEVELS_IN_MASK | 1 << levels[index] % LEVELS_IN_MASK
    return True
