cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion
from dtree.engine.draft cimport Draft
from dtree.engine.kernels cimport SearchKernels, Trial
from dtree.engine.levels cimport LevelOrderer
from dtree.engine.ranks cimport RankedColumn, RankTable

# Where a trial puts the node's missing values.
cdef enum:
    NONE_MISSING
    MISSING_GO_RIGHT
    MISSING_GO_LEFT


@cython.final
cdef class KeyReader:
    cdef const SearchKernels* kernels
    cdef RankTable table
    cdef const RankedColumn* columns
    cdef Criterion criterion

    # The open node.
    cdef const Node* node
    cdef bint reads_rows
    cdef const uint32_t* places
    cdef uint32_t[::1] place_array

    # The columns known to be constant in the open node, as flags and in the order that they were found.
    cdef uint8_t[::1] is_constant
    cdef int32_t[::1] constants
    cdef int32_t n_constant

    cdef LevelOrderer orderer
    cdef bint orders_once
    cdef int64_t[::1] first_key  # per column: where its part of `key_of_rank` starts
    cdef int32_t[::1] key_of_rank, ranks
    cdef double[::1] chance  # per column: see LevelOrderer.order
    cdef uint8_t[::1] is_listed
    cdef uint64_t[::1] listed, spare

    cdef void open(self, const Node* node) noexcept nogil
    cdef int order_all_levels(self, const int32_t[::1] columns) except -1 nogil
    cdef int key_levels(self, Trial* trial) except -1 nogil
    cdef int place_missing(self, Trial* trials) noexcept nogil
    cdef double threshold_between(self, const Trial* trial, int32_t below, int32_t above) noexcept nogil
    cdef int add_levels(self, Draft draft, const Trial* trial, int32_t cut, bint missing_left) except -1 nogil
    cdef int32_t random_cut(self, const Trial* trial, double fraction, double* threshold) noexcept nogil

    cdef inline void gather(self, Trial* trial, int32_t column) noexcept nogil:
        cdef const RankedColumn* ranked = &self.columns[column]
        if self.reads_rows:
            self.kernels.gather_keys(trial, self.node.n_rows, ranked.by_row, self.places, ranked.width, 1)
        else:
            self.kernels.gather_keys(trial, self.node.n_rows, ranked.by_column, self.places, ranked.width, ranked.width)

    cdef inline int read(self, int32_t column, Trial* trials) except -1 nogil:
        """Fills one trial, two if values are missing, or none if the column is constant. Returns how many."""
        if self.is_constant[column]:
            return 0
        self.gather(trials, column)
        if trials.low == trials.high:
            self.is_constant[column] = True
            self.constants[self.n_constant] = column
            self.n_constant += 1
            return 0
        trials.column, trials.missing_side, trials.handicap = column, NONE_MISSING, 0
        if self.columns[column].has_levels:
            self.key_levels(trials)
        if self.columns[column].has_missing and trials.low == 0:
            return self.place_missing(trials)
        trials.first_cut, trials.last_cut = trials.low, trials.high - 1
        return 1
