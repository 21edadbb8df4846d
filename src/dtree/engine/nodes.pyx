"""Spells a stored tree out node by node: children, depths, and the statistics that follow from the leaves."""

from collections import namedtuple

import numpy as np

cimport cython
from libc.math cimport fabs, floor
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from dtree.engine.impurity cimport LOG, log_gain

from dtree.engine.tree import LEAF

# Adding this and taking it off again rounds to a whole number.
cdef double WHOLE = 2.0 ** 52
# A share times its weight misses the total that it came from by less than this part of it.
cdef double SHARE_ROUNDING = 2.0 ** -50

Nodes = namedtuple(
    "Nodes",
    "left right depth column threshold missing_left level_start level_stop n_rows weight impurity value gain",
)
Nodes.__doc__ = """One entry per node, in preorder. `gain` is the fall in impurity times weight at a split."""


def link(const int32_t[::1] column):
    """Returns each node's left child, right child (-1 at a leaf) and depth, given `Splits.column`."""
    cdef Py_ssize_t n_nodes = column.shape[0], node, parent, n_waiting = 0
    links = np.full((3, n_nodes), -1, np.int32)
    cdef int32_t[::1] left = links[0], right = links[1], depth = links[2]
    cdef int32_t[::1] waiting = np.empty(n_nodes, np.int32)  # the splits that lack their right child
    cdef bint is_whole = False
    with nogil:
        for node in range(n_nodes):
            if node == 0:
                depth[node] = 0
            elif column[node - 1] >= 0:
                left[node - 1] = node
                depth[node] = depth[node - 1] + 1
            elif n_waiting:
                n_waiting -= 1
                parent = waiting[n_waiting]
                right[parent] = node
                depth[node] = depth[parent] + 1
            else:
                break
            if column[node] >= 0:
                waiting[n_waiting] = node
                n_waiting += 1
        else:
            is_whole = n_nodes > 0 and n_waiting == 0
    if not is_whole:
        raise ValueError("These nodes do not form a tree.")
    return tuple(links)


def expand(tree, with_values=True):
    """Returns the `Nodes` of a tree. Without values, which take nodes times classes, `value` has no rows."""
    splits = tree.splits
    left, right, depth = link(splits.column)
    at_splits = np.flatnonzero(splits.column != LEAF)
    level_counts = _spread(splits.level_counts, at_splits[np.isnan(splits.threshold)], tree.n_nodes)
    level_stop = np.cumsum(level_counts, dtype=np.int64)
    cdef Merger merger = Merger(tree, depth.max(), with_values)
    return Nodes(
        left, right, depth, splits.column, _spread(splits.threshold, at_splits, tree.n_nodes),
        _spread(splits.missing_left, at_splits, tree.n_nodes), level_stop - level_counts, level_stop,
        *merger.run(right),
    )


def impurity_decrease(tree, Py_ssize_t n_columns):
    """How much each column's splits lower the impurity, per unit of the tree's weight."""
    _, right, depth = link(tree.splits.column)
    _, weight, _, _, gain = Merger(tree, depth.max(), False).run(right)
    return np.bincount(tree.splits.column - LEAF, gain, n_columns + 1)[1:] / weight[0]


cdef _spread(entries, places, size):
    spread = np.zeros(size, entries.dtype)
    spread[places] = entries
    return spread


@cython.final
cdef class Merger:
    """Works out every node's statistics, from the last node back to the root."""

    cdef object summaries
    cdef Py_ssize_t width, n_unread
    cdef bint is_logarithmic, lists_classes, summarises_every_node, with_values
    cdef double unit
    cdef const double[::1] values
    cdef const int32_t[::1] class_counts, classes
    cdef double[::1] stack  # the values of the nodes whose parent is yet to come

    def __cinit__(self, tree, Py_ssize_t depth, bint with_values):
        self.summaries, self.width, self.with_values = tree.summaries, tree.width, with_values
        self.is_logarithmic, self.unit = tree.family == LOG, tree.impurity_unit
        self.summarises_every_node = tree.summarises_every_node
        self.values, self.n_unread = tree.summaries.values, len(tree.summaries.values)
        self.lists_classes = tree.summaries.classes is not None
        self.class_counts, self.classes = tree.summaries.class_counts, tree.summaries.classes
        self.stack = np.empty((depth + 1) * self.width)

    cdef tuple run(self, const int32_t[::1] rights):
        """Returns the last five fields of `Nodes`."""
        cdef const int32_t[::1] given_rows = self.summaries.n_rows
        cdef const double[::1] given_weight = self.summaries.weight, given_impurity = self.summaries.impurity
        cdef Py_ssize_t size = rights.shape[0], summary = given_rows.shape[0], width = self.width
        arrays = (
            np.empty(size, np.int32), np.empty(size), np.empty(size),
            np.empty((size * self.with_values, width)), np.zeros(size),
        )
        cdef int32_t[::1] n_rows = arrays[0]
        cdef double[::1] weight = arrays[1], impurity = arrays[2], gain = arrays[4]
        cdef double[:, ::1] value = arrays[3]
        cdef Py_ssize_t node, left, right, height = 0
        cdef double decrease, loss
        cdef double* top
        with nogil:
            for node in range(size - 1, -1, -1):
                left, right = node + 1, rights[node]
                height += 1 if right < 0 else -1
                top = &self.stack[(height - 1) * width]
                if right < 0 or self.summarises_every_node:
                    summary -= 1
                    n_rows[node], weight[node] = given_rows[summary], given_weight[summary]
                    impurity[node] = given_impurity[summary]
                    self.read(summary, top)
                    if right >= 0:
                        loss = weight[left] * impurity[left] + weight[right] * impurity[right]
                        gain[node] = max(weight[node] * impurity[node] - loss, 0)
                else:
                    n_rows[node], weight[node] = n_rows[left] + n_rows[right], weight[left] + weight[right]
                    decrease = self.merge(top + width, top, weight[left], weight[right])
                    impurity[node] = decrease + (
                        weight[left] / weight[node] * impurity[left]
                        + weight[right] / weight[node] * impurity[right]
                    )
                    gain[node] = decrease * weight[node]
                if self.with_values:
                    memcpy(&value[node, 0], top, width * sizeof(double))
        return arrays

    cdef inline void read(self, Py_ssize_t summary, double* value) noexcept nogil:
        """Copies out the value of the last summary that has not been read."""
        cdef Py_ssize_t i, count = self.class_counts[summary] if self.lists_classes else self.width
        self.n_unread -= count
        if self.lists_classes:
            memset(value, 0, self.width * sizeof(double))
        for i in range(self.n_unread, self.n_unread + count):
            value[self.classes[i] if self.lists_classes else i - self.n_unread] = self.values[i]

    cdef inline double merge(
        self, const double* left, double* right, double left_weight, double right_weight
    ) noexcept nogil:
        """Overwrites `right` with the parent's value. Returns the fall in impurity."""
        cdef double weight = left_weight + right_weight, gap, excess, total, decrease = 0
        cdef double left_share = left_weight / weight, right_share = right_weight / weight
        cdef Py_ssize_t i
        for i in range(self.width):
            gap = left[i] - right[i]
            if gap == 0:
                continue
            if self.lists_classes:
                right[i] = (_total(left[i], left_weight) + _total(right[i], right_weight)) / weight
            else:
                right[i] = left[i] * left_share + right[i] * right_share
                if self.width > 1:  # it may be a class's share in one of several outputs
                    total = _total(right[i], weight)
                    right[i] = total / weight if 0 < total < WHOLE and total == floor(total) else right[i]
            excess = gap * left_share * right_share
            if self.is_logarithmic:
                decrease += log_gain(excess, right[i], left_share, right_share)
            else:
                decrease += excess * gap
        return self.unit * decrease


cdef inline double _total(double share, double weight) noexcept nogil:
    """A class's weight, whole again if it was: tied classes must stay tied when their node becomes a leaf."""
    cdef double total = share * weight, whole = (total + WHOLE) - WHOLE
    return whole if fabs(whole - total) <= SHARE_ROUNDING * total else total


def sum_upwards(const int32_t[::1] column, double[::1] weight, double[::1] value):
    """Gives each split the total `weight` of its leaves, and their weighted mean `value`, in place."""
    cdef const int32_t[::1] rights = link(column)[1]
    cdef Py_ssize_t node, left, right
    if not column.shape[0] == weight.shape[0] == value.shape[0]:
        raise ValueError("Every node needs a weight and a value.")
    for node in range(column.shape[0] - 1, -1, -1):
        left, right = node + 1, rights[node]
        if right >= 0:
            weight[node] = weight[left] + weight[right]
            value[node] = value[left] + (value[right] - value[left]) * (weight[right] / weight[node])
