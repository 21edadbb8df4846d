cimport cython
from libc.stdint cimport int32_t, int64_t

from dtree.engine.boost_kernels cimport LossRows, Magnitudes
from dtree.engine.buffer cimport Buffer
from dtree.engine.team cimport Team

cdef enum:
    # Sums of floats are taken chunk by chunk, and no thread shares a chunk, which fixes their order.
    CHUNK_ROWS = 2048
    N_SUMS = 3  # the fields of Sums


cdef struct Sums:
    # Of a leaf's rows, in the units of `choose_scales`.
    int64_t pull, hessian, weight


cdef inline Py_ssize_t first_row_of(int part, int n_parts, Py_ssize_t n_rows) noexcept nogil:
    return min((n_rows + CHUNK_ROWS - 1) // CHUNK_ROWS * part // n_parts * CHUNK_ROWS, n_rows)


@cython.final
cdef class Gradients:
    cdef readonly object pulls, hessians
    cdef readonly Py_ssize_t n_rows
    cdef Team team
    cdef double* pull_of
    cdef double* hessian_of
    cdef const double* weight_of  # NULL if all are one
    cdef object weights
    cdef Magnitudes magnitudes
    cdef double total_weight

    # What the step in progress works on.
    cdef LossRows loss
    cdef double[:, ::1] by_chunk
    cdef const double[:, ::1] all_scores
    cdef double[:, ::1] shares
    cdef const int32_t* leaf_of
    cdef Buffer sums  # several copies, `pitch` apart
    cdef Py_ssize_t pitch
    cdef double scales[3]
    cdef const double* steps
    cdef double* scores

    cdef const Sums* add_up(self, leaves, Py_ssize_t n_nodes) except NULL

    cdef inline Py_ssize_t first(self, int part) noexcept nogil:
        return first_row_of(part, self.team.size, self.n_rows)


cdef Magnitudes total_magnitudes(const double[:, ::1] by_chunk) except *
cdef object measures_of(Magnitudes sizes)
cdef void choose_scales(Magnitudes magnitudes, double total_weight, double* scales) noexcept
cdef tuple steps_of(const Sums* sums, Py_ssize_t n_nodes, const double* scales, double l2)
