cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from dtree.engine.branch cimport Node
from dtree.engine.criterion cimport Criterion, RowData
from dtree.engine.kernels cimport RankSource
from dtree.engine.keys cimport KeyReader

cdef enum:
    N_TIERS = 2
    # Below these, too little of the subtree is left to gain from a move.
    FEWEST_ROWS_MOVED = 16
    FEWEST_LEVELS_LEFT = 4


@cython.final
cdef class NearRows:
    cdef KeyReader reader
    cdef Criterion criterion
    cdef int32_t most_rows[<int>N_TIERS + 1]  # of a node that moves into each tier, and then zero
    cdef int32_t first_row[<int>N_TIERS]
    cdef uint32_t[::1] words
    cdef double[:, ::1] numbers  # the weights, and then each output
    cdef uint8_t[::1] source_memory
    cdef bint is_in_use

    cdef void move(self, Node* node) noexcept nogil
    cdef void use(self, bint is_in_use) noexcept nogil

    cdef inline void turn_to(self, Node* node, int32_t levels_left) noexcept nogil:
        """Call it for each node of a depth-first tree, before anything reads the node."""
        if node.n_rows <= self.most_rows[node.n_tiers] and node.n_rows >= FEWEST_ROWS_MOVED:
            if node.n_groups != 1 and levels_left >= FEWEST_LEVELS_LEFT:
                self.move(node)
        if self.is_in_use != (node.n_tiers > 0):
            self.use(node.n_tiers > 0)
