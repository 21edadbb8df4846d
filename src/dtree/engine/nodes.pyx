"""Spells a stored tree out node by node: children, depths, and the statistics that follow from the leaves."""

from collections import namedtuple

import numpy as np

from libc.stdint cimport int32_t

from dtree.engine.impurity cimport LOG, log_gain

from dtree.engine.tree import LEAF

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


def expand(tree):
    """Returns the `Nodes` of a tree."""
    splits, summaries = tree.splits, tree.summaries
    left, right, depth = link(splits.column)
    is_split = splits.column != LEAF
    threshold = _spread(splits.threshold, is_split)
    level_counts = _spread(splits.level_counts, np.isnan(threshold))
    level_stop = np.cumsum(level_counts, dtype=np.int64)

    summarised = np.ones_like(is_split) if tree.summarises_every_node else ~is_split
    if summaries.classes is None:
        value = _spread(summaries.values.reshape(-1, tree.width), summarised)
    else:
        value = np.zeros((tree.n_nodes, tree.width))
        value[np.repeat(np.flatnonzero(summarised), summaries.class_counts), summaries.classes] = summaries.values

    nodes = Nodes(
        left, right, depth, splits.column, threshold, _spread(splits.missing_left, is_split),
        level_stop - level_counts, level_stop, _spread(summaries.n_rows, summarised),
        _spread(summaries.weight, summarised), _spread(summaries.impurity, summarised), value,
        gain=np.zeros(tree.n_nodes),
    )
    if tree.summarises_every_node:
        loss = nodes.weight * nodes.impurity
        nodes.gain[is_split] = np.maximum(loss - loss[left] - loss[right], 0)[is_split]
    else:
        _merge_children(nodes, tree.family, tree.impurity_unit)
    return nodes


def impurity_decrease(tree, n_columns):
    """How much each column's splits lower the impurity, per unit of the tree's weight."""
    nodes = expand(tree)
    is_split = nodes.column != LEAF
    return np.bincount(nodes.column[is_split], nodes.gain[is_split] / nodes.weight[0], n_columns).astype(float)


cdef _spread(entries, where):
    """`entries` at the nodes marked by `where`, and zeros at the others."""
    spread = np.zeros((len(where), *entries.shape[1:]), entries.dtype)
    spread[where] = entries
    return spread


cdef void _merge_children(nodes, int family, double unit):
    cdef const int32_t[::1] lefts = nodes.left, rights = nodes.right
    cdef int32_t[::1] n_rows = nodes.n_rows
    cdef double[::1] weight = nodes.weight, impurity = nodes.impurity, gain = nodes.gain
    cdef double[:, ::1] value = nodes.value
    cdef Py_ssize_t node, left, right, output
    cdef double left_share, right_share, gap, excess, decrease
    with nogil:
        for node in range(lefts.shape[0] - 1, -1, -1):
            left, right = lefts[node], rights[node]
            if left < 0:
                continue
            n_rows[node] = n_rows[left] + n_rows[right]
            weight[node] = weight[left] + weight[right]
            left_share, right_share = weight[left] / weight[node], weight[right] / weight[node]
            decrease = 0
            for output in range(value.shape[1]):
                gap = value[left, output] - value[right, output]
                value[node, output] = value[left, output] * left_share + value[right, output] * right_share
                excess = gap * left_share * right_share
                if family == LOG:
                    decrease += unit * log_gain(excess, value[node, output], left_share, right_share)
                else:
                    decrease += unit * excess * gap
            impurity[node] = left_share * impurity[left] + right_share * impurity[right] + decrease
            gain[node] = decrease * weight[node]
