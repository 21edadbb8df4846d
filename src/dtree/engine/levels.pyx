"""Puts the levels of a category in an order, after which it is searched like any other column.

With one output or two classes, the best set of levels is a cut in the order of their mean targets. With more,
a single tree tries every set of a few levels; otherwise they are ordered along their first principal axis.
"""

import numpy as np

cimport cython
from libc.math cimport fabs, rint, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.buffer cimport extend
from dtree.engine.criterion cimport EXACT_BITS
from dtree.engine.impurity cimport CUSTOM, log_gain, square_gain
from dtree.engine.sorting cimport argsort, bit_length, index_of, ordered_bits

cdef enum:
    # 511 sets; missing counts as a level here.
    MOST_LEVELS_FOR_ALL_SETS = 10
    POWER_ITERATIONS = 8
    # A column with more levels than this can fit noise with those that have few rows.
    MANY_LEVELS = 32
    WELL_FILLED_ROWS = 100
    # So can one with more than a few, in a node where they have fewer rows than this on average.
    FEW_LEVELS = 10
    THIN_LEVEL_ROWS = 8
    ABSENT = -1

# Means closer than this share of the targets' spread are tied, and so are gains: what parts them is rounding.
cdef double TIE_SHARE = 2.0 ** -40


@cython.final
cdef class LevelOrderer:
    def __cinit__(self, Criterion criterion, Py_ssize_t n_rows, Py_ssize_t most_ranks, bint is_exact):
        self.criterion, self.is_exact = criterion, is_exact
        self.place_of_rank = np.full(most_ranks, ABSENT, np.int32)
        self.rank_of_place, self.rows_of_place = np.empty((2, most_ranks), np.int32)
        self.places = np.empty(n_rows, np.int32)
        self.scores, self.items, self.spare = np.empty((3, most_ranks), np.uint64)
        self.axis, self.next_axis, self.means = np.empty((3, criterion.width))

    def __dealloc__(self):
        free(self.buffer.data)

    cdef double order(self, const RankedColumn* column, const int32_t* ranks, int32_t* key_of_rank) except -1 nogil:
        """Gives each rank in the open node a key from 1 up. In a single tree, missing gets the key 0.

        Returns the share of the node's loss that such an order would remove by chance: a level's mean fits
        its own rows' noise, about one row's worth per level.
        """
        cdef int32_t i, place, n_rare = 0, n_channels = self.criterion.n_channels
        cdef int32_t n_axes = n_channels - (not self.criterion.has_amounts), subset
        cdef const double* level
        cdef double mean, steps_per_amount = self.criterion.weight / (TIE_SHARE * (1LL << EXACT_BITS))
        self.find_present(ranks)
        self.pitch, self.buffer.size = 1 + n_channels, 0
        self.totals = <double*>extend(&self.buffer, sizeof(double) * self.n_present * self.pitch)
        memset(self.totals, 0, self.buffer.size)
        cdef int64_t* tallied = <int64_t*>self.totals
        cdef size_t cell
        self.criterion.tally_levels(&self.places[0], tallied)
        for cell in range(self.buffer.size // sizeof(double)):
            self.totals[cell] = tallied[cell]

        if n_axes == 1:
            for place in range(self.n_present):
                level = self.totals + <size_t>place * self.pitch
                mean = level[n_channels] / level[0]
                if self.criterion.has_amounts:
                    mean = rint(mean * steps_per_amount) + 0.0  # adding zero turns -0 into 0
                self.scores[place] = ordered_bits(mean)
        elif self.is_exact and self.n_present <= MOST_LEVELS_FOR_ALL_SETS:
            if self.criterion.family == CUSTOM:
                subset = _ask_for_best_subset(self)
            else:
                self.centre_totals()
                subset = self.find_best_subset()
            for place in range(self.n_present):
                self.scores[place] = ordered_bits(subset >> place & 1)
        else:
            self.centre_totals()
            self.find_principal_axis()
            for place in range(self.n_present):
                self.scores[place] = ordered_bits(self.project(place))

        cdef int rank_bits = bit_length(column.n_ranks)
        if self.is_exact:  # ranks settle ties, which would otherwise go by the order of the rows
            for place in range(self.n_present):
                self.scores[place] = self.scores[place] >> rank_bits << rank_bits | self.rank_of_place[place]
        argsort(&self.scores[0], self.n_present, &self.items[0], &self.spare[0])
        for i in range(self.n_present):
            place = index_of(self.items[i])
            n_rare += self.rows_of_place[place] < WELL_FILLED_ROWS
            key_of_rank[self.rank_of_place[place]] = i + 1
        if column.has_missing and self.is_exact:
            key_of_rank[0] = 0
        cdef bint are_thin = self.n_present > max(FEW_LEVELS, self.criterion.node.n_rows // THIN_LEVEL_ROWS)
        if column.n_ranks - column.has_missing <= MANY_LEVELS and not are_thin:
            return 0
        return max(n_rare - 1, 0) / (self.criterion.node.n_rows * sqrt(n_axes))

    cdef void find_present(self, const int32_t* ranks) noexcept nogil:
        """Numbers the node's levels as they appear, so that a small node's cost is its own size."""
        cdef int32_t i, place, count = 0
        for i in range(self.criterion.node.n_rows):
            place = self.place_of_rank[ranks[i]]
            if place == ABSENT:
                place = self.place_of_rank[ranks[i]] = count
                self.rank_of_place[place], self.rows_of_place[place] = ranks[i], 0
                count += 1
            self.places[i] = place
            self.rows_of_place[place] += 1
        for place in range(count):
            self.place_of_rank[self.rank_of_place[place]] = ABSENT
        self.n_present = count

    cdef void centre_totals(self) noexcept nogil:
        """Turns each level's totals into shares of the node's weight, and its amounts into excesses."""
        cdef double per_weight = 1.0 / self.criterion.weight
        cdef double* level
        cdef int32_t place, c
        for c in range(self.pitch - 1):
            self.means[c] = 0
        for place in range(self.n_present):
            level = self.totals + <size_t>place * self.pitch
            for c in range(self.pitch):
                level[c] *= per_weight
            for c in range(self.pitch - 1):
                self.means[c] += level[1 + c]
        for place in range(self.n_present):
            level = self.totals + <size_t>place * self.pitch
            for c in range(self.pitch - 1):
                level[1 + c] -= self.means[c] * level[0]

    cdef double project(self, int32_t place) noexcept nogil:
        """A level's mean along `axis`."""
        cdef const double* level = self.totals + <size_t>place * self.pitch
        cdef double total = 0
        cdef int32_t c
        for c in range(self.pitch - 1):
            total += level[1 + c] * self.axis[c]
        return total / level[0]

    cdef void find_principal_axis(self) noexcept nogil:
        """Power iteration, from the channel along which the levels differ most."""
        cdef int32_t place, c, widest = 0, n_channels = self.pitch - 1
        cdef const double* level
        cdef double projection, largest
        for c in range(n_channels):
            self.next_axis[c] = 0
        for place in range(self.n_present):
            level = self.totals + <size_t>place * self.pitch
            for c in range(n_channels):
                self.next_axis[c] += level[1 + c] * level[1 + c] / level[0]
        for c in range(n_channels):
            widest = c if self.next_axis[c] > self.next_axis[widest] else widest
        for c in range(n_channels):
            self.axis[c] = c == widest

        for _ in range(POWER_ITERATIONS):
            largest = 0
            for c in range(n_channels):
                self.next_axis[c] = 0
            for place in range(self.n_present):
                projection, level = self.project(place), self.totals + <size_t>place * self.pitch
                for c in range(n_channels):
                    self.next_axis[c] += projection * level[1 + c]
            for c in range(n_channels):
                largest = max(largest, fabs(self.next_axis[c]))
            if largest == 0:
                return
            for c in range(n_channels):
                self.axis[c] = self.next_axis[c] / largest

    cdef int find_best_subset(self) noexcept nogil:
        """The best set of levels, as bits. Visits the sets in Gray-code order, each one level from the last."""
        cdef int32_t step, place, c, subset = 0, best = 0
        cdef double weight = 0, sign, gain, best_gain = -1
        cdef double* excesses = &self.axis[0]
        cdef const double* level
        memset(excesses, 0, sizeof(double) * (self.pitch - 1))
        for place in range(self.n_present):  # by rank, so that the order of the rows settles no tie
            self.scores[place] = self.rank_of_place[place]
        argsort(&self.scores[0], self.n_present, &self.items[0], &self.spare[0])
        for step in range(1, 1 << (self.n_present - 1)):
            place = index_of(self.items[bit_length(step & -step) - 1])
            subset ^= 1 << place
            sign, level = 1 if subset >> place & 1 else -1, self.totals + place * self.pitch
            weight += sign * level[0]
            gain = 0
            for c in range(self.pitch - 1):
                excesses[c] += sign * level[1 + c]
                if self.criterion.screen.logarithmic:
                    gain += log_gain(excesses[c], self.criterion.rates[c], weight, 1 - weight)
                else:
                    gain += excesses[c] * excesses[c]
            if not self.criterion.screen.logarithmic:
                gain = square_gain(gain, weight, 1 - weight)
            if gain > best_gain * (1 + TIE_SHARE) and 0 < weight < 1:
                best, best_gain = subset, gain
        return best


cdef int _ask_for_best_subset(LevelOrderer self) except -1 with gil:
    """`find_best_subset` for an impurity in Python, which sees all sets at once and in the same order."""
    totals = np.asarray(<double[:self.n_present, :self.pitch]>self.totals)
    steps = np.arange(1, 1 << (self.n_present - 1))
    bit_of_place = np.argsort(np.argsort(self.rank_of_place[:self.n_present]))
    members = (steps ^ steps >> 1)[:, np.newaxis] >> bit_of_place & 1
    if not len(members):
        return 0
    losses = sum([(<object>self.criterion).losses_of(side, totals) for side in (members, 1 - members)])
    best = np.argmax(losses <= losses.min() + TIE_SHARE * abs(self.criterion.loss))
    return (members[best] << np.arange(self.n_present)).sum()
