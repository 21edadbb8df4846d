"""Absolute error. Medians do not follow from totals, so every cut is scored, each in logarithmic time."""

import numpy as np

cimport cython
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport EXACT_BITS, ends_a_key, no_gain
from dtree.engine.sorting cimport argsort, bit_length, index_of, ordered_bits
from dtree.engine.values cimport ValueCriterion


cdef struct Sums:
    int64_t weight, amount


cdef struct Side:
    # The rows on one side of a cut, in a Fenwick tree over the order of their targets.
    Sums* cells
    Sums total


@cython.final
cdef class AbsoluteCriterion(ValueCriterion):
    # Per output, the node's rows in the order of their targets.
    cdef int32_t[::1] order_of_row
    cdef double[::1] sorted_gaps  # from the node's median, in amounts per unit of weight
    cdef int64_t[::1] row_amounts  # per output and row
    cdef double gap_unit
    cdef int64_t n_cells  # a power of two above the number of rows
    cdef uint64_t[::1] sort_keys, sorted_rows, spare
    cdef int64_t[:, ::1] cells
    cdef double[::1] left_medians

    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.has_screen = False
        self.order_of_row = np.empty(self.width * n_rows, np.int32)
        self.row_amounts = np.empty(self.width * n_rows, np.int64)
        self.sorted_gaps, self.left_medians = np.empty(self.width * n_rows), np.empty(n_rows + 1)
        self.sort_keys, self.sorted_rows, self.spare = np.empty((3, n_rows), np.uint64)
        self.cells = np.empty((2 * n_rows + 1, 2), np.int64)

    cdef int open(self, const Node* node) except -1 nogil:
        if not ValueCriterion.open(self, node):
            return False
        cdef int32_t output, i, n_rows = node.n_rows
        cdef size_t start
        cdef double gap
        self.loss, self.n_cells = 0, 1LL << bit_length(n_rows)
        for output in range(self.width):
            self.loss += self.sort_output(output)
        cdef int exponent
        frexp(self.loss, &exponent)
        cdef double scale = ldexp(1, min(EXACT_BITS - exponent, 1000))  # a power of two keeps medians exact
        self.gap_unit = 1 / scale
        for output in range(self.width):
            start = output * self.pitch
            for i in range(n_rows):
                self.sorted_gaps[start + i] *= scale
            for i in range(n_rows):
                gap = self.sorted_gaps[start + self.order_of_row[start + i]]
                self.row_amounts[start + i] = <int64_t>(self.weight_of(i) * gap)
        return True

    cdef double sort_output(self, int32_t output) noexcept nogil:
        """Orders the rows by target, and puts the median in place of the mean. Returns the output's loss."""
        cdef const double* targets = &self.targets[output, 0]
        cdef const int32_t* rows = self.node.rows
        cdef double* gaps = &self.sorted_gaps[output * self.pitch]
        cdef int32_t i, place, middle = 0, n_rows = self.node.n_rows
        for i in range(n_rows):
            self.sort_keys[i] = ordered_bits(targets[rows[i]])
        argsort(&self.sort_keys[0], n_rows, &self.sorted_rows[0], &self.spare[0])
        for i in range(n_rows):
            place = index_of(self.sorted_rows[i])
            self.order_of_row[output * self.pitch + place] = i
            gaps[i] = targets[rows[place]] * self.target_scale

        cdef int64_t through = self.weight_of(index_of(self.sorted_rows[0]))
        while 2 * through < self.weight:
            middle += 1
            through += self.weight_of(index_of(self.sorted_rows[middle]))
        cdef double origin = gaps[middle], loss = 0
        self.means[output] = (origin + gaps[middle + 1]) / 2 if 2 * through == self.weight else origin
        self.centre = origin
        for i in range(n_rows):
            gaps[i] -= origin
            loss += self.weight_of(index_of(self.sorted_rows[i])) * fabs(gaps[i])
        return loss

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        cdef int64_t weight
        cdef int32_t output, i, n_left = self.weigh_left(keys, 0, self.node.n_rows, first, &weight)
        gains[0] = self.loss if self.allows_leaves(n_left, weight) else no_gain()
        for i in range(n_items):
            weight += self.weight_of(index_of(items[i]))
            if ends_a_key(items, i, n_items) and self.allows_leaves(n_left + i + 1, weight):
                gains[i + 1] = self.loss
            else:
                gains[i + 1] = no_gain()
        for output in range(self.width):
            self.take_off_left_losses(output, keys, first, items, n_items, gains)
            self.take_off_right_losses(output, keys, first, items, n_items, gains)
        return 0

    cdef void take_off_left_losses(
        self, int32_t output, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil:
        cdef Side side = self.fill_side(output, keys, first, False)
        cdef int32_t i
        for i in range(n_items + 1):
            if i:
                self.add_row(&side, output, index_of(items[i - 1]))
            if gains[i] > no_gain():
                gains[i] -= self.loss_of(&side, output)
                if self.direction:
                    self.left_medians[i] = self.median_of(&side)

    cdef void take_off_right_losses(
        self, int32_t output, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil:
        cdef Side side = self.fill_side(output, keys, keys[index_of(items[n_items - 1])] if n_items else first, True)
        cdef int32_t i
        for i in range(n_items, -1, -1):
            if gains[i] > no_gain():
                gains[i] -= self.loss_of(&side, output)
                if self.direction and not self.allows_predictions(self.left_medians[i], self.median_of(&side)):
                    gains[i] = no_gain()
            if i:
                self.add_row(&side, output, index_of(items[i - 1]))

    cdef Side fill_side(self, int32_t output, const int32_t* keys, int32_t cut, bint is_right) noexcept nogil:
        """The rows on one side of a cut, built in linear time."""
        cdef int32_t i, parent, n_rows = self.node.n_rows
        cdef int64_t size = self.n_cells, taken
        cdef Side side = Side(<Sums*>&self.cells[0, 0], Sums(0, 0))
        cdef Sums* cell
        memset(side.cells, 0, (size + 1) * sizeof(Sums))
        for i in range(n_rows):
            taken = (keys[i] > cut) == is_right
            cell = &side.cells[1 + self.order_of_row[output * self.pitch + i]]
            cell.weight, cell.amount = taken * self.weight_of(i), taken * self.row_amounts[output * self.pitch + i]
        for i in range(1, size):
            parent = i + (i & -i)
            side.cells[parent].weight += side.cells[i].weight
            side.cells[parent].amount += side.cells[i].amount
        side.total = side.cells[size]
        return side

    cdef inline void add_row(self, Side* side, int32_t output, int32_t place) noexcept nogil:
        cdef int64_t weight = self.weight_of(place), amount = self.row_amounts[output * self.pitch + place]
        cdef int64_t cell = 1 + self.order_of_row[output * self.pitch + place], size = self.n_cells
        side.total.weight += weight
        side.total.amount += amount
        while cell < size:
            side.cells[cell].weight += weight
            side.cells[cell].amount += amount
            cell += cell & -cell

    cdef inline int32_t find(self, const Side* side, int64_t weight, Sums* before) noexcept nogil:
        """The first place in the order of targets at which the side's rows weigh more than `weight`."""
        cdef int32_t place = 0, step = self.n_cells // 2
        cdef int64_t taken, passed = 0, amount = 0
        cdef const Sums* cell
        while step:
            cell = &side.cells[place + step]
            taken = -<int64_t>(passed + cell.weight <= weight)
            passed += cell.weight & taken
            amount += cell.amount & taken
            place += step & taken
            step >>= 1
        before[0] = Sums(passed, amount)
        return place

    cdef inline double loss_of(self, const Side* side, int32_t output) noexcept nogil:
        cdef Sums before
        cdef double median = self.sorted_gaps[output * self.pitch + self.find(side, side.total.weight // 2, &before)]
        return self.gap_unit * (
            (side.total.amount - 2 * before.amount) - median * (side.total.weight - 2 * before.weight)
        )

    cdef double median_of(self, const Side* side) noexcept nogil:
        cdef Sums before
        cdef double lower = self.sorted_gaps[self.find(side, (side.total.weight - 1) // 2, &before)]
        cdef double upper = self.sorted_gaps[self.find(side, side.total.weight // 2, &before)]
        return self.centre + self.gap_unit * (lower + upper) / 2
