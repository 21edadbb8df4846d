"""Prepares one tree at a time for the Shapley kernel, and runs tiles of rows through it."""

from functools import cache

import numpy as np

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.buffer cimport Buffer, extend
from dtree.engine.shapley_kernels cimport SHAPLEY_PADDING, SHAPLEY_ROWS, Edge, Game, shapley_scratch_size
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk_kernels cimport FLAG_BITS, PlainNode
from dtree.engine.walk_plain cimport PlainLayout

TILE_ROWS, PADDING = SHAPLEY_ROWS, SHAPLEY_PADDING
# Vectors that straddle two cache lines are slow.
cdef size_t CACHE_LINE = 64


@cache
def _quadrature(n_points):
    """The points and the weights of the Gauss-Legendre rule on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(points + 1) / 2, weights / 2])


@cython.final
cdef class TreeGames:
    """One thread's workspace for the trees of a layout."""

    cdef PlainLayout layout
    cdef const Py_ssize_t[::1] outputs
    cdef int32_t[::1] latest  # per column: the node on the current path just below its latest split, or 0
    cdef Buffer edge_memory, replaced_memory, leaf_memory, scratch_memory
    cdef const PlainNode* nodes
    cdef Edge* edges
    cdef Py_ssize_t n_nodes, depth, most_columns

    def __init__(self, PlainLayout layout, const Py_ssize_t[::1] outputs):
        if not all(0 <= output < layout.leaf_values.width for output in outputs):
            raise ValueError("The trees have no such output.")
        self.layout, self.outputs = layout, outputs
        self.latest = np.zeros(layout.n_columns, np.int32)

    def __dealloc__(self):
        free(self.edge_memory.data)
        free(self.replaced_memory.data)
        free(self.leaf_memory.data)
        free(self.scratch_memory.data)

    def add(
        self, Py_ssize_t tree, const double[::1] weight, const double[:, :, ::1] tiles, Py_ssize_t n_rows,
        double[::1] base, double[:, :, :, ::1] credit,
    ):
        """Adds a tree's mean to `base`, and its Shapley values to `credit`. `weight` is that of its summaries.

        `tiles` is tiles by columns by rows. `credit` has that shape for each output.
        """
        cdef Py_ssize_t pitch = tiles.shape[2], tile, place
        if not 0 <= tree < self.layout.n_trees:
            raise ValueError("There is no such tree.")
        self.nodes = self.layout.nodes + self.layout.roots[tree]
        self.n_nodes = self.layout.roots[tree + 1] - self.layout.roots[tree]
        if (
            weight.shape[0] not in (self.n_nodes, (self.n_nodes + 1) // 2)
            or pitch % SHAPLEY_PADDING or n_rows > tiles.shape[0] * pitch or tiles.shape[1] != self.layout.n_columns
            or not base.shape[0] == credit.shape[0] == self.outputs.shape[0]
            or (credit.shape[1], credit.shape[2], credit.shape[3]) != (tiles.shape[0], tiles.shape[1], pitch)
        ):
            raise ValueError("The arrays do not match the tree and the rows.")
        with nogil:
            self.edges = <Edge*>_room(&self.edge_memory, self.n_nodes * sizeof(Edge))
            self.weigh_edges(weight)
            self.link_repeated_columns()
            self.spell_out_leaves()

        cdef const double[:, ::1] rule = _quadrature(max(1, (self.most_columns + 1) // 2))
        cdef size_t scratch_size = shapley_scratch_size(self.depth, rule.shape[1], pitch)
        cdef Game game = Game(
            self.nodes, &self.layout.level_pool[0], self.edges, rule.shape[1], &rule[0, 0], &rule[1, 0], pitch,
            <double*>_room(&self.scratch_memory, scratch_size * sizeof(double) + CACHE_LINE),
        )
        # The kernel keeps four numbers per point ahead of its vectors.
        game.scratch += -<size_t>(game.scratch + 4 * game.n_points) % CACHE_LINE // sizeof(double)
        with nogil:
            for place in range(self.outputs.shape[0]):
                base[place] += self.choose_output(self.outputs[place])
                if self.n_nodes == 1 or self.edges[0].value == 0:
                    continue
                for tile in range((n_rows + pitch - 1) // pitch):
                    active_kernels().shapley.add_shapley(
                        &game, &tiles[tile, 0, 0], min(pitch, n_rows - tile * pitch), &credit[place, tile, 0, 0]
                    )

    cdef void weigh_edges(self, const double[::1] weight) noexcept nogil:
        """Sets `parent`, `stop` and `share`, which holds a node's weight until its parent is reached."""
        cdef Edge* edges = self.edges
        cdef Py_ssize_t node, left, right, leaf = (self.n_nodes + 1) // 2
        cdef double total
        for node in range(self.n_nodes - 1, -1, -1):
            if not self.nodes[node].right:
                leaf -= 1
                edges[node].share = weight[node if weight.shape[0] == self.n_nodes else leaf]
                edges[node].stop = node + 1
                continue
            left, right = node + 1, node + self.nodes[node].right
            edges[left].parent = edges[right].parent = node
            edges[node].stop = edges[right].stop
            edges[node].share = total = edges[left].share + edges[right].share
            edges[left].share = edges[left].share / total if total > 0 else 0.5
            edges[right].share = edges[right].share / total if total > 0 else 0.5
        edges[0].share = edges[0].before = 1
        edges[0].parent = edges[0].depth = edges[0].earlier = 0

    cdef int link_repeated_columns(self) except -1 nogil:
        """Sets `depth`, `earlier` and `before`, and finds the most distinct columns on any path."""
        cdef int32_t* replaced = <int32_t*>_room(&self.replaced_memory, self.n_nodes * sizeof(int32_t))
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
            edges[node].earlier = edges[earlier].depth
            edges[node].before = edges[earlier].before * edges[earlier].share
            n_columns += earlier == 0
            self.depth, self.most_columns = max(self.depth, edges[node].depth), max(self.most_columns, n_columns)
        return 0

    cdef inline Py_ssize_t column_above(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[self.edges[node].parent].question >> FLAG_BITS

    cdef int spell_out_leaves(self) except -1 nogil:
        """Fills `leaf_memory` with leaves by outputs."""
        cdef Py_ssize_t width = self.layout.leaf_values.width, node
        cdef size_t n_bytes = (self.n_nodes + 1) // 2 * width * sizeof(double)
        cdef double* values = <double*>memset(_room(&self.leaf_memory, n_bytes), 0, n_bytes)
        for node in range(self.n_nodes):
            if not self.nodes[node].right:
                self.layout.leaf_values.add(&self.nodes[node].entry, 1, values)
                values += width
        return 0

    cdef double choose_output(self, Py_ssize_t output) noexcept nogil:
        """Sets every `value`, and returns the tree's mean prediction of that output."""
        cdef const double* values = <double*>self.leaf_memory.data + output
        cdef double* means = <double*>self.scratch_memory.data  # of the subtrees that await their parent
        cdef Py_ssize_t node, left, right, leaf = (self.n_nodes + 1) // 2, n_waiting = 0
        cdef Edge* edges = self.edges
        for node in range(self.n_nodes - 1, -1, -1):
            if self.nodes[node].right:
                left, right = node + 1, node + self.nodes[node].right
                edges[node].value = (edges[left].value != 0) | (edges[right].value != 0)
                n_waiting -= 1
                means[n_waiting - 1] = edges[left].share * means[n_waiting] + edges[right].share * means[n_waiting - 1]
            else:
                leaf -= 1
                edges[node].value = means[n_waiting] = values[leaf * self.layout.leaf_values.width]
                n_waiting += 1
        return means[0]


cdef inline void* _room(Buffer* buffer, size_t n_bytes) except NULL nogil:
    buffer.size = 0
    return extend(buffer, n_bytes)
