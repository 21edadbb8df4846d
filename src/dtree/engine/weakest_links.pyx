"""The order in which cost-complexity pruning removes splits, in O(n log n).

Pruning removes a *block* at a time: a split with those of its descendants that are left by then, at an alpha
of their mean gain. Working upwards, a split absorbs each block below it that would outlast it.
"""

import numpy as np

from libc.stdint cimport int32_t

cdef enum:
    EMPTY = -1


cdef struct Block:
    double gain, alpha
    int32_t n_splits
    int32_t first, second  # its children in a skew heap, which has the highest alpha on top


def weakest_links(nodes):
    """Returns per node the alpha from which it is no split, and the gain of the block it heads, else NaN."""
    cdef const int32_t[::1] left = nodes.left, right = nodes.right
    cdef const double[::1] gains = nodes.decrease
    cdef Py_ssize_t n_nodes = left.shape[0], node
    alpha_array, gain_array = np.zeros(n_nodes), np.full(n_nodes, np.nan)
    cdef double[::1] alphas = alpha_array, block_gains = gain_array
    cdef double[::1] storage = np.empty(n_nodes * sizeof(Block) // sizeof(double))
    cdef Block* blocks = <Block*>&storage[0]
    cdef Block* block
    cdef int32_t below
    with nogil:
        for node in range(n_nodes - 1, -1, -1):
            if left[node] < 0:
                continue
            block = &blocks[node]
            block[0] = Block(gains[node], gains[node], 1, EMPTY, EMPTY)
            below = _merge(
                blocks,
                left[node] if left[left[node]] >= 0 else EMPTY,
                right[node] if left[right[node]] >= 0 else EMPTY
            )
            while below != EMPTY and blocks[below].alpha >= block.alpha:
                block.gain += blocks[below].gain
                block.n_splits += blocks[below].n_splits
                block.alpha = block.gain / block.n_splits
                blocks[below].n_splits = 0
                below = _merge(blocks, blocks[below].first, blocks[below].second)
            block.first = below

        for node in range(n_nodes):
            if left[node] < 0:
                alphas[node] = 0
                continue
            if blocks[node].n_splits:
                alphas[node], block_gains[node] = blocks[node].alpha, blocks[node].gain
            alphas[left[node]] = alphas[right[node]] = alphas[node]
    return alpha_array, gain_array


cdef int32_t _merge(Block* blocks, int32_t one, int32_t other) noexcept nogil:
    cdef int32_t top = EMPTY
    cdef int32_t* slot = &top
    while one != EMPTY and other != EMPTY:
        if blocks[one].alpha < blocks[other].alpha:
            one, other = other, one
        slot[0] = one
        slot = &blocks[one].first
        blocks[one].second, one = blocks[one].first, blocks[one].second
    slot[0] = one if one != EMPTY else other
    return top
