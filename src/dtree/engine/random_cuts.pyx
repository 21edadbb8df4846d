"""The cuts of extra trees: uniform between a node's lowest and highest value, or in the order of its levels.

Each step of a search among a column's values waits for the cache. A grid narrows it to a few ranks, and
where no row of the node has one of those, the first will do.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isinf

from dtree.engine.kernels cimport MISSING_GO_LEFT, MISSING_GO_RIGHT, PADDING, fetch_ahead
from dtree.engine.keys cimport first_cut, last_cut
from dtree.engine.ranks cimport RankedColumn
from dtree.engine.simd cimport active_kernels
from dtree.engine.stream cimport next_fraction

cdef enum:
    # Up to here, a column needs no grid.
    FEW_RANKS = 64
    MOST_CELLS = 4096
    # A threshold's rank lies in its cell or, after rounding, in one on either side.
    NEAR_CELLS = 3
    # Up to here, looking at each row's value beats a search among the column's.
    FEW_ROWS = 24
    # With more ranks the values leave the cache, and it pays to check whether any of them need be read.
    MOST_CACHED_RANKS = 1 << 14
    # In a larger node, some row is most likely near the threshold.
    MOST_ROWS_CHECKED = 256

# A cell is at least this share of the largest value wide, and so far wider than any rounding.
cdef double NARROWEST_CELL = 2.0 ** -46, LEAST_WIDTH = 2.0 ** -1000


@cython.final
cdef class RandomCutter:
    def __cinit__(self, RankTable table):
        self.kernels, self.table = &active_kernels().search, table
        cdef Py_ssize_t c, n_entries = 0
        for c in range(table.n_columns):
            n_entries += _grid_entries(&table.columns[c])
        self.grid_ranks = np.zeros(n_entries, np.int32)
        self.grid_memory = np.zeros(table.n_columns * sizeof(Grid), np.uint8)
        self.near_rows = np.empty(MOST_ROWS_CHECKED + PADDING, np.int32)
        self.grids, n_entries = <Grid*>&self.grid_memory[0], 0
        for c in range(table.n_columns):
            if _grid_entries(&table.columns[c]):
                _lay_grid(&self.grids[c], &table.columns[c], &self.grid_ranks[n_entries])
                n_entries += _grid_entries(&table.columns[c])

    cdef int32_t place(self, Trial* trials, int32_t n_trials, int32_t n_rows) noexcept nogil:
        """Sets each trial's cut, from the node's seed and the column alone. A threshold of NaN is the midpoint.

        A column with missing values gets one more trial before its others, for "missing or not". Returns the number
        of trials with those.
        """
        cdef Py_ssize_t t, n_gapped = 0
        if self.table.n_rows > MOST_CACHED_RANKS:
            for t in range(n_trials):
                fetch_ahead(self.table.columns[trials[t].column].values + trials[t].low)
                fetch_ahead(self.table.columns[trials[t].column].values + trials[t].high)
        for t in range(n_trials):
            if trials[t].missing_side == MISSING_GO_LEFT:
                trials[t].cut, trials[t].threshold = trials[t - 1].cut, trials[t - 1].threshold
            else:
                _place(self, &trials[t], n_rows)
            n_gapped += trials[t].missing_side == MISSING_GO_RIGHT
        cdef Py_ssize_t total = n_trials + n_gapped
        t = n_trials - 1
        while n_gapped:
            trials[t + n_gapped] = trials[t]
            if trials[t].missing_side == MISSING_GO_RIGHT:
                n_gapped -= 1
                trials[t + n_gapped] = trials[t + n_gapped + 1]
                trials[t + n_gapped].cut = last_cut(&trials[t])
            t -= 1
        return total


cdef inline void _place(RandomCutter cutter, Trial* trial, int32_t n_rows) noexcept nogil:
    cdef const RankedColumn* column = &cutter.table.columns[trial.column]
    cdef uint64_t stream = cutter.seed + trial.column
    cdef double fraction = next_fraction(&stream)
    cdef int32_t low = first_cut(trial), high = trial.high - (trial.missing_side == MISSING_GO_RIGHT)
    cdef int32_t last = max(high - 1, low)
    trial.threshold = NAN
    if column.has_levels:
        trial.cut = low + <int32_t>(fraction * (high - low))
        return
    cdef double lowest = column.values[low], highest = column.values[high], reach = highest * 0.5 - lowest * 0.5
    if not reach < INFINITY:  # Nearly every point of an infinite range lies beyond the finite values.
        trial.cut = low if isinf(lowest) and (fraction < 0.5 or not isinf(highest)) else last
        return
    cdef Draw draw = Draw(column.values, lowest * 0.5, fraction * reach)
    trial.threshold = 2 * (draw.origin + draw.distance)

    cdef bint is_cached = column.n_ranks <= MOST_CACHED_RANKS
    if is_cached and n_rows <= FEW_ROWS and last - low >= n_rows:
        trial.cut = _search_rows(&draw, trial.keys, n_rows, low, last)
        return
    if cutter.grids[trial.column].ranks != NULL:
        _narrow(&cutter.grids[trial.column], &draw, &low, &last)
        if not is_cached and n_rows <= MOST_ROWS_CHECKED:
            if cutter.kernels.pick_rows(trial.keys, n_rows, low, last, &cutter.near_rows[0]) == 0:
                last = low
    trial.cut = low if low == last else _search_values(&draw, low, last)


cdef inline void _narrow(const Grid* grid, const Draw* draw, int32_t* low, int32_t* last) noexcept nogil:
    """Closes in on the cut from both sides."""
    cdef const int32_t* cell = grid.ranks + _cell_of(grid, draw.origin + draw.distance)
    low[0] = max(cell[0], low[0])
    last[0] = max(min(cell[<int>NEAR_CELLS], last[0]), low[0])


cdef inline int32_t _grid_entries(const RankedColumn* column) noexcept:
    if column.has_levels or column.n_ranks <= FEW_RANKS:
        return 0
    return min(column.n_ranks, MOST_CELLS) + NEAR_CELLS


cdef void _lay_grid(Grid* grid, const RankedColumn* column, int32_t* ranks) noexcept:
    cdef const double* values = column.values
    cdef int32_t rank, cell, first = column.has_missing, last = column.n_ranks - 1
    cdef int32_t n_cells = _grid_entries(column) - NEAR_CELLS
    first, last = first + (values[first] == -INFINITY), last - (values[last] == INFINITY)
    cdef double width = (values[last] * 0.5 - values[first] * 0.5) / (n_cells - 1)
    if width < max(NARROWEST_CELL * max(fabs(values[first]), fabs(values[last])), LEAST_WIDTH):
        return
    grid.origin, grid.cells_per_unit, grid.ranks = values[first] * 0.5, 1 / width, ranks
    for rank in range(first, last + 1):
        ranks[_cell_of(grid, values[rank] * 0.5) + 2] = rank
    for cell in range(1, n_cells + NEAR_CELLS):
        ranks[cell] = max(ranks[cell], ranks[cell - 1])


cdef inline int32_t _cell_of(const Grid* grid, double half_value) noexcept nogil:
    return <int32_t>((half_value - grid.origin) * grid.cells_per_unit)


cdef inline bint _goes_left(const Draw* draw, int32_t rank) noexcept nogil:
    return draw.values[rank] * 0.5 - draw.origin <= draw.distance


cdef inline int32_t _search_rows(
    const Draw* draw, const int32_t* keys, int32_t n_rows, int32_t low, int32_t last
) noexcept nogil:
    """The highest of the rows' keys from `low` to `last` that goes left."""
    cdef int32_t i, key, cut = low
    for i in range(n_rows):
        key = min(max(keys[i], low), last + 1)
        cut = max(cut, key & -(_goes_left(draw, key) & (key <= last)))
    return cut


cdef inline int32_t _search_values(const Draw* draw, int32_t low, int32_t last) noexcept nogil:
    """Each step waits for the one before, so this searches with a bare compare, and mends any rounding afterwards."""
    cdef double threshold = 2 * (draw.origin + draw.distance)
    cdef int32_t cut = low, size = last - low + 1, half
    while size > 1:
        half = size >> 1
        cut = cut + half if draw.values[cut + half] <= threshold else cut
        size -= half
    while not _goes_left(draw, cut):
        cut -= 1
    while cut < last and _goes_left(draw, cut + 1):
        cut += 1
    return cut
