cimport cython
from libc.stdint cimport int32_t

from dtree.engine.criterion cimport Criterion
from dtree.engine.kernels cimport NonZeros
from dtree.engine.keys cimport KeyReader
from dtree.engine.random_cuts cimport RandomCutter


@cython.final
cdef class Sieve:
    cdef KeyReader reader
    cdef Criterion criterion
    cdef RandomCutter cutter  # None unless cuts are random
    cdef int32_t[::1] sums

    # The columns that may vary in the open node, in the order drawn.
    cdef int32_t size
    cdef int32_t[::1] columns
    cdef float[::1] estimates  # the highest of each column's cuts; infinite where the sieve cannot tell

    cdef double fill(self, const int32_t* columns, int32_t n_columns) noexcept nogil
    cdef void keep_random_cut(self, int32_t column, NonZeros* found) noexcept nogil
    cdef float estimate(self, int32_t column, NonZeros* found) noexcept nogil
    cdef float screen(self, const NonZeros* found, int32_t start, int32_t stop) noexcept nogil
