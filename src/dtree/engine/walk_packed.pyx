"""The layout that is quick to walk: eight bytes a node, asked about rows that were encoded once for all trees."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Chunk, Layout, address
from dtree.engine.walk_kernels cimport (
    DETOUR_SLOT, LEAF_SLOT, LEVEL_CODES, MAX_TOP_SPLITS, MAX_WALKS, MISSING_LEFT, NOWHERE, ON_LEVELS, SLOT_STEP,
    TILE_ROWS, Detour, LevelSet, Packed, PackedNode, PlainNode, Top, TopSplit, Walks, number_in,
)
from dtree.engine.walk_leaves cimport NOTHING
from dtree.engine.walk_plain cimport PlainLayout
from dtree.engine.walk_slots cimport Slots

# Asking a whole tile costs about as much as this share of its rows taking a step each.
cdef double TOP_MIN_SHARE = 1.0 / 32
# Fewer rows than this walk from the roots: the tops would ask mostly empty tiles.
cdef Py_ssize_t TOP_MIN_ROWS = 24
# Encoded rows stay in the second-level cache if the trees are small. Large trees are the greater cost to
# fetch, and are shared by more rows.
cdef Py_ssize_t MIN_BLOCK_BYTES = 2 ** 18, MAX_BLOCK_BYTES = 2 ** 22, BLOCK_BYTES_PER_NODE = 32
# Rows are encoded this many at a time, so that a row-major table is fetched once and not once per column.
cdef Py_ssize_t STRIP_ROWS = 8 * TILE_ROWS


cdef struct Draft:
    # What is known of a plain node before it is placed.
    double n_rows
    PackedNode question
    uint32_t place


@cython.final
cdef class PackedLayout(Layout):
    """Takes a plain layout, its slots, and the trees that it was derived from."""

    cdef Packed packed
    cdef Slots slots
    cdef list memory
    cdef PackedNode* nodes
    cdef Detour* detours
    cdef Top* tops
    cdef uint32_t[::1] origins  # each node's place in the plain layout
    cdef readonly Py_ssize_t n_detours, n_detours_below_tops
    cdef readonly double mean_steps

    def __init__(self, PlainLayout plain, Slots slots, trees):
        cdef Py_ssize_t n_nodes = plain.n_nodes, index
        self.n_nodes, self.most_steps = n_nodes, plain.most_steps
        self.n_trees, self.n_columns, self.roots = plain.n_trees, plain.n_columns, plain.roots
        self.leaf_values, self.level_pool, self.slots = plain.leaf_values, plain.level_pool, slots
        self.tile_size = slots.size * TILE_ROWS
        self.memory = []
        self.nodes = <PackedNode*>self.allocate(n_nodes * sizeof(PackedNode))
        self.detours = <Detour*>self.allocate(n_nodes // 2 * sizeof(Detour))  # untouched pages take no memory
        self.tops = <Top*>self.allocate(self.n_trees * sizeof(Top))
        self.origins = np.zeros(n_nodes, np.uint32)
        self.packed = Packed(self.nodes, self.detours, &self.level_pool[0], slots.each, slots.size)
        self.nodes[NOWHERE] = _standstill(LEAF_SLOT, NOTHING)

        cdef Py_ssize_t largest = max(len(tree.splits.column) for tree in trees)
        scratch = np.empty(largest * sizeof(Draft), np.uint8), np.empty(largest, np.uint32)
        cdef Draft* drafts = <Draft*>address(scratch[0])
        for index in range(self.n_trees):
            PyErr_CheckSignals()
            self.draft(plain, index, trees[index].summaries.n_rows, drafts)
            self.place(plain, index, drafts, <uint32_t*>address(scratch[1]))
            self.choose_top(index, drafts)
        slots.ranks = None

        cdef Py_ssize_t row_bytes = 2 * slots.size + sizeof(double) * self.leaf_values.width
        cdef Py_ssize_t block_bytes = BLOCK_BYTES_PER_NODE * n_nodes // self.n_trees if self.n_trees > 1 else 0
        block_bytes = min(max(block_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        self.block_rows = (block_bytes // row_bytes // TILE_ROWS + 1) * TILE_ROWS

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        self.memory.append(np.empty(n_bytes + 1, np.uint8))
        return address(self.memory[len(self.memory) - 1])

    cdef void draft(self, PlainLayout plain, Py_ssize_t tree, const int32_t[::1] n_rows, Draft* drafts) noexcept:
        cdef Py_ssize_t root = self.roots[tree], size = self.roots[tree + 1] - root, node, leaf = 0
        cdef const PlainNode* nodes = plain.nodes + root
        for node in range(size):
            if nodes[node].right:
                drafts[node].question = self.slots.next_question(plain, root + node)
            else:
                drafts[node].n_rows = max(1, n_rows[node if n_rows.shape[0] == size else leaf])
                leaf += 1
        cdef double n_steps = 0
        for node in range(size - 1, -1, -1):
            if nodes[node].right:
                drafts[node].n_rows = drafts[node + 1].n_rows + drafts[node + nodes[node].right].n_rows
                n_steps += drafts[node].n_rows
        self.mean_steps += n_steps / drafts[0].n_rows

    cdef void place(self, PlainLayout plain, Py_ssize_t tree, Draft* drafts, uint32_t* waiting) noexcept:
        """Lays pairs of siblings out depth first, the busier side first: a walk then often stays in its cache line."""
        cdef uint32_t root = self.roots[tree], free = root + 1, n_waiting = 1, node, no, yes, place
        cdef const PlainNode* nodes = plain.nodes + root
        cdef PackedNode question
        cdef LevelSet levels
        cdef bint has_many_levels
        waiting[0], drafts[0].place = 0, root
        while n_waiting:
            n_waiting -= 1
            node = waiting[n_waiting]
            place, question = drafts[node].place, drafts[node].question
            self.origins[place] = root + node
            if not nodes[node].right:
                self.nodes[place] = _standstill(LEAF_SLOT, nodes[node].entry)
                continue

            has_many_levels = self.slots.each[question.slot // SLOT_STEP].kind == LEVEL_CODES
            if has_many_levels or free - place > UINT16_MAX:
                levels = nodes[node].levels
                if not has_many_levels:
                    levels.size = 0
                self.detours[self.n_detours] = Detour(levels, free, question.mask, question.bar, question.slot)
                question = _standstill(DETOUR_SLOT, self.n_detours)
                self.n_detours += 1
                self.n_detours_below_tops += 1
            else:
                question.jump = free - place
            self.nodes[place] = question

            no, yes = node + 1, node + nodes[node].right
            if nodes[node].question & (ON_LEVELS | MISSING_LEFT) == ON_LEVELS:
                no, yes = yes, no
            drafts[no].place, drafts[yes].place = free, free + 1
            free += 2
            waiting[n_waiting + (drafts[no].n_rows > drafts[yes].n_rows)] = no
            waiting[n_waiting + (drafts[no].n_rows <= drafts[yes].n_rows)] = yes
            n_waiting += 2

    cdef int choose_top(self, Py_ssize_t tree, const Draft* drafts) except -1:
        """Takes busy splits into the top breadth first, so that neighbours seldom wait for each other."""
        cdef uint32_t root = self.roots[tree], place, children, n_splits = 0, n_exits = 0, n_seen = 0
        cdef Py_ssize_t room = min(MAX_TOP_SPLITS, (self.roots[tree + 1] - root) // 2)
        cdef TopSplit* splits = <TopSplit*>self.allocate(room * sizeof(TopSplit) + (room + 1) * sizeof(uint32_t))
        cdef uint32_t* exits = <uint32_t*>(splits + room)
        cdef uint32_t[2 * MAX_TOP_SPLITS + 1] queue
        cdef const Draft* draft
        cdef const Detour* detour
        cdef bint is_askable
        cdef uint8_t name
        queue[0] = root
        while n_seen <= 2 * n_splits:
            place = queue[n_seen]
            draft = drafts + (self.origins[place] - root)
            is_askable, children, detour = self.nodes[place].jump != 0, place + self.nodes[place].jump, NULL
            if self.nodes[place].slot == DETOUR_SLOT * SLOT_STEP:
                detour = self.detours + number_in(self.nodes + place)
                is_askable, children = detour.levels.size == 0, detour.children
            if is_askable and n_splits < room and draft.n_rows >= TOP_MIN_SHARE * drafts[0].n_rows:
                name = MAX_TOP_SPLITS + 1 + n_splits
                splits[n_splits] = TopSplit(draft.question.mask, draft.question.bar, draft.question.slot, 0, 0)
                queue[2 * n_splits + 1], queue[2 * n_splits + 2] = children, children + 1
                n_splits += 1
                self.n_detours_below_tops -= detour != NULL
            else:
                name, exits[n_exits] = n_exits, place
                n_exits += 1
            if n_seen % 2:
                splits[n_seen // 2].no = name
            elif n_seen:
                splits[n_seen // 2 - 1].yes = name
            n_seen += 1
        self.tops[tree] = Top(n_splits, splits, exits)
        return 0

    cdef void prepare(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t first = 0, n_rows, slot, tile
        cdef uint16_t* tiles
        for tile in range((block.rows.size + TILE_ROWS - 1) // TILE_ROWS):
            memset(block.tiles + tile * self.tile_size, 0, (DETOUR_SLOT + 1) * TILE_ROWS * sizeof(uint16_t))
        while first < block.rows.size:
            n_rows, tiles = min(STRIP_ROWS, block.rows.size - first), block.tiles + self.place_of_tile(first)
            for slot in range(DETOUR_SLOT + 1, self.slots.size):
                active_kernels().walk.encode(
                    self.slots.each + slot, block.sources + self.slots.each[slot].column,
                    block.rows.first + first, n_rows, tiles + slot * TILE_ROWS, self.tile_size,
                )
            first += n_rows

    cdef inline size_t place_of_tile(self, size_t row) noexcept nogil:
        return row // TILE_ROWS * self.tile_size

    cdef uint32_t place_of(self, uint32_t row) noexcept nogil:
        return self.place_of_tile(row) + row % TILE_ROWS

    cdef void open(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        cdef Py_ssize_t tree
        if chunk.rows.size < TOP_MIN_ROWS:
            self.open_at_roots(chunk, walks)
            return
        walks.n_open = 0
        for tree in range(chunk.trees.size):
            active_kernels().walk.pass_top(
                &self.packed, self.tops + chunk.trees.first + tree,
                block.tiles + self.place_of_tile(chunk.rows.first), chunk.rows.size, tree * chunk.rows.size, walks,
            )

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        cdef Py_ssize_t n_detours = self.n_detours if chunk.rows.size < TOP_MIN_ROWS else self.n_detours_below_tops
        active_kernels().walk.descend_packed(
            &self.packed, block.tiles + self.place_of_tile(chunk.rows.first), n_detours > 0, walks
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t index
        for index in range(size):
            nodes[index] = number_in(self.nodes + nodes[index])

    cdef uint32_t to_preorder(self, uint32_t node) noexcept nogil:
        return self.origins[node]


cdef inline PackedNode _standstill(uint16_t slot, uint32_t number) noexcept:
    return PackedNode(number & UINT16_MAX, number >> 16, slot * SLOT_STEP, 0)
