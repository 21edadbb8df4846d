"""The layout that is quick to walk: nodes of eight bytes, asked about rows encoded once for all trees."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT8_MAX, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree.engine.arrays cimport Ints, ints_of
from dtree.engine.memory cimport address, allocate
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, Span
from dtree.engine.walk_kernels cimport (
    DETOUR_SLOT, LEAF_SLOT, LEVEL_CODES, MAX_JUMP, MAX_RANK, MISSING_LEFT, MISSING_RANK, N_STOP_SLOTS, NOWHERE,
    NUMBER_OFFSET, ON_LEVELS, SLOT_STEP, TILE_ROWS, Detour, LevelSet, Packed, PackedNode, PlainNode, Question,
    Walks, packed_split, packed_stop, stream_in,
)
from dtree.engine.walk_leaves cimport NOTHING
from dtree.engine.walk_plain cimport PlainLayout
from dtree.engine.walk_slots cimport Place, Slots

# Encoded rows stay in the second-level cache if the trees are small. Large trees are the greater cost to
# fetch, so more rows share each fetch.
cdef Py_ssize_t MIN_BLOCK_BYTES = 2 ** 19, MAX_BLOCK_BYTES = 2 ** 23, BLOCK_BYTES_PER_NODE = 200
# Rows are encoded this many at a time, so that a row-major table is fetched once and not once per column.
cdef Py_ssize_t STRIP_ROWS = 16 * TILE_ROWS
# Streaming in this many nodes takes about as long as the cache misses of one walk.
cdef Py_ssize_t NODES_PER_WALK = 64


@cython.final
cdef class PackedLayout(Layout):
    """Takes a plain layout, its slots, and the trees that it was derived from."""

    def __init__(self, PlainLayout plain, Slots slots, trees):
        cdef Py_ssize_t n_nodes = plain.n_nodes, index
        self.n_nodes, self.most_steps = n_nodes, plain.most_steps
        self.n_trees, self.n_columns, self.roots = plain.n_trees, plain.n_columns, plain.roots
        self.leaf_values, self.level_pool, self.slots = plain.leaf_values, plain.level_pool, slots
        self.memory.append(plain.shared)
        self.tile_size = slots.size * TILE_ROWS
        self.pool_starts, self.first_detours = plain.pool_starts, np.zeros(self.n_trees + 1, np.intp)
        self.width = plain.width
        self.nodes = <PackedNode*>allocate(self.memory, n_nodes * sizeof(PackedNode))
        self.detours = <Detour*>allocate(self.memory, n_nodes // 2 * sizeof(Detour))
        self.origins, self.rarity = np.zeros(n_nodes, np.uint32), np.zeros(n_nodes, np.uint8)
        self.packed = Packed(self.nodes, self.detours, self.level_pool)
        self.nodes[NOWHERE] = packed_stop(LEAF_SLOT, NOTHING)

        scratch = np.empty(plain.largest * sizeof(Unplaced), np.uint8)
        for index in range(self.n_trees):
            PyErr_CheckSignals()
            self.place(plain, index, ints_of(trees[index].summaries.n_rows), <Unplaced*>address(scratch))
            self.first_detours[index + 1] = self.n_detours
        slots.plans = None
        self.block_rows = self.rows_per_block(0)

    cdef Py_ssize_t rows_per_block(self, Py_ssize_t more_bytes_per_row) noexcept:
        cdef Py_ssize_t row_bytes = 2 * self.slots.size + sizeof(double) * self.width + more_bytes_per_row
        cdef Py_ssize_t block_bytes = BLOCK_BYTES_PER_NODE * self.n_nodes // self.n_trees
        block_bytes = min(max(block_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        return (block_bytes // row_bytes // TILE_ROWS + 1) * TILE_ROWS

    cdef void place(self, PlainLayout plain, Py_ssize_t tree, Ints n_rows, Unplaced* drafts) noexcept:
        """Lays out pairs of siblings depth first, busier side first, so walks often stay in a cache line.

        No processor could guess which nodes are leaves, so each counts as one until its turn among the splits.
        """
        cdef uint32_t root = self.roots[tree], size = self.roots[tree + 1] - root, node, left, right
        cdef const PlainNode* nodes = plain.nodes + root
        cdef const uint32_t* splits = plain.splits + (root - self.roots[0] - tree) // 2
        cdef Py_ssize_t split, summary = 0
        for node in range(size):
            drafts[node].n_rows, drafts[node].n_below = max(1, n_rows.at[summary]), 0
            summary += (nodes[node].right == 0) | (n_rows.size == size)
        for split in range(<Py_ssize_t>size // 2 - 1, -1, -1):
            node = splits[split] - root
            left, right = node + 1, node + nodes[node].right
            drafts[node].n_rows = drafts[left].n_rows + drafts[right].n_rows
            drafts[node].n_below = drafts[left].n_below + drafts[right].n_below + 2

        cdef uint32_t children, left_is_yes, left_is_busier
        drafts.place, drafts.children = root, root + 1
        for split in range(size // 2):
            node = splits[split] - root
            left, right, children = node + 1, node + nodes[node].right, drafts[node].children
            left_is_yes = nodes[node].question & (ON_LEVELS | MISSING_LEFT) == ON_LEVELS
            left_is_busier = drafts[left].n_rows > drafts[right].n_rows
            drafts[left].place, drafts[right].place = children + left_is_yes, children + 1 - left_is_yes
            drafts[left].children = children + 2 + drafts[right].n_below * (1 - left_is_busier)
            drafts[right].children = children + 2 + drafts[left].n_below * left_is_busier
        for node in range(size):
            self.nodes[drafts[node].place] = packed_stop(LEAF_SLOT, nodes[node].entry)
            self.origins[drafts[node].place] = root + node
        for split in range(size // 2):
            node = splits[split] - root
            self.nodes[drafts[node].place] = self.pack(plain, nodes + node, drafts[node])
            self.rarity[drafts[node].place] = <uint8_t>min(drafts.n_rows // drafts[node].n_rows, UINT8_MAX)

    cdef inline PackedNode pack(self, PlainLayout plain, const PlainNode* split, Unplaced draft) noexcept:
        """Takes splits in order. A "yes" means right of a threshold, or among the listed levels."""
        cdef Place place = self.slots.next_place(plain, split)
        cdef uint16_t mask = MAX_RANK | MISSING_RANK * (~split.question & MISSING_LEFT)
        if split.question & ON_LEVELS:
            mask = <uint16_t>plain.level_pool[split.levels.start]
        cdef Question question = Question(mask, place.slot * SLOT_STEP, place.rank)
        cdef bint has_many_levels = self.slots.each[place.slot].kind == LEVEL_CODES
        if not has_many_levels and draft.children - draft.place <= MAX_JUMP:
            return packed_split(question, draft.children - draft.place)
        cdef Detour* detour = self.detours + self.n_detours
        detour.question, detour.children = question, draft.children
        detour.levels = split.levels if has_many_levels else LevelSet(0, 0)
        self.n_detours += 1
        return packed_stop(DETOUR_SLOT, self.n_detours - 1)

    cdef void prepare(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t first = 0, n_rows, tile
        for tile in range((block.rows.size + TILE_ROWS - 1) // TILE_ROWS):
            memset(block.tiles + tile * self.tile_size, 0, N_STOP_SLOTS * TILE_ROWS * sizeof(uint16_t))
        while first < block.rows.size:
            n_rows = min(STRIP_ROWS, block.rows.size - first)
            active_kernels().walk.encode(
                self.slots.each + N_STOP_SLOTS, self.slots.size - N_STOP_SLOTS, block.sources,
                block.rows.first + first, n_rows,
                block.tiles + self.place_of_tile(first) + N_STOP_SLOTS * TILE_ROWS, self.tile_size,
            )
            first += n_rows

    cdef void fetch(self, Span trees, Py_ssize_t n_rows) noexcept nogil:
        cdef Py_ssize_t first = trees.first, stop = first + trees.size
        if self.roots[stop] - self.roots[first] > NODES_PER_WALK * (n_rows - 1) * trees.size:
            return
        stream_in(self.nodes + self.roots[first], self.nodes + self.roots[stop])
        self.leaf_values.fetch(first, stop)
        if self.n_detours:
            stream_in(self.detours + self.first_detours[first], self.detours + self.first_detours[stop])
            stream_in(&self.level_pool[self.pool_starts[first]], &self.level_pool[self.pool_starts[stop]])

    cdef size_t place_of_tile(self, size_t row) noexcept nogil:
        return row // TILE_ROWS * self.tile_size

    cdef uint32_t place_of(self, uint32_t row) noexcept nogil:
        return self.place_of_tile(row) + row % TILE_ROWS

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_packed(
            &self.packed, block.tiles + self.place_of_tile(chunk.rows.first), self.n_detours > 0, walks
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        active_kernels().walk.look_up(<const char*>self.nodes + NUMBER_OFFSET, sizeof(PackedNode), nodes, size)

    cdef uint32_t to_preorder(self, uint32_t node) noexcept nogil:
        return self.origins[node]
