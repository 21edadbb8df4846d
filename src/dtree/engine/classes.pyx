"""Gini and entropy for one output. Only the classes present in a node cost anything."""

import numpy as np

from dtree.engine.branch cimport Node, part_groups
from dtree.engine.criterion cimport LOG_PRECISION, LOG_SLOPE, ROOT_ERROR_FACTOR, ends_a_key, no_gain
from dtree.engine.draft cimport CLASS_COUNTS, CLASSES, VALUES, Draft
from dtree.engine.impurity cimport SQUARE, deviance, portable_log
from dtree.engine.kernels cimport Channel, Group
from dtree.engine.sorting cimport index_of

# In float32, a class's excess is off by at most this share of the class's total.
cdef double EXCESS_ROUNDING = 2.0 ** -22
# Each step of a running float64 sum is off by at most this share of its largest possible term.
cdef double SUM_ROUNDING = 2.0 ** -48


cdef class ClassCriterion(Criterion):
    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.parent_groups, self.share_memory = np.empty((self.width, 3), np.int32), np.empty((self.width, 2), np.int32)
        self.channel_of_row = np.empty(n_rows, np.int32)
        self.has_screen, self.amount_unit = True, 1
        if self.family == SQUARE:  # here the slack alone covers the rounding of the excess
            self.estimate_share += 1.0 / ROOT_ERROR_FACTOR

    cdef int open(self, const Node* node) except -1 nogil:
        cdef int32_t c, i, start = 0
        cdef int64_t total, weight = 0
        self.node, self.n_channels, self.knows_channels = node, node.n_groups, False
        if self.data.weights != NULL:
            self.weigh_rows()
        for c in range(node.n_groups):
            total = node.groups[c].count
            if self.data.weights != NULL:
                total = 0
                for i in range(start, start + node.groups[c].n_rows):
                    total += self.weights[i]
            self.totals[c] = total
            weight += total
            self.channels[c].stop = start = start + node.groups[c].n_rows
        if self.data.weights == NULL:
            self.weigh_by_counts(weight)
        if node.n_groups == 1:
            self.loss = 0
            return False

        self.first_scored, self.n_scored, self.gain_unit = 0, node.n_groups, 1
        if node.n_groups == 2 and self.family == SQUARE:
            # Both classes gain the same, and the smaller one with less rounding.
            self.first_scored, self.n_scored, self.gain_unit = self.totals[1] < self.totals[0], 1, 2
        self.rules_out_cuts = self.min_rows > 1 or self.min_weight > 0
        self.loss = self.loss_of_totals()
        return True

    cdef double loss_of_totals(self) noexcept nogil:
        cdef double loss = 0, per_weight = 1.0 / self.weight, others
        cdef int32_t c
        for c in range(self.n_channels):
            self.rates[c] = self.totals[c] * per_weight
            others = self.weight - self.totals[c]
            if not self.screen.logarithmic:
                loss += self.rates[c] * others
            elif self.rates[c] < 0.75:
                loss -= self.totals[c] * portable_log(self.rates[c])
            else:  # the same, and exact where the rate rounds to one
                loss += others - deviance(-others, self.weight)
        return loss

    cdef int summarise(self, Draft draft) except -1 nogil:
        cdef const Node* node = self.node
        cdef int32_t c
        cdef double share
        draft.add_summary(node.n_rows, self.user_weight, self.impurity_unit * self.loss / self.weight)
        if node.lowest > 0 or node.highest < 1:
            share = <double>self.totals[node.n_groups - 1] / self.weight if node.groups[node.n_groups - 1].label else 0
            if self.clipped(share) != share:
                return _add_two_classes(draft, self.clipped(share))
        for c in range(node.n_groups):
            draft.add_int(CLASSES, node.groups[c].label)
            draft.add_double(VALUES, <double>self.totals[c] / self.weight)
        return draft.add_int(CLASS_COUNTS, node.n_groups)

    cdef int summarise_leaf(self, Draft draft) except -1 nogil:
        cdef const Node* node = self.node
        if node.n_groups > 1 or self.data.weights != NULL:
            return Criterion.summarise_leaf(self, draft)
        draft.add_summary(node.n_rows, node.groups.count, 0)
        draft.add_int(CLASSES, node.groups.label)
        draft.add_double(VALUES, 1)
        return draft.add_int(CLASS_COUNTS, 1)

    cdef void prepare_screen(self) noexcept nogil:
        cdef double scale = self.start_screen(), whole = self.screen.total_weight, share, error
        cdef double per_weight = 1 / whole, square_slack = 0
        cdef int32_t c, i, start = 0, total
        cdef Channel* channel
        for c in range(self.n_channels):
            channel = &self.channels[c]
            total = self.node.groups[c].count
            if self.data.weights != NULL:
                total = 0
                for i in range(start, channel.stop):
                    total += self.screen_weights[i]
                start = channel.stop
            channel.total, share = total, total * per_weight
            channel.mean = channel.rate = share
            channel.slope = max(share, 1 - share)
            error = EXCESS_ROUNDING * total * ((self.n_scored > 1) | (c == self.first_scored))
            square_slack += error * (4 + 2 * error)

        # Rounding moved each weight by at most one unit, if at all.
        cdef double moved_weight = 0 if self.data.weights == NULL else self.node.n_rows
        if self.screen.logarithmic:
            self.estimate_slack = whole / LOG_PRECISION + moved_weight * LOG_SLOPE
        else:
            self.estimate_slack = square_slack + 2 * moved_weight
        self.estimate_per_gain = scale / self.gain_unit

    cdef void list_channels(self) noexcept nogil:
        cdef int32_t* channel_of_row = &self.channel_of_row[0]
        cdef Py_ssize_t c, i, start = 0
        if not self.knows_channels:
            for c in range(self.n_channels):
                for i in range(start, self.channels[c].stop):
                    channel_of_row[i] = c
                start = self.channels[c].stop
            self.knows_channels = True

    cdef int32_t sum_left(self, const int32_t* keys, int32_t cut, int64_t* weight) noexcept nogil:
        """Fills `left` with the totals of a cut. Returns the number of rows on its left."""
        cdef const Share* shares = self.weigh_classes_left(keys, cut)
        cdef int32_t c, start = 0, n_left = 0
        cdef int64_t total, whole = 0
        for c in range(self.n_channels):
            total = shares[c].weight
            if self.data.weights != NULL:
                total = self.kernels.sum_left(keys, &self.weights[0], start, self.channels[c].stop, cut)
                start = self.channels[c].stop
            self.left[c], whole, n_left = total, whole + total, n_left + shares[c].n_rows
        weight[0] = whole
        return n_left

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        cdef int64_t weight
        cdef int32_t i, n_left = self.sum_left(keys, first, &weight)
        gains[0] = self.gain_of_totals(weight) if self.allows_totals(n_left, weight) else no_gain()
        if n_items == 0:
            return 0
        if self.is_plain():
            self.score_plain_cuts(NULL, weight, items, n_items, gains + 1)
            return 0
        self.list_channels()
        if self.n_scored > 2 and self.least_gain > 0:
            self.score_promising_cuts(n_left, weight, items, n_items, gains + 1)
            return 0
        for i in range(n_items):
            weight += self.move_left(index_of(items[i]))
            if ends_a_key(items, i, n_items) and self.allows_totals(n_left + i + 1, weight):
                gains[i + 1] = self.gain_of_totals(weight)
            else:
                gains[i + 1] = no_gain()
        return 0

    cdef void score_promising_cuts(
        self, int32_t n_left, int64_t weight, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil:
        """A running sum over the classes takes constant time, but cancels too much to do more than reject."""
        cdef bint logarithmic = self.screen.logarithmic
        cdef const int32_t* channel_of_row = &self.channel_of_row[0]
        cdef const int64_t* totals = &self.totals[0]
        cdef int64_t* lefts = &self.left[0]
        cdef double whole_sum = 0, left_sum, right_sum, estimate
        cdef Py_ssize_t c, i
        cdef int64_t moved, left, right, whole = self.weight
        left_sum = right_sum = (n_items + self.n_channels) * SUM_ROUNDING * _term(whole, logarithmic)
        for c in range(self.n_channels):
            whole_sum += _term(totals[c], logarithmic)
            left_sum += _term(lefts[c], logarithmic)
            right_sum += _term(totals[c] - lefts[c], logarithmic)
        cdef double bar = self.least_gain + _purity(whole_sum, whole, logarithmic)
        for i in range(n_items):
            c, moved = channel_of_row[index_of(items[i])], self.weight_of(index_of(items[i]))
            left, right = lefts[c], totals[c] - lefts[c]
            left_sum += _term(left + moved, logarithmic) - _term(left, logarithmic)
            right_sum += _term(right - moved, logarithmic) - _term(right, logarithmic)
            lefts[c], weight, gains[i] = left + moved, weight + moved, no_gain()
            estimate = _purity(left_sum, weight, logarithmic) + _purity(right_sum, whole - weight, logarithmic)
            if estimate >= bar and ends_a_key(items, i, n_items) and self.allows_totals(n_left + i + 1, weight):
                gains[i] = self.gain_of_totals(weight)

    cdef void tally_levels(self, const int32_t* places, int64_t* totals) noexcept nogil:
        cdef size_t pitch = 1 + self.n_channels
        cdef int32_t c, i, start = 0
        cdef int64_t weight
        for c in range(self.n_channels):
            for i in range(start, self.channels[c].stop):
                weight = self.weight_of(i)
                totals[places[i] * pitch] += weight
                totals[places[i] * pitch + 1 + c] += weight
            start = self.channels[c].stop

    cdef double share_out(self, const int32_t* keys, int32_t cut, Node* left, Node* right) noexcept nogil:
        cdef const Share* shares = self.weigh_classes_left(keys, cut)
        cdef int64_t weight = 0
        cdef int32_t c
        for c in range(self.n_channels):
            weight += shares[c].weight
        part_groups(shares, <Group*>&self.parent_groups[0, 0], left, right)
        if self.data.weights != NULL:
            weight = self.kernels.sum_left(keys, &self.weights[0], 0, self.node.n_rows, cut)
        return <double>weight / self.weight


cdef inline double _term(double total, bint logarithmic) noexcept nogil:
    return total * (portable_log(max(total, 1.0)) if logarithmic else total)


cdef inline double _purity(double terms, double weight, bint logarithmic) noexcept nogil:
    """Minus the loss, but for a part that no cut changes, from the sum of `_term` over the classes."""
    return terms - _term(weight, True) if logarithmic else terms / weight


cdef int _add_two_classes(Draft draft, double second_share) except -1 nogil:
    cdef double shares[2]
    cdef int32_t label, count = 0
    shares[0], shares[1] = 1 - second_share, second_share
    for label in range(2):
        if shares[label] > 0:
            draft.add_int(CLASSES, label)
            draft.add_double(VALUES, shares[label])
            count += 1
    return draft.add_int(CLASS_COUNTS, count)
