cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int32_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion
from dtree.engine.kernels cimport ALL_PAIRS_LIMIT, SearchKernels, Trial
from dtree.engine.random_cuts cimport RandomCutter

cdef enum:
    # As in job.Strategy, and then extra trees.
    AUTOMATIC
    ALL_PAIRS
    BUCKETS
    SORT
    ONE_CUT


cdef struct Choice:
    Trial* trial  # NULL while there is none
    int32_t cut  # rows whose key is at most this go left
    bint is_scored  # the only cut to pass the screen need not be
    double merit  # its gain, less its column's handicap
    uint64_t right_rows  # in a small node, where known; otherwise 0


cdef inline Choice no_choice() noexcept nogil:
    return Choice(NULL, 0, True, -INFINITY, 0)


cdef inline Choice only_choice(Trial* trial, int32_t cut) noexcept nogil:
    return Choice(trial, cut, False, -INFINITY, 0)


cdef inline double tie_share() noexcept nogil:
    """Gains closer than this share of the node's loss are tied: what parts them is rounding."""
    return 1.0 / (1LL << 43)


@cython.final
cdef class CutSearch:
    cdef const SearchKernels* kernels
    cdef Criterion criterion
    cdef RandomCutter cutter  # only if `has_random_cuts`
    cdef int forced_strategy
    cdef bint is_monotonic, has_random_cuts
    cdef const int8_t[::1] directions

    cdef int32_t[::1] keys, picked
    cdef float[::1] bounds
    cdef uint64_t[::1] items, spare, screen_scratch
    cdef double[::1] gains

    # The open node.
    cdef const Node* node
    cdef int strategy
    cdef bint is_screen_ready, trusts_screen
    cdef int has_planes
    cdef double tolerance
    cdef Choice best

    cdef int try_trials(self, Trial* trials, int32_t n_trials) except -1 nogil
    cdef int try_open(self, Trial* trial, float bar) except -1 nogil
    cdef int try_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil
    cdef int32_t score_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil
    cdef int score_best(self) except -1 nogil

    cdef int try_screened(self, Trial* trials, int32_t n_trials) except -1 nogil
    cdef double screen(self, Trial* trials, int32_t n_trials) noexcept nogil
    cdef int try_open_cuts(self, Trial* trials, int32_t n_trials, double goal) except -1 nogil
    cdef int try_open_rows(self, Trial* trial, float bar) except -1 nogil
    cdef int try_open_buckets(self, Trial* trial, float bar) except -1 nogil

    cdef inline void open(self, const Node* node) noexcept nogil:
        """Turns to the node that the criterion has open."""
        self.node, self.is_screen_ready, self.has_planes, self.best = node, False, False, no_choice()
        self.strategy, self.tolerance = self.choose_strategy(), tie_share() * fabs(self.criterion.loss)
        self.trusts_screen = self.strategy != SORT and not self.criterion.rules_out_cuts and not self.is_monotonic

    cdef inline void prepare_screen(self) noexcept nogil:
        if not self.is_screen_ready:
            self.criterion.prepare_screen()
            self.is_screen_ready = True

    cdef inline int choose_strategy(self) noexcept nogil:
        if self.forced_strategy == AUTOMATIC or self.forced_strategy == ALL_PAIRS:
            return ALL_PAIRS if self.node.n_rows <= ALL_PAIRS_LIMIT else BUCKETS
        return self.forced_strategy

    cdef inline float bar_for(self, double gain) noexcept nogil:
        """The lowest estimate that a cut with this gain could have."""
        return max(self.criterion.lowered(gain * self.criterion.estimate_per_gain), 0)
