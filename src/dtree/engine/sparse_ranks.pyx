"""The presort of mostly empty columns, which keeps ranks for their non-zeros only."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cython cimport floating

from dtree.engine.kernels cimport PADDING
from dtree.engine.sorting cimport argsort, index_of, key_of_value, make_item, value_of_key


@cython.final
cdef class SparseRanks:
    """The chosen columns of a CSC matrix without duplicates or stored zeros, by column and by row.

    A column lists its rows from the outside in: missing values, negative ones from the lowest up, and
    positive ones from the highest down. Every cut then parts the start of such a run from all other rows.
    """

    def __cinit__(self, matrix, is_chosen):
        self.n_rows, self.n_columns = matrix.shape
        self.columns = <SparseColumn*>PyMem_Calloc(self.n_columns, sizeof(SparseColumn))
        if self.columns == NULL:
            raise MemoryError()
        counts = np.diff(matrix.indptr) * is_chosen
        self.count = counts.sum(dtype=np.int64)
        self.rows, self.ranks = np.zeros((2, self.count + PADDING), np.int32)
        self.values = np.empty(self.count + self.n_columns)  # pages that stay untouched take no memory
        rows, starts = np.ascontiguousarray(matrix.indices, np.int32), matrix.indptr.astype(np.int64)
        if matrix.dtype == np.float32:
            _rank_columns[float](self, matrix.data, rows, starts, counts.astype(np.int32))
        else:
            _rank_columns[double](self, matrix.data, rows, starts, counts.astype(np.int32))
        self.row_starts, self.by_row = np.zeros(self.n_rows + 2, np.int64), np.empty(self.count + 1, np.uint64)
        with nogil:
            self.copy_to_rows()

    def __dealloc__(self):
        PyMem_Free(self.columns)

    cdef void rank_column(
        self, SparseColumn* column, const int32_t* rows, const uint64_t* keys, uint64_t* items, uint64_t* spare
    ) noexcept nogil:
        """`keys` ends with one more, for the zeros."""
        cdef double* values = &self.values[column.first_value]
        cdef int32_t i, index, rank = -1
        cdef int64_t at = column.start, step = 1
        argsort(keys, column.count + 1, items, spare)
        for i in range(column.count + 1):
            index = index_of(items[i])
            rank += i == 0 or keys[index] != keys[index_of(items[i - 1])]
            values[rank] = value_of_key(keys[index])
            if index == column.count:
                column.zero_rank, at, step = rank, column.start + column.count - 1, -1
            else:
                self.rows[at], self.ranks[at] = rows[index], rank
                at += step
        column.n_ranks, column.has_missing = rank + 1, values[0] != values[0]

    cdef void copy_to_rows(self) noexcept nogil:
        cdef int64_t* next_free = &self.row_starts[1]  # a row's start, and once it is filled the next row's
        cdef int64_t at
        cdef int32_t row, c
        for at in range(self.count):
            next_free[self.rows[at] + 1] += 1
        for row in range(self.n_rows):
            next_free[row + 1] += next_free[row]
        for c in range(self.n_columns):
            for at in range(self.columns[c].start, self.columns[c].start + self.columns[c].count):
                row = self.rows[at]
                self.by_row[next_free[row]] = make_item(self.ranks[at], c)
                next_free[row] += 1


cdef int _rank_columns(
    SparseRanks table, const floating[:] data, const int32_t[::1] rows, const int64_t[::1] starts,
    const int32_t[::1] counts,
) except -1:
    cdef uint64_t[::1] keys, items, spare
    keys, items, spare = np.empty((3, np.max(counts) + 1), np.uint64)
    cdef int64_t start = 0, first_value = 0
    cdef int32_t c, i
    for c in range(table.n_columns):
        PyErr_CheckSignals()
        table.columns[c] = SparseColumn(start, first_value, counts[c], 0, 0, False)
        for i in range(counts[c]):
            keys[i] = key_of_value(data[starts[c] + i])
        keys[counts[c]] = key_of_value(0)
        table.rank_column(&table.columns[c], &rows[starts[c]], &keys[0], &items[0], &spare[0])
        start, first_value = start + counts[c], first_value + table.columns[c].n_ranks
    return 0
