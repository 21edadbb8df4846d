"""Finds the leaves of the training rows in a small tree, one split at a time over their ranks."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from dtree.engine.nodes import link

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


def route_rows(splits, ranks):
    """Each row's node, in a tree of at most 256 nodes."""
    cdef const int32_t[::1] column = splits.column, rights = link(splits.column)[1]
    if column.shape[0] > 256:
        raise ValueError("Too many nodes to number in a byte.")
    nodes = np.zeros(ranks.n_rows, np.uint8)
    cdef Py_ssize_t node, split = 0, n_sets = 0, n_listed = 0, count
    cdef bint missing_left
    for node in range(column.shape[0]):
        if column[node] < 0:
            continue
        own, values = ranks.column(column[node])
        threshold, missing_left = float(splits.threshold[split]), splits.missing_left[split]
        split += 1
        if threshold != threshold:
            count = splits.level_counts[n_sets]
            goes_right = np.isin(values, splits.levels[n_listed:n_listed + count]) == missing_left
            n_sets, n_listed = n_sets + 1, n_listed + count
            _move[uint8_t](goes_right.view(np.uint8).take(own), 0, 0, node, rights[node], nodes)
            continue
        has_missing = int(values[0] != values[0])  # then it has rank 0, which a shift moves to the top
        shift = has_missing and not missing_left
        n_left = values[has_missing:].searchsorted(threshold, "right")
        cut = n_left + has_missing - shift - 1
        if own.itemsize == 1:
            _move[uint8_t](own, shift, cut, node, rights[node], nodes)
        elif own.itemsize == 2:
            _move[uint16_t](own, shift, cut, node, rights[node], nodes)
        else:
            _move[uint32_t](own, shift, cut, node, rights[node], nodes)
    return nodes.astype(np.int32)


cdef void _move(
    const rank_t[::1] ranks, rank_t shift, rank_t cut, uint8_t node, uint8_t right, uint8_t[::1] nodes
) noexcept:
    """Sends a node's rows to its children, without a branch."""
    cdef const rank_t* rank_of = &ranks[0]
    cdef uint8_t* node_of = &nodes[0]
    cdef uint8_t further = right - node - 1, step
    cdef Py_ssize_t row, n_rows = nodes.shape[0]
    for row in range(n_rows):
        step = 1 + (further & -<uint8_t>(<rank_t>(rank_of[row] - shift) > cut))
        node_of[row] += step & -<uint8_t>(node_of[row] == node)
