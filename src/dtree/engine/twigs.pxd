cimport cython
from libc.stdint cimport int32_t, uint8_t

from dtree.engine.branch cimport Node, part_groups
from dtree.engine.criterion cimport Criterion
from dtree.engine.cut_search cimport CutSearch
from dtree.engine.kernels cimport ALL_PAIRS_LIMIT, NOT_A_TWIG, Group, Parting, Share, Twig, TwigKernels
from dtree.engine.keys cimport KeyReader
from dtree.engine.sampling cimport ColumnDeck


@cython.final
cdef class TwigSearch:
    cdef const TwigKernels* kernels
    cdef Criterion criterion
    cdef KeyReader reader
    cdef CutSearch search
    cdef ColumnDeck deck
    cdef int32_t most_rows
    cdef Twig twig
    cdef int32_t[::1] keys, varying
    cdef int32_t* free_keys
    cdef float[::1] bounds
    cdef uint8_t[::1] trial_memory
    cdef Share shares[<int>ALL_PAIRS_LIMIT]
    cdef Group spare_groups[<int>ALL_PAIRS_LIMIT]

    cdef int32_t find_cut(self, Node* node) except -1 nogil
    cdef inline int32_t read_and_search(self, Node* node, int32_t* n_drawn) except? -3 nogil
    cdef int32_t add_trials(self, const int32_t* columns, int32_t n_columns, int32_t n_trials) except -1 nogil
    cdef int try_open_cuts(self, const Node* node) except -1 nogil

    cdef inline int open(self, const Node* node) noexcept nogil:
        """Returns what `open_twig` finds. A root also starts its tree, which is left to the ordinary search."""
        if node.n_rows > self.most_rows or node.depth == 0 or self.criterion.data.weights != NULL:
            return NOT_A_TWIG
        self.twig.targets, self.twig.sources = self.criterion.data.targets, self.reader.sources_of[self.twig.way]
        return self.kernels.open_twig(&self.twig, node.rows, node.counts, node.n_rows, node.groups, node.n_groups)

    cdef inline double part_rows(
        self, const Node* node, const int32_t* keys, int32_t cut, Node* left, Node* right, Parting* parting
    ) noexcept nogil:
        """Parts the open twig's rows and classes. Returns the share of the weight that goes left."""
        cdef double weight = self.kernels.part_twig(&self.twig, keys, cut, node.rows, node.counts, self.shares, parting)
        if node.n_groups:
            part_groups(self.shares, self.spare_groups, left, right)
        return weight / self.twig.weight
