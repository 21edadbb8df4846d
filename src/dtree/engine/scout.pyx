"""Plans a tree whose rows are on other machines, in few trips to them.

Best-first growth asks for one histogram after another. So the scout plans the tree again and again. Where it
lacks a histogram it notes the wish and goes on as if that node's children were leaves, which shows what else
is likely to be needed. One trip then fetches them all. A plan that lacks nothing is the best-first tree.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.bins cimport BinnedColumn, BinnedTable
from dtree.engine.boost_kernels cimport Magnitudes
from dtree.engine.buffer cimport Buffer, extend
from dtree.engine.cuts cimport Cut, Search, settle
from dtree.engine.gradients cimport N_SUMS, Sums, choose_scales, measures_of, steps_of, total_magnitudes
from dtree.engine.memory cimport allocate
from dtree.engine.orders cimport Order
from dtree.engine.planner cimport NONE, Bud, Planner, may_split, open_bud, try_on_bud
from dtree.engine.simd cimport active_kernels


cdef struct Node:
    # What outlasts a plan.
    int32_t* histogram
    int32_t first_child  # 0 until its rows are ordered to part
    bint is_searched
    Cut cut


@cython.final
cdef class Scout(Planner):
    """One tree: `receive` the root's histogram, then whatever `orders` asks for until that is empty.

    `measures` are those of each shard's `Gradients`. A node that gains less than `likely_gain` is fetched only
    once it is certain to split, which changes the number of trips and never the tree.
    """

    cdef Magnitudes magnitudes
    cdef Buffer nodes
    cdef int32_t* node_of  # per bud
    cdef uint8_t* is_tried
    cdef int32_t* wished  # pairs of a bud and its child to count
    cdef int32_t n_wished
    cdef list pending
    cdef bint draws
    cdef double total_weight, likely_gain, gain_unit
    cdef readonly double least_gain
    """Of the splits in the latest plan, or zero if that had room for more."""

    def __cinit__(
        self, BinnedTable table, rules, Py_ssize_t n_rows, double total_weight, const double[:, ::1] measures,
        uint64_t seed, double min_hessian, double likely_gain,
    ):
        self.set_up(table, rules, n_rows)
        self.magnitudes, self.total_weight = total_magnitudes(measures), total_weight
        self.start_tree(seed, self.magnitudes, total_weight, min_hessian)
        self.gain_unit = self.rounding.hessian_scale / self.rounding.pull_scale / self.rounding.pull_scale
        self.likely_gain, self.pending = likely_gain, [(NONE, 0)]
        self.draws = rules.share_tried < 1 or rules.most_cuts
        self.node_of = <int32_t*>allocate(self.memory, 2 * sizeof(int32_t) * self.max_leaves)
        self.wished = <int32_t*>allocate(self.memory, 2 * sizeof(int32_t) * self.max_leaves)
        self.is_tried = <uint8_t*>allocate(self.memory, table.n_sources)
        memset(self.is_tried, True, table.n_sources)
        self.add_nodes(1)

    def __dealloc__(self):
        free(self.nodes.data)

    @property
    def units(self):
        """How the shards round their gradients."""
        return self.rounding

    @property
    def measures(self):
        return measures_of(self.magnitudes)

    @property
    def n_awaited(self):
        """The number of histograms that `receive` takes next."""
        return len(self.pending)

    def receive(self, int32_t[:, ::1] histograms):
        """Takes over the sums of all shards' histograms. Their siblings' follow by subtraction."""
        if histograms.shape[0] != len(self.pending) or histograms.shape[1] != self.table.histogram_size:
            raise ValueError("These are not the histograms that were ordered.")
        self.memory.append(histograms)
        cdef Node* above
        cdef int32_t place, parent, counted
        for place, (parent, counted) in enumerate(self.pending):
            self.node(counted).histogram = &histograms[place, 0]
            self.clear_padding(&histograms[place, 0])
            if parent != NONE:
                above = self.node(parent)
                active_kernels().boost.subtract_planes(
                    &histograms[place, 0], self.table.histogram_size, above.histogram
                )
                self.node(2 * above.first_child + 1 - counted).histogram = above.histogram
        self.pending = []

    def orders(self):
        """Plans the tree, and returns as bytes what the shards must part and count for the next plan."""
        self.n_wished, self.least_gain = 0, INFINITY
        with nogil:
            self.plan()
        self.least_gain *= self.gain_unit
        if self.n_buds < 2 * self.max_leaves - 1 or self.n_buds == 1:
            self.least_gain = 0
        cdef int32_t place, index, small
        orders = []
        for place in range(self.n_wished):
            index, small = self.wished[2 * place], self.wished[2 * place + 1]
            orders.append(self.order(index, small))
            self.pending.append((self.node_of[index], self.node_of[small]))
        return b"".join(orders)

    def finish(self):
        """Returns the draft, the orders of all its splits, and pairs of a leaf's node and its number."""
        arrays = self.take_draft()
        cdef int32_t index
        orders, leaves = [], []
        for index in range(self.n_buds):
            if self.buds[index].first_child:
                orders.append(self.order(index, NONE))
            else:
                leaves.append((self.node_of[index], self.buds[index].number))
        return arrays, b"".join(orders), np.array(leaves, np.int32)

    def newton_steps(self, const int64_t[:, ::1] sums):
        """Each node's step and weight, from the sums of all shards' `leaf_sums`."""
        if sums.shape[1] != N_SUMS:
            raise ValueError("These are not the sums of leaves.")
        cdef double[3] scales
        choose_scales(self.magnitudes, self.total_weight, scales)
        return steps_of(<const Sums*>&sums[0, 0], sums.shape[0], scales, self.l2)

    cdef inline Node* node(self, int32_t number) noexcept nogil:
        return <Node*>self.nodes.data + number

    cdef void clear_padding(self, int32_t* histogram) noexcept:
        """How much of it a shard writes depends on its CPU's vectors, so sums there could pass for cuts."""
        cdef const BinnedColumn* column
        cdef int32_t place, plane
        for place in range(self.table.n_columns):
            column = self.table.columns + place
            for plane in range(3):
                memset(
                    histogram + column.start + plane * column.pitch + column.n_bins, 0,
                    (column.pitch - column.n_bins) * sizeof(int32_t),
                )

    cdef int32_t add_nodes(self, size_t count) except -1:
        memset(extend(&self.nodes, count * sizeof(Node)), 0, count * sizeof(Node))
        return self.nodes.size // sizeof(Node) - count

    cdef bytes order(self, int32_t index, int32_t counted):
        """The order to split a bud, whose children get nodes if they have none."""
        cdef const Bud* bud = self.buds + index
        cdef int32_t node = self.node_of[index]
        cdef int32_t first_child = self.node(node).first_child or self.add_nodes(2)
        self.node(node).first_child = first_child
        self.node_of[bud.first_child], self.node_of[bud.first_child + 1] = first_child, first_child + 1
        cdef Order order = Order(
            node, first_child, NONE if counted == NONE else self.node_of[counted], bud.cut.column.source, bud.cut
        )
        return (<char*>&order)[:sizeof(Order)]

    cdef void examine_root(self) noexcept nogil:
        self.examine(0, 0)

    cdef void examine_children(self, int32_t parent, int32_t small, int32_t large) noexcept nogil:
        cdef const Bud* bud = self.buds + parent
        cdef int32_t side, first_child = self.node(self.node_of[parent]).first_child
        self.least_gain = min(self.least_gain, bud.gain)
        if first_child:
            for side in range(2):
                if may_split(self, bud.first_child + side):
                    self.examine(bud.first_child + side, first_child + side)
        elif may_split(self, large) and (not self.n_wished or bud.gain * self.gain_unit >= self.likely_gain):
            self.wished[2 * self.n_wished], self.wished[2 * self.n_wished + 1] = parent, small
            self.n_wished += 1

    cdef void examine(self, int32_t index, int32_t number) noexcept nogil:
        cdef Node* node = self.node(number)
        self.node_of[index] = number
        if not node.is_searched:
            # A bud's random draws follow from its index, which is only a guess once the plan lacks something.
            if self.draws and self.n_wished:
                return
            self.buds[index].histogram = node.histogram
            node.cut, node.is_searched = self.search(index), True
        self.offer(index, &node.cut)

    cdef Cut search(self, int32_t index) noexcept nogil:
        cdef Search search
        cdef int32_t place
        if not self.chooser.chooses_all:
            self.choose_columns(index, self.is_tried)
        open_bud(self, index, self.table.columns, &search)
        self.buds[index].totals = search.judge.node
        for place in range(self.table.n_columns):
            if self.is_tried[self.table.columns[place].source]:
                try_on_bud(self, index, self.table.columns + place, &search)
        settle(&search)
        return search.best
