"""The layout for sums of small trees over many rows: rows become bytes, and all rows face all splits."""

cimport cython
from libc.stdint cimport INT8_MAX, INT8_MIN, int8_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree.engine.memory cimport allocate
from dtree.engine.shallow_kernels cimport (
    RANKS_PER_BYTE, SETS_PER_BYTE, SHEET_ROWS, Move, Narrowing, ShallowTree,
)
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Layout, Request
from dtree.engine.walk_kernels cimport MISSING_LEFT, N_STOP_SLOTS, ON_LEVELS, TILE_ROWS, PlainNode, Slot
from dtree.engine.walk_plain cimport PlainLayout, flip_levels
from dtree.engine.walk_slots cimport Place, Slots

cdef enum:
    MAX_LEAVES = 256
    # Tables of answers beyond this size would mostly miss the cache.
    MAX_ANSWER_BYTES = 1 << 24
    BLOCK_SHEETS = 64


cdef struct SlotBytes:
    # The bytes that a slot has been given so far.
    uint32_t* of_run  # for ranks: one more than the byte of each run of them and each way that missing goes
    uint32_t latest, n_sets  # for levels


@cython.final
cdef class ShallowLayout(Layout):
    """Takes a plain layout of width one. It serves only `add`, and only if it `is_usable`."""

    cdef readonly bint is_usable
    cdef const Slot* slots
    cdef Narrowing* narrowings
    cdef ShallowTree* trees
    cdef readonly Py_ssize_t n_slots
    cdef Py_ssize_t n_bytes, n_answers

    def __init__(self, PlainLayout plain):
        if plain.largest >= 2 * MAX_LEAVES:
            return
        cdef Slots slots = Slots(plain, for_packing=False)
        if not slots.are_enough:
            return
        self.memory.append(slots)
        self.slots, self.n_slots = slots.each + N_STOP_SLOTS, slots.size - N_STOP_SLOTS
        self.n_trees, self.n_columns, self.n_nodes, self.width = plain.n_trees, plain.n_columns, plain.n_nodes, 1
        self.narrowings = <Narrowing*>allocate(self.memory, plain.n_splits * sizeof(Narrowing))
        cdef Move* moves = <Move*>allocate(self.memory, plain.n_splits * sizeof(Move))
        cdef SlotBytes* given = <SlotBytes*>allocate(self.memory, self.n_slots * sizeof(SlotBytes))
        cdef const PlainNode* split
        cdef Place place
        cdef Py_ssize_t index
        for index in range(plain.n_splits):
            split = plain.nodes + plain.splits[index]
            place = slots.next_place(plain, split)
            place.slot -= N_STOP_SLOTS
            if split.question & ON_LEVELS:
                moves[index] = self.ask_levels(plain, split, place.slot, given + place.slot)
            else:
                moves[index] = self.ask_rank(place, split.question & MISSING_LEFT, given + place.slot)
            if self.n_answers > MAX_ANSWER_BYTES:
                return
        slots.plans = None

        self.trees = <ShallowTree*>allocate(self.memory, self.n_trees * sizeof(ShallowTree))
        cdef double* values = <double*>allocate(self.memory, (plain.n_splits + self.n_trees) * sizeof(double))
        for index in range(self.n_trees):
            self.trees[index] = _number_leaves(plain, index, moves, values)
            moves, values = moves + self.trees[index].n_moves, values + self.trees[index].n_moves + 1
        self.block_rows, self.most_steps = BLOCK_SHEETS * SHEET_ROWS, self.n_nodes // 32 + 1
        self.is_usable = True

    cdef Move ask_rank(self, Place place, bint missing_left, SlotBytes* given) except *:
        """A byte for each run of ranks and each way that missing values go."""
        cdef Py_ssize_t run = place.rank // RANKS_PER_BYTE, last = self.slots[place.slot].n_thresholds // RANKS_PER_BYTE
        if not given.of_run:
            given.of_run = <uint32_t*>allocate(self.memory, 2 * (last + 1) * sizeof(uint32_t))
        cdef uint32_t* byte = given.of_run + 2 * run + missing_left
        if not byte[0]:
            self.narrowings[self.n_bytes] = Narrowing(
                place.slot, run * RANKS_PER_BYTE, 0, INT8_MIN if missing_left else INT8_MAX, NULL
            )
            self.n_bytes += 1
            byte[0] = self.n_bytes
        return Move(byte[0] - 1, -1, place.rank % RANKS_PER_BYTE + INT8_MIN, 0)

    cdef Move ask_levels(self, PlainLayout plain, const PlainNode* split, uint32_t slot, SlotBytes* given) except *:
        """A byte for every few sets, looked up by level. Levels past those listed go as missing values do."""
        cdef Py_ssize_t level, last_level = plain.highest_levels[self.slots[slot].column] + 1
        cdef uint8_t bit = 1 << given.n_sets % SETS_PER_BYTE
        if bit == 1:
            self.narrowings[self.n_bytes] = Narrowing(
                slot, 0, last_level, 0, <int8_t*>allocate(self.memory, last_level + 1)
            )
            given.latest = self.n_bytes
            self.n_bytes, self.n_answers = self.n_bytes + 1, self.n_answers + last_level + 1
        given.n_sets += 1
        cdef uint8_t* answers = <uint8_t*>self.narrowings[given.latest].answers
        if not split.question & MISSING_LEFT:
            for level in range(last_level + 1):
                answers[level] |= bit
        flip_levels(answers, bit, split.levels, plain.level_pool)
        return Move(given.latest, bit, 0, 0)

    cdef size_t cells_for(self, Py_ssize_t n_rows) noexcept nogil:
        return (self.n_slots + (self.n_bytes + 1) // 2) * SHEET_ROWS

    cdef void serve_block(self, const Block* block, const Request* request) noexcept nogil:
        cdef uint16_t* cells = block.tiles
        cdef int8_t* sheet = <int8_t*>(cells + self.n_slots * SHEET_ROWS)
        cdef Py_ssize_t first = block.rows.first, stop = first + block.rows.size, n_rows, slot, group
        while first < stop:
            n_rows = min(stop - first, SHEET_ROWS)
            if n_rows < SHEET_ROWS:
                memset(cells, 0, self.n_slots * SHEET_ROWS * sizeof(uint16_t))
            for slot in range(self.n_slots):
                active_kernels().walk.encode(
                    self.slots + slot, 1, block.sources, first, n_rows, cells + slot * SHEET_ROWS, TILE_ROWS
                )
            active_kernels().shallow.narrow(self.narrowings, self.n_bytes, cells, sheet)
            for group in range(request.n_groups):
                active_kernels().shallow.add_trees(
                    self.trees + request.trees.first + group, request.trees.size // request.n_groups,
                    request.n_groups, sheet, n_rows, request.totals + group * request.group_size + first,
                )
            first += n_rows


cdef ShallowTree _number_leaves(PlainLayout plain, Py_ssize_t tree, Move* moves, double* values) noexcept:
    """A left child keeps its parent's number, and a right child gets that of its parent's move."""
    cdef const PlainNode* nodes = plain.nodes + plain.roots[tree]
    cdef uint8_t[2 * MAX_LEAVES] numbers
    cdef Py_ssize_t node, n_moves = 0
    numbers[0] = 0
    for node in range(plain.roots[tree + 1] - plain.roots[tree]):
        if nodes[node].right:
            moves[n_moves].origin = numbers[node + 1] = numbers[node]
            n_moves += 1
            numbers[node + nodes[node].right] = n_moves
        else:
            values[numbers[node]] = plain.leaf_values.values[nodes[node].entry]
    return ShallowTree(moves, n_moves, values)
