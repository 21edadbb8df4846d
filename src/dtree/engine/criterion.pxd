from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from dtree.engine.branch cimport Branch, Node
from dtree.engine.draft cimport Draft
from dtree.engine.impurity cimport excess_of, log_gain, square_gain
from dtree.engine.kernels cimport Channel, Screen, SearchKernels
from dtree.engine.sorting cimport index_of

cdef enum:
    # Weights that are not counts become integers that add up to less than 2^EXACT_BITS in each node,
    EXACT_BITS = 61
    # and lose this many bits for the screen.
    SCREEN_SHIFT = 32
    # Rounding moves the root of a square gain g by some r, and (sqrt(g) - r)^2 >= g - g / f - f r^2.
    ROOT_ERROR_FACTOR = 1 << 12
    # A logarithmic loss changes by less than this per unit of weight or amount: log(2^31), with room to spare.
    LOG_SLOPE = 25
    # Float32 logarithms leave an error below this fraction of the amounts.
    LOG_PRECISION = 1 << 17


cdef struct RowData:
    # What the numbers of a node's rows refer to.
    const double* weights  # NULL where the counts are the weights
    const double* targets  # NULL for one output of classes
    size_t pitch  # between the targets of one output and the next


cdef class Criterion:
    cdef const SearchKernels* kernels
    cdef int family
    cdef int32_t width, n_outputs  # the second is zero for one output of classes
    cdef bint has_screen, has_amounts
    cdef double impurity_unit

    # The tree.
    cdef RowData data, table_data  # they differ while `NearRows` is in use
    cdef int32_t min_rows
    cdef double min_weight_fraction, tree_weight

    # The open node. Weights are integers, in a unit of its own.
    cdef const Node* node
    cdef bint is_open, is_mixed  # whether `open` has run for it, and what it returned
    cdef size_t pitch  # between the arrays of one output and the next
    cdef int64_t[::1] weights  # per row, unless the counts are the weights
    cdef int64_t weight
    cdef double user_weight, min_weight
    cdef double loss
    cdef bint rules_out_cuts  # whether the screen may favour a cut that is not allowed

    # Its totals, per channel: a class present in the node, or an output.
    cdef int32_t n_channels, first_scored, n_scored
    cdef int64_t[::1] totals, left
    cdef double[::1] rates  # the mean target, in amounts per unit of weight
    cdef double gain_unit
    cdef double least_gain  # a cut that is sure to gain less may be reported as no cut
    # Under a monotonic constraint, a side predicts centre + amount_unit * its last channel's total / weight.
    cdef int direction
    cdef double centre, amount_unit, middle

    # Its screen. A gain g has an estimate of at least `lowered(g * estimate_per_gain)`, and the reverse.
    cdef Screen screen
    cdef Channel* channels
    cdef int32_t[::1] screen_weights
    cdef double estimate_per_gain, estimate_share, estimate_slack

    cdef void start_branch(self, Branch branch)
    cdef double user_impurity(self, double impurity) noexcept nogil
    cdef int open(self, const Node* node) except -1 nogil
    cdef int summarise(self, Draft draft) except -1 nogil
    cdef int summarise_leaf(self, Draft draft) except -1 nogil
    cdef void prepare_screen(self) noexcept nogil
    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil
    cdef void tally_levels(self, const int32_t* places, int64_t* totals) noexcept nogil
    cdef double share_out(self, const int32_t* keys, int32_t cut, Node* left, Node* right) noexcept nogil

    cdef int32_t weigh_rows(self) noexcept nogil
    cdef int32_t weigh_left(
        self, const int32_t* keys, int32_t start, int32_t stop, int32_t cut, int64_t* weight
    ) noexcept nogil
    cdef double start_screen(self) noexcept nogil

    cdef inline void turn_to(self, const Node* node) noexcept nogil:
        """Many nodes are split without the criterion, so it opens them only on demand."""
        self.node, self.is_open = node, False

    cdef inline int open_once(self) except -1 nogil:
        if not self.is_open:
            self.is_mixed, self.is_open = self.open(self.node), True
        return self.is_mixed

    cdef inline const double* targets_of(self, Py_ssize_t output) noexcept nogil:
        return self.data.targets + output * self.data.pitch

    cdef inline int64_t weight_of(self, int32_t place) noexcept nogil:
        return self.node.counts[place] if self.data.weights == NULL else self.weights[place]

    cdef inline void weigh_by_counts(self, int64_t weight) noexcept nogil:
        self.weight, self.user_weight, self.min_weight = weight, weight, self.min_weight_fraction * self.tree_weight

    cdef inline double lowered(self, double estimate) noexcept nogil:
        return estimate * self.estimate_share - self.estimate_slack

    cdef inline double clipped(self, double prediction) noexcept nogil:
        return min(max(prediction, self.node.lowest), self.node.highest)

    cdef inline bint allows_leaves(self, int32_t n_left, int64_t left_weight) noexcept nogil:
        return (
            min(n_left, self.node.n_rows - n_left) >= self.min_rows
            and min(left_weight, self.weight - left_weight) >= self.min_weight
        )

    cdef inline bint allows_predictions(self, double left, double right) noexcept nogil:
        """Whether they keep to the monotonic constraint. Leaves the bound between them in `middle`."""
        self.middle = self.clipped(left / 2 + right / 2)
        return self.direction * (right - left) >= 0 and self.clipped(left) == left and self.clipped(right) == right

    cdef inline bint allows_totals(self, int32_t n_left, int64_t left_weight) noexcept nogil:
        if not self.allows_leaves(n_left, left_weight):
            return False
        if self.direction == 0:
            return True
        cdef int32_t last = self.n_channels - 1
        cdef double left = self.left[last], right = self.totals[last] - self.left[last]
        return self.allows_predictions(
            self.centre + self.amount_unit * (left / left_weight),
            self.centre + self.amount_unit * (right / (self.weight - left_weight)),
        )

    cdef inline double gain_of_totals(self, int64_t left_weight) noexcept nogil:
        """The gain of the cut that has the totals in `left` on its left."""
        cdef double left = left_weight, right = self.weight - left_weight, per_weight = 1.0 / self.weight
        cdef double excess, terms = 0
        cdef int32_t c
        for c in range(self.first_scored, self.first_scored + self.n_scored):
            excess = excess_of(self.left[c], self.totals[c] - self.left[c], left, right, per_weight)
            terms += log_gain(excess, self.rates[c], left, right) if self.screen.logarithmic else excess * excess
        return self.gain_unit * (terms if self.screen.logarithmic else square_gain(terms, left, right))

    cdef inline bint is_plain(self) noexcept nogil:
        """Whether every cut is allowed, and its gain is the square of one channel's excess."""
        return self.n_scored == 1 and not (self.screen.logarithmic or self.rules_out_cuts or self.direction)

    cdef inline void score_plain_cuts(
        self, const int64_t* amounts, int64_t weight, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil:
        """`gain_of_totals` after each item, with everything in registers. `amounts` is NULL for two classes."""
        cdef const int32_t* counts = self.node.counts
        cdef const int64_t* weights = NULL if self.data.weights == NULL else &self.weights[0]
        cdef int64_t own, whole = self.weight
        cdef int64_t left = self.left[self.first_scored], total = self.totals[self.first_scored]
        cdef double excess, gain, per_weight = 1.0 / whole, unit = self.gain_unit
        cdef int32_t i, place, second_class = self.channels[0].stop
        cdef bint scores_second = self.first_scored
        for i in range(n_items):
            place = index_of(items[i])
            own = counts[place] if weights == NULL else weights[place]
            weight += own
            left += own * ((place >= second_class) == scores_second) if amounts == NULL else amounts[place]
            excess = excess_of(left, total - left, weight, whole - weight, per_weight)
            gain = unit * square_gain(excess * excess, weight, whole - weight)
            gains[i] = gain if ends_a_key(items, i, n_items) else no_gain()


cdef inline bint ends_a_key(const uint64_t* items, int32_t i, int32_t n_items) noexcept nogil:
    """Whether a cut can follow item i."""
    return i + 1 == n_items or (items[i] ^ items[i + 1]) >> 32 != 0


cdef inline double no_gain() noexcept nogil:
    return -INFINITY
