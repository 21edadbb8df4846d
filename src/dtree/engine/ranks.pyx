"""The presort: each column becomes its sorted distinct values, and a dense rank per row."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport UINT32_MAX, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from dtree.engine.kernels cimport fetch_ahead
from dtree.engine.memory cimport OVERREAD
from dtree.engine.new_arrays cimport claim_pages
from dtree.engine.sorting cimport (
    argsort, bit_length, index_of, key_of, key_of_value, make_item, narrow_key, sort_items, value_of_key, widen_key,
)
from dtree.engine.sparse_ranks cimport SparseColumn

from dtree.engine.threads import map_in_threads

cdef enum:
    # With more distinct values, the hash table leaves the cache and sorting all rows is faster.
    MOST_HASHED = 8192
    # Among so many times the root of that number of rows, a column with fewer values most likely repeats one.
    UNREPEATED_FACTOR = 4
    # Neighbouring columns of a row-major array share cache lines, so they are read together, within this many keys.
    BLOCK_KEYS = 1 << 18
    MOST_BLOCK_COLUMNS = 32
    # Kernels address the packed rows with 32 bits.
    MOST_PACKED_BYTES = 0x7fffffff
    COPY_BLOCK_ROWS = 256
    # In the order of their values rows lie anywhere, so each is asked for this many turns early.
    FETCH_AHEAD = 48
    # From here on, sorting by all 32 bits of a float32 is quicker than by the leading bits and then the rest.
    FEWEST_ROWS_SORTED_WHOLE = 1 << 17
    # Starting a thread costs about as much as ranking this many values.
    VALUES_PER_THREAD = 1 << 16
    # From one non-zero in this many rows, a rank for every row is no larger, and faster to search.
    DENSE_FILL = 8

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


def presort(columns, n_levels, int n_threads):
    """Ranks `Table.columns`. Those with non-zero `n_levels` hold level codes."""
    if hasattr(columns, "tocsc"):
        return _presort_sparse(columns.tocsc(), n_threads)
    table = _rank_dense(columns, n_levels, n_threads)
    table._add_packed_rows(n_threads)
    return table


def rank_columns(columns, int n_threads):
    """The first half of a dense `presort`, as arrays that can travel: per column, its ranks' bytes and its values."""
    n_columns = columns.shape[1] if isinstance(columns, np.ndarray) else len(columns)
    table = _rank_dense(columns, np.zeros(n_columns, np.int32), n_threads)
    ranked = map(table.column, range(n_columns))
    return [(np.pad(ranks.view(np.uint8), (0, OVERREAD)), values) for ranks, values in ranked]


def table_of_ranked(list ranked, n_levels, int32_t n_rows, int n_threads):
    """The second half. The table keeps the arrays, and copies none."""
    cdef RankTable table = RankTable(n_rows, np.ascontiguousarray(n_levels, np.int32))
    cdef const uint8_t[::1] ranks
    cdef const double[::1] values
    cdef Py_ssize_t c
    table.borrowed, table.is_borrowed = list(ranked), True
    for c in range(table.n_columns):
        ranks, values = table.borrowed[c]
        if ranks.shape[0] != <Py_ssize_t>n_rows * _width(values.shape[0]) + OVERREAD:
            raise ValueError("The columns differ in length.")
        table.point_to(c, &values[0], values.shape[0], &ranks[0])
    table._add_packed_rows(n_threads)
    return table


def _rank_dense(columns, n_levels, int n_threads):
    cdef Py_ssize_t n_rows, n_columns, step = 1
    if isinstance(columns, np.ndarray):
        n_rows, n_columns = columns.shape
        step = min(max(BLOCK_KEYS // n_rows, 1), MOST_BLOCK_COLUMNS, (n_columns - 1) // n_threads + 1)
        blocks = [(first, columns[:, first:first + step]) for first in range(0, n_columns, step)]
    else:
        n_rows, n_columns = len(columns[0]), len(columns)
        blocks = [(index, column[:, None]) for index, column in enumerate(columns)]
    if len(n_levels) != n_columns:
        raise ValueError("Every column needs its number of levels.")
    table = RankTable(n_rows, np.ascontiguousarray(n_levels, np.int32))
    n_threads = min(n_threads, 1 + n_rows * n_columns // VALUES_PER_THREAD)
    map_in_threads(lambda _: _Ranker(table, step).rank, blocks, n_threads)
    return table


def _presort_sparse(matrix, int n_threads):
    n_rows, n_columns = matrix.shape
    is_sparse = np.diff(matrix.indptr) < n_rows / DENSE_FILL
    table = RankTable(n_rows, np.zeros(n_columns, np.int32))

    def new_worker(_):
        ranker = _Ranker(table, 1)

        def rank(index):
            non_zeros, column = slice(*matrix.indptr[index:index + 2]), np.zeros((n_rows, 1), matrix.dtype)
            column[matrix.indices[non_zeros], 0] = matrix.data[non_zeros]
            ranker.rank((index, column))

        return rank

    n_threads = min(n_threads, 1 + matrix.nnz // VALUES_PER_THREAD)
    map_in_threads(new_worker, np.flatnonzero(~is_sparse), n_threads)
    if is_sparse.any():
        table._add_sparse(SparseRanks(matrix, is_sparse))
    table._add_packed_rows(n_threads)
    return table


cdef class RankTable:
    """The presorted table, which all trees of a fit share. Made by `presort`."""

    def __cinit__(self, int32_t n_rows, const int32_t[::1] n_levels):
        cdef Py_ssize_t c, n_columns = n_levels.shape[0]
        self.columns = <RankedColumn*>PyMem_Calloc(n_columns, sizeof(RankedColumn))
        self.by_column = <RankSource*>PyMem_Calloc(2 * n_columns, sizeof(RankSource))
        if self.columns == NULL or self.by_column == NULL:
            raise MemoryError()
        self.n_rows, self.n_columns, self.by_row = n_rows, n_columns, self.by_column + n_columns
        for c in range(n_columns):
            self.columns[c].has_levels = n_levels[c] > 0

    def __dealloc__(self):
        cdef Py_ssize_t c
        for c in range(self.n_columns):
            if self.by_column[c].scale and not self.is_borrowed:
                free(<void*>self.columns[c].values)
        PyMem_Free(self.columns)
        PyMem_Free(self.by_column)

    def column(self, Py_ssize_t index):
        """Copies of a dense column's ranks, and of the value of each rank."""
        index = range(self.n_columns)[index]
        cdef RankSource ranks = self.by_column[index]
        values = (<char*>self.columns[index].values)[:self.columns[index].n_ranks * sizeof(double)]
        return np.frombuffer(ranks.base[:<size_t>self.n_rows * ranks.scale], f"u{ranks.scale}"), np.frombuffer(values)

    cdef void point_to(
        self, int32_t column, const double* values, int32_t n_ranks, const uint8_t* ranks
    ) noexcept nogil:
        self.columns[column].values, self.columns[column].n_ranks = values, n_ranks
        self.columns[column].has_missing = values[0] != values[0]
        cdef int32_t width = _width(n_ranks)
        cdef int32_t mask = <int32_t>(UINT32_MAX >> (32 - 8 * width))
        self.by_column[column] = RankSource(ranks, width, 0, mask, 0, self.columns[column].has_missing)

    def _add_sparse(self, SparseRanks sparse):
        cdef SparseColumn kept
        cdef Py_ssize_t c
        self.sparse = sparse
        for c in range(self.n_columns):
            if not self.by_column[c].scale:
                kept = sparse.columns[c]
                self.columns[c] = RankedColumn(&sparse.values[kept.first_value], kept.n_ranks, kept.has_missing, False)

    def _add_packed_rows(self, int n_threads):
        cdef PackedRows packed = PackedRows(self.n_rows, self.n_columns)
        cdef Py_ssize_t c
        packed.by_row = self.by_row
        for c in range(self.n_columns):
            if self.by_column[c].scale:
                packed.add_column(c, self.columns[c].n_ranks, self.columns[c].has_missing)
        cdef Py_ssize_t row_bytes = packed.n_words * sizeof(uint32_t)
        # In a table that is wider than long, the columns are the more compact way in.
        if 0 < row_bytes <= self.n_rows and row_bytes * self.n_rows <= MOST_PACKED_BYTES:
            packed.fill(self.by_column, n_threads)
            self.packed = packed


cdef inline int32_t _width(int32_t n_ranks) noexcept nogil:
    return 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4


cdef class _Ranker:
    """Ranks one block of columns after another into a table, reusing its scratch space."""

    cdef RankTable table
    cdef int32_t n_rows, n_ranks, most_hashed, most_unrepeated
    cdef bint is_float32
    cdef uint64_t[:, ::1] block_keys
    cdef uint64_t[::1] items, spare, distinct
    cdef uint16_t[::1] slots, ids
    cdef int32_t[::1] rank_of_id

    def __cinit__(self, RankTable table, Py_ssize_t most_columns):
        self.table, self.n_rows = table, table.n_rows
        self.most_hashed = min(self.n_rows // 3 + 1, MOST_HASHED)
        self.most_unrepeated = <int32_t>(UNREPEATED_FACTOR * sqrt(self.most_hashed))
        self.block_keys = np.empty((most_columns, self.n_rows), np.uint64)
        self.items, self.spare = np.empty(self.n_rows, np.uint64), np.empty(self.n_rows, np.uint64)
        self.distinct = np.empty(self.most_hashed, np.uint64)
        self.rank_of_id = np.empty(self.most_hashed, np.int32)
        self.slots = np.empty(4 << bit_length(self.most_hashed), np.uint16)
        self.ids = np.empty(self.n_rows, np.uint16)

    def rank(self, tuple block):
        """A block is the index of its first column, and its rows by columns."""
        cdef int32_t first = block[0], c, n_columns = block[1].shape[1]
        if len(block[1]) != self.n_rows:
            raise ValueError("The columns differ in length.")
        self.is_float32 = block[1].dtype == np.float32
        if self.is_float32:
            _read_keys[float](block[1], self.block_keys)
        else:
            _read_keys[double](block[1], self.block_keys)
        with nogil:
            for c in range(n_columns):
                self.rank_column(first + c, &self.block_keys[c, 0])

    cdef int rank_column(self, int32_t column, const uint64_t* keys) except -1 nogil:
        cdef bint hashed = self.hash_keys(keys)
        if hashed:
            argsort(&self.distinct[0], self.n_ranks, &self.items[0], &self.spare[0])
        else:
            self.sort_keys(keys)
        cdef size_t width = _width(self.n_ranks)
        cdef size_t n_bytes = self.n_ranks * sizeof(double) + self.n_rows * width + OVERREAD
        cdef double* values = <double*>malloc(n_bytes)
        if values == NULL:
            with gil:
                raise MemoryError()
        claim_pages(values, n_bytes)
        cdef uint8_t* ranks = <uint8_t*>(values + self.n_ranks)
        if width == 1:
            _write_ranks(self, hashed, ranks, values)
        elif width == 2:
            _write_ranks(self, hashed, <uint16_t*>ranks, values)
        else:
            _write_ranks(self, hashed, <uint32_t*>ranks, values)
        self.table.point_to(column, values, self.n_ranks, ranks)
        return 0

    cdef bint hash_keys(self, const uint64_t* keys) noexcept nogil:
        """Numbers the distinct keys as they appear, in `ids`. Gives up when there are many."""
        cdef uint64_t* distinct = &self.distinct[0]
        cdef uint16_t* slots = &self.slots[0]  # an id plus one, or zero where free
        cdef uint16_t* ids = &self.ids[0]
        cdef size_t mask = self.slots.shape[0] - 1, slot
        cdef int32_t row, count = 0
        cdef uint64_t key
        memset(slots, 0, (mask + 1) * sizeof(uint16_t))
        for row in range(self.n_rows):
            key = keys[row]
            slot = ((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL) >> 48 & mask
            while slots[slot] and distinct[slots[slot] - 1] != key:
                slot = (slot + 1) & mask
            if not slots[slot]:
                if count == self.most_hashed or count == row == self.most_unrepeated:
                    return False
                distinct[count] = key
                count += 1
                slots[slot] = count
            ids[row] = slots[slot] - 1
        self.n_ranks = count
        return True

    cdef void sort_keys(self, const uint64_t* keys) noexcept nogil:
        """Leaves the rows in `items` in order and with their ranks, and the distinct keys in `spare`."""
        cdef uint64_t* items = &self.items[0]
        cdef uint64_t* distinct = &self.spare[0]
        cdef Py_ssize_t i, rank = 0, last = self.n_rows - 1
        cdef bint items_hold_keys = self.is_float32 and self.n_rows >= FEWEST_ROWS_SORTED_WHOLE
        if items_hold_keys:
            for i in range(last + 1):
                items[i] = make_item(narrow_key(keys[i]), i)
            sort_items(items, self.n_rows, 32, distinct)
        else:
            argsort(keys, self.n_rows, items, distinct)
        cdef uint64_t key, before = keys[index_of(items[0])]
        for i in range(last + 1):
            if items_hold_keys:
                key = widen_key(key_of(items[i]))
            else:
                fetch_ahead(&keys[index_of(items[min(i + FETCH_AHEAD, last)])])
                key = keys[index_of(items[i])]
            rank += key != before
            distinct[rank] = before = key
            items[i] = make_item(rank, index_of(items[i]))
        self.n_ranks = rank + 1


cdef void _read_keys(const floating[:, :] block, uint64_t[:, ::1] keys) noexcept:
    cdef Py_ssize_t c, row, start = 0, stop
    with nogil:
        while start < block.shape[0]:
            stop = min(start + COPY_BLOCK_ROWS, block.shape[0])
            for c in range(block.shape[1]):
                for row in range(start, stop):
                    keys[c, row] = key_of_value(block[row, c])
            start = stop


cdef void _write_ranks(_Ranker ranker, bint hashed, rank_t* ranks, double* values) noexcept nogil:
    cdef const uint64_t* items = &ranker.items[0]
    cdef const uint64_t* in_order = &ranker.spare[0]
    cdef const uint16_t* ids = &ranker.ids[0]
    cdef int32_t* rank_of_id = &ranker.rank_of_id[0]
    cdef Py_ssize_t i, rank, last = ranker.n_rows - 1
    if hashed:
        for rank in range(ranker.n_ranks):
            rank_of_id[index_of(items[rank])] = rank
            values[rank] = value_of_key(ranker.distinct[index_of(items[rank])])
        for i in range(last + 1):
            ranks[i] = rank_of_id[ids[i]]
    else:
        for i in range(last + 1):
            fetch_ahead(&ranks[index_of(items[min(i + FETCH_AHEAD, last)])])
            ranks[index_of(items[i])] = key_of(items[i])
        for rank in range(ranker.n_ranks):
            values[rank] = value_of_key(in_order[rank])
