"""Finds the 16-bit slots in which a row can answer every question of a model, and rewrites the questions."""

import numpy as np

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint16_t

from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport address
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, LEVEL_BITS, LEVEL_CODES, LEVELS_IN_MASK, MAX_RANK, MAX_SLOTS, MISSING_LEFT, MISSING_RANK,
    N_STOP_SLOTS, NO_LEVEL, ON_LEVELS, RANKS, SLOT_STEP, TILE_ROWS, PlainNode, Question, Slot, Source,
    bucket_of,
)
from dtree.engine.walk_plain cimport PlainLayout

# With twice as many buckets as thresholds, evenly spaced ones get a bucket each.
cdef Py_ssize_t BUCKETS_PER_THRESHOLD = 2


@cython.final
cdef class Slots:
    """A column takes a slot for every MAX_RANK of its distinct thresholds, and up to two for its levels.

    Unless the slots `are_enough`, the model cannot be packed.
    """

    def __init__(self, PlainLayout plain):
        self.highest_levels = plain.highest_levels
        if np.max(plain.highest_levels) >= NO_LEVEL:
            return
        cdef Py_ssize_t n_nodes = plain.n_nodes, node, column, kind
        cdef const PlainNode* nodes = plain.nodes
        counts = np.zeros((plain.n_columns, LEVEL_CODES + 1), np.intp)
        cdef Py_ssize_t[:, ::1] n_questions = counts
        for node in range(n_nodes):
            kind = _kind_of(plain, nodes + node)
            n_questions[nodes[node].question >> FLAG_BITS, kind] += nodes[node].right != 0

        stops = np.cumsum(counts[:, RANKS])
        starts = stops - counts[:, RANKS]
        by_column = np.empty(stops[plain.n_columns - 1])
        cdef double[::1] thresholds = by_column
        self.next_rank = starts.copy()
        for node in range(n_nodes):
            if nodes[node].right and not nodes[node].question & ON_LEVELS:
                column = nodes[node].question >> FLAG_BITS
                thresholds[self.next_rank[column]] = nodes[node].threshold
                self.next_rank[column] += 1
        self.next_rank = starts.copy()

        most_slots = N_STOP_SLOTS + np.count_nonzero(counts) + len(by_column) // MAX_RANK
        self.memory = [np.zeros(most_slots * sizeof(Slot), np.uint8)]
        self.each = <Slot*>address(self.memory[0])
        self.size = N_STOP_SLOTS
        self.first_slot = np.zeros(counts.shape, np.int32)
        self.ranks = ranks = np.zeros(len(by_column), np.int32)
        for column, kind in zip(*np.nonzero(counts)):
            self.first_slot[column, kind] = self.size
            if kind == RANKS:
                own = slice(starts[column], stops[column])
                self.add_ranks(column, by_column[own], ranks[own])
            else:
                self.add(column, kind)
            if self.size > MAX_SLOTS:
                return
        self.are_enough = True

    cdef Slot* add(self, int32_t column, int32_t kind) noexcept:
        cdef Slot* slot = self.each + self.size
        slot.column, slot.kind = column, kind
        self.size += 1
        return slot

    cdef int add_ranks(self, int32_t column, thresholds, int32_t[::1] ranks) except -1:
        """Adds the slots for a column's thresholds, and ranks those in just the way that rows will be."""
        cdef Source source = Source(<char*>address(thresholds), sizeof(double), True)
        cdef uint16_t[::1] in_slot = np.empty(ranks.shape[0], np.uint16)
        cdef Py_ssize_t index
        cdef Slot* slot
        cdef Slot as_rows
        ascending = np.sort(thresholds)
        distinct = ascending[np.append(True, ascending[1:] != ascending[:len(ascending) - 1])]
        for first in range(0, len(distinct), MAX_RANK):
            slot = self.add(column, RANKS)
            self.memory += index_thresholds(slot, distinct[first:first + MAX_RANK])
            as_rows = slot[0]
            as_rows.column = 0
            active_kernels().walk.encode(&as_rows, 1, &source, 0, ranks.shape[0], &in_slot[0], TILE_ROWS)
            for index in range(ranks.shape[0]):
                ranks[index] += in_slot[index]
        return 0

    cdef Question next_question(self, PlainLayout plain, Py_ssize_t node) noexcept:
        """Splits must be asked for in order, once each.

        "Yes" means right of a threshold, or among the listed levels.
        """
        cdef const PlainNode* split = plain.nodes + node
        cdef int32_t column = split.question >> FLAG_BITS, kind = _kind_of(plain, split), rank
        cdef int32_t slot = self.first_slot[column, kind]
        if kind != RANKS:
            return Question(<uint16_t>plain.level_pool[split.levels.start], slot * SLOT_STEP, 0)
        rank = self.ranks[self.next_rank[column]]
        self.next_rank[column] += 1
        cdef uint16_t mask = MAX_RANK | MISSING_RANK * (not split.question & MISSING_LEFT)
        return Question(mask, (slot + rank // MAX_RANK) * SLOT_STEP, rank % MAX_RANK)


cdef inline int32_t _kind_of(PlainLayout plain, const PlainNode* node) noexcept:
    if not node.question & ON_LEVELS:
        return RANKS
    if node.levels.size == 1 and plain.level_pool[node.levels.start] >> LEVELS_IN_MASK == 0:
        return LEVEL_BITS
    return LEVEL_CODES


cdef list index_thresholds(Slot* slot, const double[::1] thresholds):
    """Sets up the search among ascending thresholds. Returns the arrays that the slot then points into."""
    cdef Py_ssize_t size = thresholds.shape[0], n_buckets = BUCKETS_PER_THRESHOLD * size, index
    cdef Py_ssize_t last = size - 1 - (size > 1 and not isfinite(thresholds[size - 1]))
    slot.n_thresholds, slot.lowest, slot.last_bucket = size, thresholds[0], n_buckets - 1
    slot.scale = slot.last_bucket / (thresholds[last] - thresholds[0])
    if not isfinite(slot.scale):
        slot.scale = 0

    rank_of_bucket = np.zeros(n_buckets + 1, np.uint16)
    cdef uint16_t[::1] ranks = rank_of_bucket
    for index in range(size):
        ranks[bucket_of(slot, thresholds[index]) + 1] += 1
    slot.window = 1
    for index in range(1, n_buckets + 1):
        while slot.window <= ranks[index]:
            slot.window *= 2
        ranks[index] += ranks[index - 1]

    padded = np.full(size + slot.window, np.inf)
    padded[:size] = thresholds
    slot.thresholds, slot.rank_of_bucket = <double*>address(padded), &ranks[0]
    return [padded, rank_of_bucket]
