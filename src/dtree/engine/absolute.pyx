"""Absolute error. Medians do not follow from totals, so every cut is scored, in one sweep for each side."""

import numpy as np

cimport cython
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport EXACT_BITS, ends_a_key, no_gain
from dtree.engine.medians cimport Lineup, Link, MedianSweep, line_up
from dtree.engine.sorting cimport argsort, index_of, ordered_bits
from dtree.engine.values cimport ValueCriterion


@cython.final
cdef class AbsoluteCriterion(ValueCriterion):
    # Per channel, the node's rows in the order of their targets, which are measured from the node's median.
    cdef uint8_t[::1] link_memory, lineup_memory
    cdef Lineup* lineups
    cdef int32_t[::1] link_of_row
    cdef double gap_unit
    cdef uint64_t[::1] sort_keys, sorted_rows, spare

    cdef MedianSweep sweep
    cdef int32_t[::1] leaving
    cdef double[:, ::1] losses, medians  # of the left and the right side, by its number of rows

    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.has_screen, self.sweep = False, MedianSweep(n_rows)
        self.link_memory = np.empty(self.width * (n_rows + 2) * sizeof(Link), np.uint8)
        self.lineup_memory = np.empty(self.width * sizeof(Lineup), np.uint8)
        self.lineups = <Lineup*>&self.lineup_memory[0]
        self.link_of_row, self.leaving = np.empty(self.width * n_rows, np.int32), np.empty(n_rows + 1, np.int32)
        self.sort_keys, self.sorted_rows, self.spare = np.empty((3, n_rows), np.uint64)
        self.losses, self.medians = np.empty((2, 2, n_rows))

    cdef int open(self, const Node* node) except -1 nogil:
        if not ValueCriterion.open(self, node):
            return False
        cdef int32_t c, i
        cdef Link* links
        self.loss = 0
        for c in range(self.n_channels):
            self.loss += self.sort_channel(c)
        cdef int exponent
        frexp(self.loss, &exponent)
        cdef double scale = ldexp(1, min(EXACT_BITS - exponent, 1000))  # a power of two keeps medians exact
        self.gap_unit = 1 / scale
        for c in range(self.n_channels):
            links = self.links_of(c)
            for i in range(1, node.n_rows + 1):
                links[i].target *= scale
                links[i].own.amount = <int64_t>(links[i].own.weight * links[i].target)
            self.lineups[c] = line_up(links, node.n_rows)
        return True

    cdef inline Link* links_of(self, int32_t channel) noexcept nogil:
        return <Link*>&self.link_memory[0] + channel * (self.pitch + 2)

    cdef double sort_channel(self, int32_t channel) noexcept nogil:
        """Orders the rows by target, and puts the median in place of the mean. Returns the channel's loss."""
        cdef int32_t i, place, middle = 1, n_rows = self.node.n_rows, output = self.spreads[channel].output
        cdef const double* targets = self.targets_of(output)
        cdef const int32_t* rows = self.node.rows
        cdef Link* links = self.links_of(channel)
        for i in range(n_rows):
            self.sort_keys[i] = ordered_bits(targets[rows[i]])
        argsort(&self.sort_keys[0], n_rows, &self.sorted_rows[0], &self.spare[0])
        for i in range(1, n_rows + 1):
            place = index_of(self.sorted_rows[i - 1])
            self.link_of_row[channel * self.pitch + place] = i
            links[i].target, links[i].own.weight = targets[rows[place]] * self.target_scale, self.weight_of(place)

        cdef int64_t through = links[1].own.weight
        while 2 * through < self.weight:
            middle += 1
            through += links[middle].own.weight
        cdef double origin = links[middle].target, loss = 0
        self.means[output] = (origin + links[middle + 1].target) / 2 if 2 * through == self.weight else origin
        self.centre = origin
        for i in range(1, n_rows + 1):
            links[i].target -= origin
            loss += links[i].own.weight * fabs(links[i].target)
        return loss

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        cdef int64_t weight
        cdef int32_t c, i, n_rows = self.node.n_rows, n_left = self.weigh_left(keys, 0, n_rows, first, &weight)
        cdef const double* left = &self.losses[0, n_left]
        cdef const double* right = &self.losses[1, n_rows - n_left]
        cdef double unit = self.gap_unit
        for i in range(n_items + 1):
            gains[i] = self.loss
        for c in range(self.n_channels):
            self.sweep_sides(c, keys, first, items, n_items, n_left)
            for i in range(n_items + 1):
                gains[i] = gains[i] - unit * left[i] - unit * right[-i]
        for i in range(n_items):
            gains[i + 1] = gains[i + 1] if ends_a_key(items, i, n_items) else no_gain()
        if self.rules_out_cuts or self.direction:
            for i in range(n_items + 1):
                if i:
                    weight += self.weight_of(index_of(items[i - 1]))
                if not self.allows_leaves(n_left + i, weight) or not self.allows_medians(n_left + i):
                    gains[i] = no_gain()
        return 0

    cdef void sweep_sides(
        self, int32_t channel, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items,
        int32_t n_left,
    ) noexcept nogil:
        """Lines the rows up as left of all cuts, `items`, and right of all. Then takes them away from either end."""
        cdef const int32_t* link_of_row = &self.link_of_row[channel * self.pitch]
        cdef int32_t* leaving = &self.leaving[0]
        cdef int32_t i, n_rows = self.node.n_rows, left = 0, right = n_left + n_items
        cdef int32_t last = keys[index_of(items[n_items - 1])] if n_items else first
        for i in range(n_rows):
            leaving[left if keys[i] <= first else right] = link_of_row[i]
            left, right = left + (keys[i] <= first), right + (keys[i] > last)
        for i in range(n_items):
            leaving[n_left + i] = link_of_row[index_of(items[i])]
        cdef const Lineup* rows = &self.lineups[channel]
        self.sweep.run(rows, leaving + n_rows - 1, -1, n_rows - n_left, &self.losses[0, 0], self.wanted_medians(0))
        self.sweep.run(rows, leaving, 1, n_left + n_items, &self.losses[1, 0], self.wanted_medians(1))

    cdef inline double* wanted_medians(self, int side) noexcept nogil:
        return &self.medians[side, 0] if self.direction else NULL

    cdef inline bint allows_medians(self, int32_t n_left) noexcept nogil:
        return not self.direction or self.allows_predictions(
            self.centre + self.gap_unit * self.medians[0, n_left],
            self.centre + self.gap_unit * self.medians[1, self.node.n_rows - n_left],
        )
