from libc.stdint cimport uint8_t, uint16_t, uint32_t

from dtree.engine.walk_kernels cimport Source, Walks
from dtree.engine.walk_leaves cimport LeafValues


cdef struct Span:
    Py_ssize_t first, size


cdef struct Block:
    # Rows that pass through every tree before the next rows start.
    const Source* sources
    Span rows
    uint16_t* tiles  # on a cache line
    Py_ssize_t column_stride  # zero unless the sources are one matrix


cdef struct Chunk:
    # The walks that are made side by side. Its rows count from the block's first.
    Span rows, trees


cdef struct Request:
    Span trees
    double* totals  # to add predictions to, or NULL
    bint is_mean  # whether the totals start from zero, and are divided in the end
    Py_ssize_t n_groups, group_size  # trees take turns to add to this many parts of the totals
    Py_ssize_t* leaves  # to write node numbers to, or NULL
    Py_ssize_t leaves_stride
    const uint8_t* held_out  # per tree, a bit per row that is set if the tree counts; NULL if all do
    Py_ssize_t held_out_stride


cdef class Layout:
    cdef readonly Py_ssize_t n_trees, n_nodes, n_columns, width
    cdef readonly Py_ssize_t block_rows  # the most that suit the caches
    cdef readonly Py_ssize_t most_steps  # that one row can take in all trees
    cdef LeafValues leaf_values
    cdef uint32_t* roots  # and lastly the number of nodes
    cdef uint32_t* level_pool
    cdef Py_ssize_t tile_size  # in `Block.tiles`
    cdef bint follows_strides  # and so needs only the first source of a matrix
    cdef list memory  # what the pointers of a layout point into

    cdef int serve(self, columns, Span rows, const Request* request) except -1
    cdef void answer(self, const Block* block, const Request* request) noexcept nogil
    cdef void serve_block(self, const Block* block, const Request* request) noexcept nogil
    cdef void walk_trees(self, const Block* block, Span trees, const Request* request) noexcept nogil
    cdef void deliver(
        self, const Block* block, Chunk chunk, const Request* request, uint32_t* reached
    ) noexcept nogil

    cdef size_t cells_for(self, Py_ssize_t n_rows) noexcept nogil
    cdef void prepare(self, const Block* block) noexcept nogil
    cdef void fetch(self, Span trees, Py_ssize_t n_rows) noexcept nogil
    cdef uint32_t place_of(self, uint32_t row) noexcept nogil
    cdef void start(self, const Block* block, Chunk chunk, uint32_t* nodes) noexcept nogil
    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil
    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil
    cdef uint32_t to_preorder(self, uint32_t node) noexcept nogil
