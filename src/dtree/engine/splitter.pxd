cimport cython
from libc.stdint cimport int32_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion
from dtree.engine.cut_search cimport CutSearch
from dtree.engine.draft cimport Draft
from dtree.engine.kernels cimport Parting, SearchKernels, Trial
from dtree.engine.keys cimport KeyReader
from dtree.engine.sampling cimport ColumnDeck
from dtree.engine.sieve cimport Sieve
from dtree.engine.twigs cimport TwigSearch


@cython.final
cdef class Splitter:
    cdef const SearchKernels* kernels
    cdef Criterion criterion
    cdef KeyReader reader
    cdef CutSearch search
    cdef Sieve sieve  # None unless columns are sparse and the criterion has a screen
    cdef TwigSearch twigs  # None unless `has_twigs`
    cdef ColumnDeck deck
    cdef int32_t n_tried
    cdef Trial* trials
    cdef object cancelled
    cdef long long work_since_check

    # The open node.
    cdef Node* node
    cdef bint is_twig
    cdef size_t pitch  # between the keys of one trial and the next

    cdef int find_split(self, Node* node) except -1 nogil
    cdef double gain(self) except? -1 nogil
    cdef int split(self, Draft draft, Node* left, Node* right) except -1 nogil

    cdef int32_t search_any_node(self) except -1 nogil
    cdef inline void start_draws(self) noexcept nogil
    cdef inline double part_rows(
        self, Trial* trial, int32_t cut, Node* left, Node* right, Parting* parting
    ) noexcept nogil
    cdef int32_t search_in_batches(self) except -1 nogil
    cdef int32_t search_through_sieve(self) except -1 nogil
    cdef int try_sieved(self, double goal) except -1 nogil
    cdef inline int try_trials(self, Trial* trials, int32_t n_trials) except -1 nogil
    cdef inline int32_t read(self, const int32_t* columns, int32_t n_columns, Trial** trials) except -1 nogil
    cdef inline int count_work(self, long long work) except -1 nogil
    cdef int check_for_interrupt(self) except -1 with gil
