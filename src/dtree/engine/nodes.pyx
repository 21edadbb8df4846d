"""Spells a stored tree out node by node: children, depths, and the statistics that follow from the leaves."""

from collections import namedtuple

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport fabs, floor, frexp, ldexp
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree.engine.arrays cimport NPY_DOUBLE, Doubles, doubles_of, ints_of
from dtree.engine.impurity cimport LOG, log_gain
from dtree.engine.memory cimport address
from dtree.engine.new_arrays cimport NPY_INT32, new_array
from dtree.engine.node_order cimport Order
from dtree.engine.scratch cimport room

# Adding this and taking it off again rounds to a whole number.
cdef double WHOLE = 2.0 ** 52
# A share times its weight misses the total that it came from by less than this part of it.
cdef double SHARE_ROUNDING = 2.0 ** -50

_FIELDS = "left right depth column threshold missing_left level_start level_stop n_rows weight impurity value decrease"


class Nodes(namedtuple("Nodes", _FIELDS)):
    """One entry per node, in preorder. `decrease` is the fall in impurity at a split, times its share of the weight."""

    __slots__ = ()

    @property
    def gain(self):
        """The same times the whole weight, which float64 may be unable to hold."""
        return self.decrease * self.weight[0]


def link(column):
    """Returns each node's left child, right child (-1 at a leaf) and depth, given `Splits.column`."""
    return Order().of(column).links()


def expand(tree, with_values=True):
    """Returns the `Nodes` of a tree. Without values, which take nodes times classes, `value` has no rows."""
    cdef Merger merger = Merger().of(tree)
    return Nodes(
        *merger.order.links(), tree.splits.column, *merger.order.questions(tree.splits),
        *merger.statistics(with_values, True),
    )


def statistics(tree, with_values=True):
    """Of the fields of `expand`, only `n_rows`, `weight`, `impurity` and `value`."""
    return Merger().of(tree).statistics(with_values, False)


def largest_magnitude(arrays):
    """The largest absolute value in any of them."""
    cdef Doubles values
    cdef double largest = 0, value
    for array in arrays:
        values = doubles_of(array)
        for value in values.at[:values.size]:
            largest = max(largest, fabs(value))
    return largest


def largest_prediction(trees):
    """In absolute value."""
    return largest_magnitude([tree.summaries.values for tree in trees])


cdef struct Parent:
    # `decrease` is the fall in impurity, added up over its channels.
    double weight, left_share, right_share, decrease


cdef struct Amount:
    # A class in a node. The last of a node's amounts is an end mark, with the tree's width as its class.
    double share, total
    Py_ssize_t channel


@cython.final
cdef class Merger:
    """Works out every node's statistics, from the last split back to the root. Absent classes cost nothing."""

    def __cinit__(self):
        self.order = Order()

    def __dealloc__(self):
        free(self.result_memory.data)
        free(self.value_memory.data)
        free(self.stack_memory.data)

    cdef Merger of(self, tree):
        splits, summaries, self.width, family, self.unit = self.tree = tree
        n_rows, weight, impurity, values, class_counts, classes = summaries
        self.order.of(splits.column)
        self.is_logarithmic, self.lists_classes = family == LOG, classes is not None
        self.n_rows, self.weight, self.impurity = ints_of(n_rows), doubles_of(weight), doubles_of(impurity)
        self.values, self.by_node = doubles_of(values), self.n_rows.size == self.order.column.size
        if self.lists_classes:
            self.class_counts, self.classes = ints_of(class_counts), ints_of(classes)
        return self

    cdef tuple statistics(self, bint with_values, bint with_decreases):
        cdef Py_ssize_t size = self.order.column.size
        cdef Results results = Results(NULL, NULL, NULL, NULL, NULL)
        n_rows, weight = new_array(NPY_INT32, size, &results.n_rows), new_array(NPY_DOUBLE, size, &results.weight)
        impurity = new_array(NPY_DOUBLE, size, &results.impurity)
        decrease = new_array(NPY_DOUBLE, size, &results.decrease)
        memset(results.decrease, 0, size * sizeof(double))
        value = np.zeros((size if with_values else 0, self.width))
        if with_values:
            results.value = <double*>address(value)
        with nogil:
            self.run(results)
            if with_decreases:
                self.weigh_decreases(results)
        return (n_rows, weight, impurity, value, decrease) if with_decreases else (n_rows, weight, impurity, value)

    cdef Results in_scratch(self) except *:
        """All but values, until the next call. Leaves have no `decrease`."""
        cdef Py_ssize_t size = self.order.column.size
        cdef double* weight = <double*>room(&self.result_memory, size * (3 * sizeof(double) + sizeof(int32_t)))
        cdef Results results = Results(<int32_t*>(weight + 3 * size), weight, weight + size, weight + 2 * size, NULL)
        with nogil:
            self.run(results)
            self.weigh_decreases(results)
        return results

    cdef int run(self, Results results) except -1 nogil:
        """A `decrease` is that within the split's own node, and only where statistics were merged."""
        cdef const int32_t* summarised = NULL if self.by_node else self.order.leaves
        cdef size_t n_values = self.order.column.size * self.width
        cdef double* totals = NULL
        if self.by_node or (self.lists_classes and self.width > FEW_CLASSES):
            self.copy_summaries(summarised, results, NULL)
            return 0 if self.by_node else self.merge_lists(results)

        cdef size_t n_bytes = (self.lists_classes + (results.value == NULL)) * n_values * sizeof(double)
        cdef double* scratch = <double*>memset(room(&self.value_memory, n_bytes), 0, n_bytes)
        if self.lists_classes:
            totals, scratch = scratch, scratch + n_values
        if results.value == NULL:
            results.value = scratch
        self.copy_summaries(summarised, results, totals)
        self.merge_rows(results, totals)
        return 0

    cdef void copy_summaries(self, const int32_t* nodes, Results results, double* totals) noexcept nogil:
        """To the listed nodes, or to all. `totals` gets the weight of each class, as `value` gets its share."""
        cdef Py_ssize_t summary, node, i, place, start = 0, width = self.width
        for summary in range(self.n_rows.size):
            node = nodes[summary] if nodes else summary
            results.n_rows[node], results.impurity[node] = self.n_rows.at[summary], self.impurity.at[summary]
            results.weight[node] = self.weight.at[summary]
            if not results.value:
                continue
            if not self.lists_classes:
                for i in range(width):
                    results.value[node * width + i] = self.values.at[summary * width + i]
                continue
            for i in range(start, start + self.class_counts.at[summary]):
                place = node * width + self.classes.at[i]
                results.value[place] = self.values.at[i]
                if totals:
                    totals[place] = _total(self.values.at[i], results.weight[node])
            start += self.class_counts.at[summary]

    cdef void weigh_decreases(self, Results results) noexcept nogil:
        """After `run`. Weights are brought below one by a power of two, so that their products stay in range."""
        cdef int exponent = 0
        frexp(max(results.weight[0], DBL_MIN), &exponent)
        cdef double scale = ldexp(1, -exponent), whole = results.weight[0] * scale, gain
        cdef Py_ssize_t split, node, right
        for split in range(self.order.n_splits):
            node, right = self.order.splits[split], self.order.rights[split]
            if self.by_node:
                gain = _loss(results, node, scale) - (_loss(results, node + 1, scale) + _loss(results, right, scale))
                gain = max(gain, 0)
            else:
                gain = results.decrease[node] * (results.weight[node] * scale)
            results.decrease[node] = gain / whole

    cdef void merge_rows(self, Results results, double* totals) noexcept nogil:
        """Where every node has a number for every channel."""
        cdef Py_ssize_t split, node, right, channel, own, on_left, on_right, width = self.width
        cdef double* value = results.value
        cdef bint is_logarithmic = self.is_logarithmic
        cdef double mean
        cdef Parent parent
        for split in range(self.order.n_splits - 1, -1, -1):
            node, right = self.order.splits[split], self.order.rights[split]
            parent = _open_parent(results, node, right)
            for channel in range(width):
                own, on_right = node * width + channel, right * width + channel
                on_left = own + width
                if totals:
                    totals[own] = totals[on_left] + totals[on_right]
                    mean = totals[own] / parent.weight
                else:
                    mean = value[on_left] * parent.left_share + value[on_right] * parent.right_share
                    if width > 1:  # it may be a class's share in one of several outputs
                        mean = _as_whole_share(mean, parent.weight)
                value[own] = _add_channel(&parent, value[on_left], value[on_right], mean, is_logarithmic)
            _close_parent(results, node, right, parent, self.unit)

    cdef int merge_lists(self, Results results) except -1 nogil:
        """Keeps a stack of the nodes whose parent is yet to come, each with the classes that it has."""
        cdef Py_ssize_t width = self.width, tallest = self.order.tallest, height = 0, node, i, size
        cdef Py_ssize_t split = self.order.n_splits, leaf = split + 1, stop = self.values.size
        cdef Py_ssize_t n_amounts = width + 1 + tallest + min(tallest * width, self.values.size)
        cdef Amount* merged = <Amount*>room(&self.value_memory, n_amounts * sizeof(Amount))
        cdef Amount** starts = <Amount**>room(&self.stack_memory, (tallest + 1) * sizeof(Amount*))
        cdef double share
        cdef Parent parent
        starts[0] = merged + width + 1
        for node in range(self.order.column.size - 1, -1, -1):
            if self.order.column.at[node] < 0:
                leaf -= 1
                size = self.class_counts.at[leaf]
                stop -= size
                for i in range(size):
                    share = self.values.at[stop + i]
                    starts[height][i] = Amount(share, _total(share, results.weight[node]), self.classes.at[stop + i])
            else:
                split, height = split - 1, height - 2
                parent = _open_parent(results, node, self.order.rights[split])
                size = _merge(&parent, starts[height + 1], starts[height], merged, width, self.is_logarithmic)
                _close_parent(results, node, self.order.rights[split], parent, self.unit)
                memcpy(starts[height], merged, size * sizeof(Amount))
                for i in range(size if results.value else 0):
                    results.value[node * width + merged[i].channel] = merged[i].share
            starts[height][size] = Amount(0, 0, width)
            starts[height + 1] = starts[height] + size + 1
            height += 1
        return 0


cdef inline double _loss(Results results, Py_ssize_t node, double scale) noexcept nogil:
    return results.weight[node] * scale * results.impurity[node]


cdef inline Py_ssize_t _merge(
    Parent* parent, const Amount* left, const Amount* right, Amount* merged, Py_ssize_t width, bint is_logarithmic
) noexcept nogil:
    """Returns how many classes the two sides have. Which side comes next is too random for a branch."""
    cdef Py_ssize_t size = 0, channel = min(left.channel, right.channel), has_left, has_right
    cdef double[2] factor = [0, 1]
    cdef double total, on_left, on_right
    while channel < width:
        has_left, has_right = left.channel <= right.channel, right.channel <= left.channel
        on_left, on_right = left.share * factor[has_left], right.share * factor[has_right]
        total = left.total * factor[has_left] + right.total * factor[has_right]
        merged[size] = Amount(
            _add_channel(parent, on_left, on_right, total / parent.weight, is_logarithmic), total, channel
        )
        left, right, size = left + has_left, right + has_right, size + 1
        channel = min(left.channel, right.channel)
    return size


cdef inline Parent _open_parent(Results results, Py_ssize_t node, Py_ssize_t right) noexcept nogil:
    cdef double weight = results.weight[node + 1] + results.weight[right]
    return Parent(weight, results.weight[node + 1] / weight, results.weight[right] / weight, 0)


cdef inline double _add_channel(
    Parent* parent, double on_left, double on_right, double mean, bint is_logarithmic
) noexcept nogil:
    """Returns the parent's value: the sides' `mean`, unless they agree."""
    cdef double gap = on_left - on_right, excess = gap * parent.left_share * parent.right_share
    if gap == 0:
        return on_right
    parent.decrease += log_gain(excess, mean, parent.left_share, parent.right_share) if is_logarithmic else excess * gap
    return mean


cdef inline void _close_parent(
    Results results, Py_ssize_t node, Py_ssize_t right, Parent parent, double unit
) noexcept nogil:
    cdef double decrease = parent.decrease * unit
    cdef double on_left = results.impurity[node + 1], on_right = results.impurity[right]
    cdef double remaining = parent.left_share * on_left + parent.right_share * on_right
    cdef int64_t n_rows = <int64_t>results.n_rows[node + 1] + results.n_rows[right]  # a file may claim any
    results.n_rows[node], results.weight[node] = <int32_t>min(n_rows, INT32_MAX), parent.weight
    results.impurity[node], results.decrease[node] = decrease + remaining, decrease


cdef inline double _as_whole_share(double share, double weight) noexcept nogil:
    cdef double total = _total(share, weight)
    return total / weight if 0 < total < WHOLE and total == floor(total) else share


cdef inline double _total(double share, double weight) noexcept nogil:
    """A class's weight, whole again if it was: tied classes must stay tied when their node becomes a leaf."""
    cdef double total = share * weight, whole = (total + WHOLE) - WHOLE
    return whole if fabs(whole - total) <= SHARE_ROUNDING * total else total
