"""Spells a stored tree out node by node: children, depths, and the statistics that follow from the leaves."""

from collections import namedtuple

import numpy as np

cimport cython
from libc.math cimport fabs, floor
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from dtree.engine.arrays cimport Doubles, Ints, doubles_of, ints_of
from dtree.engine.impurity cimport LOG, log_gain
from dtree.engine.walk cimport address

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


def link(nodes):
    """Returns each node's left child, right child (-1 at a leaf) and depth, given `Splits.column`."""
    cdef Ints column = ints_of(nodes)
    cdef Py_ssize_t n_nodes = column.size, node, parent, n_waiting = 0
    links, scratch = np.empty((3, n_nodes), np.int32), np.empty(n_nodes, np.int32)
    cdef int32_t* left = <int32_t*>address(links)
    cdef int32_t* right = left + n_nodes
    cdef int32_t* depth = right + n_nodes
    cdef int32_t* waiting = <int32_t*>address(scratch)  # the splits that lack their right child
    cdef bint is_whole = False
    with nogil:
        for node in range(n_nodes):
            left[node] = right[node] = -1
            if node == 0:
                depth[node] = 0
            elif column.at[node - 1] >= 0:
                left[node - 1] = node
                depth[node] = depth[node - 1] + 1
            elif n_waiting:
                n_waiting -= 1
                parent = waiting[n_waiting]
                right[parent] = node
                depth[node] = depth[parent] + 1
            else:
                break
            if column.at[node] >= 0:
                waiting[n_waiting] = node
                n_waiting += 1
        else:
            is_whole = n_nodes > 0 and n_waiting == 0
    if not is_whole:
        raise ValueError("These nodes do not form a tree.")
    return links[0], links[1], links[2]


def expand(tree, with_values=True):
    """Returns the `Nodes` of a tree. Without values, which take nodes times classes, `value` has no rows."""
    splits, size = tree.splits, tree.n_nodes
    left, right, depth = link(splits.column)
    is_split, level_counts = splits.column != LEAF, np.zeros(size, np.int64)
    threshold, missing_left = np.zeros(size), np.zeros(size, splits.missing_left.dtype)
    threshold[is_split], missing_left[is_split] = splits.threshold, splits.missing_left
    level_counts[np.isnan(threshold)] = splits.level_counts
    level_stop = level_counts.cumsum()

    n_rows, weight, impurity, value, gain = statistics(tree, with_values)
    return Nodes(
        left, right, depth, splits.column, threshold, missing_left, level_stop - level_counts, level_stop,
        n_rows, weight, impurity, value, gain,
    )


def statistics(tree, with_values=True):
    """The last five fields of `expand`."""
    size = tree.n_nodes
    n_rows, weight, impurity, gain = np.empty(size, np.int32), np.empty(size), np.empty(size), np.zeros(size)
    value = np.zeros((size if with_values else 0, tree.width))
    cdef Outputs outputs = Outputs(NULL, NULL, NULL, NULL, NULL, NULL)
    outputs.n_rows, outputs.weight = <int32_t*>address(n_rows), <double*>address(weight)
    outputs.impurity, outputs.gain = <double*>address(impurity), <double*>address(gain)
    if with_values:
        outputs.value = <double*>address(value)
    Merger(tree).run(outputs)
    return n_rows, weight, impurity, value, gain


def impurity_decrease(trees, Py_ssize_t n_columns):
    """How much each column's splits lower the impurity of these trees, each per unit of its weight."""
    decrease = np.zeros(n_columns)
    cdef Outputs outputs = Outputs(NULL, NULL, NULL, NULL, NULL, <double*>address(decrease))
    cdef Merger merger
    for tree in trees:
        merger = Merger(tree)
        if merger.highest_column >= n_columns:
            raise ValueError("A split asks about a column that does not exist.")
        merger.run(outputs)
    return decrease


def largest_prediction(trees):
    """In absolute value."""
    cdef Doubles values
    cdef double largest = 0, value
    for tree in trees:
        values = doubles_of(tree.summaries.values)
        for value in values.at[:values.size]:
            largest = max(largest, fabs(value))
    return largest


cdef struct Outputs:
    # By node, but `decrease` by column. Either that is NULL, or all others are; `value` may always be.
    int32_t* n_rows
    double* weight
    double* impurity
    double* gain
    double* value
    double* decrease


cdef struct Amount:
    # A class's share, or an output's value.
    double value
    Py_ssize_t channel


cdef struct Subtree:
    double weight, impurity
    int32_t n_rows
    Amount* first  # ascending by channel, and ending where those of the next on the stack begin
    Amount* stop


@cython.final
cdef class Merger:
    """Works out every node's statistics, from the last node back to the root. Absent classes cost nothing."""

    cdef object tree
    cdef Py_ssize_t width, n_unread, highest_column
    cdef bint is_logarithmic, lists_classes
    cdef double unit
    cdef Ints column, n_rows, class_counts, classes
    cdef Doubles weight, impurity, values
    cdef Subtree* stack  # the nodes whose parent is yet to come
    cdef Amount* amounts  # room to merge two nodes' amounts, and then those of the stack

    def __cinit__(self, tree):
        self.tree, summaries = tree, tree.summaries
        self.width, self.is_logarithmic, self.unit = tree.width, tree.family == LOG, tree.impurity_unit
        self.column, self.n_rows = ints_of(tree.splits.column), ints_of(summaries.n_rows)
        self.weight, self.impurity = doubles_of(summaries.weight), doubles_of(summaries.impurity)
        self.values, self.lists_classes = doubles_of(summaries.values), summaries.classes is not None
        if self.lists_classes:
            self.class_counts, self.classes = ints_of(summaries.class_counts), ints_of(summaries.classes)
        cdef Py_ssize_t node, height = 0, tallest = 0, lowest = 1
        for node in range(self.column.size - 1, -1, -1):
            height += 1 - 2 * (self.column.at[node] >= 0)
            tallest, lowest = max(tallest, height), min(lowest, height)
            self.highest_column = max(self.highest_column, self.column.at[node])
        if height != 1 or lowest < 1:
            raise ValueError("These nodes do not form a tree.")
        self.stack = <Subtree*>malloc(tallest * sizeof(Subtree))
        self.amounts = <Amount*>malloc((self.width + min(tallest * self.width, self.values.size)) * sizeof(Amount))
        if not self.stack or not self.amounts:
            raise MemoryError

    def __dealloc__(self):
        free(self.stack)
        free(self.amounts)

    cdef void run(self, Outputs outputs) noexcept:
        cdef Py_ssize_t node, summary = self.n_rows.size, height = 0
        cdef bint by_node = self.n_rows.size == self.column.size, is_split
        cdef double gain, loss, root_weight = 0
        cdef Subtree* top
        cdef Amount amount
        self.n_unread = self.values.size
        with nogil:
            for loss in self.weight.at[:1 if by_node else self.weight.size]:
                root_weight += loss
            for node in range(self.column.size - 1, -1, -1):
                is_split = self.column.at[node] >= 0
                height += -1 if is_split else 1
                top = self.stack + height - 1
                if is_split and not by_node:
                    gain = self.merge(top + 1, top)
                else:
                    loss = top[1].weight * top[1].impurity + top.weight * top.impurity if is_split else 0
                    summary -= 1
                    top.first = self.stack[height - 2].stop if height > 1 else self.amounts + self.width
                    self.read(summary, top)
                    gain = max(top.weight * top.impurity - loss, 0)
                if outputs.decrease:
                    if is_split:
                        outputs.decrease[self.column.at[node]] += gain / root_weight
                    continue
                outputs.n_rows[node], outputs.weight[node] = top.n_rows, top.weight
                outputs.impurity[node], outputs.gain[node] = top.impurity, gain if is_split else 0
                if outputs.value:
                    for amount in top.first[:top.stop - top.first]:
                        outputs.value[node * self.width + amount.channel] = amount.value

    cdef inline void read(self, Py_ssize_t summary, Subtree* node) noexcept nogil:
        """Copies out the last summary that has not been read."""
        cdef Py_ssize_t i, count = self.class_counts.at[summary] if self.lists_classes else self.width
        node.n_rows, node.weight = self.n_rows.at[summary], self.weight.at[summary]
        node.impurity, node.stop = self.impurity.at[summary], node.first + count
        self.n_unread -= count
        for i in range(count):
            node.first[i].value = self.values.at[self.n_unread + i]
            node.first[i].channel = self.classes.at[self.n_unread + i] if self.lists_classes else i

    cdef inline double merge(self, const Subtree* left, Subtree* right) noexcept nogil:
        """Overwrites `right` with the parent. Returns the gain."""
        cdef double weight = left.weight + right.weight, on_left, on_right, value, gap, excess, decrease = 0
        cdef double left_share = left.weight / weight, right_share = right.weight / weight
        cdef const Amount* next_left = left.first
        cdef const Amount* next_right = right.first
        cdef Py_ssize_t size = 0, left_channel, right_channel
        while next_left < left.stop or next_right < right.stop:
            left_channel = next_left.channel if next_left < left.stop else self.width
            right_channel = next_right.channel if next_right < right.stop else self.width
            on_left = next_left.value if left_channel <= right_channel else 0
            on_right = next_right.value if right_channel <= left_channel else 0
            next_left += left_channel <= right_channel
            next_right += right_channel <= left_channel
            gap, value = on_left - on_right, on_right
            if gap != 0:
                if self.lists_classes:
                    value = (_total(on_left, left.weight) + _total(on_right, right.weight)) / weight
                else:
                    value = on_left * left_share + on_right * right_share
                    if self.width > 1:  # it may be a class's share in one of several outputs
                        value = _as_whole_share(value, weight)
                excess = gap * left_share * right_share
                decrease += log_gain(excess, value, left_share, right_share) if self.is_logarithmic else excess * gap
            self.amounts[size] = Amount(value, min(left_channel, right_channel))
            size += 1
        memcpy(right.first, self.amounts, size * sizeof(Amount))
        decrease *= self.unit
        right.impurity = decrease + (left_share * left.impurity + right_share * right.impurity)
        right.n_rows, right.weight, right.stop = left.n_rows + right.n_rows, weight, right.first + size
        return decrease * weight


cdef inline double _as_whole_share(double share, double weight) noexcept nogil:
    cdef double total = _total(share, weight)
    return total / weight if 0 < total < WHOLE and total == floor(total) else share


cdef inline double _total(double share, double weight) noexcept nogil:
    """A class's weight, whole again if it was: tied classes must stay tied when their node becomes a leaf."""
    cdef double total = share * weight, whole = (total + WHOLE) - WHOLE
    return whole if fabs(whole - total) <= SHARE_ROUNDING * total else total


def sum_upwards(column, double[::1] weight, double[::1] value):
    """Gives each split the total `weight` of its leaves, and their weighted mean `value`, in place."""
    cdef const int32_t[::1] rights = link(column)[1]
    cdef Py_ssize_t node, left, right
    if not rights.shape[0] == weight.shape[0] == value.shape[0]:
        raise ValueError("Every node needs a weight and a value.")
    for node in range(rights.shape[0] - 1, -1, -1):
        left, right = node + 1, rights[node]
        if right >= 0:
            weight[node] = weight[left] + weight[right]
            value[node] = value[left] + (value[right] - value[left]) * (weight[right] / weight[node])
