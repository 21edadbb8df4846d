"""The nodes between the roots and the leaves that rows reached."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t

from dtree.engine.new_arrays cimport NPY_INT32, NPY_INT64, NPY_INTP, new_array
from dtree.engine.node_order cimport Order


def paths_to(const Py_ssize_t[:, :] leaves, trees):
    """For rows by trees of leaves: the nodes passed, where each row's begin, and each tree's offset."""
    cdef Py_ssize_t n_rows = leaves.shape[0], n_trees = len(trees), row, tree, node, _, end = 0
    cdef Py_ssize_t* roots
    offsets = new_array(NPY_INTP, n_trees + 1, &roots)
    roots[0] = 0
    for tree in range(n_trees):
        roots[tree + 1] = roots[tree] + len(trees[tree].splits.column)
    cdef int32_t* parent
    cdef int32_t* length  # of the path to each node
    links = new_array(NPY_INT32, 2 * roots[n_trees], &parent)
    length = parent + len(links) // 2
    cdef Order order = Order()
    for tree in range(n_trees):
        _link_upwards(order.of(trees[tree].splits.column), roots[tree], parent, length)

    cdef int64_t* starts
    row_starts = new_array(NPY_INT64, n_rows + 1, &starts)
    starts[0] = 0
    with nogil:
        for row in range(n_rows):
            for tree in range(n_trees):
                end += length[roots[tree] + leaves[row, tree]]
            starts[row + 1] = end

    cdef int32_t* nodes
    passed = new_array(NPY_INT32, end, &nodes)
    with nogil:
        for row in range(n_rows - 1, -1, -1):
            for tree in range(n_trees - 1, -1, -1):
                node = roots[tree] + leaves[row, tree]
                for _ in range(length[node]):
                    end -= 1
                    nodes[end] = node
                    node = parent[node]
    # Given wider starts, SciPy would search both arrays to see whether they fit this type.
    return passed, row_starts.astype(np.int32) if len(passed) <= INT32_MAX else row_starts, offsets


cdef void _link_upwards(Order order, Py_ssize_t root, int32_t* parent, int32_t* length) noexcept:
    cdef Py_ssize_t split, node, right
    parent[root], length[root] = root, 1
    for split in range(order.n_splits):
        node, right = root + order.splits[split], root + order.rights[split]
        parent[node + 1] = parent[right] = node
        length[node + 1] = length[right] = length[node] + 1
