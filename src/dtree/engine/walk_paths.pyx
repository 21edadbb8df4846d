"""The nodes between the roots and the leaves that rows reached."""

import numpy as np

from libc.stdint cimport int32_t

from dtree.engine.nodes import link


def paths_to(const Py_ssize_t[:, :] leaves, trees):
    """For rows by trees of leaves: the nodes passed, where each row's begin, and each tree's offset."""
    offsets = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    cdef const Py_ssize_t[::1] roots = offsets
    parent_of, depth_of = np.zeros((2, roots[len(trees)]), np.int32)
    for root, each in zip(offsets, trees):
        left, right, depth_of[root:root + each.n_nodes] = link(each.splits.column)
        splits = np.flatnonzero(left >= 0)
        parent_of[root + left[splits]] = parent_of[root + right[splits]] = root + splits
    cdef const int32_t[::1] parent = parent_of, depth = depth_of

    row_starts = np.zeros(leaves.shape[0] + 1, np.intp)
    cdef Py_ssize_t[::1] starts = row_starts
    cdef Py_ssize_t row, tree, node, _, end = 0
    with nogil:
        for row in range(leaves.shape[0]):
            for tree in range(leaves.shape[1]):
                end += depth[roots[tree] + leaves[row, tree]] + 1
            starts[row + 1] = end

    passed = np.empty(end, np.int32)
    cdef int32_t[::1] nodes = passed
    with nogil:
        for row in range(leaves.shape[0] - 1, -1, -1):
            for tree in range(leaves.shape[1] - 1, -1, -1):
                node = roots[tree] + leaves[row, tree]
                for _ in range(depth[node] + 1):
                    end -= 1
                    nodes[end] = node
                    node = parent[node]
    return passed, row_starts, offsets
