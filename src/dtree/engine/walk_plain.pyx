"""The layout that is quick to derive, holds any tree, and reads only the values that a walk asks about."""

import numpy as np

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from dtree.engine.arrays cimport Ints, PyArray_DATA, doubles_of, flags_of, ints_of, ndarray
from dtree.engine.memory cimport allocate
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, Span
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, LEVELS_IN_MASK, MAX_WALKS, MIN_CROWD, MISSING_LEFT, NOWHERE, ON_LEVELS, LevelSet, PlainNode,
    Walks, stream_in,
)
from dtree.engine.walk_leaves cimport NOTHING, LeafValues, StoredTree

# Nodes and pooled levels have 32-bit indices.
cdef Py_ssize_t MAX_NODES = 1_000_000_000
# A table of levels may take this many words for each level in it. Few sets need more.
cdef Py_ssize_t WORDS_PER_LEVEL = 16
# Rows of a block are read again for every tree, so they should stay in the second-level cache.
cdef Py_ssize_t BLOCK_VALUES = 2 ** 15
# A tree that outgrows that cache is the greater cost to fetch, so as many bytes of rows share each fetch.
cdef Py_ssize_t BLOCK_VALUES_PER_NODE = 4
# Each block finds every column anew, which in a very wide frame must not outweigh the walks.
cdef Py_ssize_t MIN_BLOCK_ROWS = 128
# Streaming in this many nodes takes about as long as the cache misses of one walk.
cdef Py_ssize_t NODES_PER_WALK = 32


cdef struct Opening:
    # A place for a child that is still to come.
    uint32_t parent, depth


@cython.final
cdef class PlainLayout(Layout):
    """Takes trees of one width that have passed `check_tree`."""

    def __init__(self, trees, Py_ssize_t n_columns):
        trees = tuple(trees)
        stored_memory = np.zeros(len(trees) * sizeof(StoredTree), np.uint8)
        cdef StoredTree* stored = <StoredTree*>PyArray_DATA(stored_memory)
        cdef StoredTree* tree = stored
        cdef Py_ssize_t n_nodes = NOWHERE + 1, n_listed = 0, n_sets = 0, n_leaves = 0, n_values = 0
        for each in trees:
            _find_arrays(each, tree)
            n_nodes, self.largest = n_nodes + tree.column.size, max(self.largest, tree.column.size)
            n_sets, n_listed = n_sets + tree.level_counts.size, n_listed + tree.levels.size
            n_leaves, n_values = n_leaves + tree.n_rows.size, n_values + tree.values.size
            tree += 1
        if n_nodes > MAX_NODES or n_listed > MAX_NODES or n_columns > MAX_NODES:
            raise ValueError(f"A model is limited to {MAX_NODES:,} nodes, listed levels and columns.")
        # Room for the worst case: pages that stay untouched take no memory. Tables give way to lists before
        # the pool outgrows its indices.
        self.spare_words = min((WORDS_PER_LEVEL - 1) * n_listed, MAX_NODES)
        self.n_trees, self.n_nodes, self.n_columns = len(trees), n_nodes, n_columns
        self.width, self.follows_strides = trees[0].width, True
        self.leaf_values = LeafValues(self.n_trees, n_leaves, n_values, self.width, stored.classes.size > 0)
        cdef Py_ssize_t n_words = self.n_trees + 1 + n_columns + n_listed + n_sets + self.spare_words + 1
        self.shared = np.zeros(self.n_trees + 2 + n_words // 2, np.int64)
        self.pool_starts = <Py_ssize_t*>PyArray_DATA(self.shared)
        self.roots = <uint32_t*>(self.pool_starts + self.n_trees + 1)
        self.highest_levels = <int32_t*>(self.roots + self.n_trees + 1)
        self.level_pool = <uint32_t*>(self.highest_levels + n_columns)
        cdef size_t n_bytes = n_nodes * sizeof(PlainNode) + (n_nodes // 2 + 1) * sizeof(uint32_t)
        self.nodes = <PlainNode*>allocate(self.memory, n_bytes)
        self.splits, self.is_asked = <uint32_t*>(self.nodes + n_nodes), np.zeros(n_columns, np.uint8)
        _make_leaf(self.nodes + NOWHERE, NOTHING)
        scratch = np.empty(3 * self.largest + 4, np.uint32)
        cdef uint32_t* words = <uint32_t*>PyArray_DATA(scratch)
        cdef Py_ssize_t index
        self.roots[0] = NOWHERE + 1
        for index in range(self.n_trees):
            self.append(stored + index, self.roots[index], words)
            self.roots[index + 1] = self.roots[index] + stored[index].column.size
            self.pool_starts[index + 1] = self.pool_size
        cdef Py_ssize_t block_values = max(BLOCK_VALUES, BLOCK_VALUES_PER_NODE * n_nodes // self.n_trees)
        self.block_rows = max(block_values // n_columns, MAX_WALKS // self.n_trees, MIN_BLOCK_ROWS)

    cdef void append(self, const StoredTree* tree, uint32_t root, uint32_t* scratch) noexcept:
        """`scratch` has three words for each node, and four more."""
        cdef Py_ssize_t size = tree.column.size, leaf, summary
        cdef uint32_t* leaves = scratch
        cdef uint32_t* entries = leaves + size // 2 + 1
        _link(tree.column, self.nodes, root, self.splits + self.n_splits, leaves, <Opening*>(entries + size))
        self.leaf_values.append(tree, entries)
        self.ask(tree, root)

        cdef bint by_node = tree.n_rows.size == size
        cdef double all_rows = 0, all_steps = 0
        cdef uint32_t depth, deepest = 0
        for leaf in range(size // 2 + 1):
            summary, depth = leaves[leaf] - root if by_node else leaf, self.nodes[leaves[leaf]].question
            _make_leaf(self.nodes + leaves[leaf], entries[summary])
            all_rows += tree.n_rows.at[summary]
            all_steps += <double>depth * tree.n_rows.at[summary]
            deepest = max(deepest, depth)
        self.most_steps += deepest + 1
        self.mean_steps += all_steps / max(all_rows, 1)

    cdef void ask(self, const StoredTree* tree, uint32_t root) noexcept:
        cdef const uint32_t* splits = self.splits + self.n_splits
        cdef const int32_t* level_count = tree.level_counts.at
        cdef const int32_t* levels = tree.levels.at
        cdef uint8_t* is_asked = <uint8_t*>PyArray_DATA(<ndarray>self.is_asked)
        cdef Py_ssize_t split, n_new = 0
        cdef uint32_t column
        cdef PlainNode* node
        for split in range(tree.threshold.size):
            node, column = self.nodes + splits[split], tree.column.at[splits[split] - root]
            node.question = column << FLAG_BITS | MISSING_LEFT * (tree.missing_left.at[split] != 0)
            node.threshold = tree.threshold.at[split]
            n_new += not is_asked[column]
            is_asked[column] = True
            if isnan(tree.threshold.at[split]):
                node.question |= ON_LEVELS
                node.levels = self.pool_levels(levels, level_count[0])
                if level_count[0]:
                    self.highest_levels[column] = max(self.highest_levels[column], levels[level_count[0] - 1])
                levels += level_count[0]
                level_count += 1
        self.n_columns_asked += n_new
        self.n_splits += tree.threshold.size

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

    cdef void start(self, const Block* block, Chunk chunk, uint32_t* nodes) noexcept nogil:
        if chunk.rows.size < 2 * MIN_CROWD:
            Layout.start(self, block, chunk, nodes)
            return
        cdef Py_ssize_t tree
        for tree in range(chunk.trees.size):
            active_kernels().walk.sift_plain(
                self.nodes, self.level_pool, block.sources, block.column_stride,
                block.rows.first + chunk.rows.first, chunk.rows.size, self.roots[chunk.trees.first + tree],
                nodes + tree * chunk.rows.size,
            )

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_plain(
            self.nodes, self.level_pool, block.sources, block.column_stride,
            block.rows.first + chunk.rows.first, walks,
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        active_kernels().walk.look_up(&self.nodes.entry, sizeof(PlainNode), nodes, size)


cdef int _find_arrays(tree, StoredTree* stored) except -1:
    splits, summaries, _, _, _ = _as_tuple(tree)
    column, threshold, missing_left, level_counts, levels = _as_tuple(splits)
    n_rows, _, _, values, class_counts, classes = _as_tuple(summaries)
    stored.column, stored.threshold = ints_of(column), doubles_of(threshold)
    stored.missing_left, stored.level_counts = flags_of(missing_left), ints_of(level_counts)
    stored.levels, stored.n_rows, stored.values = ints_of(levels), ints_of(n_rows), doubles_of(values)
    if classes is not None:
        stored.class_counts, stored.classes = ints_of(class_counts), ints_of(classes)
    return 0


cdef inline tuple _as_tuple(named):
    """Unpacking a plain tuple is ten times quicker than asking for its fields."""
    if not isinstance(named, tuple):
        raise TypeError("A tree is made of named tuples.")
    return <tuple>named


cdef void _link(
    Ints column, PlainNode* nodes, uint32_t root, uint32_t* splits, uint32_t* leaves, Opening* openings
) noexcept:
    """Lists the splits and the leaves, sets each split's right child, and leaves each depth in `question`.

    Nothing branches on a node's kind, which no processor could guess. So leaves too make openings, which are never
    used, and a left child counts as the right one until that comes.
    """
    cdef Py_ssize_t index, is_split
    cdef uint32_t node
    cdef Opening own
    openings[0] = Opening(root, 0)
    for index in range(column.size):
        node, own, is_split = root + index, openings[0], column.at[index] >= 0
        nodes[own.parent].right, nodes[node].question = node - own.parent, own.depth
        openings[0] = openings[1] = Opening(node, own.depth + 1)
        splits[0] = leaves[0] = node
        openings, splits, leaves = openings + 2 * is_split - 1, splits + is_split, leaves + 1 - is_split


cdef inline void _make_leaf(PlainNode* node, uint32_t entry) noexcept:
    node.threshold = NAN
    node.entry, node.question, node.right = entry, 0, 0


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
