"""Draws rows for a round of boosting."""

import numpy as np

from libc.stdint cimport int32_t, uint64_t

from dtree.engine.stream cimport next_below, next_fraction, stream_of_rows


def draw_weights(
    const double[::1] weights, Py_ssize_t n_rows, Py_ssize_t n_fitted, Py_ssize_t n_drawn, uint64_t seed
):
    """Keeps the weights of `n_drawn` of the `n_fitted` rows that have one, and gives the others zero."""
    drawn_array = np.empty(n_rows)
    cdef double[::1] drawn = drawn_array
    cdef uint64_t stream = stream_of_rows(seed)
    cdef Py_ssize_t row, is_drawn
    cdef bint has_weights = weights is not None
    cdef double weight
    with nogil:
        for row in range(n_rows):
            weight = weights[row] if has_weights else 1
            is_drawn = weight > 0 and next_below(&stream, n_fitted) < n_drawn
            drawn[row] = weight * is_drawn
            n_fitted, n_drawn = n_fitted - (weight > 0), n_drawn - is_drawn
    return drawn_array


def draw_counts(const double[::1] weights, Py_ssize_t n_draws, uint64_t seed):
    """How often each row comes up in independent draws with chances in proportion to the weights."""
    cdef Py_ssize_t n_rows = weights.shape[0], row, last = 0, cell
    cdef const double[::1] running = np.cumsum(weights)
    cdef double per_cell = running[n_rows - 1] / n_rows, point
    count_array = np.zeros(n_rows, np.int32)
    cdef int32_t[::1] counts = count_array
    cdef int32_t[::1] first_row = np.zeros(n_rows + 2, np.int32)  # of each equal cell of the weight
    cdef uint64_t stream = stream_of_rows(seed)
    with nogil:
        for row in range(n_rows):
            first_row[<Py_ssize_t>(running[row] / per_cell) + 1] += 1
            last = row if weights[row] > 0 else last
        for cell in range(n_rows):
            first_row[cell + 1] += first_row[cell]
        for _ in range(n_draws):
            point = next_fraction(&stream) * running[n_rows - 1]
            row = min(first_row[<Py_ssize_t>(point / per_cell)], last)
            row += (running[row] <= point) & (row < last)  # most searches end within two steps
            row += (running[row] <= point) & (row < last)
            while running[row] <= point and row < last:
                row += 1
            counts[row] += 1
    return count_array
