"""A block of rows as the Shapley kernel reads it, and the credit that it gives them."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.memory cimport CACHE_LINE, line_from
from dtree.engine.scratch cimport room
from dtree.engine.shapley_kernels cimport SHAPLEY_PADDING, SHAPLEY_ROWS


@cython.final
cdef class Tiles:
    """The values, and each output's credit, are tiles by asked columns by `pitch` rows."""

    def __dealloc__(self):
        free(self.memory.data)

    cdef int load(self, columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_outputs) except -1:
        """`columns` are those of a dense Table."""
        self.start, self.n_rows = start, stop - start
        self.pitch = min(<Py_ssize_t>SHAPLEY_ROWS, (self.n_rows + SHAPLEY_PADDING - 1) & -SHAPLEY_PADDING)
        self.n_tiles, self.tile_size = (self.n_rows + self.pitch - 1) // self.pitch, self.asked.shape[0] * self.pitch
        cdef size_t n_bytes = (1 + n_outputs) * self.n_tiles * self.tile_size * sizeof(double)
        self.values = <double*>memset(line_from(room(&self.memory, n_bytes + CACHE_LINE)), 0, n_bytes)
        self.credit = self.values + self.n_tiles * self.tile_size
        if not isinstance(columns, list):
            return self.copy_in(columns, 0, self.asked.shape[0])
        cdef Py_ssize_t place
        for place in range(self.asked.shape[0]):
            self.copy_in(columns[self.asked[place]], place, place + 1)
        return 0

    cdef int copy_in(self, array, Py_ssize_t first, Py_ssize_t stop) except -1:
        """Some of the asked columns, from a matrix of all columns or from an array of just the one."""
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        cdef Py_ssize_t row_stride = view.strides[0], column_stride = view.strides[1] if view.ndim == 2 else 0
        cdef const char* items = <const char*>view.buf + self.start * row_stride
        cdef bint is_double = view.itemsize == sizeof(double)
        PyBuffer_Release(&view)
        cdef Py_ssize_t tile, place, row
        cdef const char* item
        cdef double* target
        with nogil:
            for tile in range(self.n_tiles):
                for place in range(first, stop):
                    item = items + tile * self.pitch * row_stride + self.asked[place] * column_stride
                    target = self.values + tile * self.tile_size + place * self.pitch
                    for row in range(self.rows_in(tile)):
                        target[row] = (<const double*>item)[0] if is_double else (<const float*>item)[0]
                        item += row_stride
        return 0

    cdef void move_out(self, Py_ssize_t output, double* rows, Py_ssize_t n_columns) noexcept nogil:
        """Empties one output's credit into all rows by all columns."""
        cdef Py_ssize_t tile, place, row
        cdef double* credit
        for tile in range(self.n_tiles):
            credit = self.credit_of(output, tile)
            for row in range(self.rows_in(tile)):
                for place in range(self.asked.shape[0]):
                    rows[(self.start + tile * self.pitch + row) * n_columns + self.asked[place]] = (
                        credit[place * self.pitch + row]
                    )
            memset(credit, 0, self.tile_size * sizeof(double))
