cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion
from dtree.engine.draft cimport Draft, Neighbours
from dtree.engine.kernels cimport (
    BY_COLUMN, BY_COPY, BY_ROW, MISSING_GO_LEFT, MISSING_GO_RIGHT, MISSING_IS_LEVEL, N_WAYS, RankSource, RowFinder,
    SearchKernels, Trial,
)
from dtree.engine.levels cimport LevelOrderer
from dtree.engine.ranks cimport RankedColumn, RankTable
from dtree.engine.sparse_keys cimport SparseReader


@cython.final
cdef class KeyReader:
    cdef const SearchKernels* kernels
    cdef RankTable table
    cdef const RankedColumn* columns
    cdef Criterion criterion
    cdef SparseReader sparse  # None if every column is dense
    cdef RowFinder finder
    cdef const RankSource* sources_of[<int>N_WAYS]
    cdef int32_t most_rows_by_row, most_rows_by_copy
    cdef int32_t[::1] copies
    cdef uint8_t[::1] source_memory
    cdef bint has_dense
    cdef bint ranks_are_keys  # no column has levels or missing values
    cdef double on_levels, missing_or_not  # the thresholds that mark these two kinds of split

    # The open node.
    cdef const Node* node
    cdef const RankSource* sources
    cdef uint32_t[::1] places
    cdef int32_t[::1] unknown  # the dealt columns that may vary

    # The columns known to be constant in the open node, as flags and in the order that they were found.
    cdef uint8_t[::1] is_constant
    cdef int32_t[::1] constants
    cdef int32_t n_constant

    cdef LevelOrderer orderer
    cdef bint orders_once
    cdef int64_t[::1] first_key  # per column: where its part of `key_of_rank` starts
    cdef int32_t[::1] key_of_rank, ranks
    cdef double[::1] chance  # per column: see LevelOrderer.order
    cdef int32_t[::1] row_of_key
    cdef uint64_t[::1] listed, spare

    cdef int make_room_for_copies(self, int32_t n_tried) except -1
    cdef void open(self, const Node* node) noexcept nogil
    cdef int32_t read(
        self, const int32_t* columns, int32_t n_columns, int32_t* keys, size_t pitch, Trial* trials
    ) except -1 nogil
    cdef int32_t gather_mixed(
        self, int32_t n_columns, int32_t* keys, size_t pitch, Trial* trials, int32_t* constant
    ) noexcept nogil
    cdef int order_all_levels(self, const int32_t[::1] columns) except -1 nogil
    cdef int key_levels(self, Trial* trial) except -1 nogil
    cdef int add_levels(self, Draft draft, const Trial* trial, int32_t cut, bint missing_left) except -1 nogil

    cdef inline int32_t way_to(self, int32_t n_rows) noexcept nogil:
        """The quickest way to the ranks of so many rows."""
        return BY_COPY if n_rows <= self.most_rows_by_copy else BY_ROW if n_rows <= self.most_rows_by_row else BY_COLUMN

    cdef inline void forget_constants(self, const Node* node) noexcept nogil:
        """Keeps only those that the node's ancestors found."""
        while self.n_constant > node.n_constant:
            self.n_constant -= 1
            self.is_constant[self.constants[self.n_constant]] = False

    cdef inline int32_t list_unknown(self, const int32_t* columns, int32_t n_columns) noexcept nogil:
        """Copies the columns that are not known to be constant to `unknown`. Returns their number."""
        cdef const uint8_t* is_constant = &self.is_constant[0]
        cdef int32_t* unknown = &self.unknown[0]
        cdef int32_t i, column, count = 0
        for i in range(n_columns):
            column = unknown[count] = columns[i]
            count += not is_constant[column]
        return count

    cdef inline void add_constants(self, int32_t count) noexcept nogil:
        """Takes in the columns that were written to the end of `constants`."""
        cdef const int32_t* found = &self.constants[self.n_constant]
        cdef uint8_t* is_constant = &self.is_constant[0]
        cdef int32_t i
        for i in range(count):
            is_constant[found[i]] = True
        self.n_constant += count

    cdef inline bint is_sparse(self, int32_t column) noexcept nogil:
        return self.table.by_column[column].scale == 0

    cdef inline bint has_gaps(self, const Trial* trial) noexcept nogil:
        return self.columns[trial.column].has_missing & (trial.low == 0)

    cdef inline bint sends_missing_left(self, const Trial* trial, int32_t cut) noexcept nogil:
        if trial.missing_side == MISSING_IS_LEVEL:
            return self.key_of_rank[self.first_key[trial.column]] <= cut
        return trial.missing_side == MISSING_GO_LEFT

    cdef inline Neighbours neighbours(self, const Trial* trial, int32_t below, int32_t above) noexcept nogil:
        """The values that the threshold between two keys lies between."""
        cdef const RankedColumn* column = &self.columns[trial.column]
        if column.has_levels:
            return Neighbours(&self.on_levels, &self.on_levels)
        if trial.missing_side == MISSING_GO_RIGHT and above == trial.high:
            return Neighbours(&self.missing_or_not, &self.missing_or_not)
        return Neighbours(column.values + below, column.values + above)

    cdef inline void gather(self, Trial* trial, int32_t column) noexcept nogil:
        self.kernels.gather_keys(trial, self.node.n_rows, &self.sources[column], &self.places[0])


cdef inline int32_t first_cut(const Trial* trial) noexcept nogil:
    """The lowest key to cut at. "Missing or not" is asked with missing on the right, as the last cut."""
    return trial.low + (trial.missing_side == MISSING_GO_LEFT)


cdef inline int32_t last_cut(const Trial* trial) noexcept nogil:
    return trial.high - 1
