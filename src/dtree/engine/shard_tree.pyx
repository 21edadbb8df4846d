"""Parts and counts one shard of a table's rows, on the orders of a Scout."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree.engine.bins cimport BinnedTable
from dtree.engine.boost_kernels cimport LOOK_AHEAD, Rounding
from dtree.engine.gradients cimport Gradients
from dtree.engine.histograms cimport Counter, fill_histogram, pays_to_skip
from dtree.engine.orders cimport Order
from dtree.engine.planner cimport NONE, part_by
from dtree.engine.simd cimport active_kernels


@cython.final
cdef class Workbench:
    """One thread's scratch space, for one shard after another."""

    cdef Counter counter
    cdef int32_t[::1] histogram

    def __cinit__(self, Py_ssize_t histogram_size):
        self.histogram = np.zeros(histogram_size, np.int32)


@cython.final
cdef class ShardTree:
    """Where a shard's rows are in one tree. The trees of a shard may share `spare`, a number per row."""

    cdef BinnedTable table
    cdef uint64_t[::1] cells
    cdef int32_t[::1] rows, spare
    cdef int32_t[:, ::1] spans  # per node: the start and stop of its rows, or NONE until it has them
    cdef Py_ssize_t[::1] place_of  # per source column
    cdef bint skips_rows

    def __cinit__(self, BinnedTable table, int32_t[::1] spare, Py_ssize_t n_weighted):
        if spare.shape[0] != table.n_rows or table.n_columns != table.n_sources:
            raise ValueError("The table must be a shard, with a spare number for each row.")
        self.table, self.spare, self.skips_rows = table, spare, pays_to_skip(n_weighted, table.n_rows)
        self.cells, self.rows = np.zeros(table.n_rows, np.uint64), np.zeros(table.n_rows + LOOK_AHEAD, np.int32)
        self.place_of = np.argsort([table.columns[place].source for place in range(table.n_columns)])
        self.spans = np.zeros((1, 2), np.int32)

    def clear(self):
        """Puts every row in the root."""
        self.spans = np.array([[0, self.table.n_rows]], np.int32)
        cdef int32_t row, n_rows = self.table.n_rows
        cdef int32_t* rows = &self.rows[0]
        with nogil:
            for row in range(n_rows):
                rows[row] = row

    def start(self, Gradients gradients, Rounding units, uint32_t first_row, Workbench bench, int32_t[::1] total):
        """Rounds the weighed gradients, and adds the root's histogram to `total`.

        `first_row` is the shard's place in the whole table, on which random rounding depends.
        """
        if gradients.n_rows != self.table.n_rows:
            raise ValueError("The gradients need one entry per row.")
        self.check(bench, total.shape[0])
        self.clear()
        if units.dither:
            units.dither += first_row
        with nogil:
            active_kernels().boost.round_rows(
                &units, gradients.pull_of, gradients.hessian_of, gradients.weight_of, 0, self.table.n_rows,
                &self.cells[0],
            )
            self.count(0, bench, &total[0])

    def follow(self, bytes orders, Workbench bench=None, int32_t[:, ::1] totals=None):
        """Parts the nodes that have not been parted. Given `totals`, adds each order's histogram to its own."""
        cdef Py_ssize_t place, n_orders = len(orders) // sizeof(Order)
        cdef const char* source = orders
        cdef Order order
        if totals is not None:
            self.check(bench, totals.shape[1] * (totals.shape[0] == n_orders))
        for place in range(n_orders):
            memcpy(&order, source + place * sizeof(Order), sizeof(Order))
            self.make_room(order.first_child + 2)
            order.cut.column = self.table.columns + self.place_of[order.source]
            with nogil:
                if self.spans[order.first_child, 0] == NONE:
                    self.part(&order)
                if totals is not None:
                    self.count(order.counted, bench, &totals[place, 0])

    def label(self, const int32_t[:, ::1] leaves):
        """Writes the number of each row's leaf to `spare`, given pairs of a node and its number."""
        cdef const int32_t* rows = &self.rows[0]
        cdef int32_t* leaf_of = &self.spare[0]
        cdef int32_t leaf, place, number, stop
        with nogil:
            for leaf in range(leaves.shape[0]):
                number, stop = leaves[leaf, 1], self.spans[leaves[leaf, 0], 1]
                for place in range(self.spans[leaves[leaf, 0], 0], stop):
                    leaf_of[rows[place]] = number

    cdef int check(self, Workbench bench, Py_ssize_t size) except -1:
        if bench is None or not bench.histogram.shape[0] == size == self.table.histogram_size:
            raise ValueError("The histograms do not match the table.")
        return 0

    cdef int make_room(self, Py_ssize_t n_nodes) except -1:
        if n_nodes > self.spans.shape[0]:
            self.spans = np.concatenate([self.spans, np.full((max(n_nodes, 128), 2), NONE, np.int32)])
        return 0

    cdef void part(self, const Order* order) noexcept nogil:
        cdef int32_t start = self.spans[order.node, 0], stop = self.spans[order.node, 1]
        cdef int32_t* spans = &self.spans[order.first_child, 0]
        spans[0], spans[3] = start, stop
        spans[1] = spans[2] = start + part_by(&order.cut, &self.rows[start], stop - start, &self.spare[0])

    cdef void count(self, int32_t node, Workbench bench, int32_t* total) noexcept nogil:
        cdef int32_t start = self.spans[node, 0], stop = self.spans[node, 1]
        cdef Counter* counter = &bench.counter
        if start == stop:
            return
        counter.columns, counter.bytes = self.table.columns, self.table.bytes
        counter.panels, counter.n_panels = self.table.panels, self.table.n_panels
        counter.cell_of_row, counter.skips_rows = &self.cells[0], self.skips_rows
        fill_histogram(counter, &self.rows[start], stop - start, &bench.histogram[0])
        active_kernels().boost.add_planes(&bench.histogram[0], self.table.histogram_size, total)
