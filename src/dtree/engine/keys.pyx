"""Between columns and keys. Split search sees only integer keys that it cuts in two; this module makes them
from ranks, levels and missing values, and turns the winning cut back into a question about the column."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memmove

from dtree.engine.draft cimport LEVEL_COUNTS, LEVELS
from dtree.engine.kernels cimport ALL_PAIRS_LIMIT, IN_NODE_ORDER, NONE_MISSING, PADDING, WINDOW_WORDS
from dtree.engine.memory cimport CACHE_LINE
from dtree.engine.simd cimport active_kernels
from dtree.engine.sorting cimport bit_length, key_of, make_item, sort_items

cdef enum:
    # About as many columns as share one visit to a row, in a node of middling size.
    COLUMNS_READ_TOGETHER = 16
    # The copies of a node's rows stay in the second-level cache.
    MOST_WORDS_COPIED = 1 << 16
    # A cache line of the columns serves fewer reads than one of the rows, which the children find in the cache.
    ROW_LINES_PER_COLUMN_LINE = 3

# Up to this many windows for each column tried, copying whole rows beats reading the columns from them.
cdef double WINDOWS_TO_BEAT_ROWS = 0.8
# Up to this many, it also beats reading the columns themselves.
cdef double WINDOWS_TO_BEAT_COLUMNS = 0.25


@cython.final
cdef class KeyReader:
    def __cinit__(self, RankTable table, Criterion criterion, rules, int32_t n_tried):
        self.kernels, self.table, self.columns = &active_kernels().search, table, table.columns
        self.criterion, self.orders_once = criterion, rules.in_ensemble
        self.places, self.ranks_are_keys = np.empty(table.n_rows + PADDING, np.uint32), True
        self.on_levels, self.missing_or_not = NAN, INFINITY
        self.is_constant = np.zeros(table.n_columns, np.uint8)
        self.constants, self.unknown = np.empty((2, table.n_columns + PADDING), np.int32)

        if table.sparse is not None:
            self.sparse = SparseReader(table.sparse, n_tried)
        self.finder.places = &self.places[0]
        self.sources_of[<int>BY_COLUMN], self.sources_of[<int>BY_ROW] = table.by_column, table.by_row
        if table.packed is not None:
            self.finder.words, self.finder.n_words = &table.packed.words[0], table.packed.n_words
            self.most_rows_by_row = _most_rows_by_row(table, n_tried)
            self.make_room_for_copies(n_tried)

        cdef Py_ssize_t c, n_keys = 0, most_ranks = 0
        self.first_key = np.zeros(table.n_columns, np.int64)
        for c in range(table.n_columns):
            self.has_dense |= not self.is_sparse(c)
            self.ranks_are_keys &= not (self.columns[c].has_levels or self.columns[c].has_missing)
            if self.columns[c].has_levels:
                self.first_key[c] = n_keys
                n_keys += self.columns[c].n_ranks
                most_ranks = max(most_ranks, self.columns[c].n_ranks)
        if n_keys:
            self.orderer = LevelOrderer(criterion, table.n_rows, most_ranks, not rules.in_ensemble)
            self.key_of_rank, self.chance = np.zeros(n_keys, np.int32), np.zeros(table.n_columns)
            self.ranks = np.empty(table.n_rows + PADDING, np.int32)
            self.row_of_key = np.zeros(most_ranks + 2, np.int32)
            self.listed, self.spare = np.empty((2, most_ranks + 2), np.uint64)

    cdef int make_room_for_copies(self, int32_t n_tried) except -1:
        cdef int32_t n_windows = (self.finder.n_words - 1) // WINDOW_WORDS + 1
        if n_windows > WINDOWS_TO_BEAT_ROWS * n_tried:
            return 0
        self.most_rows_by_copy = min(MOST_WORDS_COPIED // (n_windows * WINDOW_WORDS), self.table.n_rows)
        if n_windows > WINDOWS_TO_BEAT_COLUMNS * n_tried:
            self.most_rows_by_copy = min(self.most_rows_by_copy, self.most_rows_by_row)
        # An odd number of cache lines spreads the words over the cache's sets.
        self.finder.pitch = (self.most_rows_by_copy // PADDING + 1 | 1) * PADDING
        self.copies = np.empty(self.finder.pitch * n_windows * WINDOW_WORDS, np.int32)
        self.source_memory = np.empty(self.table.n_columns * sizeof(RankSource), np.uint8)
        cdef RankSource* sources = <RankSource*>&self.source_memory[0]
        cdef Py_ssize_t c
        for c in range(self.table.n_columns):
            sources[c] = self.table.by_row[c]
            sources[c].base = <uint8_t*>&self.copies[sources[c].word * self.finder.pitch]
            sources[c].scale = IN_NODE_ORDER
        self.finder.copies, self.sources_of[<int>BY_COPY] = &self.copies[0], sources
        return 0

    cdef void open(self, const Node* node) noexcept nogil:
        cdef int32_t way = self.way_to(node.n_rows)
        self.node, self.sources = node, self.sources_of[way]
        self.forget_constants(node)
        if self.sparse is not None:
            self.sparse.open(node)
        if self.has_dense:
            self.kernels.find_rows(&self.finder, node.rows, node.n_rows, way)

    cdef int32_t read(
        self, const int32_t* columns, int32_t n_columns, int32_t* keys, size_t pitch, Trial* trials
    ) except -1 nogil:
        """Makes a trial of each column that varies, or two if values are missing. Returns how many it made.

        `keys` and `trials` need room for two per column.
        """
        cdef int32_t* unknown = &self.unknown[0]
        cdef int32_t* found = &self.constants[self.n_constant]
        cdef int32_t i, n_unknown = self.list_unknown(columns, n_columns), n_gapped = 0
        cdef int32_t n_varying
        if self.sparse is None:
            n_varying = self.kernels.gather_columns(
                self.sources, unknown, n_unknown, &self.places[0], self.node.n_rows, keys, pitch, trials, found
            )
        else:
            n_varying = self.gather_mixed(n_unknown, keys, pitch, trials, found)
        self.add_constants(n_unknown - n_varying)
        if self.ranks_are_keys:
            return n_varying

        for i in range(n_varying):
            if self.columns[trials[i].column].has_levels:
                self.key_levels(&trials[i])
            n_gapped += self.has_gaps(&trials[i])
        if n_gapped == 0:
            return n_varying

        cdef Trial* gathered = <Trial*>memmove(trials + n_gapped, trials, n_varying * sizeof(Trial))
        cdef Trial* trial = trials
        keys += n_unknown * pitch
        for i in range(n_varying):
            memmove(trial, gathered + i, sizeof(Trial))
            if self.has_gaps(trial):
                trial += self.kernels.place_missing(trial, self.node.n_rows, keys)
                keys += pitch
            trial += 1
        return trial - trials

    cdef int32_t gather_mixed(
        self, int32_t n_columns, int32_t* keys, size_t pitch, Trial* trials, int32_t* constant
    ) noexcept nogil:
        """The kernel `gather_columns`, for `unknown` columns of which some may be sparse."""
        cdef int32_t i, column, n_varying = 0
        cdef Trial* trial
        for i in range(n_columns):
            trial, column = &trials[n_varying], self.unknown[i]
            trial.keys, trial.column = keys + n_varying * pitch, column
            trial.missing_side, trial.handicap = NONE_MISSING, 0
            if self.has_dense and not self.is_sparse(column):
                self.gather(trial, column)
            else:
                self.sparse.spread(trial, column)
            constant[i - n_varying] = column
            n_varying += trial.low != trial.high
        return n_varying

    cdef int order_all_levels(self, const int32_t[::1] columns) except -1 nogil:
        """In an ensemble, the root's rows fix the order of the levels for the whole tree."""
        cdef Trial ranks
        cdef int32_t i, column
        for i in range(columns.shape[0]):
            column = columns[i]
            if self.columns[column].has_levels:
                ranks.keys = &self.ranks[0]
                self.gather(&ranks, column)
                self.chance[column] = self.orderer.order(
                    &self.columns[column], ranks.keys, &self.key_of_rank[self.first_key[column]]
                )
        return 0

    cdef int key_levels(self, Trial* trial) except -1 nogil:
        """Replaces the ranks of levels with their places in the order."""
        cdef int32_t* key_of_rank = &self.key_of_rank[self.first_key[trial.column]]
        if self.orders_once:
            trial.missing_side = MISSING_IS_LEVEL * self.has_gaps(trial)
        else:
            self.chance[trial.column] = self.orderer.order(&self.columns[trial.column], trial.keys, key_of_rank)
        trial.handicap = self.chance[trial.column] * self.criterion.loss
        cdef RankSource source = RankSource(<uint8_t*>key_of_rank, sizeof(int32_t), 0, -1, 0, False)
        self.kernels.gather_keys(trial, self.node.n_rows, &source, <uint32_t*>trial.keys)
        return 0

    cdef int add_levels(self, Draft draft, const Trial* trial, int32_t cut, bint missing_left) except -1 nogil:
        """Lists the node's levels that do not go where missing goes."""
        cdef const int32_t* keys = trial.keys
        cdef int32_t* row_of_key = &self.row_of_key[0]  # never cleared: an entry counts if its row has that key
        cdef uint64_t* listed = &self.listed[0]
        cdef int32_t i, key, count = 0, n_rows = self.node.n_rows
        cdef int32_t first = cut + 1 if missing_left else trial.low, last = trial.high if missing_left else cut
        for i in range(n_rows):
            row_of_key[keys[i]] = i
        if last - first < n_rows:
            for key in range(first, last + 1):
                listed[count] = i = min(row_of_key[key], n_rows - 1)
                count += keys[i] == key
        else:
            for i in range(n_rows):
                listed[count] = i
                count += (row_of_key[keys[i]] == i) & ((keys[i] <= cut) != missing_left)

        cdef const RankedColumn* column = &self.columns[trial.column]
        for i in range(count):
            listed[i] = make_item(_rank_at(&self.sources[trial.column], &self.places[0], listed[i]), i)
        if count > 1:
            sort_items(listed, count, bit_length(column.n_ranks), &self.spare[0])
        for i in range(count):
            draft.add_int(LEVELS, <int32_t>column.values[key_of(listed[i])])
        return draft.add_int(LEVEL_COUNTS, count)


cdef inline uint32_t _rank_at(const RankSource* source, const uint32_t* places, size_t i) noexcept nogil:
    cdef uint32_t word
    cdef size_t offset = i * sizeof(word) if source.scale == IN_NODE_ORDER else <size_t>places[i] * source.scale
    memcpy(&word, source.base + offset, sizeof(word))
    return word >> source.shift & source.mask


cdef int32_t _most_rows_by_row(RankTable table, int32_t n_tried):
    """The size of node up to which its rows take fewer cache lines than the columns that it tries."""
    cdef double row_lines = <double>table.packed.n_words * sizeof(uint32_t) / CACHE_LINE
    cdef double n_together = min(n_tried, COLUMNS_READ_TOGETHER)
    cdef double lines_by_column = n_together * table.n_rows * row_lines / table.n_columns
    cdef double most_rows = ROW_LINES_PER_COLUMN_LINE * lines_by_column / min(1 + row_lines, n_together)
    return <int32_t>max(min(most_rows, <double>table.n_rows), <double>ALL_PAIRS_LIMIT)
