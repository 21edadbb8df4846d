cimport cython
from libc.stdint cimport int8_t, int32_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion
from dtree.engine.draft cimport Draft
from dtree.engine.kernels cimport SearchKernels, Trial
from dtree.engine.keys cimport KeyReader
from dtree.engine.sampling cimport ColumnDeck
from dtree.engine.sieve cimport Sieve


cdef struct Choice:
    Trial* trial  # NULL while there is none
    int32_t cut  # rows whose key is at most this go left
    bint is_scored  # the only cut to pass the screen need not be
    double merit  # its gain, less its column's handicap
    uint64_t left_rows  # in a small node, where known; otherwise 0


@cython.final
cdef class Splitter:
    cdef const SearchKernels* kernels
    cdef Criterion criterion
    cdef KeyReader reader
    cdef Sieve sieve  # None unless columns are sparse and the criterion has a screen
    cdef ColumnDeck deck
    cdef int32_t n_tried
    cdef int forced_strategy
    cdef bint is_monotonic, has_random_cuts
    cdef const int8_t[::1] directions
    cdef object cancelled
    cdef long long work_since_check

    cdef Trial* trials
    cdef int32_t most_trials
    cdef int32_t[::1] keys, picked
    cdef float[::1] bounds
    cdef uint64_t[::1] items, spare, screen_scratch
    cdef double[::1] gains

    # The open node.
    cdef Node* node
    cdef int strategy
    cdef bint is_screen_ready, trusts_screen
    cdef double tolerance
    cdef uint64_t cut_seed
    cdef Choice best

    cdef int find_split(self, Node* node) except -1 nogil
    cdef double gain(self) except? -1 nogil
    cdef int split(self, Draft draft, Node* left, Node* right) except -1 nogil

    cdef int choose_strategy(self) noexcept nogil
    cdef int search_through_sieve(self, size_t pitch) except -1 nogil
    cdef int try_sieved(self, double goal, size_t pitch) except -1 nogil
    cdef int search(self, Trial* trials, int32_t n_trials) except -1 nogil
    cdef int search_screened(self, Trial* trials, int32_t n_trials) except -1 nogil
    cdef void place_random_cuts(self, Trial* trials, int32_t n_trials) noexcept nogil
    cdef inline int try_missing_or_not(self, Trial* trial) except -1 nogil
    cdef double screen(self, Trial* trials, int32_t n_trials) noexcept nogil
    cdef void screen_random_cuts(self, Trial* trials, int32_t n_trials) noexcept nogil
    cdef void plan_buckets(self, Trial* trial) noexcept nogil
    cdef float bar_for(self, double gain) noexcept nogil
    cdef int try_open_cuts(self, Trial* trials, int32_t n_trials, double goal) except -1 nogil
    cdef int try_open_rows(self, Trial* trial, float bar) except -1 nogil
    cdef int try_open_buckets(self, Trial* trial, float bar) except -1 nogil
    cdef int try_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil
    cdef int32_t score_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil
    cdef int score_best(self) except -1 nogil
    cdef inline int count_work(self, long long work) except -1 nogil
    cdef int check_for_interrupt(self) except -1 with gil
