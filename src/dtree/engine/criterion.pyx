"""What all criteria share: a node's weights, the limits on its children, and the error of its screen.

A criterion judges one node at a time, and it alone decides between cuts. It adds up integers, so a cut's
totals do not depend on the order of the rows, on the search strategy or on the instruction set.
"""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, frexp, ldexp

from dtree.engine.arrays cimport doubles_of
from dtree.engine.impurity cimport LOG
from dtree.engine.kernels cimport PADDING
from dtree.engine.simd cimport active_kernels

cdef enum:
    LIFT_BITS = 512

# A leaf that misses the least weight by no more than the rounding of a sum of weights still has it.
cdef double WEIGHT_ROUNDING = 1 - 2.0 ** -40
cdef double FLOAT32_ROUNDING = 2.0 ** -23


cdef class Criterion:
    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.kernels = &active_kernels().search
        self.family, self.width, self.impurity_unit = targets.family, targets.width, targets.impurity_unit
        self.min_rows, self.min_weight_fraction = rules.min_rows_leaf, rules.min_weight_fraction_leaf * WEIGHT_ROUNDING
        self.weights = np.empty(n_rows + PADDING, np.int64)
        self.screen_weights = np.empty(n_rows + 2 * PADDING, np.int32)
        self.totals, self.left = np.zeros((2, 2 * self.width), np.int64)
        self.rates, self.least_gain = np.zeros(self.width), -INFINITY
        self.channels = <Channel*>PyMem_Calloc(self.width, sizeof(Channel))
        if self.channels == NULL:
            raise MemoryError()
        self.screen.channels, self.screen.logarithmic = self.channels, self.family == LOG
        self.estimate_share = 1 - 1.0 / ROOT_ERROR_FACTOR - (self.width + 16) * FLOAT32_ROUNDING

    def __dealloc__(self):
        PyMem_Free(self.channels)

    cdef void start_branch(self, Branch branch):
        self.table_data.weights = NULL
        if branch.weights is not None:
            self.table_data.weights = doubles_of(branch.weights).at
        self.data = self.table_data
        self.tree_weight = branch.tree_weight

    cdef double user_impurity(self, double impurity) noexcept nogil:
        """A loss or a gain per unit of weight, in the units that the user knows."""
        return impurity * self.impurity_unit

    cdef int open(self, const Node* node) except -1 nogil:
        """Turns to another node, and works out its weight and loss. Returns whether its targets differ."""
        raise NotImplementedError

    cdef int summarise(self, Draft draft) except -1 nogil:
        """Adds the open node's summary to the draft."""
        raise NotImplementedError

    cdef int summarise_leaf(self, Draft draft) except -1 nogil:
        """The same, in a tree that summarises only leaves. Most of those are pure, and need not be opened."""
        self.open_once()
        return self.summarise(draft)

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        """Scores the cut at key `first` into gains[0], and the cut after items[i] into gains[i + 1].

        `items` are the sorted rows with the next keys. Where there is no allowed cut, the gain is `no_gain()`.
        """
        raise NotImplementedError

    cdef void prepare_screen(self) noexcept nogil:
        """Describes the open node to the kernels. Only called if `has_screen`."""

    cdef void tally_levels(self, const int32_t* places, int64_t* totals) noexcept nogil:
        """Adds each row's weight, and then its amount per channel, to row `places[i]` of `totals`."""

    cdef double share_out(self, const int32_t* keys, int32_t cut, Node* left, Node* right) noexcept nogil:
        """Gives the children their classes, if any. Returns the share of the weight that goes left."""
        cdef int64_t weight
        self.weigh_left(keys, 0, self.node.n_rows, cut, &weight)
        return <double>weight / self.weight

    cdef int32_t weigh_rows(self) noexcept nogil:
        """Rounds weights that are not counts to integers. Returns the place of the heaviest row."""
        cdef const Node* node = self.node
        cdef int64_t* weights = &self.weights[0]
        cdef double* given = <double*>weights
        cdef int32_t i, heaviest = 0
        cdef int64_t total = 0
        cdef double given_total = 0, most = 0
        cdef int exponent
        for i in range(node.n_rows):
            given[i] = node.counts[i] * self.data.weights[node.rows[i]]
            given_total += given[i]
            heaviest = i if given[i] > most else heaviest
            most = max(most, given[i])
        frexp(given_total, &exponent)
        # The tiniest weights need more of a scale than one float64 can hold.
        cdef double lift = 1 if exponent > -LIFT_BITS else ldexp(1, LIFT_BITS)
        cdef double scale = ldexp(1 / lift, EXACT_BITS - exponent)
        for i in range(node.n_rows):
            weights[i] = max(<int64_t>(given[i] * lift * scale), 1)
            total += weights[i]
        self.weight, self.user_weight = total, total / scale / lift
        self.min_weight = self.tree_weight * lift * self.min_weight_fraction * scale if self.min_weight_fraction else 0
        return heaviest

    cdef int32_t weigh_left(
        self, const int32_t* keys, int32_t start, int32_t stop, int32_t cut, int64_t* weight
    ) noexcept nogil:
        """Counts and weighs the rows from `start` to `stop` that the cut sends left."""
        cdef int32_t count, n_left = self.kernels.weigh_left(keys, self.node.counts, start, stop, cut, &count)
        if self.data.weights == NULL:
            weight[0] = count
        else:
            weight[0] = self.kernels.sum_left(keys, &self.weights[0], start, stop, cut)
        return n_left

    cdef double start_screen(self) noexcept nogil:
        """Fills in all but the screen's channels. Returns its units of weight per unit of the node's."""
        cdef Screen* screen = &self.screen
        cdef int32_t* rounded = &self.screen_weights[0]
        cdef const int64_t* weights = &self.weights[0]
        cdef int32_t i, n_rows = self.node.n_rows, total = 0
        cdef double scale = 1
        if self.data.weights == NULL:
            screen.weights, screen.total_weight = self.node.counts, self.weight
        else:
            # Rounding up moves each weight by at most one unit, and leaves no row weightless.
            for i in range(n_rows):
                rounded[i] = (weights[i] >> SCREEN_SHIFT) + 1
                total += rounded[i]
            screen.weights, screen.total_weight = rounded, total
            scale = 1.0 / (1LL << SCREEN_SHIFT)
        screen.n_rows, screen.n_channels = n_rows, self.n_channels
        screen.first_scored, screen.n_scored = self.first_scored, self.n_scored
        screen.min_weight = max(self.min_rows, <int32_t>(self.min_weight * scale))
        return scale
