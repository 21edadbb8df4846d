"""Predicts rows again with one value swapped, from the first node where that changes their way.

Until that node a row's walk is the same, and often there is no such node. So each row walks each tree once,
and notes a *fork* wherever a swapped value first disagrees with its own. The prediction kernels then finish
the forks a column at a time, on copies of the rows that hold the swapped values.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t

from dtree.engine.memory cimport address
from dtree.engine.resume_copies cimport Copies
from dtree.engine.walk cimport Chunk, Layout, Span
from dtree.engine.walk_kernels cimport (
    FLAG_BITS, MAX_WALKS, MISSING_LEFT, ON_LEVELS, LevelSet, PlainNode, Walks,
)
from dtree.engine.walk_leaves cimport NOTHING, LeafValues
from dtree.engine.walk_plain cimport PlainLayout


cdef extern from "walk.h" nogil:
    uint32_t level_set_has(LevelSet levels, const uint32_t* pool, uint32_t level)


# A row's swaps of one column are the bits of a word.
MOST_SWAPS = 32


cdef struct Fork:
    uint32_t node, row
    uint32_t swaps  # those that leave the row's way for this node


cdef struct Cell:
    # One row in one swapped column: sets of its swaps.
    uint32_t missing, forked


def renumbering(Layout layout):
    """For each node of the plain layout, its number in `layout`."""
    numbers = np.empty(layout.n_nodes, np.uint32)
    cdef uint32_t[::1] number_of = numbers
    cdef uint32_t node
    for node in range(layout.n_nodes):
        number_of[layout.to_preorder(node)] = node
    return numbers


@cython.final
cdef class Resumer:
    """Sums the trees' predictions for one block of rows, as they are and with each swap."""

    cdef PlainLayout plain
    cdef Layout layout
    cdef LeafValues leaf_values
    cdef const uint32_t[::1] number_of
    cdef Copies copies
    cdef const double[:, ::1] own
    cdef const double[:, :, ::1] swapped
    cdef int32_t[::1] place_of  # per column: its place among the swapped ones, or -1
    cdef Py_ssize_t n_rows, n_places, n_swaps
    cdef double[:, :, :, :] changes

    # The open tree.
    cdef Py_ssize_t first_score
    cdef list memory
    cdef Cell* cells
    cdef Fork* forks  # each swapped column has room for `most_forks`
    cdef Py_ssize_t most_forks
    cdef Py_ssize_t[::1] n_forks
    cdef uint32_t[::1] open_rows, open_nodes
    cdef uint32_t[::1] entries  # per row: that of its own leaf

    def __cinit__(self, PlainLayout plain, number_of, Copies copies):
        """`number_of` is the `renumbering` of the layout that the copies are for."""
        self.plain, self.layout, self.leaf_values = plain, copies.layout, plain.leaf_values
        self.number_of, self.copies, self.own, self.swapped = number_of, copies, copies.own, copies.swapped
        self.n_rows, self.n_places, self.n_swaps = copies.swapped.shape
        if self.n_swaps > MOST_SWAPS or not plain.n_nodes == self.layout.n_nodes == len(number_of):
            raise ValueError("There are too many swaps, or the layouts do not match.")
        place_of = np.full(plain.n_columns, -1, np.int32)
        place_of[copies.columns] = np.arange(self.n_places)
        self.place_of = place_of

        cells = np.zeros((self.n_rows * self.n_places + 1, 2), np.uint32)
        at_rows, swaps = np.divmod(np.flatnonzero(np.isnan(copies.swapped)), self.n_swaps)
        cells[:, 0] = np.bincount(at_rows, 1 << swaps.astype(np.int64), len(cells))
        self.most_forks = self.n_rows * self.n_swaps + 1
        self.memory = [cells, np.empty((self.n_places * self.most_forks + 1) * sizeof(Fork), np.uint8)]
        self.cells, self.forks = <Cell*>address(cells), <Fork*>address(self.memory[1])
        self.n_forks = np.zeros(self.n_places, np.intp)
        self.open_rows, self.open_nodes, self.entries = np.zeros((3, self.n_rows + 1), np.uint32)

    def add_up(self, double[:, ::1] totals, changes, const uint8_t[:, :] held_out):
        """Adds to `totals`, rows by scores, and to `changes`, swapped columns by swaps by rows by scores.

        Where there are more scores than a tree predicts, the trees take turns to feed them.
        `held_out` is None, or has a row of little-endian bits per tree, which say where it counts.
        """
        cdef Py_ssize_t tree, row, place, n_open, width = self.leaf_values.width, n_scores = totals.shape[1]
        cdef Py_ssize_t n_trees = self.plain.n_trees
        cdef bint counts_all = held_out is None
        if (
            totals.shape[0] != self.n_rows or n_scores < width or n_scores % width
            or changes.shape != (self.n_places, self.n_swaps, self.n_rows, n_scores)
            or (changes.size and not changes[0, 0].flags.c_contiguous)
            or not counts_all and (held_out.shape[0] < n_trees or 8 * held_out.shape[1] < self.n_rows)
        ):
            raise ValueError("The outputs do not match the trees and rows.")
        self.changes = changes
        with nogil:
            for tree in range(n_trees):
                n_open, self.first_score = 0, tree * width % n_scores
                for row in range(self.n_rows):
                    self.open_rows[n_open], self.open_nodes[n_open] = row, self.plain.roots[tree]
                    self.entries[row] = NOTHING
                    n_open += 1 if counts_all else held_out[tree, row // 8] >> row % 8 & 1
                while n_open:
                    n_open = self.step_down(n_open)
                for row in range(self.n_rows):
                    _move(self.leaf_values, NOTHING, self.entries[row], &totals[row, self.first_score])
                self.layout.fetch(Span(tree, 1), self.n_rows * self.n_swaps)
                for place in range(self.n_places):
                    self.finish_forks(place)

    cdef Py_ssize_t step_down(self, Py_ssize_t n_open) noexcept nogil:
        """Takes each open row one node further, and notes its forks. Returns how many stay open."""
        cdef const PlainNode* nodes = self.plain.nodes
        cdef const uint32_t* pool = &self.plain.level_pool[0]
        cdef const double* own = &self.own[0, 0]
        cdef const double* swapped = &self.swapped[0, 0, 0]
        cdef const int32_t* place_of = &self.place_of[0]
        cdef uint32_t* open_rows = &self.open_rows[0]
        cdef uint32_t* open_nodes = &self.open_nodes[0]
        cdef uint32_t* entries = &self.entries[0]
        cdef Py_ssize_t* n_forks = &self.n_forks[0]
        cdef Cell* cells = self.cells
        cdef Fork* forks = self.forks
        cdef Py_ssize_t n_columns = self.plain.n_columns, n_places = self.n_places, n_swaps = self.n_swaps
        cdef Py_ssize_t most_forks = self.most_forks, walk, kept = 0, place, cell
        cdef uint32_t every_swap = (1ULL << n_swaps) - 1, row, at, goes_right, swaps
        cdef const double* value
        cdef PlainNode node
        for walk in range(n_open):
            row, at = open_rows[walk], open_nodes[walk]
            node = nodes[at]
            if not node.right:
                entries[row] = node.entry
                continue
            value = own + row * n_columns + (node.question >> FLAG_BITS)
            goes_right = _which_go_right(&node, pool, value, 1, value[0] != value[0])
            open_rows[kept], open_nodes[kept] = row, at + 1 + ((node.right - 1) & -goes_right)
            kept += 1
            place = place_of[node.question >> FLAG_BITS]
            if place >= 0:
                cell = row * n_places + place
                swaps = _which_go_right(&node, pool, swapped + cell * n_swaps, n_swaps, cells[cell].missing)
                swaps = (swaps ^ -goes_right) & every_swap & ~cells[cell].forked
                cells[cell].forked |= swaps
                at += 1 + ((node.right - 1) & (goes_right - 1))
                forks[place * most_forks + n_forks[place]] = Fork(at, row, swaps)
                n_forks[place] += swaps != 0
        return kept

    cdef void finish_forks(self, Py_ssize_t place) noexcept nogil:
        """Walks the forks of one column, as many at a time as the kernels take."""
        cdef Fork* fork = self.forks + place * self.most_forks
        cdef Fork* stop = fork + self.n_forks[place]
        cdef uint32_t n_swaps = self.n_swaps, size, swap, node, row, swaps
        cdef uint32_t[MAX_WALKS + 1] rows, numbers
        cdef Walks walks
        self.n_forks[place] = 0
        while fork < stop:
            size = 0
            while fork < stop and size + n_swaps <= MAX_WALKS:
                node, row, swaps = self.number_of[fork.node], fork.row, fork.swaps
                self.cells[row * self.n_places + place].forked = 0
                for swap in range(n_swaps):
                    walks.node[size], rows[size], numbers[size] = node, row, swap
                    size += swaps >> swap & 1
                fork += 1
            walks.size = size
            self.copies.locate(&walks, rows, numbers)
            self.copies.exchange(place, &walks)
            self.layout.descend(&self.copies.block, Chunk(Span(0, 1), Span(0, 1)), &walks)
            self.copies.exchange(place, &walks)
            self.layout.to_entries(walks.node, size)
            self.settle(place, &walks, rows, numbers)

    cdef inline void settle(
        self, Py_ssize_t place, const Walks* walks, const uint32_t* rows, const uint32_t* swaps
    ) noexcept nogil:
        """For each walk, replaces the prediction of its row's own leaf by that of the entry it reached."""
        cdef const uint32_t* entries = &self.entries[0]
        cdef uint32_t[MAX_WALKS + 1] changed
        cdef uint32_t walk, n_changed = 0, i
        cdef double* changes
        for walk in range(walks.size):  # pure leaves of one class share their entry
            changed[n_changed] = walk
            n_changed += walks.node[walk] != entries[rows[walk]]
        for i in range(n_changed):
            walk = changed[i]
            changes = &self.changes[place, swaps[walk], rows[walk], self.first_score]
            _move(self.leaf_values, entries[rows[walk]], walks.node[walk], changes)


cdef inline uint32_t _which_go_right(
    const PlainNode* node, const uint32_t* pool, const double* values, Py_ssize_t size, uint32_t missing
) noexcept nogil:
    """A bit per value. `missing` has the bits of those that are NaN."""
    cdef uint32_t bits = 0, missing_right = (node.question & MISSING_LEFT) - 1, level
    cdef Py_ssize_t i
    if node.question & ON_LEVELS:
        for i in range(size):
            level = <int32_t>values[i] if 0 <= values[i] < INT32_MAX else INT32_MAX
            bits |= (level_set_has(node.levels, pool, level) ^ missing_right & 1) << i
        return bits
    for i in range(size - 1, -1, -1):
        bits += bits + (values[i] > node.threshold)
    return bits | missing & missing_right


cdef inline void _move(LeafValues leaves, size_t old, size_t new, double* totals) noexcept nogil:
    cdef Py_ssize_t i, width = leaves.width
    cdef const double* values = &leaves.values[0]
    if not leaves.is_dense:
        _add_shares(leaves, old, -1, totals)
        _add_shares(leaves, new, 1, totals)
    elif width == 1:
        totals[0] += values[new] - values[old]
    else:
        for i in range(width):
            totals[i] += values[new * width + i] - values[old * width + i]


cdef inline void _add_shares(LeafValues leaves, Py_ssize_t entry, double sign, double* totals) noexcept nogil:
    cdef Py_ssize_t i
    if NOTHING < entry <= leaves.n_pure:
        totals[entry - 1] += sign
    else:
        for i in range(leaves.starts[entry], leaves.starts[entry + 1]):
            totals[leaves.classes[i]] += sign * leaves.values[i]
