"""Grows one tree after another on a binned table, best first.

Threads share each split in one of two ways. In a tall table each keeps a shard of the rows, which it parts
and counts; the shards' histograms are then added up. In a wide one each counts all rows for its own columns.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, floor, frexp, isfinite, ldexp
from libc.stdint cimport INT32_MAX, int8_t, int32_t, uint8_t, uint64_t

from dtree.engine.bins cimport BinnedColumn, BinnedTable
from dtree.engine.boost_kernels cimport (
    BLOCK_ROWS, HESSIAN_BITS, LOOK_AHEAD, MAX_BINS, PULL_BITS, Judge, Magnitudes, Rounding, Totals,
    minus, totals_at,
)
from dtree.engine.buffer cimport extend
from dtree.engine.column_choice cimport ColumnChooser
from dtree.engine.cuts cimport Cut, Search, beats, level_goes_left, open_search, settle, step_of, try_column
from dtree.engine.draft cimport (
    COLUMN, IMPURITY, LEAF, LEVEL_COUNTS, LEVELS, MISSING_LEFT, N_ROWS, THRESHOLD, VALUES, Draft,
)
from dtree.engine.gradients cimport Gradients, first_row_of
from dtree.engine.heap cimport Heap
from dtree.engine.histograms cimport Counter, Listener, fill_histogram
from dtree.engine.simd cimport active_kernels
from dtree.engine.stream cimport next_word
from dtree.engine.team cimport Task, Team
from dtree.engine.walk cimport address

cdef enum:
    NONE = -1
    # With fewer units in the average row's pull or hessian, rounding to the nearest would bias the sums.
    FINE_UNITS = 64
    SPLITS_PER_SIGNAL_CHECK = 64
    CACHE_LINE = 64

# Unless more than this share of the rows have weight, the others are dropped before counting.
cdef double MOSTLY = 0.85
# Far above any sum of hessians, and still safe to square in float32.
cdef double MOST_L2 = 2.0 ** 60
# A split must explain this many times the variance that rounding gives one row.
cdef double ROUNDING_MARGIN = 4


cdef struct Bud:
    Totals totals
    int32_t parent, first_child, depth, number  # `number` counts in preorder
    int32_t* histogram
    double lowest, highest  # bounds on its step
    double gain
    Cut cut


cdef struct Part:
    # What one thread owns.
    Counter counter
    Search searches[2]
    int32_t first_column, stop_column
    int32_t* histogram  # of its shard
    int32_t* spans  # per bud: the start and stop of its rows in the shard


@cython.final
cdef class HistogramGrower:
    """Takes `HistogramRules`. With `shards_rows` each thread keeps rows, and otherwise columns."""

    cdef BinnedTable table
    cdef Gradients gradients
    cdef Team team
    cdef Draft draft
    cdef Heap by_gain
    cdef list memory
    cdef readonly object leaves

    cdef int32_t max_leaves, max_depth, n_shards
    cdef double l2
    cdef const int8_t[::1] directions
    cdef ColumnChooser chooser
    cdef uint8_t[:, ::1] is_tried  # for each of two searches, by source column

    cdef Part* parts
    cdef Bud* buds
    cdef int32_t** free_histograms
    cdef int32_t n_buds, n_free
    cdef uint64_t* cells
    cdef int32_t* rows
    cdef int32_t* spare
    cdef int32_t* leaf_of

    # The tree and the step in progress.
    cdef Rounding rounding
    cdef Judge judge
    cdef bint skips_rows
    cdef uint64_t stream
    cdef int32_t parted, counted, derived  # buds, or NONE
    cdef int32_t searched[2]

    def __cinit__(self, BinnedTable table, Gradients gradients, rules, bint shards_rows):
        if gradients.n_rows != table.n_rows:
            raise ValueError("The gradients need one entry per row.")
        self.table, self.gradients, self.team = table, gradients, gradients.team
        self.draft, self.memory = Draft(), []
        self.max_leaves = max(min(rules.max_leaves, table.n_rows // rules.min_rows_leaf), 1)
        self.max_depth, self.l2 = rules.max_depth, rules.l2
        self.judge.min_rows = min(rules.min_rows_leaf, table.n_rows)
        self.judge.is_bounded = rules.monotonic is not None
        self.directions = rules.monotonic if self.judge.is_bounded else np.zeros(table.n_sources, np.int8)
        if self.directions.shape[0] != table.n_sources:
            raise ValueError("The constraints need one entry per column.")
        self.chooser = ColumnChooser(rules, table.n_sources)
        self.is_tried = np.ones((2, table.n_sources), np.uint8)
        self.n_shards = self.team.size if shards_rows else 1

        self.by_gain = Heap(self.max_leaves)
        self.buds = <Bud*>self.allocate(2 * sizeof(Bud) * self.max_leaves)
        self.cells = <uint64_t*>self.allocate(sizeof(uint64_t) * table.n_rows)
        self.rows = <int32_t*>self.allocate(sizeof(int32_t) * (table.n_rows + LOOK_AHEAD))
        self.leaves = np.empty(table.n_rows, np.int32)
        self.spare = self.leaf_of = <int32_t*>address(self.leaves)  # free until the tree is whole
        cdef size_t histogram_bytes = sizeof(int32_t) * table.histogram_size
        self.n_free = max(min(self.max_leaves, rules.histogram_bytes // histogram_bytes), 1) + 2
        self.free_histograms = <int32_t**>self.allocate(self.n_free * sizeof(void*))
        cdef int32_t* pool = <int32_t*>self.allocate(self.n_free * histogram_bytes)
        for index in range(self.n_free):
            self.free_histograms[index] = pool + <Py_ssize_t>index * table.histogram_size
        self.parts = <Part*>self.allocate(self.team.size * sizeof(Part))
        for index in range(self.team.size):
            self.equip(index)
            for which in range(2):
                self.parts[index].searches[which].most_cuts = rules.most_cuts
                self.parts[index].searches[which].jitter = rules.jitter

    cdef void* allocate(self, size_t n_bytes) except NULL:
        """Zeros, at the start of a cache line. Pages that stay untouched take no memory."""
        self.memory.append(np.zeros(n_bytes + CACHE_LINE, np.uint8))
        cdef char* start = <char*>address(self.memory[len(self.memory) - 1])
        return start + (-<size_t>start) % CACHE_LINE

    cdef int equip(self, Py_ssize_t index) except -1:
        cdef BinnedTable table = self.table
        cdef Part* part = self.parts + index
        cdef Py_ssize_t size = self.team.size, first = 0, stop = table.n_panels
        if self.n_shards > 1:
            part.histogram = <int32_t*>self.allocate(sizeof(int32_t) * table.histogram_size)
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
        if index < self.n_shards:
            part.spans = <int32_t*>self.allocate(4 * sizeof(int32_t) * self.max_leaves)
            part.spans[0] = first_row_of(index, self.n_shards, table.n_rows)
            part.spans[1] = first_row_of(index + 1, self.n_shards, table.n_rows)
        else:
            part.spans = self.parts[0].spans
        return 0

    def grow(self, uint64_t seed, double min_hessian):
        """Grows a tree on the weighed gradients, and leaves each row's node number in `leaves`.

        Returns the arrays of a draft. Every node has its number of rows, as `impurity` the gain of the splits
        from it down, and under monotonic constraints, as `values`, the two bounds on its step.
        """
        self.stream = seed
        self.choose_units(min_hessian)
        cdef int32_t n_leaves = 1
        with nogil:
            self.team.run(<Task>_start_rows, <void*>self)
            self.n_buds = 1
            self.buds[0].parent, self.buds[0].first_child = NONE, 0
            self.buds[0].lowest, self.buds[0].highest = -INFINITY, INFINITY
            self.examine(NONE, 0, NONE)
            self.skips_rows = self.buds[0].totals.n_rows < MOSTLY * self.table.n_rows  # the next root too
            while self.by_gain.size and n_leaves < self.max_leaves:
                n_leaves += 1
                self.split(self.by_gain.pop(), n_leaves < self.max_leaves)
                if n_leaves % SPLITS_PER_SIGNAL_CHECK == 0:
                    with gil:
                        PyErr_CheckSignals()
            while self.by_gain.size:
                self.release(self.buds + self.by_gain.pop())
        self.draft_buds()
        with nogil:
            self.team.run(<Task>_label_rows, <void*>self)
        return self.draft.take()

    cdef void choose_units(self, double min_hessian) noexcept:
        cdef Magnitudes sizes = self.gradients.magnitudes
        cdef double pull_scale = _scale(sizes.pull, sizes.largest_pull, PULL_BITS - 1)
        cdef double hessian_scale = _scale(sizes.hessian, sizes.largest_hessian, HESSIAN_BITS)
        cdef double n_rows = self.table.n_rows
        cdef bint is_fine = min(sizes.pull * pull_scale, sizes.hessian * hessian_scale) >= FINE_UNITS * n_rows
        self.rounding = Rounding(pull_scale, hessian_scale, 0 if is_fine else next_word(&self.stream) | 1)
        self.judge.l2 = min(self.l2 * hessian_scale, MOST_L2)
        self.judge.min_hessian = <int32_t>min(min_hessian * hessian_scale + 1, <double>INT32_MAX)
        cdef double noise = sizes.squared_pull * pull_scale * pull_scale / (sizes.hessian * hessian_scale)
        noise = noise if isfinite(noise) else 0
        cdef int index
        for index in range(self.team.size):
            self.parts[index].searches[0].noise = self.parts[index].searches[1].noise = noise

    cdef void split(self, int32_t parent, bint may_go_on) noexcept nogil:
        cdef Bud* bud = self.buds + parent
        cdef Bud* children = self.buds + self.n_buds
        cdef int side
        bud.first_child = self.n_buds
        self.n_buds += 2
        children[0].totals, children[1].totals = bud.cut.left, minus(bud.totals, bud.cut.left)
        for side in range(2):
            children[side].parent, children[side].first_child, children[side].histogram = parent, 0, NULL
            children[side].depth = bud.depth + 1 if may_go_on else self.max_depth
            children[side].lowest, children[side].highest = bud.lowest, bud.highest
        cdef int direction = self.directions[bud.cut.column.source]
        if direction:
            children[direction < 0].highest = children[direction > 0].lowest = (
                self.step(bud, children[0].totals) + self.step(bud, children[1].totals)
            ) / 2

        side = children[1].totals.n_rows < children[0].totals.n_rows
        cdef int32_t small = bud.first_child + side, large = bud.first_child + 1 - side
        if not self.may_split(large):
            self.release(bud)
            self.examine(parent, NONE, NONE)
        elif bud.histogram:
            self.buds[large].histogram, bud.histogram = bud.histogram, NULL
            self.examine(parent, small, large)
        else:
            self.examine(parent, small, NONE)
            self.examine(NONE, large, NONE)

    cdef inline bint may_split(self, int32_t index) noexcept nogil:
        cdef const Bud* bud = self.buds + index
        return bud.depth < self.max_depth and bud.totals.n_rows // 2 >= self.judge.min_rows

    cdef inline double step(self, const Bud* bud, Totals totals) noexcept nogil:
        return step_of(totals, self.judge.l2, bud.lowest, bud.highest)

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
        self.searched[0] = counted if counted == 0 or self.may_split(counted) else NONE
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

    cdef void choose_columns(self, int32_t index, uint8_t* is_tried) noexcept nogil:
        """The draw depends on no other bud."""
        cdef int32_t above = self.buds[index].parent
        self.chooser.start()
        while above != NONE:
            self.chooser.passed(self.buds[above].cut.column.source)
            above = self.buds[above].parent
        self.chooser.choose(self.stream + index, is_tried)

    cdef void conclude(self, int32_t index, int which) noexcept nogil:
        """Takes the best of the threads' cuts, and queues the bud if that gains anything."""
        cdef Bud* bud = self.buds + index
        cdef const Cut* best = &self.parts[0].searches[which].best
        cdef const Cut* other
        cdef int part
        for part in range(1, self.team.size):
            other = &self.parts[part].searches[which].best
            if other.column and beats(other.score, other.column, best):
                best = other
        bud.cut = best[0]
        bud.gain = self.gain(bud) if best.column else 0
        if bud.gain > 0:
            self.by_gain.push(best.handicap - bud.gain, index)
        if not bud.gain > 0 or self.n_free < 2:
            self.release(bud)

    cdef double gain(self, const Bud* bud) noexcept nogil:
        """In float64, and zero if rounding could explain it."""
        cdef Totals node = bud.totals, left = bud.cut.left, right = minus(node, left)
        cdef double slope = <double>node.pull / node.hessian, excess = left.pull - slope * left.hessian
        cdef double rounding = (1 + slope * slope) * left.n_rows * right.n_rows / node.n_rows
        if excess * excess <= ROUNDING_MARGIN * rounding:
            return 0
        return self.merit(bud, left) + self.merit(bud, right) - self.merit(bud, node)

    cdef inline double merit(self, const Bud* bud, Totals totals) noexcept nogil:
        cdef double step = self.step(bud, totals)
        return step * (2.0 * totals.pull - (<double>totals.hessian + self.judge.l2) * step)

    cdef inline void release(self, Bud* bud) noexcept nogil:
        if bud.histogram:
            self.free_histograms[self.n_free], bud.histogram = bud.histogram, NULL
            self.n_free += 1

    cdef void part_rows(self, Part* part) noexcept nogil:
        cdef const Cut* cut = &self.buds[self.parted].cut
        cdef int32_t start = part.spans[2 * self.parted], stop = part.spans[2 * self.parted + 1], bin
        cdef uint8_t[MAX_BINS] goes_left
        cdef int shift = not cut.missing_left
        if cut.column.edges == NULL:
            for bin in range(cut.column.n_bins):
                goes_left[bin] = level_goes_left(cut, bin)
        cdef int32_t* spans = part.spans + 2 * self.buds[self.parted].first_child
        spans[0], spans[3] = start, stop
        spans[1] = spans[2] = start + active_kernels().boost.part_rows(
            cut.column.bins, shift, cut.bin - shift, NULL if cut.column.edges else &goes_left[0],
            self.rows + start, stop - start, self.spare + start,
        )

    cdef inline void count_rows(self, Part* part, int32_t* histogram) noexcept nogil:
        cdef const int32_t* span = part.spans + 2 * self.counted
        part.counter.skips_rows = self.skips_rows
        fill_histogram(&part.counter, self.rows + span[0], span[1] - span[0], histogram)

    cdef int draft_buds(self) except -1:
        cdef int32_t index, number, n_waiting = 1
        cdef Bud* bud
        for index in range(self.n_buds - 1, -1, -1):
            bud = self.buds + index
            if bud.first_child:
                bud.gain += self.buds[bud.first_child].gain + self.buds[bud.first_child + 1].gain
            else:
                bud.gain = 0
        cdef double step_unit = self.rounding.hessian_scale / self.rounding.pull_scale
        cdef int32_t* waiting = self.spare  # a tree has no more leaves than rows
        waiting[0] = 0
        for number in range(self.n_buds):
            n_waiting -= 1
            bud = self.buds + waiting[n_waiting]
            bud.number = number
            self.draft.add_int(N_ROWS, bud.totals.n_rows)
            self.draft.add_double(IMPURITY, bud.gain and bud.gain * step_unit / self.rounding.pull_scale)
            if self.judge.is_bounded:
                self.draft.add_double(VALUES, bud.lowest * step_unit)
                self.draft.add_double(VALUES, bud.highest * step_unit)
            if bud.first_child:
                self.draft_cut(&bud.cut)
                waiting[n_waiting], waiting[n_waiting + 1] = bud.first_child + 1, bud.first_child
                n_waiting += 2
            else:
                self.draft.add_int(COLUMN, LEAF)
        return 0

    cdef int draft_cut(self, const Cut* cut) except -1:
        self.draft.add_int(COLUMN, cut.column.source)
        (<uint8_t*>extend(&self.draft.arrays[<int>MISSING_LEFT], 1))[0] = cut.missing_left
        if cut.column.edges:
            return self.draft.add_double(THRESHOLD, cut.column.edges[cut.bin - 1])
        cdef int32_t level, n_listed = 0
        for level in range(cut.column.n_levels):
            if level_goes_left(cut, cut.column.bin_of_level[level]) != cut.missing_left:
                self.draft.add_int(LEVELS, level)
                n_listed += 1
        self.draft.add_int(LEVEL_COUNTS, n_listed)
        return self.draft.add_double(THRESHOLD, NAN)


cdef double _scale(double total, double largest, int bits) noexcept:
    """The most units per amount with which a block's rounded sum fits `bits`, and the table's 31."""
    if not total > 0:
        return 1
    cdef double block = min(total, largest * BLOCK_ROWS)
    cdef double most = min(((1 << bits) - 2.0 * BLOCK_ROWS) / block, (2.0 ** 30 - 2) / total, 1e300)
    # The last bits of `total` depend on where rows without weight lie, and must not tip any rounding.
    # So this keeps ten bits, and steps where no round number does.
    cdef int exponent
    cdef double steps = floor(ldexp(frexp(most, &exponent), 10) - 0.3183)
    return ldexp(steps, exponent - 10)


cdef void _start_rows(HistogramGrower self, int index) noexcept nogil:
    cdef int32_t row, first = self.gradients.first(index), stop = self.gradients.first(index + 1)
    cdef int32_t* rows = self.rows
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
    cdef const Bud* bud
    cdef Totals totals
    cdef int32_t place, shard, which, direction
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
            bud = self.buds + self.searched[which]
            if place == part.first_column:
                totals = totals_at(bud.histogram + column.start, column.pitch, column.n_bins - 1)
                open_search(&part.searches[which], &self.judge, totals, bud.lowest, bud.highest)
                part.searches[which].seed = ~(self.stream + self.searched[which])
            if self.is_tried[which, column.source]:
                direction = self.directions[column.source]
                try_column(&part.searches[which], column, bud.histogram + column.start, direction)


cdef void _label_rows(HistogramGrower self, int index) noexcept nogil:
    if index >= self.n_shards:
        return
    cdef const int32_t* spans = self.parts[index].spans
    cdef const int32_t* rows = self.rows
    cdef int32_t* leaf_of = self.leaf_of
    cdef int32_t bud, place, number, stop
    for bud in range(self.n_buds):
        if not self.buds[bud].first_child:
            number, stop = self.buds[bud].number, spans[2 * bud + 1]
            for place in range(spans[2 * bud], stop):
                leaf_of[rows[place]] = number
