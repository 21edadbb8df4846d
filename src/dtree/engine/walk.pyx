"""Sends rows through trees: what is the same in every layout of the nodes."""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset, strcmp

from dtree.engine.walk_kernels cimport CACHE_LINE, FINISHED, MAX_WALKS, NOWHERE, TILE_ROWS, Source, Walks

# Below this many walks, a call is over before another thread could take the GIL, and getting it back from
# a busy one takes milliseconds.
cdef Py_ssize_t FEW_WALKS = 512
cdef object FLOAT64 = np.dtype(np.float64)


cdef class Layout:
    """The trees of a model, arranged for walking. It never changes, so threads share it freely.

    `columns` is `Table.columns` throughout, or a single row as a one-dimensional array.
    """

    def __cinit__(self):
        self.memory = []

    def mean(self, columns, totals, Py_ssize_t start, Py_ssize_t stop):
        """Turns some rows of `totals` from zeros into the mean prediction, summed in the trees' order."""
        cdef Py_ssize_t index, width = self.leaf_values.width
        cdef Request request = _request(0, self.n_trees)
        request.totals = _output(totals, stop * width)
        self.serve(columns, Span(start, stop - start), &request)
        if self.n_trees > 1:
            for index in range(start * width, stop * width):
                request.totals[index] /= self.n_trees

    def add(self, columns, totals, Py_ssize_t n_groups, Py_ssize_t start, Py_ssize_t stop, trees=None):
        """Adds the predictions to `totals`, groups by rows by width. The trees take turns at the groups.

        `trees` is a range of them, if not all count.
        """
        cdef Request request = _request(0, self.n_trees) if trees is None else _request(trees.start, len(trees))
        if n_groups < 1 or self.n_trees % n_groups:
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

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        """Zeros that last as long as the layout. Pages that stay untouched take no memory."""
        self.memory.append(np.zeros(n_bytes + 1, np.uint8))
        return address(self.memory[len(self.memory) - 1])

    cdef int serve(self, columns, Span rows, const Request* request) except -1:
        cdef Sources sources = Sources.of(columns, self.n_columns, rows)
        if rows.size == 0 or request.trees.size == 0:
            return 0
        cdef char* memory = <char*>PyMem_Malloc(self.cells_for(rows.size) * sizeof(uint16_t) + CACHE_LINE)
        if not memory:
            raise MemoryError
        cdef Block block
        block.sources, block.rows, block.column_stride = sources.each, rows, sources.column_stride
        block.tiles = <uint16_t*>(memory + -<size_t>memory % CACHE_LINE)
        if rows.size * request.trees.size < FEW_WALKS:
            self.serve_block(&block, request)
        else:
            with nogil:
                self.serve_block(&block, request)
        PyMem_Free(memory)
        return 0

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
        cdef Py_ssize_t offset = first_row * self.width, group = chunk.trees.first % request.n_groups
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
    """Holds on to the memory of a table's columns. Typed memoryviews would cost more than a short walk."""

    cdef Source* each
    cdef Py_buffer* buffers
    cdef Py_ssize_t n_buffers, column_stride

    @staticmethod
    cdef Sources of(columns, Py_ssize_t n_columns, Span rows):
        cdef Sources sources = Sources.__new__(Sources)
        cdef bint is_list = isinstance(columns, list)
        if is_list and len(columns) != n_columns:
            raise ValueError(f"The table has {len(columns)} columns instead of {n_columns}.")
        sources.each = <Source*>PyMem_Malloc(n_columns * sizeof(Source))
        sources.buffers = <Py_buffer*>PyMem_Calloc(n_columns if is_list else 1, sizeof(Py_buffer))
        if not sources.each or not sources.buffers:
            raise MemoryError

        cdef Py_buffer* view
        cdef Py_ssize_t column
        cdef bint is_matrix
        if is_list:
            for column in range(n_columns):
                view = sources.hold(columns[column])
                _require_shape(view.ndim == 1, view.shape[0], rows)
                sources.each[column] = Source(<char*>view.buf, view.strides[0], view.itemsize == 8)
        else:
            view = sources.hold(columns)
            is_matrix = view.ndim == 2
            sources.column_stride = view.strides[is_matrix]
            _require_shape(view.shape[is_matrix] == n_columns, view.shape[0] if is_matrix else 1, rows)
            for column in range(n_columns):
                sources.each[column] = Source(
                    <char*>view.buf + column * view.strides[is_matrix], view.strides[0], view.itemsize == 8
                )
        return sources

    cdef Py_buffer* hold(self, array) except NULL:
        cdef Py_buffer* view = self.buffers + self.n_buffers
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
        self.n_buffers += 1
        # NumPy spells the byte order out for arrays that came from ctypes or were once swapped.
        cdef const char* kind = view.format + (view.format[0] in b"@=<")
        if not 1 <= view.ndim <= 2 or strcmp(kind, "d") and strcmp(kind, "f"):
            raise ValueError("The table must hold float32 or float64 values.")
        return view

    def __dealloc__(self):
        cdef Py_ssize_t index
        for index in range(self.n_buffers):
            PyBuffer_Release(self.buffers + index)
        PyMem_Free(self.buffers)
        PyMem_Free(self.each)


cdef int _require_shape(bint has_columns, Py_ssize_t n_rows, Span rows) except -1:
    if not has_columns or rows.first < 0 or rows.size < 0 or rows.first + rows.size > n_rows:
        raise ValueError("The table does not have the rows and columns asked for.")
    return 0


cdef double* _output(totals, Py_ssize_t size) except NULL:
    if totals.dtype != FLOAT64 or totals.size < size:
        raise ValueError("The output does not match the predictions.")
    return <double*>address(totals)


cdef void* address(array) except NULL:
    """Where a contiguous array's items begin. The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start
