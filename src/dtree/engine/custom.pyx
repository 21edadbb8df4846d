"""An impurity written in Python. It is called on blocks of cuts, so its cost per cut is NumPy's."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.classes cimport ClassCriterion
from dtree.engine.criterion cimport ends_a_key, no_gain
from dtree.engine.sorting cimport index_of

cdef enum:
    # A block of this many shares stays in the cache while the function works on it.
    BLOCK_SHARES = 1 << 14


@cython.final
cdef class CustomCriterion(ClassCriterion):
    cdef object function, share_array
    cdef double[::1, :] shares  # column-major, which suits `p[:, 0]` and `p.sum(axis=1)` alike
    # Per side in the block.
    cdef double[::1] side_weights
    cdef int32_t[::1] cut_of_side
    cdef int32_t n_sides

    def __cinit__(self, targets, rules, Py_ssize_t n_rows):
        self.function, self.has_screen = targets.function, False
        most_sides = 2 * max(BLOCK_SHARES // self.width // 2, 32)
        self.shares = self.share_array = np.empty((most_sides, self.width), order="F")
        self.side_weights, self.cut_of_side = np.empty(most_sides), np.empty(most_sides, np.int32)

    cdef int open(self, const Node* node) except -1 nogil:
        cdef bint differs = ClassCriterion.open(self, node)
        cdef int32_t c
        cdef double lost = 0
        for c in range(self.n_channels):
            self.left[c] = 0
        self.n_sides = 0
        self.add_side(0, self.weight, True)
        self.take_off_losses(&lost)
        self.loss = 0 - lost
        return differs

    cdef int score_cuts(
        self, const int32_t* keys, int32_t first, const uint64_t* items, int32_t n_items, double* gains
    ) except -1 nogil:
        cdef int64_t weight
        cdef int32_t i, n_left = self.sum_left(keys, first, &weight)
        self.list_channels()
        for i in range(n_items + 1):
            if i:
                weight += self.move_left(index_of(items[i - 1]))
            gains[i] = no_gain()
            if (i == 0 or ends_a_key(items, i - 1, n_items)) and self.allows_totals(n_left + i, weight):
                gains[i] = self.loss
                self.add_side(i, weight, False)
                self.add_side(i, self.weight - weight, True)
            if self.n_sides == self.shares.shape[0] or (i == n_items and self.n_sides):
                self.take_off_losses(gains)
        return 0

    cdef inline void add_side(self, int32_t cut, int64_t weight, bint is_right) noexcept nogil:
        cdef int32_t c, side = self.n_sides
        if self.n_channels < self.width:
            for c in range(self.width):
                self.shares[side, c] = 0
        for c in range(self.n_channels):
            self.shares[side, self.node.groups[c].label] = (
                <double>(self.totals[c] - self.left[c] if is_right else self.left[c]) / weight
            )
        self.side_weights[side], self.cut_of_side[side] = weight, cut
        self.n_sides += 1

    def losses_of(self, members, totals):
        """The loss of each set of levels. `totals` holds each level's weight, and then that of each channel."""
        sums = sum([np.outer(is_in, level) for is_in, level in zip(members.T, totals)])  # in a fixed order
        shares = np.zeros((len(sums), self.width), order="F")
        shares[:, [self.node.groups[c].label for c in range(self.n_channels)]] = sums[:, 1:] / sums[:, :1]
        return sums[:, 0] * self.impurities_of(shares)

    cdef int take_off_losses(self, double* gains) except -1 with gil:
        """Empties the block: takes each side's loss off the gain of its cut."""
        cdef int32_t side, n_sides = self.n_sides
        self.n_sides = 0
        cdef const double[:] impurities = self.impurities_of(self.share_array[:n_sides])
        for side in range(n_sides):
            gains[self.cut_of_side[side]] -= self.side_weights[side] * impurities[side]
        return 0

    cdef impurities_of(self, shares):
        returned = np.asarray(self.function(shares), np.float64)
        if returned.shape != (len(shares),):
            raise ValueError(
                f"criterion must return one impurity per row of class proportions, but for shape "
                f"{shares.shape} it returned shape {returned.shape}. Reduce along axis=1."
            )
        if not np.isfinite(returned).all():
            side = np.isfinite(returned).argmin()
            raise ValueError(
                f"criterion returned {returned[side]} for the class proportions {shares[side]}. "
                "It must be finite, also where a proportion is zero: see scipy.special.xlogy."
            )
        return returned
