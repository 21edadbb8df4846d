"""Picks a tree's splits from histograms, best first. It never sees a row, so they may be anywhere."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, floor, frexp, isfinite, ldexp
from libc.stdint cimport INT32_MAX

from dtree.engine.boost_kernels cimport BLOCK_ROWS, HESSIAN_BITS, PULL_BITS, minus
from dtree.engine.buffer cimport extend
from dtree.engine.cuts cimport step_of
from dtree.engine.draft cimport (
    COLUMN, IMPURITY, LEAF, LEVEL_COUNTS, LEVELS, MISSING_LEFT, N_ROWS, THRESHOLD, VALUES,
)
from dtree.engine.memory cimport allocate
from dtree.engine.stream cimport next_word

cdef enum:
    # With fewer units in the average row's pull or hessian, rounding to the nearest would bias the sums.
    FINE_UNITS = 64
    SPLITS_PER_SIGNAL_CHECK = 64

# Far above any sum of hessians, and still safe to square in float32.
cdef double MOST_L2 = 2.0 ** 60
# A split must explain this many times the variance that rounding gives one row.
cdef double ROUNDING_MARGIN = 4


cdef class Planner:
    """A subclass finds the histograms of the buds that it is asked to examine, and offers their best cuts."""

    cdef int set_up(self, BinnedTable table, rules, Py_ssize_t n_rows) except -1:
        """Takes `HistogramRules`. Of the table, only the description of its columns is used."""
        self.table, self.draft, self.memory = table, Draft(), []
        self.n_rows, self.most_cuts = n_rows, rules.most_cuts
        self.max_leaves = rules.most_leaves(n_rows)
        self.max_depth, self.l2 = rules.max_depth, rules.l2
        self.counts_copies = rules.counts_copies
        self.judge.min_rows = min(rules.min_rows_leaf, n_rows)
        self.judge.is_bounded = rules.monotonic is not None
        self.directions = rules.monotonic if self.judge.is_bounded else np.zeros(table.n_sources, np.int8)
        if self.directions.shape[0] != table.n_sources:
            raise ValueError("The constraints need one entry per column.")
        self.chooser = ColumnChooser(rules, table.n_sources)
        self.by_gain = Heap(self.max_leaves)
        self.buds = <Bud*>allocate(self.memory, 2 * sizeof(Bud) * self.max_leaves)
        self.waiting = <int32_t*>allocate(self.memory, sizeof(int32_t) * self.max_leaves)
        return 0

    cdef void start_tree(self, uint64_t seed, Magnitudes sizes, double total_weight, double min_hessian) noexcept:
        """Chooses the units that the gradients are rounded to."""
        self.stream = seed
        cdef double pull_scale = _scale(sizes.pull, sizes.largest_pull, PULL_BITS - 1)
        cdef double hessian_scale = _scale(sizes.hessian, sizes.largest_hessian, HESSIAN_BITS)
        cdef bint is_fine = min(sizes.pull * pull_scale, sizes.hessian * hessian_scale) >= FINE_UNITS * self.n_rows
        # While the copies would fit one block, their rounding errors do too, and they would get these very
        # units. Whole weights then break even ties between cuts as repeated rows do.
        cdef bint as_copies = self.counts_copies and is_fine and total_weight <= BLOCK_ROWS
        self.copies_per_hessian = total_weight / (sizes.hessian * hessian_scale)
        self.rounding = Rounding(pull_scale, hessian_scale, 0 if is_fine else next_word(&self.stream) | 1, as_copies)
        self.judge.l2 = min(self.l2 * hessian_scale, MOST_L2)
        self.judge.min_hessian = <int32_t>min(min_hessian * hessian_scale + 1, <double>INT32_MAX)
        cdef double noise = sizes.squared_pull * pull_scale * pull_scale / (sizes.hessian * hessian_scale)
        self.noise = noise if isfinite(noise) else 0

    cdef int plan(self) except -1 nogil:
        """Splits the best bud until there are leaves enough. Those that could go on stay in `by_gain`."""
        cdef int32_t n_leaves = 1
        self.n_buds, self.by_gain.size = 1, 0
        self.buds[0].parent, self.buds[0].first_child = NONE, 0
        self.buds[0].lowest, self.buds[0].highest = -INFINITY, INFINITY
        self.examine_root()
        while self.by_gain.size and n_leaves < self.max_leaves:
            n_leaves += 1
            _split(self, self.by_gain.pop(), n_leaves < self.max_leaves)
            if n_leaves % SPLITS_PER_SIGNAL_CHECK == 0:
                with gil:
                    PyErr_CheckSignals()
                    if self.cancelled is not None and self.cancelled.is_set():
                        break
        return 0

    cdef void examine_root(self) noexcept nogil:
        """Sets the totals of the first bud, and offers its cut."""

    cdef void examine_children(self, int32_t parent, int32_t small, int32_t large) noexcept nogil:
        """Offers the cuts of those two that `may_split`. `small` has no more rows than `large`."""

    cdef void choose_columns(self, int32_t index, uint8_t* is_tried) noexcept nogil:
        """The draw depends on no other bud."""
        cdef int32_t above = self.buds[index].parent
        self.chooser.start()
        while above != NONE:
            self.chooser.passed(self.buds[above].cut.column.source)
            above = self.buds[above].parent
        self.chooser.choose(self.stream + index, is_tried)

    cdef bint offer(self, int32_t index, const Cut* best) noexcept nogil:
        """Queues the bud if its best cut gains anything, and says whether it did."""
        cdef Bud* bud = self.buds + index
        bud.cut = best[0]
        bud.gain = _gain(self, bud) if best.column else 0
        if bud.gain > 0:
            self.by_gain.push(best.handicap - bud.gain, index)
        return bud.gain > 0

    cdef tuple take_draft(self):
        """Numbers the buds in preorder, and returns the arrays of a draft.

        Every node has its number of rows, as `impurity` the gain of the splits from it down, and under
        monotonic constraints, as `values`, the two bounds on its step.
        """
        cdef int32_t index, number, n_waiting = 1
        cdef Bud* bud
        for index in range(self.n_buds - 1, -1, -1):
            bud = self.buds + index
            if bud.first_child:
                bud.gain += self.buds[bud.first_child].gain + self.buds[bud.first_child + 1].gain
            else:
                bud.gain = 0
        cdef double step_unit = self.rounding.hessian_scale / self.rounding.pull_scale
        cdef int32_t* waiting = self.waiting
        waiting[0] = 0
        for number in range(self.n_buds):
            n_waiting -= 1
            bud = self.buds + waiting[n_waiting]
            bud.number = number
            self.draft.add_int(N_ROWS, bud.totals.n_rows)
            self.draft.add_double(IMPURITY, bud.gain and bud.gain * step_unit / self.rounding.pull_scale)
            if self.judge.is_bounded:
                self.draft.add_double(VALUES, bud.lowest * step_unit)
                self.draft.add_double(VALUES, bud.highest * step_unit)
            if bud.first_child:
                _draft_cut(self, &bud.cut)
                waiting[n_waiting], waiting[n_waiting + 1] = bud.first_child + 1, bud.first_child
                n_waiting += 2
            else:
                self.draft.add_int(COLUMN, LEAF)
        return self.draft.take()


cdef void _split(Planner self, int32_t parent, bint may_go_on) noexcept nogil:
    cdef Bud* bud = self.buds + parent
    cdef Bud* children = self.buds + self.n_buds
    cdef int side
    bud.first_child = self.n_buds
    self.n_buds += 2
    children[0].totals, children[1].totals = bud.cut.left, minus(bud.totals, bud.cut.left)
    for side in range(2):
        children[side].parent, children[side].first_child = parent, 0
        children[side].histogram = NULL
        children[side].depth = bud.depth + 1 if may_go_on else self.max_depth
        children[side].lowest, children[side].highest = bud.lowest, bud.highest
    cdef int direction = self.directions[bud.cut.column.source]
    if direction:
        children[direction < 0].highest = children[direction > 0].lowest = (
            _step(self, bud, children[0].totals) + _step(self, bud, children[1].totals)
        ) / 2

    side = children[1].totals.n_rows < children[0].totals.n_rows
    self.examine_children(parent, bud.first_child + side, bud.first_child + 1 - side)


cdef inline double _step(Planner self, const Bud* bud, Totals totals) noexcept nogil:
    return step_of(totals, self.judge.l2, bud.lowest, bud.highest)


cdef double _gain(Planner self, const Bud* bud) noexcept nogil:
    """In float64, and zero if rounding could explain it."""
    cdef Totals node = bud.totals, left = bud.cut.left, right = minus(node, left)
    cdef double slope = <double>node.pull / node.hessian, excess = left.pull - slope * left.hessian
    cdef double rounding = 1 + slope * slope
    if self.rounding.as_copies:  # no histogram counts them, but the hessians tell about how many there are
        rounding *= self.copies_per_hessian * left.hessian * right.hessian / node.hessian
    else:
        rounding = rounding * left.n_rows * right.n_rows / node.n_rows
    if excess * excess <= ROUNDING_MARGIN * rounding:
        return 0
    return _merit(self, bud, left) + _merit(self, bud, right) - _merit(self, bud, node)


cdef inline double _merit(Planner self, const Bud* bud, Totals totals) noexcept nogil:
    cdef double step = _step(self, bud, totals)
    return step * (2.0 * totals.pull - (<double>totals.hessian + self.judge.l2) * step)


cdef int _draft_cut(Planner self, const Cut* cut) except -1:
    self.draft.add_int(COLUMN, cut.column.source)
    (<uint8_t*>extend(&self.draft.arrays[<int>MISSING_LEFT], 1))[0] = cut.missing_left
    if cut.column.edges:
        return self.draft.add_double(THRESHOLD, cut.column.edges[cut.bin - 1])
    cdef int32_t level, n_listed = 0
    for level in range(cut.column.n_levels):
        if level_goes_left(cut, cut.column.bin_of_level[level]) != cut.missing_left:
            self.draft.add_int(LEVELS, level)
            n_listed += 1
    self.draft.add_int(LEVEL_COUNTS, n_listed)
    return self.draft.add_double(THRESHOLD, NAN)


cdef double _scale(double total, double largest, int bits) noexcept:
    """The most units per amount with which a block's rounded sum fits `bits`, and the table's 31."""
    if not total > 0:
        return 1
    cdef double block = min(total, largest * BLOCK_ROWS)
    cdef double most = min(((1 << bits) - 2.0 * BLOCK_ROWS) / block, (2.0 ** 30 - 2) / total, 1e300)
    # The last bits of `total` depend on where rows without weight lie, and must not tip any rounding.
    # So this keeps ten bits, and steps where no round number does.
    cdef int exponent
    cdef double steps = floor(ldexp(frexp(most, &exponent), 10) - 0.3183)
    return ldexp(steps, exponent - 10)
