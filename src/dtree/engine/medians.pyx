"""The median and the absolute error of a set of rows, as they leave it one by one.

The median moves along a linked list, which takes a step or two per row. Very uneven weights can send it back and
forth over many light rows; once that happens, a Fenwick tree finds it in logarithmic time.
"""

import numpy as np

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from dtree.engine.sorting cimport bit_length

cdef enum:
    # On average, a Fenwick tree takes as long per row as this many steps along the list.
    STEPS_PER_ROW = 16


@cython.final
cdef class MedianSweep:
    def __cinit__(self, Py_ssize_t n_rows):
        self.link_memory = np.empty((n_rows + 2, sizeof(Link) // sizeof(int64_t)), np.int64)
        self.cell_memory = np.empty((2 * n_rows + 1, sizeof(Sums) // sizeof(int64_t)), np.int64)

    cdef void run(
        self, const Lineup* rows, const int32_t* leaving, int step, int32_t n_leaving, double* losses, double* medians
    ) noexcept nogil:
        """Takes out `leaving[0]`, `leaving[step]` and so on, but never all rows.

        While m rows remain, their loss goes to `losses[m]`, and their median to `medians[m]` unless that is NULL.
        """
        cdef Link* links = <Link*>&self.link_memory[0, 0]
        cdef Sums* cells = NULL
        cdef int32_t i, place, remaining, n_rows = rows.n_rows
        cdef int64_t n_cells = 1LL << bit_length(n_rows), budget = <int64_t>STEPS_PER_ROW * n_rows
        cdef Median median = rows.median
        cdef Sums gone, total = rows.total
        memcpy(links, rows.links, (n_rows + 2) * sizeof(Link))
        for i in range(n_leaving):
            place, remaining = leaving[<Py_ssize_t>i * step], n_rows - 1 - i
            gone = _unlink(links, place)
            _take(&total, gone, -1)
            if cells == NULL:
                _take(&median.before, gone, -(place < median.place))
                budget -= _walk(links, total.weight >> 1, &median)
                if budget < 0:
                    cells = _build_cells(links, n_rows, <Sums*>&self.cell_memory[0, 0], n_cells)
            else:
                _take_from_cells(cells, n_cells, place, gone)
                median = _descend(cells, n_cells, total.weight >> 1)
            losses[remaining] = (
                (total.amount - 2 * median.before.amount)
                - links[median.place].target * (total.weight - 2 * median.before.weight)
            )
            if medians != NULL:
                place = links[median.place].previous if 2 * median.before.weight == total.weight else median.place
                medians[remaining] = (links[place].target + links[median.place].target) / 2


cdef Lineup line_up(Link* links, int32_t n_rows) noexcept nogil:
    """Links rows whose targets and sums are filled in, and finds their median."""
    cdef Lineup rows
    cdef int32_t place
    rows.links, rows.n_rows, rows.median.place = links, n_rows, 1
    rows.total = rows.median.before = links[0].own = links[n_rows + 1].own = Sums(0, 0)
    for place in range(1, n_rows + 1):
        links[place].previous, links[place].next = place - 1, place + 1
        _add(&rows.total, links[place].own, -1)
    _walk(links, rows.total.weight >> 1, &rows.median)
    return rows


cdef inline void _add(Sums* sums, Sums other, int64_t mask) noexcept nogil:
    sums.weight += other.weight & mask
    sums.amount += other.amount & mask


cdef inline void _take(Sums* sums, Sums other, int64_t mask) noexcept nogil:
    sums.weight -= other.weight & mask
    sums.amount -= other.amount & mask


cdef inline Sums _unlink(Link* links, int32_t place) noexcept nogil:
    """The row keeps its own links, so that the median can step off it."""
    cdef Link link = links[place]
    links[link.previous].next, links[link.next].previous = link.next, link.previous
    links[place].own = Sums(0, 0)
    return link.own


cdef inline int32_t _walk(const Link* links, int64_t half, Median* median) noexcept nogil:
    """Moves the median to where it belongs. Returns how many steps that took beyond the first."""
    cdef int32_t n_steps = 0
    cdef int64_t back, forth
    cdef const Link* link = &links[median.place]
    while True:  # The direction is hard to predict, so nothing branches on it.
        back, forth = -(median.before.weight > half), -(median.before.weight + link.own.weight <= half)
        _add(&median.before, link.own, forth)
        _take(&median.before, links[link.previous].own, back)
        median.place += ((link.previous - median.place) & back) + ((link.next - median.place) & forth)
        link = &links[median.place]
        if <uint64_t>(half - median.before.weight) < <uint64_t>link.own.weight:
            return n_steps
        n_steps += 1


cdef Sums* _build_cells(const Link* links, int32_t n_rows, Sums* cells, int64_t n_cells) noexcept nogil:
    cdef int64_t cell
    memset(cells, 0, (n_cells + 1) * sizeof(Sums))
    for cell in range(1, n_rows + 1):
        cells[cell] = links[cell].own
    for cell in range(1, n_cells):
        _add(&cells[cell + (cell & -cell)], cells[cell], -1)
    return cells


cdef inline void _take_from_cells(Sums* cells, int64_t n_cells, int64_t cell, Sums gone) noexcept nogil:
    while cell < n_cells:
        _take(&cells[cell], gone, -1)
        cell += cell & -cell


cdef inline Median _descend(const Sums* cells, int64_t n_cells, int64_t half) noexcept nogil:
    cdef int64_t passed = 0, step = n_cells // 2, taken
    cdef Median median
    median.before = Sums(0, 0)
    while step:
        taken = -(median.before.weight + cells[passed + step].weight <= half)
        _add(&median.before, cells[passed + step], taken)
        passed += step & taken
        step >>= 1
    median.place = passed + 1
    return median
