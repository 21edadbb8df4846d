"""Grows one tree after another on a binned table in this process: parts and counts its rows for a Planner.

Threads share each split in one of two ways. In a tall table each keeps a shard of the rows, which it parts
and counts; the shards' histograms are then added up. In a wide one each counts all rows for its own columns.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from dtree.engine.bins cimport BinnedColumn, BinnedTable
from dtree.engine.boost_kernels cimport LOOK_AHEAD
from dtree.engine.cuts cimport Cut, Search, beats, settle
from dtree.engine.gradients cimport Gradients, first_row_of
from dtree.engine.histograms cimport Counter, Listener, fill_histogram, pays_to_skip
from dtree.engine.memory cimport address, allocate
from dtree.engine.planner cimport NONE, Bud, Planner, may_split, open_bud, part_by, try_on_bud
from dtree.engine.simd cimport active_kernels
from dtree.engine.team cimport Task, Team

cdef enum:
    # Leaves take turns to label about this many rows, whose labels stay in the cache meanwhile.
    LABELLED_ROWS = 1 << 15


cdef struct Part:
    # What one thread owns.
    Counter counter
    Search searches[2]
    int32_t first_column, stop_column
    int32_t* histogram  # of its shard
    int32_t* rows  # where its spans count from: shards lie apart, since counting reads past a span's end
    int32_t* spans  # per bud: the start and stop of its rows in the shard


@cython.final
cdef class HistogramGrower(Planner):
    """Takes `HistogramRules`. With `shards_rows` each thread keeps rows, and otherwise columns."""

    cdef Gradients gradients
    cdef Team team
    cdef readonly object leaves
    cdef int32_t n_shards
    cdef uint8_t[:, ::1] is_tried  # for each of two searches, by source column

    cdef Part* parts
    cdef int32_t** free_histograms
    cdef int32_t n_free
    cdef uint64_t* cells
    cdef int32_t* rows
    cdef int32_t* spare
    cdef int32_t* leaf_of

    # The tree and the step in progress.
    cdef bint skips_rows
    cdef int32_t parted, counted, derived  # buds, or NONE
    cdef int32_t searched[2]

    def __cinit__(self, BinnedTable table, Gradients gradients, rules, bint shards_rows):
        if gradients.n_rows != table.n_rows:
            raise ValueError("The gradients need one entry per row.")
        self.set_up(table, rules, table.n_rows)
        self.gradients, self.team = gradients, gradients.team
        self.is_tried = np.ones((2, table.n_sources), np.uint8)
        self.n_shards = self.team.size if shards_rows else 1

        self.cells = <uint64_t*>allocate(self.memory, sizeof(uint64_t) * table.n_rows)
        self.rows = <int32_t*>allocate(self.memory, sizeof(int32_t) * (table.n_rows + self.n_shards * LOOK_AHEAD))
        self.leaves = np.empty(table.n_rows, np.int32)
        self.spare = self.leaf_of = <int32_t*>address(self.leaves)  # free until the tree is whole
        cdef size_t histogram_bytes = sizeof(int32_t) * table.histogram_size
        self.n_free = max(min(self.max_leaves, rules.histogram_bytes // histogram_bytes), 1) + 2
        self.free_histograms = <int32_t**>allocate(self.memory, self.n_free * sizeof(void*))
        cdef int32_t* pool = <int32_t*>allocate(self.memory, self.n_free * histogram_bytes)
        for index in range(self.n_free):
            self.free_histograms[index] = pool + <Py_ssize_t>index * table.histogram_size
        self.parts = <Part*>allocate(self.memory, self.team.size * sizeof(Part))
        for index in range(self.team.size):
            self.equip(index)

    cdef int equip(self, Py_ssize_t index) except -1:
        cdef BinnedTable table = self.table
        cdef Part* part = self.parts + index
        cdef Py_ssize_t size = self.team.size, first = 0, stop = table.n_panels
        if self.n_shards > 1:
            part.histogram = <int32_t*>allocate(self.memory, sizeof(int32_t) * table.histogram_size)
            part.first_column = part.stop_column = self.parts[index - 1].stop_column if index else 0
            while part.stop_column < table.n_columns and (
                <Py_ssize_t>table.columns[part.stop_column].start * size < table.histogram_size * (index + 1)
            ):
                part.stop_column += 1
        else:
            first, stop = (stop * index + size - 1) // size, (stop * (index + 1) + size - 1) // size
            part.counter.on_counted = <Listener>_search_columns
            part.counter.owner, part.counter.part = <void*>self, index
            if first < stop:
                part.first_column = table.bytes[table.panels[first].first].first
                part.stop_column = table.bytes[table.panels[stop - 1].stop - 1].stop
        part.counter.columns, part.counter.bytes = table.columns, table.bytes
        part.counter.cell_of_row = self.cells
        part.counter.panels, part.counter.n_panels = table.panels + first, stop - first
        part.rows = self.rows + (index * LOOK_AHEAD if index < self.n_shards else 0)
        if index < self.n_shards:
            part.spans = <int32_t*>allocate(self.memory, 4 * sizeof(int32_t) * self.max_leaves)
            part.spans[0] = first_row_of(index, self.n_shards, table.n_rows)
            part.spans[1] = first_row_of(index + 1, self.n_shards, table.n_rows)
        else:
            part.spans = self.parts[0].spans
        return 0

    def grow(self, uint64_t seed, double min_hessian):
        """Grows a tree on the weighed gradients, and returns its draft. `leaves` gets each row's node."""
        self.start_tree(seed, self.gradients.magnitudes, self.gradients.total_weight, min_hessian)
        with nogil:
            self.team.run(<Task>_start_rows, <void*>self)
            self.plan()
            while self.by_gain.size:
                self.release(self.buds + self.by_gain.pop())
        arrays = self.take_draft()
        with nogil:
            self.team.run(<Task>_label_rows, <void*>self)
        return arrays

    cdef void examine_root(self) noexcept nogil:
        self.examine(NONE, 0, NONE)
        self.skips_rows = pays_to_skip(self.buds[0].totals.n_rows, self.table.n_rows)  # the next root too

    cdef void examine_children(self, int32_t parent, int32_t small, int32_t large) noexcept nogil:
        cdef Bud* bud = self.buds + parent
        if not may_split(self, large):
            self.release(bud)
            self.examine(parent, NONE, NONE)
        elif bud.histogram:
            self.buds[large].histogram, bud.histogram = bud.histogram, NULL
            self.examine(parent, small, large)
        else:
            self.examine(parent, small, NONE)
            self.examine(NONE, large, NONE)

    cdef void examine(self, int32_t parted, int32_t counted, int32_t derived) noexcept nogil:
        """Parts one bud's rows, counts a second's, takes those from a third's, and searches the last two."""
        cdef int which
        self.parted, self.counted, self.derived = parted, counted, derived
        if counted != NONE:
            self.n_free -= 1
            self.buds[counted].histogram = self.free_histograms[self.n_free]
        if self.n_shards > 1:
            self.team.run(<Task>_serve_shard, <void*>self)
        elif parted != NONE:
            self.part_rows(self.parts)
        if counted == NONE:
            return
        self.searched[0] = counted if counted == 0 or may_split(self, counted) else NONE
        self.searched[1] = derived
        if not self.chooser.chooses_all:
            for which in range(2):
                if self.searched[which] != NONE:
                    self.choose_columns(self.searched[which], &self.is_tried[which, 0])
        self.team.run(<Task>_serve_columns, <void*>self)
        for which in range(2):
            if self.searched[which] != NONE:
                self.conclude(self.searched[which], which)
            elif which == 0:
                self.release(self.buds + counted)

    cdef void conclude(self, int32_t index, int which) noexcept nogil:
        """Takes the best of the threads' cuts, and keeps the histogram if the bud may yet split."""
        cdef const Cut* best = &self.parts[0].searches[which].best
        cdef const Cut* other
        cdef int part
        for part in range(1, self.team.size):
            other = &self.parts[part].searches[which].best
            if other.column and beats(other.score, other.column, best):
                best = other
        if not self.offer(index, best) or self.n_free < 2:
            self.release(self.buds + index)

    cdef inline void release(self, Bud* bud) noexcept nogil:
        if bud.histogram:
            self.free_histograms[self.n_free], bud.histogram = bud.histogram, NULL
            self.n_free += 1

    cdef void part_rows(self, Part* part) noexcept nogil:
        cdef const Bud* bud = self.buds + self.parted
        cdef int32_t start = part.spans[2 * self.parted], stop = part.spans[2 * self.parted + 1]
        cdef int32_t* spans = part.spans + 2 * bud.first_child
        spans[0], spans[3] = start, stop
        spans[1] = spans[2] = start + part_by(&bud.cut, part.rows + start, stop - start, self.spare + start)

    cdef inline void count_rows(self, Part* part, int32_t* histogram) noexcept nogil:
        cdef const int32_t* span = part.spans + 2 * self.counted
        part.counter.skips_rows = self.skips_rows
        fill_histogram(&part.counter, part.rows + span[0], span[1] - span[0], histogram)


cdef void _start_rows(HistogramGrower self, int index) noexcept nogil:
    cdef int32_t row, first = self.gradients.first(index), stop = self.gradients.first(index + 1)
    cdef int32_t* rows = self.parts[index].rows
    active_kernels().boost.round_rows(
        &self.rounding, self.gradients.pull_of, self.gradients.hessian_of, self.gradients.weight_of,
        first, stop, self.cells,
    )
    for row in range(first, stop):
        rows[row] = row


cdef void _serve_shard(HistogramGrower self, int index) noexcept nogil:
    cdef Part* part = self.parts + index
    if self.parted != NONE:
        self.part_rows(part)
    if self.counted != NONE:
        self.count_rows(part, part.histogram if index else self.buds[self.counted].histogram)


cdef void _serve_columns(HistogramGrower self, int index) noexcept nogil:
    cdef Part* part = self.parts + index
    cdef int which
    if self.n_shards > 1:
        _search_columns(self, index, part.first_column, part.stop_column)
    elif part.counter.n_panels:
        self.count_rows(part, self.buds[self.counted].histogram)
    for which in range(2):
        if self.searched[which] != NONE:
            settle(&part.searches[which])
    if index == 0 and self.counted == 0:
        self.buds[0].totals = part.searches[0].judge.node


cdef void _search_columns(HistogramGrower self, int index, int32_t first, int32_t stop) noexcept nogil:
    """Completes some columns of the histograms, and tries their cuts."""
    cdef Part* part = self.parts + index
    cdef int32_t* counted = self.buds[self.counted].histogram
    cdef const BinnedColumn* column
    cdef int32_t place, shard, which
    for place in range(first, stop):
        column = self.table.columns + place
        for shard in range(1, self.n_shards):
            active_kernels().boost.add_planes(
                self.parts[shard].histogram + column.start, 3 * column.pitch, counted + column.start
            )
        if self.derived != NONE:
            active_kernels().boost.subtract_planes(
                counted + column.start, 3 * column.pitch, self.buds[self.derived].histogram + column.start
            )
        for which in range(2):
            if self.searched[which] == NONE:
                continue
            if place == part.first_column:
                open_bud(self, self.searched[which], column, &part.searches[which])
            if self.is_tried[which, column.source]:
                try_on_bud(self, self.searched[which], column, &part.searches[which])


cdef void _label_rows(HistogramGrower self, int index) noexcept nogil:
    if index >= self.n_shards:
        return
    cdef const int32_t* spans = self.parts[index].spans
    cdef const int32_t* rows = self.parts[index].rows
    cdef int32_t* leaf_of = self.leaf_of
    cdef Py_ssize_t n_turns = (spans[1] - spans[0]) // LABELLED_ROWS + 1, turn, bud, start, size, place, stop
    cdef int32_t number
    for turn in range(n_turns):
        for bud in range(self.n_buds):
            if not self.buds[bud].first_child:
                number, start, size = self.buds[bud].number, spans[2 * bud], spans[2 * bud + 1] - spans[2 * bud]
                stop = start + size * (turn + 1) // n_turns
                for place in range(start + size * turn // n_turns, stop):
                    leaf_of[rows[place]] = number
