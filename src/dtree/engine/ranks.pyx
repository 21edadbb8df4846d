"""The presort: each column becomes its sorted distinct values, and a dense rank per row."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cython cimport floating
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from dtree.engine.sorting cimport argsort, bit_length, index_of, key_of_value, value_of_key
from dtree.engine.sparse_ranks cimport SparseColumn

from dtree.engine.threads import map_in_threads

cdef enum:
    # With more distinct values, the hash table leaves the cache and sorting all rows is faster.
    MOST_HASHED = 8192
    # A column whose first so many rows all differ has more than that, most likely.
    UNREPEATED_ROWS = 384
    # Kernels fetch four bytes for every rank.
    OVERREAD = 3
    # Kernels address the row-major copy with 32 bits.
    ROW_MAJOR_MAX_BYTES = 0x7fffffff
    COPY_BLOCK_ROWS = 256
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
    columns = list(columns.T) if isinstance(columns, np.ndarray) else columns
    n_rows = len(columns[0])
    n_threads = min(n_threads, 1 + n_rows * len(columns) // VALUES_PER_THREAD)
    ranked = map_in_threads(lambda _: _Ranker(n_rows).rank, columns, n_threads)
    return RankTable(ranked, n_levels, n_rows, n_threads)


def _presort_sparse(matrix, int n_threads):
    n_rows, n_columns = matrix.shape
    is_sparse = np.diff(matrix.indptr) < n_rows / DENSE_FILL

    def new_worker(_):
        ranker = _Ranker(n_rows)

        def rank(index):
            non_zeros, column = slice(*matrix.indptr[index:index + 2]), np.zeros(n_rows, matrix.dtype)
            column[matrix.indices[non_zeros]] = matrix.data[non_zeros]
            return ranker.rank(column)

        return rank

    n_threads = min(n_threads, 1 + matrix.nnz // VALUES_PER_THREAD)
    dense = iter(map_in_threads(new_worker, np.flatnonzero(~is_sparse), n_threads))
    ranked = [None if stays_sparse else next(dense) for stays_sparse in is_sparse.tolist()]
    sparse = SparseRanks(matrix, is_sparse) if is_sparse.any() else None
    return RankTable(ranked, np.zeros(n_columns, np.int32), n_rows, n_threads, sparse)


cdef class RankTable:
    """The presorted table, which all trees of a fit share. Made by `presort`."""

    def __cinit__(self, list ranked, n_levels, int32_t n_rows, int n_threads, SparseRanks sparse=None):
        self.n_rows, self.n_columns, self.arrays, self.sparse = n_rows, len(ranked), ranked, sparse
        self.columns = <RankedColumn*>PyMem_Calloc(self.n_columns, sizeof(RankedColumn))
        self.by_column = <RankSource*>PyMem_Calloc(2 * self.n_columns, sizeof(RankSource))
        if self.columns == NULL or self.by_column == NULL:
            raise MemoryError()
        self.by_row = self.by_column + self.n_columns
        cdef const uint8_t[::1] ranks
        cdef const double[::1] values
        cdef Py_ssize_t c, width, row_bytes = 0
        cdef SparseColumn kept
        for c in range(self.n_columns):
            if ranked[c] is None:
                kept = sparse.columns[c]
                self.columns[c] = RankedColumn(&sparse.values[kept.first_value], kept.n_ranks, kept.has_missing, False)
                continue
            ranks, values = ranked[c]
            width = _width(values.shape[0])
            self.columns[c] = RankedColumn(&values[0], values.shape[0], values[0] != values[0], n_levels[c] > 0)
            self.by_column[c] = RankSource(&ranks[0], width, width)
            row_bytes += width
        # In a table that is wider than long, the columns are the more compact way in.
        if 0 < row_bytes <= n_rows and row_bytes * n_rows <= ROW_MAJOR_MAX_BYTES:
            self._add_row_major_copy(row_bytes, n_threads)

    def __dealloc__(self):
        PyMem_Free(self.columns)
        PyMem_Free(self.by_column)

    def column(self, Py_ssize_t index):
        """A dense column's ranks, and the value of each rank."""
        ranks, values = self.arrays[range(self.n_columns)[index]]
        return ranks[:len(ranks) - OVERREAD].view(f"u{_width(len(values))}"), values

    def _add_row_major_copy(self, int32_t row_bytes, int n_threads):
        """The rows of a small node lie far apart; here each row's ranks share a cache line or a few."""
        cdef uint8_t[::1] by_row = np.zeros(<Py_ssize_t>row_bytes * self.n_rows + OVERREAD, np.uint8)
        cdef Py_ssize_t c
        self.arrays.append(by_row)
        for c in range(self.n_columns):
            self.by_row[c] = RankSource(&by_row[self.row_bytes], self.by_column[c].width, 1)
            self.row_bytes += self.by_column[c].width

        def copy_part(Py_ssize_t part):
            cdef int32_t start = self.n_rows * part // n_threads, stop = self.n_rows * (part + 1) // n_threads
            with nogil:
                self.copy_rows(start, stop)

        map_in_threads(lambda _: copy_part, range(n_threads), n_threads)

    cdef void copy_rows(self, int32_t start, int32_t stop) noexcept nogil:
        cdef int32_t c, end
        cdef const uint8_t* column
        cdef uint8_t* in_rows
        while start < stop:
            end = min(start + COPY_BLOCK_ROWS, stop)
            for c in range(self.n_columns):
                column, in_rows = self.by_column[c].base, <uint8_t*>self.by_row[c].base
                if self.by_column[c].width == 1:
                    _spread(column, in_rows, start, end, self.row_bytes, 1)
                elif self.by_column[c].width == 2:
                    _spread(column, in_rows, start, end, self.row_bytes, 2)
                elif self.by_column[c].width == 4:
                    _spread(column, in_rows, start, end, self.row_bytes, 4)
            start = end


cdef inline void _spread(
    const uint8_t* column, uint8_t* in_rows, size_t start, size_t stop, size_t row_bytes, size_t width
) noexcept nogil:
    cdef size_t row
    for row in range(start, stop):
        memcpy(in_rows + row * row_bytes, column + row * width, width)


cdef inline int32_t _width(int32_t n_ranks) noexcept nogil:
    return 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4


cdef class _Ranker:
    """Ranks one column after another, reusing its scratch space."""

    cdef int32_t n_rows, n_ranks, most_hashed
    cdef uint64_t[::1] keys, items, spare, distinct
    cdef uint16_t[::1] slots, ids
    cdef int32_t[::1] rank_of_id

    def __cinit__(self, int32_t n_rows):
        self.n_rows = n_rows
        self.most_hashed = min(n_rows // 3 + 1, MOST_HASHED)
        self.keys, self.items, self.spare = np.empty((3, n_rows), np.uint64)
        self.distinct = np.empty(self.most_hashed, np.uint64)
        self.rank_of_id = np.empty(self.most_hashed, np.int32)
        self.slots = np.empty(4 << bit_length(self.most_hashed), np.uint16)
        self.ids = np.empty(n_rows, np.uint16)

    def rank(self, column):
        """Returns the bytes of the ranks, and the value of each rank."""
        if len(column) != self.n_rows:
            raise ValueError("The columns differ in length.")
        if column.dtype == np.float32:
            _read_keys[float](column, &self.keys[0])
        else:
            _read_keys[double](column, &self.keys[0])
        cdef bint hashed
        with nogil:
            hashed = self.hash_keys()
            if hashed:
                argsort(&self.distinct[0], self.n_ranks, &self.items[0], &self.spare[0])
            else:
                self.sort_keys()

        cdef Py_ssize_t width = _width(self.n_ranks)
        rank_bytes, value_array = np.zeros(self.n_rows * width + OVERREAD, np.uint8), np.empty(self.n_ranks)
        cdef uint8_t[::1] ranks = rank_bytes
        cdef double[::1] values = value_array
        with nogil:
            if width == 1:
                _write_ranks(self, hashed, &ranks[0], &values[0])
            elif width == 2:
                _write_ranks(self, hashed, <uint16_t*>&ranks[0], &values[0])
            else:
                _write_ranks(self, hashed, <uint32_t*>&ranks[0], &values[0])
        return rank_bytes, value_array

    cdef bint hash_keys(self) noexcept nogil:
        """Numbers the distinct keys as they appear, in `ids`. Gives up when there are many."""
        cdef const uint64_t* keys = &self.keys[0]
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
                if count == self.most_hashed or count == row == UNREPEATED_ROWS:
                    return False
                distinct[count] = key
                count += 1
                slots[slot] = count
            ids[row] = slots[slot] - 1
        self.n_ranks = count
        return True

    cdef void sort_keys(self) noexcept nogil:
        """Leaves the rows in order in `items`, and their keys in `spare`."""
        cdef uint64_t* in_order = &self.spare[0]
        cdef int32_t i, count = 1
        argsort(&self.keys[0], self.n_rows, &self.items[0], in_order)
        for i in range(self.n_rows):
            in_order[i] = self.keys[index_of(self.items[i])]
        for i in range(1, self.n_rows):
            count += in_order[i] != in_order[i - 1]
        self.n_ranks = count


cdef void _read_keys(const floating[:] column, uint64_t* keys) noexcept:
    cdef Py_ssize_t row
    with nogil:
        for row in range(column.shape[0]):
            keys[row] = key_of_value(column[row])


cdef void _write_ranks(_Ranker ranker, bint hashed, rank_t* ranks, double* values) noexcept nogil:
    cdef const uint64_t* items = &ranker.items[0]
    cdef const uint64_t* in_order = &ranker.spare[0]
    cdef const uint16_t* ids = &ranker.ids[0]
    cdef int32_t* rank_of_id = &ranker.rank_of_id[0]
    cdef int32_t i, rank = 0
    if hashed:
        for rank in range(ranker.n_ranks):
            rank_of_id[index_of(items[rank])] = rank
            values[rank] = value_of_key(ranker.distinct[index_of(items[rank])])
        for i in range(ranker.n_rows):
            ranks[i] = rank_of_id[ids[i]]
    else:
        for i in range(ranker.n_rows):
            rank += in_order[i] != in_order[max(i - 1, 0)]
            ranks[index_of(items[i])] = rank
            values[rank] = value_of_key(in_order[i])
