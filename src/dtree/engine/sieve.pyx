"""Estimates the cuts of sparse columns from their non-zeros alone, so that few need a key for every row."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.string cimport memmove, memset

from dtree.engine.kernels cimport NONE_MISSING, PADDING, Trial
from dtree.engine.sparse_ranks cimport SparseColumn

cdef enum:
    # A column that fills more of a node than one row in this many is searched faster in the ordinary way.
    MOST_FILLED = 2

cdef float NO_CUT = -INFINITY


@cython.final
cdef class Sieve:
    """The criterion's screen must be ready before it is filled."""

    def __cinit__(self, KeyReader reader, Criterion criterion, RandomCutter cutter, Py_ssize_t n_tried):
        self.reader, self.criterion, self.cutter = reader, criterion, cutter
        self.sums = np.empty(PADDING * criterion.width, np.int32)
        self.columns, self.estimates = np.empty(n_tried, np.int32), np.empty(n_tried, np.float32)

    cdef double fill(self, const int32_t* columns, int32_t n_columns) noexcept nogil:
        """Lists and estimates the columns. Returns a gain that some cut among them has at least."""
        cdef NonZeros* found = &self.reader.sparse.found
        cdef float estimate, top = NO_CUT
        cdef int32_t i, column
        self.size = 0
        for i in range(n_columns):
            column, estimate = columns[i], INFINITY
            self.reader.sparse.look_ahead(columns + i, n_columns - i)
            if not self.reader.has_dense or self.reader.is_sparse(column):
                if self.reader.sparse.find(column) == 0:
                    continue
                if found.count <= self.reader.node.n_rows // MOST_FILLED:
                    self.reader.sparse.sort_found(column)
                    if self.cutter is not None:
                        self.keep_random_cut(column, found)
                    estimate = self.estimate(column, found)
                    top = max(top, estimate)
            self.columns[self.size], self.estimates[self.size] = column, estimate
            self.size += 1
        return self.criterion.lowered(top) / self.criterion.estimate_per_gain

    cdef void keep_random_cut(self, int32_t column, NonZeros* found) noexcept nogil:
        """Keeps the missing values, and under one key the rows that the cut parts from the zeros."""
        cdef const SparseColumn* whole = &self.reader.table.sparse.columns[column]
        cdef int32_t i, key, zero = whole.zero_rank, n_missing = _count_below(found, 0, whole.has_missing)
        cdef Trial span
        span.column, span.missing_side, span.low, span.high = column, NONE_MISSING, zero, zero
        for i in range(n_missing, found.count):
            span.low, span.high = min(span.low, found.keys[i]), max(span.high, found.keys[i])
        self.cutter.place(&span, 1, INT32_MAX)  # so many rows that it reads no keys
        cdef int32_t cut = span.cut, count = n_missing
        for i in range(n_missing, found.count):
            key = found.keys[i]
            found.rows[count], found.keys[count] = found.rows[i], cut + (cut >= zero)
            count += (key <= cut) != (zero <= cut)
        found.count = count

    cdef float estimate(self, int32_t column, NonZeros* found) noexcept nogil:
        """A cut parts the start of the negative or the positive run from the rest, with or without missing."""
        cdef const SparseColumn* whole = &self.reader.table.sparse.columns[column]
        cdef int32_t count = found.count, n_missing = _count_below(found, 0, whole.has_missing)
        cdef int32_t positive = _count_below(found, n_missing, whole.zero_rank)
        memset(found.rows + count, 0, PADDING * sizeof(int32_t))
        found.keys[count] = -1
        cdef float top = max(self.screen(found, n_missing, positive), self.screen(found, positive, count))
        if n_missing:
            top = max(top, self.screen(found, 0, positive))
            memmove(found.rows + positive - n_missing, found.rows, n_missing * sizeof(int32_t))
            memset(found.keys + positive - n_missing, 0, n_missing * sizeof(int32_t))
            top = max(top, self.screen(found, positive - n_missing, count))
        return top

    cdef float screen(self, const NonZeros* found, int32_t start, int32_t stop) noexcept nogil:
        if start == stop:
            return NO_CUT
        cdef NonZeros run = NonZeros(found.rows + start, found.keys + start, stop - start)
        return self.reader.kernels.screen_run(&self.criterion.screen, &run, self.criterion.min_rows, &self.sums[0])


cdef inline int32_t _count_below(const NonZeros* found, int32_t start, int32_t limit) noexcept nogil:
    """Where the keys below `limit` end, looking from `start` on."""
    while start < found.count and found.keys[start] < limit:
        start += 1
    return start
