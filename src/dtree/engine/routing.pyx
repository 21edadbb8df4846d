"""Finds the leaves of the training rows in a small tree, one split at a time over their ranks."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from dtree.engine.kernels cimport RankSource
from dtree.engine.ranks cimport RankedColumn, RankTable, last_rank_within

from dtree.engine.nodes import link

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


def route_rows(splits, RankTable table):
    """Each row's node, in a tree of at most 256 nodes."""
    cdef const int32_t[::1] column = splits.column, rights = link(splits.column)[1]
    cdef const double[::1] thresholds = splits.threshold
    cdef const uint8_t[::1] missing_left = splits.missing_left, sides
    if column.shape[0] > 256:
        raise ValueError("Too many nodes to number in a byte.")
    node_array = np.zeros(table.n_rows, np.uint8)
    cdef uint8_t[::1] nodes = node_array
    cdef Py_ssize_t node, split = -1, n_sets = 0, n_listed = 0, count
    cdef uint32_t shift, cut
    cdef const RankedColumn* ranked
    cdef RankSource ranks
    for node in range(column.shape[0]):
        if column[node] < 0:
            continue
        split += 1
        if thresholds[split] != thresholds[split]:
            own, values = table.column(column[node])
            count = splits.level_counts[n_sets]
            goes_right = np.isin(values, splits.levels[n_listed:n_listed + count]) == missing_left[split]
            n_sets, n_listed, sides = n_sets + 1, n_listed + count, goes_right.take(own)
            _move[uint8_t](&sides[0], 0, 0, node, rights[node], nodes)
            continue
        # Missing has rank 0, which a shift moves to the top.
        ranked, ranks = &table.columns[column[node]], table.by_column[column[node]]
        shift = ranked.has_missing and not missing_left[split]
        cut = last_rank_within(ranked.values, 0, ranked.n_ranks, thresholds[split]) - shift
        if ranks.scale == 1:
            _move[uint8_t](ranks.base, shift, cut, node, rights[node], nodes)
        elif ranks.scale == 2:
            _move[uint16_t](<uint16_t*>ranks.base, shift, cut, node, rights[node], nodes)
        else:
            _move[uint32_t](<uint32_t*>ranks.base, shift, cut, node, rights[node], nodes)
    return node_array.astype(np.int32)


cdef void _move(
    const rank_t* rank_of, rank_t shift, rank_t cut, uint8_t node, uint8_t right, uint8_t[::1] nodes
) noexcept:
    """Sends a node's rows to its children, without a branch."""
    cdef uint8_t* node_of = &nodes[0]
    cdef uint8_t further = right - node - 1, step
    cdef Py_ssize_t row, n_rows = nodes.shape[0]
    for row in range(n_rows):
        step = 1 + (further & -<uint8_t>(<rank_t>(rank_of[row] - shift) > cut))
        node_of[row] += step & -<uint8_t>(node_of[row] == node)
