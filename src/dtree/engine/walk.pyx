"""Sends rows through trees: what is the same in every layout of the nodes."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from dtree.engine.arrays cimport (
    NPY_DOUBLE, NPY_FLOAT, PyArray_DATA, PyArray_DIM, PyArray_NDIM, PyArray_STRIDE, PyArray_TYPE, holds, ndarray,
)
from dtree.engine.memory cimport CACHE_LINE, address, line_from
from dtree.engine.walk_kernels cimport FINISHED, MAX_WALKS, NOWHERE, TILE_ROWS, Source, Walks

# Below this many walks, a call is over before another thread could take the GIL, and getting it back from
# a busy one takes milliseconds.
cdef Py_ssize_t FEW_WALKS = 512

cdef enum:
    # Totals that are tested for zero together.
    RUN = 16


cdef class Layout:
    """The trees of a model, arranged for walking. It never changes, so threads share it freely.

    `columns` is `Table.columns` throughout, or a single row as a one-dimensional array.
    """

    def __cinit__(self):
        self.memory = []

    def mean(self, columns, totals, Py_ssize_t start, Py_ssize_t stop):
        """Writes the mean prediction, summed in the trees' order, into some rows of `totals`."""
        cdef Request request = _request(0, self.n_trees)
        request.totals, request.is_mean = _output(totals, stop * self.width), True
        self.serve(columns, Span(start, stop - start), &request)

    def add(self, columns, totals, Py_ssize_t n_groups, Py_ssize_t start, Py_ssize_t stop, trees=None):
        """Adds the predictions to `totals`, groups by rows by width. The trees take turns at the groups.

        `trees` is a range of them, if not all count.
        """
        cdef Request request = _request(0, self.n_trees) if trees is None else _request(trees.start, len(trees))
        if n_groups < 1 or request.trees.size % n_groups:
            raise ValueError("The trees do not fill the groups equally.")
        if not 0 <= request.trees.first <= self.n_trees - request.trees.size:
            raise ValueError("There are no such trees.")
        request.totals = _output(totals, n_groups * stop * self.width)
        request.n_groups, request.group_size = n_groups, <Py_ssize_t>totals.size // n_groups
        self.serve(columns, Span(start, stop - start), &request)

    def add_held_out(
        self, columns, totals, Py_ssize_t first_tree, const uint8_t[:, ::1] bits,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """Adds the predictions of a run of trees, each only where its row of little-endian `bits` is set."""
        if not 0 <= first_tree <= self.n_trees - bits.shape[0] or stop > 8 * bits.shape[1]:
            raise ValueError("The bits do not match the trees and rows.")
        cdef Request request = _request(first_tree, bits.shape[0])
        request.held_out, request.held_out_stride = &bits[0, 0], bits.shape[1]
        request.totals = _output(totals, stop * self.leaf_values.width)
        self.serve(columns, Span(start, stop - start), &request)

    def apply(self, columns, Py_ssize_t[:, ::1] leaves, Py_ssize_t start, Py_ssize_t stop):
        """Writes the number of the leaf that some rows reach into `leaves`, which is trees by rows."""
        if leaves.shape[0] != self.n_trees or leaves.shape[1] < stop:
            raise ValueError("The output does not match the trees and rows.")
        cdef Request request = _request(0, self.n_trees)
        request.leaves, request.leaves_stride = &leaves[0, 0], leaves.shape[1]
        self.serve(columns, Span(start, stop - start), &request)

    cdef int serve(self, columns, Span rows, const Request* request) except -1:
        cdef Sources sources = Sources.of(columns, self, rows)
        if rows.size == 0 or request.trees.size == 0:
            return 0
        cdef char* memory = <char*>PyMem_Malloc(self.cells_for(rows.size) * sizeof(uint16_t) + CACHE_LINE)
        if not memory:
            raise MemoryError
        cdef Block block
        block.sources, block.rows, block.column_stride = sources.each, rows, sources.column_stride
        block.tiles = <uint16_t*>line_from(memory)
        if rows.size * request.trees.size < FEW_WALKS:
            self.answer(&block, request)
        else:
            with nogil:
                self.answer(&block, request)
        PyMem_Free(memory)
        return 0

    cdef void answer(self, const Block* block, const Request* request) noexcept nogil:
        cdef Py_ssize_t first = block.rows.first * self.width, size = block.rows.size * self.width
        if request.is_mean:  # fresh zeros from the system would fault twice a page: when read, and when written
            memset(request.totals + first, 0, size * sizeof(double))
        self.serve_block(block, request)
        if request.is_mean and self.n_trees > 1:
            _divide(request.totals + first, size, self.n_trees)

    cdef void serve_block(self, const Block* block, const Request* request) noexcept nogil:
        self.prepare(block)
        self.walk_trees(block, request.trees, request)

    cdef void walk_trees(self, const Block* block, Span trees, const Request* request) noexcept nogil:
        """One tree at a time, so that it stays in cache; or for few rows, as many as there is room for."""
        cdef Walks walks
        cdef Chunk chunk
        cdef Py_ssize_t chunk_rows = min(block.rows.size, MAX_WALKS), cell, tree, row
        cdef Py_ssize_t chunk_trees = min(trees.size, MAX_WALKS // chunk_rows)
        cdef Py_ssize_t tree_stop = trees.first + trees.size
        for row in range(chunk_rows):
            walks.row[row] = self.place_of(row)
        cell = chunk_rows
        while cell < chunk_trees * chunk_rows:
            memcpy(walks.row + cell, walks.row, min(cell, chunk_trees * chunk_rows - cell) * sizeof(uint32_t))
            cell *= 2

        tree = trees.first
        while tree < tree_stop:
            chunk.trees = Span(tree, min(chunk_trees, tree_stop - tree))
            self.fetch(chunk.trees, block.rows.size)
            row = 0
            while row < block.rows.size:
                chunk.rows = Span(row, min(chunk_rows, block.rows.size - row))
                walks.size = chunk.trees.size * chunk.rows.size
                self.start(block, chunk, walks.node)
                if request.held_out:
                    _drop_in_bag(block, chunk, request, walks.node)
                self.descend(block, chunk, &walks)
                self.deliver(block, chunk, request, walks.node)
                row += chunk_rows
            tree += chunk_trees

    cdef void deliver(
        self, const Block* block, Chunk chunk, const Request* request, uint32_t* reached
    ) noexcept nogil:
        cdef Py_ssize_t first_row = block.rows.first + chunk.rows.first, n_rows = chunk.rows.size, tree, row
        cdef Py_ssize_t* leaves
        cdef Py_ssize_t offset = first_row * self.width
        cdef Py_ssize_t group = (chunk.trees.first - request.trees.first) % request.n_groups
        if request.totals:
            self.to_entries(reached, chunk.trees.size * n_rows)
            if n_rows == 1 and self.width == 1 and request.n_groups == 1:
                request.totals[offset] = self.leaf_values.sum(reached, chunk.trees.size, request.totals[offset])
                return
        for tree in range(chunk.trees.first, chunk.trees.first + chunk.trees.size):
            if request.totals:
                self.leaf_values.add(reached, n_rows, request.totals + group * request.group_size + offset)
                group = group + 1 if group + 1 < request.n_groups else 0
            else:
                leaves = request.leaves + tree * request.leaves_stride + first_row
                for row in range(n_rows):
                    leaves[row] = self.to_preorder(reached[row]) - self.roots[tree]
            reached += n_rows

    # What a layout may override.

    cdef size_t cells_for(self, Py_ssize_t n_rows) noexcept nogil:
        """The size of `Block.tiles`."""
        return (n_rows + TILE_ROWS - 1) // TILE_ROWS * self.tile_size

    cdef void prepare(self, const Block* block) noexcept nogil:
        """Fills the block's tiles."""

    cdef void fetch(self, Span trees, Py_ssize_t n_rows) noexcept nogil:
        """Brings trees into the cache, if so many rows would visit most of them anyway."""

    cdef uint32_t place_of(self, uint32_t row) noexcept nogil:
        """What `descend` needs in `Walks.row` to find a row of the chunk."""
        return row

    cdef void start(self, const Block* block, Chunk chunk, uint32_t* nodes) noexcept nogil:
        """Writes the node from which each walk descends."""
        cdef Py_ssize_t tree, row
        if chunk.rows.size == 1:
            memcpy(nodes, &self.roots[chunk.trees.first], chunk.trees.size * sizeof(uint32_t))
            return
        for tree in range(chunk.trees.size):
            for row in range(chunk.rows.size):
                nodes[tree * chunk.rows.size + row] = self.roots[chunk.trees.first + tree]

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        """Takes the walks to their leaves."""

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        """Replaces leaves by their entries in `leaf_values`."""

    cdef uint32_t to_preorder(self, uint32_t node) noexcept nogil:
        """Where a node would be if every tree were in preorder."""
        return node


cdef inline Request _request(Py_ssize_t first_tree, Py_ssize_t n_trees) noexcept:
    cdef Request request
    memset(&request, 0, sizeof(Request))
    request.n_groups = 1
    request.trees = Span(first_tree, n_trees)
    return request


cdef void _divide(double* totals, Py_ssize_t size, double divisor) noexcept nogil:
    """Passes over runs of zeros, which are nearly all the shares of many classes."""
    cdef Py_ssize_t index
    cdef uint64_t bits
    for _ in range(size // RUN):
        bits = 0
        for index in range(RUN):
            bits |= (<uint64_t*>totals)[index]
        if bits:
            for index in range(RUN):
                totals[index] /= divisor
        totals += RUN
    for index in range(size % RUN):
        totals[index] /= divisor


cdef void _drop_in_bag(
    const Block* block, Chunk chunk, const Request* request, uint32_t* nodes
) noexcept nogil:
    cdef size_t first_row = block.rows.first + chunk.rows.first, row, cell = 0
    cdef Py_ssize_t tree
    cdef const uint8_t* bits
    cdef uint32_t is_held_out
    for tree in range(chunk.trees.first, chunk.trees.first + chunk.trees.size):
        bits = request.held_out + (tree - request.trees.first) * request.held_out_stride
        for row in range(first_row, first_row + chunk.rows.size):
            is_held_out = bits[row // 8] >> row % 8 & 1
            nodes[cell] = nodes[cell] * is_held_out + (NOWHERE | FINISHED) * (1 - is_held_out)
            cell += 1


@cython.final
cdef class Sources:
    """Holds on to a table's columns. Typed memoryviews would cost more than a short walk."""

    cdef Source* each
    cdef object arrays
    cdef Py_ssize_t column_stride

    @staticmethod
    cdef Sources of(columns, Layout layout, Span rows):
        cdef Sources sources = Sources.__new__(Sources)
        if isinstance(columns, list):
            sources.hold_list(tuple(columns), layout, rows)
        else:
            sources.hold_matrix(_floats(columns), layout, rows)
        return sources

    cdef int hold_list(self, tuple columns, Layout layout, Span rows) except -1:
        if len(columns) != layout.n_columns:
            raise ValueError(f"The table has {len(columns)} columns instead of {layout.n_columns}.")
        self.hold(columns, layout.n_columns)
        cdef Py_ssize_t column
        for column in range(layout.n_columns):
            values = _floats(columns[column])
            _require_shape(PyArray_NDIM(values) == 1, PyArray_DIM(values, 0), rows)
            self.each[column] = _source(values, 0)
        return 0

    cdef int hold_matrix(self, ndarray matrix, Layout layout, Span rows) except -1:
        cdef bint has_rows = PyArray_NDIM(matrix) == 2
        cdef Py_ssize_t column, n_rows = PyArray_DIM(matrix, 0) if has_rows else 1
        _require_shape(PyArray_DIM(matrix, has_rows) == layout.n_columns, n_rows, rows)
        self.column_stride = PyArray_STRIDE(matrix, has_rows)
        cdef Py_ssize_t n_sources = 1 if self.column_stride and layout.follows_strides else layout.n_columns
        self.hold(matrix, n_sources)
        for column in range(n_sources):
            self.each[column] = _source(matrix, column * self.column_stride)
        return 0

    cdef int hold(self, arrays, Py_ssize_t n_sources) except -1:
        self.arrays, self.each = arrays, <Source*>PyMem_Malloc(n_sources * sizeof(Source))
        if not self.each:
            raise MemoryError
        return 0

    def __dealloc__(self):
        PyMem_Free(self.each)


cdef inline ndarray _floats(array):
    if not holds(array, NPY_FLOAT, NPY_DOUBLE) or not 1 <= PyArray_NDIM(<ndarray>array) <= 2:
        raise ValueError("The table must hold float32 or float64 values.")
    return <ndarray>array


cdef inline Source _source(ndarray array, Py_ssize_t offset) noexcept:
    return Source(<char*>PyArray_DATA(array) + offset, PyArray_STRIDE(array, 0), PyArray_TYPE(array) == NPY_DOUBLE)


cdef int _require_shape(bint has_columns, Py_ssize_t n_rows, Span rows) except -1:
    if not has_columns or rows.first < 0 or rows.size < 0 or rows.first + rows.size > n_rows:
        raise ValueError("The table does not have the rows and columns asked for.")
    return 0


cdef double* _output(totals, Py_ssize_t size) except NULL:
    if not holds(totals, NPY_DOUBLE, NPY_DOUBLE) or totals.size < size:
        raise ValueError("The output does not match the predictions.")
    return <double*>address(totals)
