"""What rows that a tree did not grow on would lose if any of its nodes were a leaf."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t


def node_losses(
    nodes,
    const Py_ssize_t[::1] leaves,
    const double[::1] weights,
    const double[:, ::1] table,
    const double[:, :] values=None,
    const int32_t[:] labels=None,
):
    """Per node, a weighted sum over the rows that pass it on their way to `leaves`.

    With `values` (rows by outputs), it sums their squared distances from the node's row of `table`. With
    `labels`, it sums the entry of that row which the label names.
    """
    cdef Py_ssize_t n_nodes = len(nodes.left), row, node, output
    parent_array = np.full(n_nodes, -1, np.int32)
    splits = np.flatnonzero(nodes.left >= 0)
    parent_array[nodes.left[splits]] = parent_array[nodes.right[splits]] = splits
    cdef const int32_t[::1] parents = parent_array
    loss_array = np.zeros(n_nodes)
    cdef double[::1] losses = loss_array
    cdef bint has_labels = labels is not None
    cdef double gap
    with nogil:
        for row in range(leaves.shape[0]):
            node = leaves[row] if weights[row] else -1
            while node >= 0:
                if has_labels:
                    losses[node] += weights[row] * table[node, labels[row]]
                else:
                    for output in range(values.shape[1]):
                        gap = values[row, output] - table[node, output]
                        losses[node] += weights[row] * gap * gap
                node = parents[node]
    return loss_array


def useful_splits(nodes, const double[::1] losses):
    """Marks the splits of the smallest subtree of least loss."""
    cdef const int32_t[::1] left = nodes.left, right = nodes.right
    cdef double[::1] least = np.array(losses)
    marks = np.zeros(left.shape[0], np.uint8)
    cdef uint8_t[::1] is_split = marks
    cdef Py_ssize_t node
    cdef double below
    with nogil:
        for node in range(left.shape[0] - 1, -1, -1):
            if left[node] >= 0:
                below = least[left[node]] + least[right[node]]
                if below < losses[node]:
                    is_split[node], least[node] = True, below
        for node in range(left.shape[0]):
            if left[node] >= 0 and not is_split[node]:
                is_split[left[node]] = is_split[right[node]] = False
    return marks.view(bool)
