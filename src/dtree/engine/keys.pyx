"""Between columns and keys. Split search sees only integer keys that it cuts in two; this module makes them
from ranks, levels and missing values, and turns the winning cut back into a question about the column."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, isinf, nextafter

from dtree.engine.draft cimport LEVEL_COUNTS, LEVELS
from dtree.engine.kernels cimport PADDING
from dtree.engine.simd cimport active_kernels
from dtree.engine.sorting cimport bit_length, key_of, make_item, sort_items

cdef enum:
    # A node with under 1/64 of the rows finds hardly two of them in one cache line of a column.
    ROW_MAJOR_SHARE = 64


@cython.final
cdef class KeyReader:
    def __cinit__(self, RankTable table, Criterion criterion, rules):
        self.kernels, self.table, self.columns = &active_kernels().search, table, table.columns
        self.criterion, self.orders_once = criterion, rules.in_ensemble
        self.place_array = np.empty(table.n_rows + PADDING, np.uint32)
        self.is_constant = np.zeros(table.n_columns, np.uint8)
        self.constants = np.empty(table.n_columns, np.int32)

        cdef Py_ssize_t c, n_keys = 0, most_ranks = 0
        self.first_key = np.zeros(table.n_columns, np.int64)
        for c in range(table.n_columns):
            if self.columns[c].has_levels:
                self.first_key[c] = n_keys
                n_keys += self.columns[c].n_ranks
                most_ranks = max(most_ranks, self.columns[c].n_ranks)
        if n_keys:
            self.orderer = LevelOrderer(criterion, table.n_rows, most_ranks, not rules.in_ensemble)
            self.key_of_rank, self.chance = np.zeros(n_keys, np.int32), np.zeros(table.n_columns)
            self.ranks, self.is_listed = np.empty(table.n_rows + PADDING, np.int32), np.zeros(most_ranks, np.uint8)
            self.listed, self.spare = np.empty((2, most_ranks + 1), np.uint64)

    cdef void open(self, const Node* node) noexcept nogil:
        self.node = node
        while self.n_constant > node.n_constant:
            self.n_constant -= 1
            self.is_constant[self.constants[self.n_constant]] = False
        self.reads_rows = self.table.row_bytes and node.n_rows < self.table.n_rows // ROW_MAJOR_SHARE
        self.places = &self.place_array[0]
        self.kernels.place_rows(node.rows, node.n_rows, self.table.row_bytes if self.reads_rows else 1, &self.place_array[0])

    cdef int order_all_levels(self, const int32_t[::1] columns) except -1 nogil:
        """In an ensemble, the root's rows fix the order of the levels for the whole tree."""
        cdef Trial ranks
        cdef int32_t i, column
        for i in range(columns.shape[0]):
            column = columns[i]
            if self.columns[column].has_levels:
                ranks.keys = &self.ranks[0]
                self.gather(&ranks, column)
                self.chance[column] = self.orderer.order(
                    &self.columns[column], ranks.keys, &self.key_of_rank[self.first_key[column]]
                )
        return 0

    cdef int key_levels(self, Trial* trial) except -1 nogil:
        """Replaces the ranks of levels with their places in the order."""
        cdef int32_t* key_of_rank = &self.key_of_rank[self.first_key[trial.column]]
        if not self.orders_once:
            self.chance[trial.column] = self.orderer.order(&self.columns[trial.column], trial.keys, key_of_rank)
        trial.handicap = self.chance[trial.column] * self.criterion.loss
        self.kernels.gather_keys(trial, self.node.n_rows, <uint8_t*>key_of_rank, <uint32_t*>trial.keys, 4, 4)
        return 0

    cdef int place_missing(self, Trial* trials) noexcept nogil:
        """Makes two trials of one: missing values come last in the first, and first in the second."""
        cdef Trial* last = &trials[0]
        cdef Trial* first = &trials[1]
        cdef int32_t high = last.high, n_rows = self.node.n_rows
        cdef int32_t low = self.kernels.replace_zeros(last.keys, n_rows, 0, first.keys)
        self.kernels.replace_zeros(first.keys, n_rows, high + 1, last.keys)
        last.low, last.high, last.missing_side = low, high + 1, MISSING_GO_RIGHT
        last.first_cut, last.last_cut = low, high  # the last of these asks "missing or not"
        if low == high:
            return 1
        self.kernels.replace_zeros(first.keys, n_rows, low - 1, first.keys)
        first.low, first.high, first.missing_side = low - 1, high, MISSING_GO_LEFT
        first.first_cut, first.last_cut = low, high - 1
        first.column, first.handicap = last.column, last.handicap
        return 2

    cdef int32_t random_cut(self, const Trial* trial, double fraction, double* threshold) noexcept nogil:
        """The cut that lies `fraction` of the way from the node's lowest value to its highest."""
        cdef const RankedColumn* column = &self.columns[trial.column]
        cdef const double* values = column.values
        cdef int32_t low = trial.first_cut, high = trial.high - (trial.missing_side == MISSING_GO_RIGHT)
        cdef int32_t cut = low, size = high - low, half
        threshold[0] = NAN
        if column.has_levels or low == high or isinf(values[low]) or isinf(values[high]):
            return low + <int32_t>(fraction * size)
        # Halves cannot overflow, and distances from the lowest value survive an exact shift.
        cdef double origin = values[low] / 2, distance = fraction * (values[high] / 2 - origin)
        while size > 1:
            half = size // 2
            cut += half * (values[cut + half] / 2 - origin <= distance)
            size -= half
        threshold[0] = max(values[cut], 2 * (origin + distance))
        if threshold[0] >= values[cut + 1]:
            threshold[0] = nextafter(values[cut + 1], -INFINITY)
        return cut

    cdef int add_levels(self, Draft draft, const Trial* trial, int32_t cut, bint missing_left) except -1 nogil:
        """Lists the node's levels that do not go where missing goes. Call it before the rows are parted."""
        cdef const RankedColumn* column = &self.columns[trial.column]
        cdef Trial ranks
        cdef int32_t i, rank, count = 0
        cdef bint is_new
        ranks.keys = &self.ranks[0]
        self.gather(&ranks, trial.column)
        for i in range(self.node.n_rows):
            rank = ranks.keys[i]
            is_new = ((trial.keys[i] <= cut) != missing_left) & (not self.is_listed[rank])
            self.listed[count] = make_item(rank, count)
            self.is_listed[rank] |= is_new
            count += is_new
        sort_items(&self.listed[0], count, bit_length(ranks.high), &self.spare[0])
        for i in range(count):
            rank = key_of(self.listed[i])
            self.is_listed[rank] = False
            draft.add_int(LEVELS, <int32_t>column.values[rank])
        return draft.add_int(LEVEL_COUNTS, count)

    cdef double threshold_between(self, const Trial* trial, int32_t below, int32_t above) noexcept nogil:
        """The threshold that parts two neighbouring keys."""
        cdef const RankedColumn* column = &self.columns[trial.column]
        if column.has_levels:
            return NAN
        if trial.missing_side == MISSING_GO_RIGHT and above == trial.high:
            return INFINITY
        cdef double low = column.values[below], high = column.values[above], middle = (low + high) / 2
        if isinf(middle):
            middle = low / 2 + high / 2
        return middle if middle < high else low
