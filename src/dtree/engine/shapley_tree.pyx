"""Prepares one tree at a time for the Shapley kernel, and runs tiles of rows through it."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.arrays cimport Doubles, doubles_of, ints_of
from dtree.engine.buffer cimport Buffer
from dtree.engine.memory cimport CACHE_LINE, address
from dtree.engine.scratch cimport room
from dtree.engine.shapley_kernels cimport SHAPLEY_PADDING, Edge, Game, shapley_scratch_size
from dtree.engine.shapley_tiles cimport Tiles
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk_kernels cimport FLAG_BITS, PlainNode
from dtree.engine.walk_plain cimport PlainLayout

PADDING = SHAPLEY_PADDING
# Ctrl-C is noticed between runs of trees, of about this many nodes.
cdef Py_ssize_t NODES_PER_RUN = 5_000

cdef dict RULES = {}


cdef struct Leaves:
    # A tree's summaries. `counts` and `classes` may be NULL.
    Doubles weight, values
    const int32_t* counts
    const int32_t* classes


cdef struct Share:
    # What one leaf predicts of one output, if not zero.
    double value
    int32_t node


def _quadrature(n_points):
    """The points and then the weights of the Gauss-Legendre rule on [0, 1], kept for good."""
    if n_points not in RULES:
        points, weights = np.polynomial.legendre.leggauss(n_points)
        RULES.setdefault(n_points, np.concatenate([(points + 1) / 2, weights / 2]))  # another thread may be first
    return RULES[n_points]


@cython.final
cdef class ShapleyTrees:
    """What all threads share: trees that have passed `check_tree`, laid out for a table of the columns they ask."""

    cdef object trees
    cdef readonly PlainLayout layout
    cdef const Py_ssize_t[::1] asked
    cdef Py_ssize_t n_columns  # of the user's table
    cdef Buffer memory
    cdef Leaves* leaves

    def __cinit__(self, trees, Py_ssize_t n_columns):
        self.trees, self.layout, self.n_columns = trees, PlainLayout(trees, n_columns), n_columns
        self.asked = _keep_asked_columns(self.layout)
        self.leaves = <Leaves*>room(&self.memory, len(trees) * sizeof(Leaves))
        cdef Py_ssize_t index
        for index, (_, summaries, *_) in enumerate(trees):
            self.leaves[index] = Leaves(doubles_of(summaries.weight), doubles_of(summaries.values), NULL, NULL)
            if summaries.classes is not None:
                self.leaves[index].counts = ints_of(summaries.class_counts).at
                self.leaves[index].classes = ints_of(summaries.classes).at

    def __dealloc__(self):
        free(self.memory.data)


cdef _keep_asked_columns(PlainLayout layout):
    """Makes the layout one for a table of only the columns that it asks about, or the first. Returns those."""
    is_kept = np.array(layout.is_asked)
    is_kept[0] |= not is_kept.any()
    cdef const Py_ssize_t[::1] number_of = is_kept.cumsum(dtype=np.intp) - 1
    cdef PlainNode* node
    for node in layout.nodes[:layout.n_nodes]:
        if node.right:
            node.question = number_of[node.question >> FLAG_BITS] << FLAG_BITS | node.question % (1 << FLAG_BITS)
    layout.n_columns = np.count_nonzero(is_kept)
    return np.flatnonzero(is_kept)


@cython.final
cdef class TreeGames:
    """One thread's workspace, for a run of the trees' outputs. See `ShapleySum.values` for `turns`."""

    cdef ShapleyTrees trees
    cdef PlainLayout layout
    cdef Tiles tiles
    cdef Py_ssize_t first_output, n_outputs, turns
    cdef Buffer edge_memory, replaced_memory, share_memory, start_memory, scratch_memory, column_memory
    cdef int32_t* latest  # per column: the node on the current path just below its latest split, or 0
    cdef const double** rules  # by their number of points, or NULL until one is needed
    cdef const PlainNode* nodes
    cdef Edge* edges
    cdef Share* shares
    cdef Py_ssize_t* starts  # of each output's shares, and lastly the end
    cdef Py_ssize_t n_nodes, depth, most_columns

    def __cinit__(self, ShapleyTrees trees not None, outputs, Py_ssize_t turns):
        self.trees, self.layout, self.tiles, self.turns = trees, trees.layout, Tiles(), turns
        self.first_output, self.n_outputs, self.tiles.asked = outputs.start, len(outputs), trees.asked
        if outputs.step != 1 or not 0 <= self.first_output <= self.layout.width - self.n_outputs:
            raise ValueError("The trees have no such output.")
        cdef size_t n_rules = self.layout.n_columns // 2 + 2
        cdef size_t n_bytes = n_rules * sizeof(double*) + self.layout.n_columns * sizeof(int32_t)
        self.rules = <const double**>memset(room(&self.column_memory, n_bytes), 0, n_bytes)
        self.latest = <int32_t*>(self.rules + n_rules)

    def __dealloc__(self):
        free(self.edge_memory.data)
        free(self.replaced_memory.data)
        free(self.share_memory.data)
        free(self.start_memory.data)
        free(self.scratch_memory.data)
        free(self.column_memory.data)

    def explain(self, table, Py_ssize_t start, Py_ssize_t stop, values, is_cancelled=None):
        """Fills in some rows of `values`, which is outputs by rows by columns. Returns each output's mean."""
        cdef Py_ssize_t n_rows = table.n_rows, n_columns = self.trees.n_columns, turn, index, place
        if not 0 <= start < stop <= n_rows or table.n_columns != n_columns or (
            values.shape != (self.turns * self.n_outputs, n_rows, n_columns)
        ):
            raise ValueError("The arrays do not match the trees and the rows.")
        base = np.zeros(self.turns * self.n_outputs)
        cdef double* means = <double*>address(base)
        cdef double* rows = <double*>address(values)
        self.tiles.load(table.columns, start, stop, self.n_outputs)
        for turn in range(self.turns):
            index = turn
            while index < self.layout.n_trees and not (is_cancelled and is_cancelled()):
                PyErr_CheckSignals()
                with nogil:
                    index = self.add_run(index, means + turn * self.n_outputs)
            with nogil:
                for place in range(self.n_outputs):
                    self.tiles.move_out(place, rows + (turn * self.n_outputs + place) * n_rows * n_columns, n_columns)
        return base

    cdef Py_ssize_t add_run(self, Py_ssize_t index, double* means) except -1 nogil:
        """Adds a few trees of one turn to the means and the credit. Returns the next."""
        cdef Py_ssize_t place, tile, n_nodes = 0
        cdef Game game
        while index < self.layout.n_trees and n_nodes < NODES_PER_RUN:
            self.prepare(index, &game)
            for place in range(self.n_outputs):
                means[place] += self.mark(self.first_output + place)
                for tile in range(self.tiles.n_tiles if self.n_nodes > 1 and self.edges[0].value != 0 else 0):
                    active_kernels().shapley.add_shapley(
                        &game, self.tiles.values + tile * self.tiles.tile_size, self.tiles.rows_in(tile),
                        self.tiles.credit_of(place, tile),
                    )
                if place + 1 < self.n_outputs:
                    self.unmark(self.first_output + place)
            index, n_nodes = index + self.turns, n_nodes + self.n_nodes
        return index

    cdef int prepare(self, Py_ssize_t index, Game* game) except -1 nogil:
        self.nodes = self.layout.nodes + self.layout.roots[index]
        self.n_nodes = self.layout.roots[index + 1] - self.layout.roots[index]
        self.edges = <Edge*>room(&self.edge_memory, self.n_nodes * sizeof(Edge))
        self.weigh_edges(self.trees.leaves[index].weight)
        self.link_repeated_columns()
        self.sort_shares(self.trees.leaves[index])

        cdef size_t n_points = max(1, (self.most_columns + 1) // 2), pitch = self.tiles.pitch
        if self.rules[n_points] == NULL:
            with gil:
                self.rules[n_points] = doubles_of(_quadrature(n_points)).at
        cdef size_t scratch_size = shapley_scratch_size(self.depth, n_points, pitch)
        game[0] = Game(
            self.nodes, &self.layout.level_pool[0], self.edges, n_points, self.rules[n_points],
            self.rules[n_points] + n_points, pitch,
            <double*>room(&self.scratch_memory, scratch_size * sizeof(double) + CACHE_LINE),
        )
        # The kernel keeps four numbers per point ahead of its vectors, which are slow across two cache lines.
        game.scratch += -<size_t>(game.scratch + 4 * n_points) % CACHE_LINE // sizeof(double)
        return 0

    cdef void weigh_edges(self, Doubles weight) noexcept nogil:
        """Clears `value`, and sets `parent`, `stop` and `share`: a node's weight until its parent is reached."""
        cdef Edge* edges = self.edges
        cdef Py_ssize_t node, left, right, leaf = (self.n_nodes + 1) // 2
        cdef double total
        for node in range(self.n_nodes - 1, -1, -1):
            edges[node].value = 0
            if not self.nodes[node].right:
                leaf -= 1
                edges[node].share = weight.at[node if weight.size == self.n_nodes else leaf]
                edges[node].stop = node + 1
                continue
            left, right = node + 1, node + self.nodes[node].right
            edges[left].parent = edges[right].parent = node
            edges[node].stop = edges[right].stop
            edges[node].share = total = edges[left].share + edges[right].share
            edges[left].share = edges[left].share / total if total > 0 else 0.5
            edges[right].share = edges[right].share / total if total > 0 else 0.5
        edges[0].share = edges[0].before = edges[0].reach = 1
        edges[0].parent = edges[0].depth = edges[0].earlier = 0

    cdef int link_repeated_columns(self) except -1 nogil:
        """Sets `depth`, `reach`, `earlier` and `before`, and finds the most distinct columns on any path."""
        cdef int32_t* replaced = <int32_t*>room(&self.replaced_memory, self.n_nodes * sizeof(int32_t))
        cdef Edge* edges = self.edges
        cdef Py_ssize_t node, earlier, last = 0, n_columns = 0
        self.depth = self.most_columns = 0
        for node in range(1, self.n_nodes + 1):
            while last != (edges[node].parent if node < self.n_nodes else 0):
                self.latest[self.column_above(last)] = replaced[last]
                n_columns -= replaced[last] == 0
                last = edges[last].parent
            if node == self.n_nodes:
                break
            replaced[node] = earlier = self.latest[self.column_above(node)]
            self.latest[self.column_above(node)] = last = node
            edges[node].depth = edges[edges[node].parent].depth + 1
            edges[node].reach = edges[edges[node].parent].reach * edges[node].share
            edges[node].earlier = edges[earlier].depth
            edges[node].before = edges[earlier].before * edges[earlier].share
            n_columns += earlier == 0
            self.depth, self.most_columns = max(self.depth, edges[node].depth), max(self.most_columns, n_columns)
        return 0

    cdef inline Py_ssize_t column_above(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[self.edges[node].parent].question >> FLAG_BITS

    cdef int sort_shares(self, Leaves leaves) except -1 nogil:
        """Lists the leaves by output, so that a class costs only as much as the leaves that hold it."""
        cdef Py_ssize_t width = self.layout.width, node, index, first, stop, summary, output
        cdef Py_ssize_t n_bytes = (width + 2) * sizeof(Py_ssize_t)
        self.starts = <Py_ssize_t*>memset(room(&self.start_memory, n_bytes), 0, n_bytes)
        self.shares = <Share*>room(&self.share_memory, leaves.values.size * sizeof(Share))
        cdef bint by_node = leaves.weight.size == self.n_nodes
        cdef int is_counting
        for is_counting in range(1, -1, -1):
            summary = stop = 0
            for node in range(self.n_nodes):
                if self.nodes[node].right and not by_node:
                    continue
                first, stop = stop, stop + (leaves.counts[summary] if leaves.counts else width)
                summary += 1
                for index in range(first, first if self.nodes[node].right else stop):
                    if leaves.values.at[index] != 0:
                        output = leaves.classes[index] if leaves.counts else index - first
                        if not is_counting:
                            self.shares[self.starts[output + 1]] = Share(leaves.values.at[index], node)
                        self.starts[output + 1 + is_counting] += 1
            for output in range(width * is_counting):
                self.starts[output + 2] += self.starts[output + 1]
        return 0

    cdef double mark(self, Py_ssize_t output) noexcept nogil:
        """Sets `value` on the ways to the leaves of an output, and returns the tree's mean prediction of it."""
        cdef Share share
        cdef Py_ssize_t node
        cdef double mean = 0
        for share in self.shares[self.starts[output]:self.starts[output + 1]]:
            mean += share.value * self.edges[share.node].reach
            self.edges[share.node].value, node = share.value, self.edges[share.node].parent
            while self.edges[node].value == 0:
                self.edges[node].value, node = 1, self.edges[node].parent
        return mean

    cdef void unmark(self, Py_ssize_t output) noexcept nogil:
        cdef Share share
        cdef Py_ssize_t node
        for share in self.shares[self.starts[output]:self.starts[output + 1]]:
            node = share.node
            while self.edges[node].value != 0:
                self.edges[node].value, node = 0, self.edges[node].parent
