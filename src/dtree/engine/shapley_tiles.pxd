cimport cython

from dtree.engine.buffer cimport Buffer


@cython.final
cdef class Tiles:
    cdef const Py_ssize_t[::1] asked
    cdef Py_ssize_t start, n_rows, pitch, n_tiles, tile_size
    cdef Buffer memory
    cdef double* values
    cdef double* credit  # for one output after another

    cdef int load(self, columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_outputs) except -1
    cdef int copy_in(self, array, Py_ssize_t first, Py_ssize_t stop) except -1
    cdef void move_out(self, Py_ssize_t output, double* rows, Py_ssize_t n_columns) noexcept nogil

    cdef inline double* credit_of(self, Py_ssize_t output, Py_ssize_t tile) noexcept nogil:
        return self.credit + (output * self.n_tiles + tile) * self.tile_size

    cdef inline Py_ssize_t rows_in(self, Py_ssize_t tile) noexcept nogil:
        return min(self.pitch, self.n_rows - tile * self.pitch)
