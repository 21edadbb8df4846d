"""Keeps the rows of a subtree close together.

In a large table each row of a node lies on a page of its own, and finding the page takes longer than reading the
row. So once a node is small enough, its packed rows, targets and weights are copied side by side, and its
subtree numbers the rows by their places there. A much smaller node moves once more, into a second tier.
"""

import numpy as np

cimport cython
from libc.string cimport memcpy

from dtree.engine.kernels cimport BY_ROW, PADDING, fetch_ahead

cdef enum:
    # A smaller table stays in the cache as it is.
    FEWEST_TABLE_BYTES = 1 << 20
    # The first tier holds up to this share of the table, and the second up to this share of the first.
    FIRST_TIER_SHARE = 8
    SECOND_TIER_SHARE = 16
    MOST_TIER_BYTES = 1 << 23
    # A smaller first tier needs no second.
    FEWEST_TIER_BYTES = 1 << 18
    FETCH_AHEAD = 12


def needs_near_rows(KeyReader reader):
    """Whether the table is large, and its small nodes read nothing but packed rows."""
    cdef Py_ssize_t n_bytes = <Py_ssize_t>reader.table.n_rows * reader.finder.n_words * sizeof(uint32_t)
    return reader.sparse is None and n_bytes >= FEWEST_TABLE_BYTES


@cython.final
cdef class NearRows:
    def __cinit__(self, KeyReader reader):
        self.reader, self.criterion = reader, reader.criterion
        cdef Py_ssize_t c, n_words = reader.finder.n_words, n_outputs = self.criterion.n_outputs
        cdef Py_ssize_t row_bytes = n_words * sizeof(uint32_t) + n_outputs * sizeof(double)
        cdef int32_t first = min(reader.most_rows_by_row, reader.table.n_rows // FIRST_TIER_SHARE)
        first = min(first, MOST_TIER_BYTES // row_bytes)
        cdef int32_t second = first // SECOND_TIER_SHARE if first * row_bytes >= FEWEST_TIER_BYTES else 0
        self.most_rows, self.first_row = [first, second, 0], [0, first]
        self.words = np.empty((first + second) * n_words + PADDING, np.uint32)
        self.numbers = np.empty((1 + n_outputs, first + second + 1))
        self.source_memory = np.empty(reader.table.n_columns * sizeof(RankSource), np.uint8)
        cdef RankSource* sources = <RankSource*>&self.source_memory[0]
        for c in range(reader.table.n_columns):
            sources[c] = reader.table.by_row[c]
            sources[c].base = <uint8_t*>&self.words[sources[c].word]

    cdef void move(self, Node* node) noexcept nogil:
        """Copies the node's rows into the smallest tier that holds them. Whatever was there has been grown."""
        self.use(node.n_tiers > 0)
        while node.n_rows <= self.most_rows[node.n_tiers + 1]:
            node.n_tiers += 1
        cdef size_t n_words = self.reader.finder.n_words, first = self.first_row[node.n_tiers]
        cdef const uint32_t* words = self.reader.finder.words
        cdef int32_t* rows = node.rows
        cdef Py_ssize_t i, output, n_rows = node.n_rows
        cdef RowData data = self.criterion.data
        cdef const uint32_t* ahead
        for i in range(n_rows):
            ahead = words + rows[min(i + FETCH_AHEAD, n_rows - 1)] * n_words
            fetch_ahead(ahead)
            fetch_ahead(ahead + n_words - 1)
            memcpy(&self.words[(first + i) * n_words], words + rows[i] * n_words, n_words * sizeof(uint32_t))
        if data.weights != NULL:
            _pick(data.weights, rows, n_rows, &self.numbers[0, first])
        for output in range(self.criterion.n_outputs):
            _pick(data.targets + output * data.pitch, rows, n_rows, &self.numbers[1 + output, first])
        for i in range(n_rows):
            rows[i] = first + i
        node.n_tiers += 1

    cdef void use(self, bint is_in_use) noexcept nogil:
        """Points the reader and the criterion to the copies, or back to the table."""
        cdef RowData* data = &self.criterion.data
        self.is_in_use, data[0] = is_in_use, self.criterion.table_data
        if is_in_use:
            self.reader.finder.words = &self.words[0]
            self.reader.sources_of[<int>BY_ROW] = <RankSource*>&self.source_memory[0]
            data.pitch = self.numbers.shape[1]
            if data.weights != NULL:
                data.weights = &self.numbers[0, 0]
            if data.targets != NULL:
                data.targets = &self.numbers[1, 0]
        else:
            self.reader.finder.words = &self.reader.table.packed.words[0]
            self.reader.sources_of[<int>BY_ROW] = self.reader.table.by_row


cdef inline void _pick(const double* numbers, const int32_t* rows, Py_ssize_t n_rows, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        out[i] = numbers[rows[i]]
