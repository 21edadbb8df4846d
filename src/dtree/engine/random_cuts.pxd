"""The cuts of extra trees: uniform between a node's lowest and highest value, or in the order of its levels."""

from libc.math cimport NAN, isinf
from libc.stdint cimport int32_t, uint64_t

from dtree.engine.kernels cimport Trial
from dtree.engine.keys cimport MISSING_GO_RIGHT, first_cut
from dtree.engine.ranks cimport RankedColumn, last_rank_within
from dtree.engine.stream cimport next_fraction

cdef enum:
    # Up to here, looking at each row's value beats a binary search among the column's.
    FEW_ROWS = 10


cdef inline void place_cut(Trial* trial, const RankedColumn* column, int32_t n_rows, uint64_t seed) noexcept nogil:
    """Sets the trial's cut, from the node's seed and the column alone. A threshold of NaN is the midpoint."""
    cdef uint64_t stream = seed + trial.column
    cdef double fraction = next_fraction(&stream)
    cdef const double* values = column.values
    cdef int32_t low = first_cut(trial), high = trial.high - (trial.missing_side == MISSING_GO_RIGHT)
    cdef int32_t cut = low, size = high - low, key, i
    trial.threshold = NAN
    if column.has_levels:
        trial.cut = low + <int32_t>(fraction * size)
        return
    # Nearly every point of an infinite range lies beyond the finite values.
    if isinf(values[low]) or isinf(values[high]):
        trial.cut = low if isinf(values[low]) and (fraction < 0.5 or not isinf(values[high])) else max(high - 1, low)
        return
    # Halves cannot overflow, and distances from the lowest value survive an exact shift.
    cdef double origin = values[low] * 0.5, distance = fraction * (values[high] * 0.5 - origin)
    cdef double threshold = 2 * (origin + distance)
    if n_rows <= FEW_ROWS and size > 1:
        for i in range(n_rows):
            key = min(max(trial.keys[i], low), high)
            cut = max(cut, key & -((values[key] * 0.5 - origin <= distance) & (key < high)))
    else:
        # Each step waits for the one before, so search with a bare compare, and mend any rounding afterwards.
        cut = last_rank_within(values, low, size, threshold)
        while values[cut] * 0.5 - origin > distance:
            cut -= 1
        while values[min(cut + 1, high)] * 0.5 - origin <= distance and cut + 1 < high:
            cut += 1
    trial.cut, trial.threshold = cut, threshold
