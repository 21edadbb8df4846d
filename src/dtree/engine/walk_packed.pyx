"""The layout that is quick to walk: nodes of eight bytes, asked about rows encoded once for all trees."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT8_MAX, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree.engine.arrays cimport Ints, ints_of
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, Span, address
from dtree.engine.walk_kernels cimport (
    DETOUR_SLOT, LEAF_SLOT, LEVEL_CODES, MAX_JUMP, MISSING_LEFT, N_STOP_SLOTS, NOWHERE, ON_LEVELS, SLOT_STEP,
    NUMBER_OFFSET, TILE_ROWS, Detour, Packed, PackedNode, PlainNode, Question, Walks, packed_split, packed_stop,
    stream_in,
)
from dtree.engine.walk_leaves cimport NOTHING
from dtree.engine.walk_plain cimport PlainLayout
from dtree.engine.walk_slots cimport Slots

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
        self.tile_size = slots.size * TILE_ROWS
        self.pool_starts, self.first_detours = plain.pool_starts, np.zeros(self.n_trees + 1, np.intp)
        self.width = plain.width
        self.nodes = <PackedNode*>self.allocate(n_nodes * sizeof(PackedNode))
        self.detours = <Detour*>self.allocate(n_nodes // 2 * sizeof(Detour))
        self.origins, self.rarity = np.zeros(n_nodes, np.uint32), np.zeros(n_nodes, np.uint8)
        self.packed = Packed(self.nodes, self.detours, &self.level_pool[0])
        self.nodes[NOWHERE] = packed_stop(LEAF_SLOT, NOTHING)

        cdef Py_ssize_t largest = max(len(tree.splits.column) for tree in trees)
        scratch = np.empty(largest * sizeof(Unplaced), np.uint8), np.empty(largest, np.uint32)
        cdef Unplaced* drafts = <Unplaced*>address(scratch[0])
        for index in range(self.n_trees):
            PyErr_CheckSignals()
            self.ask(plain, index, ints_of(trees[index].summaries.n_rows), drafts)
            self.place(plain, index, drafts, <uint32_t*>address(scratch[1]))
            self.first_detours[index + 1] = self.n_detours
        slots.ranks = None
        self.block_rows = self.rows_per_block(0)

    cdef Py_ssize_t rows_per_block(self, Py_ssize_t more_bytes_per_row) noexcept:
        cdef Py_ssize_t row_bytes = 2 * self.slots.size + sizeof(double) * self.width + more_bytes_per_row
        cdef Py_ssize_t block_bytes = BLOCK_BYTES_PER_NODE * self.n_nodes // self.n_trees
        block_bytes = min(max(block_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        return (block_bytes // row_bytes // TILE_ROWS + 1) * TILE_ROWS

    cdef void ask(
        self, PlainLayout plain, Py_ssize_t tree, Ints n_rows, Unplaced* drafts
    ) noexcept:
        cdef Py_ssize_t root = self.roots[tree], size = self.roots[tree + 1] - root, node, leaf = 0
        cdef const PlainNode* nodes = plain.nodes + root
        for node in range(size):
            if nodes[node].right:
                drafts[node].question = self.slots.next_question(plain, root + node)
            else:
                drafts[node].n_rows = max(1, n_rows.at[node if n_rows.size == size else leaf])
                leaf += 1
        for node in range(size - 1, -1, -1):
            if nodes[node].right:
                drafts[node].n_rows = drafts[node + 1].n_rows + drafts[node + nodes[node].right].n_rows

    cdef void place(self, PlainLayout plain, Py_ssize_t tree, Unplaced* drafts, uint32_t* waiting) noexcept:
        """Lays out pairs of siblings depth first, busier side first, so walks often stay in a cache line."""
        cdef uint32_t root = self.roots[tree], free = root + 1, n_waiting = 1, node, no, yes, place
        cdef const PlainNode* nodes = plain.nodes + root
        cdef Question question
        cdef Detour* detour
        cdef bint has_many_levels
        waiting[0], drafts[0].place = 0, root
        while n_waiting:
            n_waiting -= 1
            node = waiting[n_waiting]
            place, question = drafts[node].place, drafts[node].question
            self.origins[place] = root + node
            if not nodes[node].right:
                self.nodes[place] = packed_stop(LEAF_SLOT, nodes[node].entry)
                continue

            self.rarity[place] = <uint8_t>min(drafts[0].n_rows / drafts[node].n_rows, UINT8_MAX)
            has_many_levels = self.slots.each[question.slot // SLOT_STEP].kind == LEVEL_CODES
            if has_many_levels or free - place > MAX_JUMP:
                detour = self.detours + self.n_detours
                detour.question, detour.children, detour.levels = question, free, nodes[node].levels
                if not has_many_levels:
                    detour.levels.size = 0
                self.nodes[place] = packed_stop(DETOUR_SLOT, self.n_detours)
                self.n_detours += 1
            else:
                self.nodes[place] = packed_split(question, free - place)

            no, yes = node + 1, node + nodes[node].right
            if nodes[node].question & (ON_LEVELS | MISSING_LEFT) == ON_LEVELS:
                no, yes = yes, no
            drafts[no].place, drafts[yes].place = free, free + 1
            free += 2
            waiting[n_waiting + (drafts[no].n_rows > drafts[yes].n_rows)] = no
            waiting[n_waiting + (drafts[no].n_rows <= drafts[yes].n_rows)] = yes
            n_waiting += 2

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
