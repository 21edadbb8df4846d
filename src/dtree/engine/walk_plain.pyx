"""The layout that is quick to derive, holds any tree, and reads only the values that a walk asks about."""

import numpy as np

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport UINT16_MAX, int32_t, uint32_t
from libc.string cimport memcpy, memset

from dtree.engine.arrays cimport Doubles, Flags, Ints, doubles_of, flags_of, ints_of
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, Span, address
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, LEVELS_IN_MASK, MAX_WALKS, MISSING_LEFT, NOWHERE, ON_LEVELS, LevelSet, PlainNode, Walks,
    stream_in,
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
# Streaming in this many nodes takes about as long as the cache misses of one walk.
cdef Py_ssize_t NODES_PER_WALK = 32


@cython.final
cdef class PlainLayout(Layout):
    """Takes trees of one width that have passed `check_tree`."""

    def __init__(self, trees, Py_ssize_t n_columns):
        cdef Py_ssize_t n_nodes = NOWHERE + 1, n_listed = 0, n_sets = 0, largest = 0, size
        roots = [n_nodes]
        for tree in trees:
            column, _, _, level_counts, levels = tree.splits
            size = len(column)
            n_nodes, largest = n_nodes + size, max(largest, size)
            n_sets, n_listed = n_sets + len(level_counts), n_listed + len(levels)
            roots.append(n_nodes)
        if n_nodes > MAX_NODES or n_listed > MAX_NODES or n_columns > MAX_NODES:
            raise ValueError(f"A model is limited to {MAX_NODES:,} nodes, listed levels and columns.")
        # Room for the worst case: pages that stay untouched take no memory. Tables give way to lists before
        # the pool outgrows its indices.
        self.spare_words = min((WORDS_PER_LEVEL - 1) * n_listed, MAX_NODES)
        self.n_trees, self.n_nodes, self.n_columns = len(trees), n_nodes, n_columns
        self.roots = np.array(roots, np.uint32)
        self.width = trees[0].width
        self.leaf_values = LeafValues(trees, self.width)
        self.level_pool = np.zeros(n_listed + n_sets + self.spare_words + 1, np.uint32)
        self.pool_starts = np.zeros(self.n_trees + 1, np.intp)
        self.nodes = <PlainNode*>self.allocate(self.n_nodes * sizeof(PlainNode))
        self.is_asked, self.highest_levels = np.zeros(n_columns, np.uint8), np.zeros(n_columns, np.int32)
        _make_leaf(self.nodes + NOWHERE, NOTHING)
        scratch = np.empty(2 * largest + 2, np.uint32)
        cdef uint32_t* entries = <uint32_t*>address(scratch)
        cdef Py_ssize_t index
        for index in range(self.n_trees):
            self.append(trees[index], self.nodes + self.roots[index], entries, entries + largest)
            self.pool_starts[index + 1] = self.pool_size
        self.block_rows = max(BLOCK_VALUES // n_columns, MAX_WALKS // self.n_trees, MIN_BLOCK_ROWS)

    @property
    def n_columns_asked(self):
        return np.count_nonzero(self.is_asked)

    cdef int append(self, tree, PlainNode* nodes, uint32_t* entries, uint32_t* waiting) except -1:
        """`waiting` is room for the splits that lack their right child, each with the depth of that child."""
        splits, summaries = tree.splits, tree.summaries
        cdef Ints column = ints_of(splits.column), n_rows = ints_of(summaries.n_rows)
        cdef Ints level_counts = Ints(NULL, 0), levels = level_counts
        if len(splits.level_counts):
            level_counts, levels = ints_of(splits.level_counts), ints_of(splits.levels)
        cdef Doubles threshold = doubles_of(splits.threshold)
        cdef Flags missing_left = flags_of(splits.missing_left)
        self.leaf_values.append(summaries, entries)
        cdef bint by_node = n_rows.size == column.size

        cdef Py_ssize_t node, parent, summary, split = 0, n_sets = 0, n_listed = 0, n_waiting = 0
        cdef Py_ssize_t depth = 0, deepest = 0
        cdef int32_t* highest
        cdef double all_rows = 0, all_steps = 0
        for node in range(column.size):
            if column.at[node] < 0:
                summary = node if by_node else node - split
                _make_leaf(nodes + node, entries[summary])
                all_rows += n_rows.at[summary]
                all_steps += <double>depth * n_rows.at[summary]
                deepest = max(deepest, depth)
                if n_waiting:
                    n_waiting -= 1
                    parent, depth = waiting[2 * n_waiting], waiting[2 * n_waiting + 1]
                    nodes[parent].right = node + 1 - parent
                continue
            self.is_asked[column.at[node]] = True
            nodes[node].question = <uint32_t>column.at[node] << FLAG_BITS
            nodes[node].question |= MISSING_LEFT * (missing_left.at[split] != 0)
            if isnan(threshold.at[split]):
                nodes[node].question |= ON_LEVELS
                nodes[node].levels = self.pool_levels(&levels.at[n_listed], level_counts.at[n_sets])
                n_listed += level_counts.at[n_sets]
                if level_counts.at[n_sets]:
                    highest = &self.highest_levels[column.at[node]]
                    highest[0] = max(highest[0], levels.at[n_listed - 1])
                n_sets += 1
            else:
                nodes[node].threshold = threshold.at[split]
            split += 1
            depth += 1
            waiting[2 * n_waiting], waiting[2 * n_waiting + 1] = node, depth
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
        return pooled

    cdef void fetch(self, Span trees, Py_ssize_t n_rows) noexcept nogil:
        cdef uint32_t first = self.roots[trees.first], stop = self.roots[trees.first + trees.size]
        if stop - first <= NODES_PER_WALK * (n_rows - 1) * trees.size:
            stream_in(self.nodes + first, self.nodes + stop)

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_plain(
            self.nodes, &self.level_pool[0], block.sources, block.column_stride,
            block.rows.first + chunk.rows.first, walks,
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        active_kernels().walk.look_up(&self.nodes.entry, sizeof(PlainNode), nodes, size)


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
