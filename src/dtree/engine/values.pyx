"""Squared error and Poisson deviance, for any number of outputs.

Targets are centred in each node, starting from one of its own rows, so an exact shift changes no bit.
"""

import math

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport (
    EXACT_BITS, LOG_PRECISION, LOG_SLOPE, ROOT_ERROR_FACTOR, ends_a_key, no_gain,
)
from dtree.engine.draft cimport VALUES, Draft
from dtree.engine.impurity cimport SQUARE, deviance
from dtree.engine.kernels cimport PADDING, Channel
from dtree.engine.sorting cimport index_of

cdef enum:
    # Scaled targets reach 2^400: their squares times any weight stay finite, and tiny ones keep their digits.
    TARGET_EXPONENT = 400
    # No sum of the screen's amounts is larger.
    SCREEN_ROOM = 1 << 30

cdef double LEAST_TRAVEL = 2.0 ** -400
# Beyond this the screen's float32 masses could overflow. It has no precision left by then either.
cdef double MOST_RATE = 2.0 ** 80
# Squares about the chosen row that are this many times the loss have too few of its digits left.
cdef double MOST_CANCELLATION = 256
cdef double MEAN_ROUNDING = 2.0 ** -21


cdef class ValueCriterion(Criterion):
    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.targets, self.positive_leaves = targets.values, targets.positive_leaves
        self.table_data.targets, self.table_data.pitch = &self.targets[0, 0], self.targets.shape[1]
        self.is_one_hot, self.n_outputs = targets.is_one_hot, self.width
        largest = max(targets.values.max(), -targets.values.min())
        self.target_scale = math.ldexp(1, min(TARGET_EXPONENT - math.frexp(largest)[1], 1000))
        self.target_unit = 1 / self.target_scale
        self.output_step = 2 if targets.is_in_pairs and self.family == SQUARE else 1
        self.impurity_unit *= self.output_step
        self.has_screen = self.has_amounts = True
        self.means, self.spreads = np.zeros(self.width), <Spread*>PyMem_Calloc(self.width, sizeof(Spread))
        if self.spreads == NULL:
            raise MemoryError()
        size = self.width * (n_rows + PADDING) + PADDING
        self.gaps, self.screen_amounts = np.empty(size), np.empty(size, np.int32)
        self.amounts = np.empty(size * (1 + self.positive_leaves), np.int64)

    def __dealloc__(self):
        PyMem_Free(self.spreads)

    cdef double user_impurity(self, double impurity) noexcept nogil:
        impurity = impurity * self.impurity_unit * self.target_unit
        return impurity * self.target_unit if self.family == SQUARE else impurity

    cdef int open(self, const Node* node) except -1 nogil:
        self.node, self.pitch = node, node.n_rows
        self.loss = self.travel = self.n_channels = self.n_sums = self.has_zeros = 0
        cdef int32_t output = 0, pivot = 0 if self.data.weights == NULL else self.weigh_rows()
        while output < self.width:
            self.centre_output(output, pivot)
            output += self.output_step
        if self.data.weights == NULL:
            self.weigh_by_counts(self.weight)
        self.centre, self.n_scored = self.means[0], self.n_channels
        self.rules_out_cuts = self.min_rows > 1 or self.min_weight > 0 or self.has_zeros
        return self.n_channels > 0

    cdef void centre_output(self, int32_t output, int32_t pivot) noexcept nogil:
        """Works out an output's mean. If its targets differ, makes it a channel and adds its loss."""
        cdef const double* targets = self.targets_of(output)
        cdef const int32_t* rows = self.node.rows
        cdef const int32_t* counts = self.node.counts
        cdef const int64_t* weights = NULL
        cdef int32_t i, n_rows = self.node.n_rows, channel = self.n_channels
        cdef double* gaps = &self.gaps[channel * self.pitch]
        cdef int64_t weight, whole = 0
        cdef double scale = self.target_scale, origin = targets[rows[pivot]] * scale
        cdef double gap, low = 0, high = 0, total = 0, squares = 0
        if self.data.weights != NULL:
            weights = &self.weights[0]
        for i in range(n_rows):
            gap = gaps[i] = targets[rows[i]] * scale - origin
            weight = counts[i] if weights == NULL else weights[i]
            whole, total, squares = whole + weight, total + weight * gap, squares + weight * gap * gap
            low, high = min(low, gap), max(high, gap)
        self.weight = whole
        if low == high:
            self.means[output] = origin
            return
        cdef double mean_gap = total / whole, loss = squares - total * mean_gap
        self.means[output], self.n_channels = origin + mean_gap, channel + 1
        self.spreads[channel] = Spread(output, mean_gap, max(high - mean_gap, mean_gap - low))
        if squares > MOST_CANCELLATION * loss:
            loss = self.loss_about_mean(channel, False)
        self.travel = max(self.travel, sqrt(whole * loss))
        self.has_zeros |= self.positive_leaves and origin + low <= 0
        self.loss += self.loss_about_mean(channel, True) if self.screen.logarithmic else loss

    cdef double loss_about_mean(self, int32_t channel, bint logarithmic) noexcept nogil:
        cdef const double* gaps = &self.gaps[channel * self.pitch]
        cdef double loss = 0, residual, mean = self.means[self.spreads[channel].output]
        cdef int32_t i
        for i in range(self.node.n_rows):
            residual = gaps[i] - self.spreads[channel].mean_gap
            loss += self.weight_of(i) * (deviance(residual, mean) if logarithmic else residual * residual)
        return loss

    cdef int summarise(self, Draft draft) except -1 nogil:
        cdef int32_t output
        for output in range(self.width):
            if self.is_one_hot:
                draft.add_double(VALUES, self.class_share(output))
            else:
                draft.add_double(VALUES, self.clipped(self.means[output]) * self.target_unit)
        return draft.add_summary(self.node.n_rows, self.user_weight, self.user_impurity(self.loss / self.weight))

    cdef int summarise_leaf(self, Draft draft) except -1 nogil:
        cdef int32_t output
        if self.node.n_rows > 1 or self.data.weights != NULL:
            return Criterion.summarise_leaf(self, draft)
        for output in range(self.width):
            draft.add_double(VALUES, self.targets_of(output)[self.node.rows[0]])
        return draft.add_summary(1, self.node.counts[0], 0)

    cdef double class_share(self, int32_t output) noexcept nogil:
        """Unlike the centred mean, this is the same number for classes of the same weight."""
        cdef const double* targets = self.targets_of(output)
        cdef int64_t total = 0
        cdef int32_t i
        for i in range(self.node.n_rows):
            total += self.weight_of(i) * (targets[self.node.rows[i]] > 0)
        return <double>total / self.weight

    cdef void prepare_screen(self) noexcept nogil:
        cdef double weight_scale = self.start_screen(), whole = self.screen.total_weight
        cdef int32_t c, i, total, n_rows = self.node.n_rows
        cdef double moved_weight = 0 if self.data.weights == NULL else n_rows, reach = 0, drift
        for c in range(self.n_channels):
            reach = max(reach, self.spreads[c].reach)
        cdef double scale = SCREEN_ROOM / max(self.travel * weight_scale + moved_weight * reach, LEAST_TRAVEL)

        cdef const int32_t* weights = self.screen.weights
        cdef const double* gaps
        cdef double mean_gap
        cdef int32_t* amounts
        cdef Channel* channel
        self.estimate_slack = 0
        for c in range(self.n_channels):
            gaps, amounts = &self.gaps[c * self.pitch], &self.screen_amounts[c * self.pitch]
            mean_gap, total = self.spreads[c].mean_gap, 0
            for i in range(n_rows):
                amounts[i] = <int32_t>(weights[i] * scale * (gaps[i] - mean_gap))
                total += amounts[i]
            channel = &self.channels[c]
            channel.total, channel.mean = total, total / whole
            channel.slope = self.spreads[c].reach * scale + fabs(channel.mean) + 1
            # Rounding moved each amount by under one unit, and each weight by `moved_weight / n_rows`.
            if not self.screen.logarithmic:
                drift = MEAN_ROUNDING * total
                self.estimate_slack += n_rows * min(2.0 * ROOT_ERROR_FACTOR, 4.0 * channel.slope)
                self.estimate_slack += 4 * channel.slope * fabs(drift) + 2 * drift * drift
                self.estimate_slack += moved_weight * 4 * channel.slope * channel.slope
            else:
                channel.rate = min(self.means[self.spreads[c].output] * scale + channel.mean, MOST_RATE)
                self.estimate_slack += channel.rate * whole / LOG_PRECISION
                self.estimate_slack += LOG_SLOPE * (2.0 * n_rows + moved_weight * (channel.rate + channel.slope))
        self.screen.amounts, self.screen.pitch = &self.screen_amounts[0], self.pitch
        self.estimate_per_gain = weight_scale * (scale if self.screen.logarithmic else scale * scale)

    cdef void round_amounts(self) noexcept nogil:
        """Turns weighted residuals into integers, on a grid finer than float64 could add them up."""
        cdef double scale = (1LL << EXACT_BITS) / max(self.travel, LEAST_TRAVEL), residual
        cdef int32_t c, i, n_rows = self.node.n_rows
        cdef int64_t* amounts
        cdef int64_t total
        self.amount_unit = 1 / scale
        self.gain_unit = self.amount_unit if self.screen.logarithmic else self.amount_unit * self.amount_unit
        self.n_sums = self.n_channels * (1 + self.has_zeros)
        for c in range(self.n_sums):
            amounts, total = &self.amounts[c * self.pitch], 0
            if c < self.n_channels:
                self.rates[c] = self.means[self.spreads[c].output] * scale
                for i in range(n_rows):
                    residual = self.gaps[c * self.pitch + i] - self.spreads[c].mean_gap
                    amounts[i] = <int64_t>(self.weight_of(i) * scale * residual)
                    total += amounts[i]
            else:  # counts the positive targets, which rounded residuals could not tell
                for i in range(n_rows):
                    amounts[i] = self.targets_of(self.spreads[c - self.n_channels].output)[self.node.rows[i]] > 0
                    total += amounts[i]
            self.totals[c] = total

    cdef double gain_if_allowed(self, int32_t n_left, int64_t weight) noexcept nogil:
        cdef int32_t c
        for c in range(self.n_channels, self.n_sums):
            if not 0 < self.left[c] < self.totals[c]:
                return no_gain()
        return self.gain_of_totals(weight) if self.allows_totals(n_left, weight) else no_gain()

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        if not self.n_sums:
            self.round_amounts()
        cdef const int64_t* amounts = &self.amounts[0]
        cdef int64_t weight
        cdef int32_t c, i, place, n_left = self.weigh_left(keys, 0, self.node.n_rows, first, &weight)
        for c in range(self.n_sums):
            self.left[c] = self.kernels.sum_left(keys, amounts + c * self.pitch, 0, self.node.n_rows, first)
        gains[0] = self.gain_if_allowed(n_left, weight)
        if n_items and self.is_plain():
            self.score_plain_cuts(amounts, weight, items, n_items, gains + 1)
            return 0
        for i in range(n_items):
            place = index_of(items[i])
            weight += self.weight_of(place)
            for c in range(self.n_sums):
                self.left[c] += amounts[c * self.pitch + place]
            gains[i + 1] = self.gain_if_allowed(n_left + i + 1, weight) if ends_a_key(items, i, n_items) else no_gain()
        return 0

    cdef void tally_levels(self, const int32_t* places, int64_t* totals) noexcept nogil:
        cdef int64_t* level
        cdef int32_t i, c
        if not self.n_sums:
            self.round_amounts()
        for i in range(self.node.n_rows):
            level = totals + <size_t>places[i] * (1 + self.n_channels)
            level[0] += self.weight_of(i)
            for c in range(self.n_channels):
                level[1 + c] += self.amounts[c * self.pitch + i]
