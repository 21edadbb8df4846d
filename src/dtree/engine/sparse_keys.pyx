"""Finds a sparse column's non-zeros in a node: through the column in a large node, the rows in a small one."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int64_t
from libc.string cimport memset

from dtree.engine.kernels cimport PADDING, fetch_ahead
from dtree.engine.simd cimport active_kernels
from dtree.engine.sorting cimport bit_length, index_of, key_of, make_item, sort_items
from dtree.engine.sparse_ranks cimport SparseColumn, inward

cdef enum:
    # In the time that it takes to pass one non-zero of a column: linking one of a row, and fetching a column.
    LINK_COST = 16
    COLUMN_COST = 64
    # Memory answers in the time that a few columns take. Further into a column, the CPU reads ahead by itself.
    COLUMNS_AHEAD = 3
    MOST_LINES = 16
    PER_CACHE_LINE = 16


@cython.final
cdef class SparseReader:
    def __cinit__(self, SparseRanks table, int64_t n_tried):
        self.kernels, self.table = &active_kernels().search, table
        cdef int32_t c, longest = 0
        for c in range(table.n_columns):
            longest = max(longest, table.columns[c].count)
        self.found_arrays = np.zeros((2, longest + 2 * PADDING), np.int32)
        self.found = NonZeros(&self.found_arrays[0, 0], &self.found_arrays[1, 0], 0)
        self.items, self.spare = np.empty((2, longest + 1), np.uint64)
        self.mark_of_row, self.next_mark = np.zeros(table.n_rows, np.uint32), 1

        cdef int64_t cost_by_column = min(n_tried, table.n_columns) * (COLUMN_COST + table.count // table.n_columns)
        self.most_links = min(cost_by_column // LINK_COST, table.count, INT32_MAX - 1)
        self.link_array = np.empty((self.most_links + 1, sizeof(Link) // sizeof(int32_t)), np.int32)
        self.links, self.first_link = <Link*>&self.link_array[0, 0], np.zeros(table.n_columns, np.int32)

    cdef void open(self, const Node* node) noexcept nogil:
        self.node = node
        self.reads_rows = self.link_rows()
        if not self.reads_rows:
            self.mark_rows()

    cdef bint link_rows(self) noexcept nogil:
        """Chains the node's non-zeros by column, unless reading the columns is quicker."""
        cdef const int64_t* starts = &self.table.row_starts[0]
        cdef const uint64_t* by_row = &self.table.by_row[0]
        cdef const int32_t* rows = self.node.rows
        cdef int32_t* first_link = &self.first_link[0]
        cdef int32_t place, column, link
        cdef int64_t at, count = 0
        for place in range(self.node.n_rows):
            count += starts[rows[place] + 1] - starts[rows[place]]
            if count > self.most_links:
                return False
        for link in range(1, self.n_links + 1):
            first_link[self.links[link].column] = 0
        link = 0
        for place in range(self.node.n_rows):
            for at in range(starts[rows[place]], starts[rows[place] + 1]):
                column, link = index_of(by_row[at]), link + 1
                self.links[link] = Link(column, key_of(by_row[at]), place, first_link[column])
                first_link[column] = link
        self.n_links = link
        return True

    cdef void mark_rows(self) noexcept nogil:
        """Marks only rise, so those of earlier nodes need no clearing until the numbers run out."""
        cdef uint32_t* mark_of_row = &self.mark_of_row[0]
        cdef const int32_t* rows = self.node.rows
        cdef int32_t place, n_rows = self.node.n_rows
        if self.next_mark > <uint32_t>(INT32_MAX - n_rows):
            memset(mark_of_row, 0, self.table.n_rows * sizeof(uint32_t))
            self.next_mark = 1
        cdef uint32_t first_mark = self.next_mark
        for place in range(n_rows):
            mark_of_row[rows[place]] = first_mark + place
        self.first_mark, self.next_mark = first_mark, first_mark + n_rows

    cdef void look_ahead(self, const int32_t* columns, int32_t n_columns) noexcept nogil:
        """Drawn columns lie far apart in memory. Call it with those still to come, before each `find`."""
        if self.reads_rows or n_columns <= 2 * COLUMNS_AHEAD:
            return
        fetch_ahead(&self.table.columns[columns[2 * COLUMNS_AHEAD]])
        cdef const SparseColumn* column = &self.table.columns[columns[COLUMNS_AHEAD]]
        cdef int32_t line
        for line in range(min(1 + column.count // PER_CACHE_LINE, MOST_LINES)):
            fetch_ahead(&self.table.rows[column.start] + line * PER_CACHE_LINE)
            fetch_ahead(&self.table.ranks[column.start] + line * PER_CACHE_LINE)

    cdef int32_t find_in_column(self, int32_t column) noexcept nogil:
        cdef const SparseColumn* whole = &self.table.columns[column]
        cdef NonZeros non_zeros = NonZeros(&self.table.rows[whole.start], &self.table.ranks[whole.start], whole.count)
        return self.kernels.find_non_zeros(&non_zeros, &self.mark_of_row[0], self.first_mark, &self.found)

    cdef void sort_found(self, int32_t column) noexcept nogil:
        """Puts `found` in the column's own order."""
        cdef const SparseColumn* whole = &self.table.columns[column]
        cdef int32_t i, count = self.found.count
        if not self.reads_rows or count == 1:
            return
        for i in range(count):  # a chain runs from the last place to the first
            self.items[count - 1 - i] = make_item(inward(whole, self.found.keys[i]), self.found.rows[i])
        sort_items(&self.items[0], count, bit_length(whole.n_ranks), &self.spare[0])
        for i in range(count):
            self.found.rows[i], self.found.keys[i] = index_of(self.items[i]), inward(whole, key_of(self.items[i]))

    cdef void spread(self, Trial* trial, int32_t column) noexcept nogil:
        """Does what `gather_keys` does for a dense column, but leaves out the keys if all are zero."""
        cdef int32_t i, n_rows = self.node.n_rows, count = self.find(column)
        if count == 0:
            trial.low = trial.high = 0
            return
        cdef int32_t* keys = trial.keys
        cdef int32_t zero = self.table.columns[column].zero_rank
        cdef int32_t low = zero if count < n_rows else self.found.keys[0], high = low
        for i in range(n_rows):
            keys[i] = zero
        for i in range(count):
            keys[self.found.rows[i]] = self.found.keys[i]
            low, high = min(low, self.found.keys[i]), max(high, self.found.keys[i])
        for i in range(n_rows, (n_rows + PADDING - 1) // PADDING * PADDING):
            keys[i] = keys[0]
        trial.low, trial.high = low, high
