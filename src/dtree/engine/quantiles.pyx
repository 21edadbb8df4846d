"""Weighted quantiles by selection, of all rows or within each leaf."""

import numpy as np

from libc.stdint cimport int32_t, uint64_t

from dtree.engine.stream cimport next_below

# Running weights this close to the wanted share of the total count as equal to it.
cdef double WEIGHT_ROUNDING = 2.0 ** -44


cdef struct Item:
    double value, weight


def quantile(values, weights, double share, bint averages=True):
    """The quantile of the rows that have weight. See `leaf_quantiles`."""
    return float(leaf_quantiles(values, weights, np.zeros(len(values), np.int32), 1, share, averages)[0])


def leaf_quantiles(
    const double[::1] values, const double[::1] weights, const int32_t[::1] leaves, Py_ssize_t n_nodes,
    double share, bint averages=True,
):
    """Per node: the lowest value at or below which `share` of its rows' weight lies, or zero without rows.

    Where the share is met exactly, `averages` takes the midpoint to the next value, as a median does.
    """
    cdef Py_ssize_t row, node, n_rows = values.shape[0]
    if leaves.shape[0] != n_rows or (weights is not None and weights.shape[0] != n_rows):
        raise ValueError("Every array needs one entry per row.")
    counts = np.bincount(leaves, minlength=n_nodes)
    cdef const Py_ssize_t[::1] starts = np.cumsum(counts) - counts
    cdef Py_ssize_t[::1] stops = np.array(starts)
    cdef double[:, ::1] memory = np.empty((n_rows + 1, 2))
    cdef Item* items = <Item*>&memory[0, 0]
    result = np.zeros(n_nodes)
    cdef double[::1] found = result
    cdef bint has_weights = weights is not None
    cdef double weight
    with nogil:
        for row in range(n_rows):
            weight = weights[row] if has_weights else 1
            items[stops[leaves[row]]] = Item(values[row], weight)
            stops[leaves[row]] += weight > 0
        for node in range(n_nodes):
            if stops[node] > starts[node]:
                found[node] = _select(items + starts[node], stops[node] - starts[node], share, averages)
    return result


cdef double _select(Item* items, Py_ssize_t size, double share, bint averages) noexcept nogil:
    cdef Py_ssize_t i, first = 0, stop = size, n_below, n_equal
    cdef double whole = 0, below, equal, pivot, following
    cdef uint64_t stream = 0
    for i in range(size):
        whole += items[i].weight
    cdef double wanted = share * whole, slack = whole * WEIGHT_ROUNDING
    while True:
        pivot = items[first + next_below(&stream, stop - first)].value
        n_below = _bring_forward(items + first, stop - first, pivot, False, &below)
        if n_below and below >= wanted - slack:
            stop = first + n_below
            continue
        first += n_below
        n_equal = _bring_forward(items + first, stop - first, pivot, True, &equal)
        first, wanted = first + n_equal, wanted - below - equal
        if wanted <= slack or first == stop or not n_equal:
            break
    if not averages or wanted < -slack or first == size:
        return pivot
    following = items[first].value
    for i in range(first, size):
        following = min(following, items[i].value)
    return pivot / 2 + following / 2


cdef inline Py_ssize_t _bring_forward(
    Item* items, Py_ssize_t size, double pivot, bint takes_equal, double* weight
) noexcept nogil:
    """Moves the items below the pivot to the front without a branch, and returns how many they are."""
    cdef Py_ssize_t i, n_moved = 0
    cdef double moved = 0
    cdef Item item
    for i in range(size):
        item = items[i]
        items[i] = items[n_moved]
        items[n_moved] = item
        n_moved += item.value <= pivot if takes_equal else item.value < pivot
    for i in range(n_moved):
        moved += items[i].weight
    weight[0] = moved
    return n_moved
