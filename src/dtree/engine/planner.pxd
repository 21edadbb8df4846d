from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from dtree.engine.bins cimport BinnedColumn, BinnedTable
from dtree.engine.boost_kernels cimport MAX_BINS, Judge, Magnitudes, Rounding, Totals, totals_at
from dtree.engine.column_choice cimport ColumnChooser
from dtree.engine.cuts cimport Cut, Search, level_goes_left, open_search, try_column
from dtree.engine.draft cimport Draft
from dtree.engine.heap cimport Heap
from dtree.engine.simd cimport active_kernels

cdef enum:
    NONE = -1


cdef struct Bud:
    Totals totals
    int32_t parent, first_child, depth, number  # `number` counts in preorder
    int32_t* histogram
    double lowest, highest  # bounds on its step
    double gain
    Cut cut


cdef class Planner:
    cdef BinnedTable table
    cdef Draft draft
    cdef Heap by_gain
    cdef list memory
    cdef public object cancelled  # an event that ends a tree early, or None

    cdef Py_ssize_t n_rows
    cdef int32_t max_leaves, max_depth, most_cuts
    cdef double l2
    cdef bint counts_copies
    cdef const int8_t[::1] directions
    cdef ColumnChooser chooser

    # The tree in progress.
    cdef Bud* buds
    cdef int32_t n_buds
    cdef int32_t* waiting
    cdef Rounding rounding
    cdef Judge judge
    cdef double noise, copies_per_hessian
    cdef uint64_t stream

    cdef int set_up(self, BinnedTable table, rules, Py_ssize_t n_rows) except -1
    cdef void start_tree(self, uint64_t seed, Magnitudes sizes, double total_weight, double min_hessian) noexcept
    cdef int plan(self) except -1 nogil
    cdef void examine_root(self) noexcept nogil
    cdef void examine_children(self, int32_t parent, int32_t small, int32_t large) noexcept nogil
    cdef void choose_columns(self, int32_t index, uint8_t* is_tried) noexcept nogil
    cdef bint offer(self, int32_t index, const Cut* best) noexcept nogil
    cdef tuple take_draft(self)


cdef inline bint may_split(Planner self, int32_t index) noexcept nogil:
    cdef const Bud* bud = self.buds + index
    return bud.depth < self.max_depth and bud.totals.n_rows // 2 >= self.judge.min_rows


cdef inline void open_bud(Planner self, int32_t index, const BinnedColumn* column, Search* search) noexcept nogil:
    """Starts a search of a bud. Any column that is whole in its histogram tells its totals."""
    cdef const Bud* bud = self.buds + index
    cdef Totals totals = totals_at(bud.histogram + column.start, column.pitch, column.n_bins - 1)
    open_search(search, &self.judge, totals, bud.lowest, bud.highest)
    search.noise, search.most_cuts = self.noise, self.most_cuts
    search.seed = ~(self.stream + index)


cdef inline void try_on_bud(Planner self, int32_t index, const BinnedColumn* column, Search* search) noexcept nogil:
    try_column(search, column, self.buds[index].histogram + column.start, self.directions[column.source])


cdef inline int32_t part_by(const Cut* cut, int32_t* rows, int32_t n_rows, int32_t* spare) noexcept nogil:
    """Moves the rows that go left to the front, and returns their number."""
    cdef uint8_t[MAX_BINS] goes_left
    cdef int32_t bin
    cdef int shift = not cut.missing_left
    if cut.column.edges == NULL:
        for bin in range(cut.column.n_bins):
            goes_left[bin] = level_goes_left(cut, bin)
    return active_kernels().boost.part_rows(
        cut.column.bins, shift, cut.bin - shift, NULL if cut.column.edges else &goes_left[0], rows, n_rows, spare
    )
