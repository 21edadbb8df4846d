"""The layout for sparse rows.

Trees grown on sparse data are lopsided: a row of zeros may pass thousands of nodes. So each column lists its
nodes on that *zero path*, and a walk starts at the first where one of the row's non-zeros turns off it.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint32_t

from dtree.engine.walk cimport Block, Chunk, Layout, Request, Span
from dtree.engine.walk_kernels cimport FINISHED, FLAG_BITS, MISSING_LEFT, ON_LEVELS, PlainNode, Walks
from dtree.engine.walk_plain cimport PlainLayout

# Every block clears a value per column, which this many rows outweigh.
cdef Py_ssize_t BLOCK_ROWS = 4096


cdef struct Row:
    Block block  # of this row alone
    const double* values  # per column
    const uint32_t* first_nodes  # per tree


cdef struct Turn:
    # A node on a zero path.
    double threshold
    uint32_t question, tree, node


@cython.final
cdef class SparseLayout(Layout):
    """Its `columns` are a checked CSR array of floats without duplicates."""

    cdef PlainLayout plain
    cdef uint32_t[::1] zero_leaves  # per tree
    cdef Py_ssize_t[::1] turn_starts  # per column, and lastly the end
    cdef unsigned char[::1] turn_memory
    cdef Turn* turns

    def __init__(self, PlainLayout plain):
        self.plain, self.leaf_values, self.roots = plain, plain.leaf_values, plain.roots
        self.n_trees, self.n_nodes, self.n_columns = plain.n_trees, plain.n_nodes, plain.n_columns
        self.width, self.block_rows, self.most_steps = plain.width, BLOCK_ROWS, plain.most_steps
        cdef Py_ssize_t node
        for node in range(self.n_nodes):
            if plain.nodes[node].question & ON_LEVELS:
                raise ValueError("Sparse rows cannot answer a question about levels.")

        self.zero_leaves = np.empty(self.n_trees, np.uint32)
        starts = np.zeros(self.n_columns + 2, np.intp)
        self.turn_starts = starts
        self.follow_zero_paths(&self.turn_starts[2])
        starts.cumsum(out=starts)
        self.turn_memory = np.empty((starts[self.n_columns + 1] + 1) * sizeof(Turn), np.uint8)
        self.turns = <Turn*>&self.turn_memory[0]
        self.follow_zero_paths(&self.turn_starts[1])

    cdef void follow_zero_paths(self, Py_ssize_t* next_free) noexcept:
        """Counts each column's turns, and lists them too once there is room."""
        cdef const PlainNode* nodes = self.plain.nodes
        cdef uint32_t tree, node, column
        for tree in range(self.n_trees):
            node = self.roots[tree]
            while nodes[node].right:
                column = nodes[node].question >> FLAG_BITS
                if self.turns != NULL:
                    self.turns[next_free[column]] = Turn(nodes[node].threshold, nodes[node].question, tree, node)
                next_free[column] += 1
                node += 1 if _goes_left(0, nodes[node].threshold, nodes[node].question) else nodes[node].right
            self.zero_leaves[tree] = node

    cdef int serve(self, matrix, Span rows, const Request* request) except -1:
        if matrix.shape[1] != self.n_columns or not 0 <= rows.first <= rows.first + rows.size <= matrix.shape[0]:
            raise ValueError("The table does not have the rows and columns asked for.")
        if request.trees.size == 0:
            return 0
        ends = matrix.indptr[rows.first:rows.first + rows.size + 1]
        non_zeros = slice(ends[0], ends[rows.size])
        cdef const Py_ssize_t[::1] starts = (ends - ends[0]).astype(np.intp)
        cdef const int32_t[::1] columns = np.ascontiguousarray(matrix.indices[non_zeros], np.int32)
        cdef const double[::1] given = np.ascontiguousarray(matrix.data[non_zeros], np.float64)
        cdef double[::1] values = np.zeros(self.n_columns)
        cdef uint32_t[::1] first_nodes = np.empty(self.n_trees, np.uint32)
        cdef Row row = Row(Block(NULL, Span(0, 1), NULL, 0), &values[0], &first_nodes[0])
        cdef Py_ssize_t index, at
        with nogil:
            for index in range(rows.size):
                for at in range(self.n_trees):
                    first_nodes[at] = self.zero_leaves[at]
                for at in range(starts[index], starts[index + 1]):
                    values[columns[at]] = given[at]
                    self.turn_off(columns[at], given[at], &first_nodes[0])
                row.block.rows.first = rows.first + index
                self.answer(&row.block, request)
                for at in range(starts[index], starts[index + 1]):
                    values[columns[at]] = 0
        return 0

    cdef inline void turn_off(self, int32_t column, double value, uint32_t* first_nodes) noexcept nogil:
        cdef const Turn* turn
        cdef Py_ssize_t at
        for at in range(self.turn_starts[column], self.turn_starts[column + 1]):
            turn = &self.turns[at]
            if _goes_left(value, turn.threshold, turn.question) != _goes_left(0, turn.threshold, turn.question):
                first_nodes[turn.tree] = min(first_nodes[turn.tree], turn.node)  # numbers rise along a path

    cdef void start(self, const Block* block, Chunk chunk, uint32_t* nodes) noexcept nogil:
        cdef Py_ssize_t tree
        for tree in range(chunk.trees.size):
            nodes[tree] = (<const Row*>block).first_nodes[chunk.trees.first + tree]

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        cdef const double* values = (<const Row*>block).values
        cdef const PlainNode* node
        cdef uint32_t walk
        cdef double value
        for walk in range(walks.size):
            node = self.plain.nodes + walks.node[walk] % FINISHED
            while node.right:
                value = values[node.question >> FLAG_BITS]
                node += 1 if _goes_left(value, node.threshold, node.question) else node.right
            walks.node[walk] = node - self.plain.nodes

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        self.plain.to_entries(nodes, size)


cdef inline bint _goes_left(double value, double threshold, uint32_t question) noexcept nogil:
    return value <= threshold if value == value else (question & MISSING_LEFT) != 0
