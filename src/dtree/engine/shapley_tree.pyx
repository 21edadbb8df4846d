"""Prepares one tree at a time for the Shapley kernel, and runs tiles of rows through it."""

from functools import cache

import numpy as np

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.arrays cimport Doubles, Ints, doubles_of, ints_of
from dtree.engine.buffer cimport Buffer, extend
from dtree.engine.shapley_kernels cimport SHAPLEY_PADDING, SHAPLEY_ROWS, Edge, Game, shapley_scratch_size
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk_kernels cimport CACHE_LINE, FLAG_BITS, PlainNode
from dtree.engine.walk_plain cimport PlainLayout

TILE_ROWS, PADDING = SHAPLEY_ROWS, SHAPLEY_PADDING


cdef struct Share:
    # What one leaf predicts of one output, if not zero.
    double value
    int32_t node


@cache
def _quadrature(n_points):
    """The points and then the weights of the Gauss-Legendre rule on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.concatenate([(points + 1) / 2, weights / 2])


def keep_asked_columns(PlainLayout layout):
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
    """One thread's workspace for a layout, and the trees that it was derived from."""

    cdef PlainLayout layout
    cdef object trees
    cdef const Py_ssize_t[::1] outputs
    cdef int32_t[::1] latest  # per column: the node on the current path just below its latest split, or 0
    cdef Buffer edge_memory, replaced_memory, share_memory, start_memory, scratch_memory
    cdef const PlainNode* nodes
    cdef Edge* edges
    cdef Share* shares
    cdef Py_ssize_t* starts  # of each output's shares, and lastly the end
    cdef Py_ssize_t n_nodes, depth, most_columns

    def __init__(self, PlainLayout layout, trees, outputs):
        if not 0 <= min(outputs) <= max(outputs) < layout.width:
            raise ValueError("The trees have no such output.")
        self.layout, self.trees, self.outputs = layout, trees, np.array(outputs, np.intp)
        self.latest = np.zeros(layout.n_columns, np.int32)

    def __dealloc__(self):
        free(self.edge_memory.data)
        free(self.replaced_memory.data)
        free(self.share_memory.data)
        free(self.start_memory.data)
        free(self.scratch_memory.data)

    def add(
        self, indices, const double[:, :, ::1] tiles, Py_ssize_t n_rows, double[::1] base,
        double[:, :, :, ::1] credit,
    ):
        """Adds some trees' means to `base`, and their Shapley values to `credit`.

        `tiles` is tiles by columns by rows. `credit` has that shape for each output.
        """
        cdef Py_ssize_t pitch = tiles.shape[2], index, tile, place, output
        if (
            pitch % SHAPLEY_PADDING or n_rows > tiles.shape[0] * pitch or tiles.shape[1] != self.layout.n_columns
            or not base.shape[0] == credit.shape[0] == self.outputs.shape[0]
            or (credit.shape[1], credit.shape[2], credit.shape[3]) != (tiles.shape[0], tiles.shape[1], pitch)
        ):
            raise ValueError("The arrays do not match the trees and the rows.")
        cdef Game game
        for index in indices:
            self.prepare(index, pitch, &game)
            with nogil:
                for place in range(self.outputs.shape[0]):
                    output = self.outputs[place]
                    base[place] += self.mark(output)
                    if self.n_nodes > 1 and self.edges[0].value != 0:
                        for tile in range((n_rows + pitch - 1) // pitch):
                            active_kernels().shapley.add_shapley(
                                &game, &tiles[tile, 0, 0], min(pitch, n_rows - tile * pitch),
                                &credit[place, tile, 0, 0],
                            )
                    self.unmark(output)

    cdef int prepare(self, Py_ssize_t index, Py_ssize_t pitch, Game* game) except -1:
        if not 0 <= index < self.layout.n_trees:
            raise ValueError("There is no such tree.")
        self.nodes = self.layout.nodes + self.layout.roots[index]
        self.n_nodes = self.layout.roots[index + 1] - self.layout.roots[index]
        summaries = self.trees[index].summaries
        cdef Doubles weight = doubles_of(summaries.weight), values = doubles_of(summaries.values)
        cdef Ints counts = Ints(NULL, 0), classes = counts
        if summaries.classes is not None:
            counts, classes = ints_of(summaries.class_counts), ints_of(summaries.classes)
        if weight.size not in (self.n_nodes, (self.n_nodes + 1) // 2):
            raise ValueError("The tree does not match the layout.")
        with nogil:
            self.edges = <Edge*>_room(&self.edge_memory, self.n_nodes * sizeof(Edge))
            self.weigh_edges(weight)
            self.link_repeated_columns()
            self.sort_shares(values, counts, classes, weight.size == self.n_nodes)

        cdef Doubles rule = doubles_of(_quadrature(max(1, (self.most_columns + 1) // 2)))  # which the cache keeps
        cdef size_t n_points = rule.size // 2, scratch_size = shapley_scratch_size(self.depth, n_points, pitch)
        game[0] = Game(
            self.nodes, &self.layout.level_pool[0], self.edges, n_points, rule.at, rule.at + n_points, pitch,
            <double*>_room(&self.scratch_memory, scratch_size * sizeof(double) + CACHE_LINE),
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
            edges[node].reach = edges[edges[node].parent].reach * edges[node].share
            edges[node].earlier = edges[earlier].depth
            edges[node].before = edges[earlier].before * edges[earlier].share
            n_columns += earlier == 0
            self.depth, self.most_columns = max(self.depth, edges[node].depth), max(self.most_columns, n_columns)
        return 0

    cdef inline Py_ssize_t column_above(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[self.edges[node].parent].question >> FLAG_BITS

    cdef int sort_shares(self, Doubles values, Ints counts, Ints classes, bint by_node) except -1 nogil:
        """Lists the leaves by output, so that a class costs only as much as the leaves that hold it."""
        cdef Py_ssize_t width = self.layout.width, node, index, first, stop, summary, output
        cdef Py_ssize_t n_bytes = (width + 2) * sizeof(Py_ssize_t)
        self.starts = <Py_ssize_t*>memset(_room(&self.start_memory, n_bytes), 0, n_bytes)
        self.shares = <Share*>_room(&self.share_memory, values.size * sizeof(Share))
        cdef int is_counting
        for is_counting in range(1, -1, -1):
            summary = stop = 0
            for node in range(self.n_nodes):
                if self.nodes[node].right and not by_node:
                    continue
                first, stop = stop, stop + (counts.at[summary] if counts.at else width)
                summary += 1
                for index in range(first, first if self.nodes[node].right else stop):
                    if values.at[index] != 0:
                        output = classes.at[index] if counts.at else index - first
                        if not is_counting:
                            self.shares[self.starts[output + 1]] = Share(values.at[index], node)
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


cdef inline void* _room(Buffer* buffer, size_t n_bytes) except NULL nogil:
    buffer.size = 0
    return extend(buffer, n_bytes)
