"""The layout for sums of small trees over many rows: rows become bytes, and all rows face all splits."""

import numpy as np

cimport cython
from libc.stdint cimport INT8_MAX, INT8_MIN, int8_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree.engine.shallow_kernels cimport (
    RANKS_PER_BYTE, SETS_PER_BYTE, SHEET_ROWS, Move, Narrowing, ShallowTree,
)
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Block, Layout, Request
from dtree.engine.walk_kernels cimport LEVEL_CODES, MAX_RANK, NO_LEVEL, RANKS, TILE_ROWS, Slot
from dtree.engine.walk_slots cimport index_thresholds

cdef enum:
    MAX_LEAVES = 256
    # Tables of answers beyond this size would mostly miss the cache.
    MAX_ANSWER_BYTES = 1 << 24
    BLOCK_SHEETS = 64


@cython.final
cdef class ShallowLayout(Layout):
    """Takes trees of width one that have passed `check_tree`. It serves only `add`, if it `is_usable`."""

    cdef readonly bint is_usable
    cdef Slot* slots
    cdef Narrowing* narrowings
    cdef ShallowTree* trees
    cdef readonly Py_ssize_t n_slots
    cdef Py_ssize_t n_bytes, n_answers

    def __init__(self, trees, Py_ssize_t n_columns):
        if max(tree.n_leaves for tree in trees) > MAX_LEAVES:
            return
        column, threshold, missing_left, level_counts, levels = (
            np.concatenate(parts) for parts in zip(*[tree.splits for tree in trees])
        )
        asked, on_levels = column[column >= 0], np.isnan(threshold)
        self.width = 1
        self.slots = <Slot*>self.allocate(2 * min(n_columns, len(asked)) * sizeof(Slot))
        self.narrowings = <Narrowing*>self.allocate(len(asked) * sizeof(Narrowing))
        cdef Move* moves = <Move*>self.allocate(len(asked) * sizeof(Move))
        stops = np.zeros(len(asked) + 1, np.intp)
        stops[1:][on_levels] = level_counts
        stops = stops.cumsum()

        groups = 2 * asked + on_levels
        order = np.argsort(groups, kind="stable")
        for splits in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
            self.slots[self.n_slots].column = asked[splits[0]]
            if on_levels[splits[0]]:
                fits = self.ask_levels(splits, stops, levels, missing_left.view(np.uint8), moves)
            else:
                fits = self.ask_ranks(splits, threshold[splits], missing_left.view(np.uint8), moves)
            if not fits:
                return
            self.n_slots += 1

        self.n_trees, self.n_columns, self.n_nodes = len(trees), n_columns, len(column)
        self.trees = <ShallowTree*>self.allocate(self.n_trees * sizeof(ShallowTree))
        cdef double* values = <double*>self.allocate((len(asked) + self.n_trees) * sizeof(double))
        for index, tree in enumerate(trees):
            self.trees[index] = ShallowTree(moves, tree.n_leaves - 1, values)
            _number_leaves(tree.splits.column, tree.summaries.values, moves, values)
            moves, values = moves + self.trees[index].n_moves, values + self.trees[index].n_moves + 1
        self.block_rows, self.most_steps = BLOCK_SHEETS * SHEET_ROWS, self.n_nodes // 32 + 1
        self.is_usable = True

    cdef int ask_ranks(
        self, const Py_ssize_t[::1] splits, thresholds, const uint8_t[::1] missing_left, Move* moves
    ) except -1:
        """A byte for each run of ranks and each way that missing values go."""
        distinct = np.unique(thresholds)
        if len(distinct) > MAX_RANK:
            return False
        self.slots[self.n_slots].kind = RANKS
        self.memory += index_thresholds(self.slots + self.n_slots, distinct)
        cdef const Py_ssize_t[::1] ranks = distinct.searchsorted(thresholds)
        cdef int32_t[:, ::1] byte_of = np.full((len(distinct) // RANKS_PER_BYTE + 1, 2), -1, np.int32)
        cdef Py_ssize_t index, run, left
        for index in range(splits.shape[0]):
            run, left = ranks[index] // RANKS_PER_BYTE, missing_left[splits[index]] != 0
            if byte_of[run, left] < 0:
                byte_of[run, left] = self.n_bytes
                self.narrowings[self.n_bytes] = Narrowing(
                    self.n_slots, run * RANKS_PER_BYTE, 0, INT8_MIN if left else INT8_MAX, NULL
                )
                self.n_bytes += 1
            moves[splits[index]] = Move(byte_of[run, left], -1, ranks[index] % RANKS_PER_BYTE + INT8_MIN, 0)
        return True

    cdef int ask_levels(
        self, const Py_ssize_t[::1] splits, const Py_ssize_t[::1] stops, const int32_t[::1] levels,
        const uint8_t[::1] missing_left, Move* moves,
    ) except -1:
        """A byte for every few sets, looked up by level. Levels past those listed go as missing values do."""
        cdef Py_ssize_t index, split, place, last_level = 0
        cdef Py_ssize_t n_tables = (splits.shape[0] - 1) // SETS_PER_BYTE + 1
        for split in splits:
            if stops[split + 1] > stops[split]:
                last_level = max(last_level, levels[stops[split + 1] - 1] + 1)
        self.n_answers += n_tables * (last_level + 1)
        if last_level > NO_LEVEL or self.n_answers > MAX_ANSWER_BYTES:
            return False
        self.slots[self.n_slots].kind = LEVEL_CODES
        cdef int8_t* tables = <int8_t*>self.allocate(n_tables * (last_level + 1))
        cdef int8_t* answers
        cdef int8_t bit
        for index in range(splits.shape[0]):
            split, bit = splits[index], 1 << index % SETS_PER_BYTE
            answers = tables + index // SETS_PER_BYTE * (last_level + 1)
            if bit == 1:
                self.narrowings[self.n_bytes] = Narrowing(self.n_slots, 0, last_level, 0, answers)
                self.n_bytes += 1
            if not missing_left[split]:
                for place in range(last_level + 1):
                    answers[place] |= bit
            for place in range(stops[split], stops[split + 1]):
                answers[levels[place]] ^= bit
            moves[split] = Move(self.n_bytes - 1, bit, 0, 0)
        return True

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


cdef void _number_leaves(
    const int32_t[::1] column, const double[::1] stored, Move* moves, double* values
) noexcept:
    """A left child keeps its parent's number, and a right child gets that of its parent's move."""
    cdef uint32_t[MAX_LEAVES] waiting
    cdef Py_ssize_t node, n_moves = 0, n_waiting = 0, leaf = 0
    cdef bint by_node = stored.shape[0] == column.shape[0]
    for node in range(column.shape[0]):
        if column[node] >= 0:
            moves[n_moves].origin = leaf
            n_moves += 1
            waiting[n_waiting] = n_moves
            n_waiting += 1
        else:
            values[leaf] = stored[node if by_node else node - n_moves]
            if n_waiting:
                n_waiting -= 1
                leaf = waiting[n_waiting]
