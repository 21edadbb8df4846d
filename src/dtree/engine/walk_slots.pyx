"""Finds the 16-bit slots in which a row can answer every question of a model, and each question's place there."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy

from dtree.engine.arrays cimport Doubles, PyArray_DATA, doubles_of
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, LEVEL_BITS, LEVEL_CODES, LEVELS_IN_MASK, MAX_RANK, MAX_SLOTS, N_STOP_SLOTS, NO_LEVEL, ON_LEVELS, RANKS,
    TILE_ROWS, PlainNode, Slot, Source, bucket_of,
)
from dtree.engine.walk_plain cimport PlainLayout

# With twice as many buckets as thresholds, evenly spaced ones get a bucket each.
cdef Py_ssize_t BUCKETS_PER_THRESHOLD = 2


@cython.final
cdef class Slots:
    """A column takes a slot for every MAX_RANK of its distinct thresholds, and up to two for its levels.

    Only slots `for_packing` have masks of levels, and a limit to their number. They serve one layout, and none
    unless they `are_enough`.
    """

    def __init__(self, PlainLayout plain, bint for_packing=True):
        self.highest_levels, self.for_packing = plain.highest_levels, for_packing
        self.plans = columns, ranks = (
            np.zeros(plain.n_columns * sizeof(ColumnPlan), np.uint8), np.zeros(plain.n_splits, np.int32)
        )
        self.columns, self.ranks = <ColumnPlan*>PyArray_DATA(columns), <int32_t*>PyArray_DATA(ranks)
        cdef uint32_t node
        for node in plain.splits[:plain.n_splits]:
            self.columns[plain.nodes[node].question >> FLAG_BITS].n_splits[self.kind_of(plain, plain.nodes + node)] += 1

        cdef Py_ssize_t column, kind, n_thresholds = 0, most_slots = N_STOP_SLOTS
        cdef ColumnPlan* plan
        for column in range(plain.n_columns):
            if self.highest_levels[column] >= NO_LEVEL:
                return
            plan = self.columns + column
            plan.next_rank = n_thresholds
            n_thresholds += plan.n_splits[RANKS]
            for kind in range(LEVEL_CODES + 1):
                most_slots += (plan.n_splits[kind] + MAX_RANK - 1) // MAX_RANK

        by_column = np.empty(n_thresholds)
        cdef double* thresholds = <double*>PyArray_DATA(by_column)
        for node in plain.splits[:plain.n_splits]:
            if not plain.nodes[node].question & ON_LEVELS:
                plan = self.columns + (plain.nodes[node].question >> FLAG_BITS)
                thresholds[plan.next_rank] = plain.nodes[node].threshold
                plan.next_rank += 1

        self.memory = [np.zeros(most_slots * sizeof(Slot), np.uint8), plain.shared]
        self.each, self.size = <Slot*>PyArray_DATA(self.memory[0]), N_STOP_SLOTS
        for column in range(plain.n_columns):
            plan = self.columns + column
            plan.next_rank -= plan.n_splits[RANKS]
            for kind in range(LEVEL_CODES + 1):
                plan.first_slot[kind] = self.size
                if plan.n_splits[kind] and kind == RANKS:
                    own = by_column[plan.next_rank:plan.next_rank + plan.n_splits[RANKS]]
                    self.add_ranks(column, own, self.ranks + plan.next_rank)
                elif plan.n_splits[kind]:
                    self.add(column, kind)
            if for_packing and self.size > MAX_SLOTS:
                return
        self.are_enough = True

    cdef Slot* add(self, int32_t column, int32_t kind) noexcept:
        cdef Slot* slot = self.each + self.size
        slot.column, slot.kind = column, kind
        self.size += 1
        return slot

    cdef int add_ranks(self, int32_t column, thresholds, int32_t* ranks) except -1:
        """Adds the slots for a column's thresholds, and ranks those in just the way that rows will be."""
        cdef Doubles given = doubles_of(thresholds)
        cdef Source source = Source(<const char*>given.at, sizeof(double), True)
        cells, ascending = np.empty(given.size, np.uint16), thresholds.copy()
        ascending.sort()
        cdef uint16_t* in_slot = <uint16_t*>PyArray_DATA(cells)
        cdef Py_ssize_t n_distinct = _drop_repeats(<double*>PyArray_DATA(ascending), given.size), index, first = 0
        cdef Slot* slot
        cdef Slot as_rows
        while first < n_distinct:
            slot = self.add(column, RANKS)
            self.memory += index_thresholds(slot, ascending[first:min(first + MAX_RANK, n_distinct)])
            as_rows = slot[0]
            as_rows.column = 0
            active_kernels().walk.encode(&as_rows, 1, &source, 0, given.size, in_slot, TILE_ROWS)
            for index in range(given.size):
                ranks[index] += in_slot[index]
            first += MAX_RANK
        return 0

    cdef inline int32_t kind_of(self, PlainLayout plain, const PlainNode* split) noexcept:
        if not split.question & ON_LEVELS:
            return RANKS
        if self.for_packing and split.levels.size == 1 and plain.level_pool[split.levels.start] >> LEVELS_IN_MASK == 0:
            return LEVEL_BITS
        return LEVEL_CODES

    cdef Place next_place(self, PlainLayout plain, const PlainNode* split) noexcept:
        """Splits must be asked for in order, once each."""
        cdef ColumnPlan* plan = self.columns + (split.question >> FLAG_BITS)
        cdef int32_t kind = self.kind_of(plain, split)
        if kind != RANKS:
            return Place(plan.first_slot[kind], 0)
        cdef uint32_t rank = self.ranks[plan.next_rank]
        plan.next_rank += 1
        return Place(plan.first_slot[RANKS] + rank // MAX_RANK, rank % MAX_RANK)


cdef Py_ssize_t _drop_repeats(double* ascending, Py_ssize_t size) noexcept:
    cdef Py_ssize_t n_kept = 0
    cdef double value, previous = ascending[0]
    for value in ascending[:size]:
        n_kept += value != previous
        ascending[n_kept] = previous = value
    return n_kept + 1


cdef list index_thresholds(Slot* slot, thresholds):
    """Sets up the search among an array of ascending thresholds. Returns the arrays that the slot then points into."""
    cdef Doubles given = doubles_of(thresholds)
    cdef Py_ssize_t size = given.size, n_buckets = BUCKETS_PER_THRESHOLD * size, index
    cdef Py_ssize_t last = size - 1 - (size > 1 and not isfinite(given.at[size - 1]))
    slot.n_thresholds, slot.lowest, slot.last_bucket = size, given.at[0], n_buckets - 1
    slot.scale = slot.last_bucket / (given.at[last] - given.at[0])
    if not isfinite(slot.scale):
        slot.scale = 0

    rank_of_bucket = np.zeros(n_buckets + 1, np.uint16)
    cdef uint16_t* ranks = <uint16_t*>PyArray_DATA(rank_of_bucket)
    cdef Py_ssize_t fullest = 0, n_below = 0
    for index in range(size):
        ranks[bucket_of(slot, given.at[index]) + 1] += 1
    for index in range(1, n_buckets + 1):
        fullest, n_below = max(fullest, ranks[index]), n_below + ranks[index]
        ranks[index] = n_below
    slot.window = 1
    while slot.window <= fullest:
        slot.window *= 2

    padded = np.empty(size + slot.window)
    cdef double* own = <double*>PyArray_DATA(padded)
    memcpy(own, given.at, size * sizeof(double))
    for index in range(size, size + slot.window):
        own[index] = INFINITY
    slot.thresholds, slot.rank_of_bucket = own, ranks
    return [padded, rank_of_bucket]
