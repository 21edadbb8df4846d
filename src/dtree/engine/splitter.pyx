"""Splits a node: draws its columns, hands those that may hold the best cut to the search, and parts the rows."""

from concurrent.futures import CancelledError

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from dtree.engine.cut_search cimport SORT, no_choice, only_choice, tie_share
from dtree.engine.draft cimport Neighbours
from dtree.engine.kernels cimport (
    ALL_PAIRS_LIMIT, MAX_BATCH_COLUMNS, NONE_MISSING, NOT_A_TWIG, PADDING, PURE_TWIG,
)
from dtree.engine.keys cimport last_cut
from dtree.engine.ranks cimport RankTable
from dtree.engine.simd cimport active_kernels
from dtree.engine.stream cimport next_word

from dtree.engine.twigs import has_twigs

cdef enum:
    # Columns are screened in batches whose keys stay in the second-level cache.
    BATCH_KEYS = 1 << 16
    MIN_BATCH_COLUMNS = 4
    # In a smaller node, spreading a sparse column out costs no more than sieving it.
    SIEVE_MIN_ROWS = 16
    # Sieving a column takes about as long as passing over this many rows.
    SIEVE_COST = 256
    # So does setting up a trial.
    TRIAL_COST = 32
    # Without a screen, a row takes this many times as long.
    UNSCREENED_COST = 8
    # Rows times columns between two looks at Ctrl-C: some 20 ms.
    WORK_PER_CHECK = 1 << 23


@cython.final
cdef class Splitter:
    def __cinit__(self, RankTable table, Criterion criterion, rules, cancelled):
        self.kernels, self.criterion, self.cancelled = &active_kernels().search, criterion, cancelled
        columns = np.arange(table.n_columns) if rules.columns is None else rules.columns
        self.deck = ColumnDeck(columns, rules.columns_tried, rules.in_ensemble)
        self.n_tried = min(rules.columns_tried, self.deck.size)
        self.reader = KeyReader(table, criterion, rules, min(rules.columns_tried, table.n_columns))

        # A batch holds the best trial of the batches before it, and each column may make three.
        cdef Py_ssize_t pitch = table.n_rows + 2 * PADDING, most_trials = 1 + 3 * min(self.n_tried, MAX_BATCH_COLUMNS)
        self.trials = <Trial*>PyMem_Calloc(most_trials, sizeof(Trial))
        if self.trials == NULL:
            raise MemoryError()
        n_keys = min(most_trials * pitch, 2 * BATCH_KEYS + (1 + 2 * MIN_BATCH_COLUMNS) * pitch)
        self.search = CutSearch(table, criterion, rules, most_trials, n_keys)

        if table.sparse is not None and self.search.forced_strategy != SORT:
            self.sieve = Sieve(self.reader, criterion, self.search.cutter, self.n_tried)
        if has_twigs(criterion, rules):
            most_rows = ALL_PAIRS_LIMIT if self.sieve is None else SIEVE_MIN_ROWS - 1
            self.twigs = TwigSearch(self.reader, self.search, self.deck, self.n_tried, most_rows)

    def __dealloc__(self):
        PyMem_Free(self.trials)

    cdef int find_split(self, Node* node) except -1 nogil:
        """Searches the node that the criterion has turned to. Returns whether it has an allowed split."""
        cdef int found = NOT_A_TWIG if self.twigs is None else self.twigs.open(node)
        self.node, self.is_twig = node, found != NOT_A_TWIG
        if found == PURE_TWIG:
            return False
        if self.is_twig:
            self.start_draws()
            self.deck.put_back(self.twigs.find_cut(node))
            self.count_work(<int64_t>(node.n_rows + TRIAL_COST) * self.n_tried)
        elif self.criterion.open_once() and self.criterion.weight >= 2 * self.criterion.min_weight:
            self.deck.put_back(self.search_any_node())
        else:
            return False
        return self.search.best.trial != NULL

    cdef inline void start_draws(self) noexcept nogil:
        self.deck.start_node(&self.node.stream)
        if self.search.has_random_cuts:
            self.search.cutter.seed = next_word(&self.node.stream)

    cdef int32_t search_any_node(self) except -1 nogil:
        """Returns how many columns it has drawn."""
        cdef Node* node = self.node
        self.pitch = (node.n_rows + PADDING - 1) // PADDING * PADDING
        self.search.open(node)
        self.reader.open(node)
        if node.depth == 0:
            self.deck.start_tree(&node.stream)
            if self.reader.orders_once:
                self.reader.order_all_levels(self.deck.given)
        self.start_draws()
        if self.sieve is not None and node.n_rows >= SIEVE_MIN_ROWS:
            return self.search_through_sieve()
        return self.search_in_batches()

    cdef double gain(self) except? -1 nogil:
        """The gain of the split just found."""
        self.criterion.open_once()
        self.search.node = self.node
        self.search.score_best()
        return max(self.search.best.merit + self.search.best.trial.handicap, 0)

    cdef int split(self, Draft draft, Node* left, Node* right) except -1 nogil:
        """Adds the split just found to the draft, and parts the node's rows between its children."""
        cdef Node* node = self.node
        cdef Trial* trial = self.search.best.trial
        cdef int32_t cut = self.search.best.cut, direction = self.search.directions[trial.column]
        left[0] = node[0]
        right[0] = node[0]
        left.n_constant = right.n_constant = self.reader.n_constant
        left.depth = right.depth = node.depth + 1
        left.stream, right.stream = next_word(&node.stream), next_word(&node.stream)
        if direction:
            self.search.score_cuts(trial, cut, cut)
            (left if direction > 0 else right).highest = self.criterion.middle
            (right if direction > 0 else left).lowest = self.criterion.middle

        cdef Parting parting
        cdef double left_share = self.part_rows(trial, cut, left, right, &parting)
        cdef bint missing_left = self.reader.sends_missing_left(trial, cut)
        if trial.missing_side == NONE_MISSING:
            missing_left = left_share > 0.5 + tie_share()
        if self.reader.columns[trial.column].has_levels:
            self.reader.add_levels(draft, trial, cut, missing_left)

        cdef Neighbours neighbours = self.reader.neighbours(trial, parting.below, parting.above)
        cdef double threshold = trial.threshold if self.search.has_random_cuts else NAN
        return draft.add_split(trial.column, neighbours, threshold, missing_left)

    cdef inline double part_rows(
        self, Trial* trial, int32_t cut, Node* left, Node* right, Parting* parting
    ) noexcept nogil:
        """Returns the share of the weight that goes left."""
        cdef Node* node = self.node
        cdef int32_t* spare = &self.search.picked[0]
        cdef double left_share
        if self.is_twig:
            left_share = self.twigs.part_rows(node, trial.keys, cut, left, right, parting)
        else:
            left_share = self.criterion.share_out(trial.keys, cut, left, right)
            self.kernels.partition(trial.keys, node.n_rows, cut, node.rows, node.counts, spare, parting)
        left.n_rows, right.n_rows = parting.n_left, node.n_rows - parting.n_left
        right.rows, right.counts = node.rows + parting.n_left, node.counts + parting.n_left
        return left_share

    cdef int32_t search_in_batches(self) except -1 nogil:
        """Returns how many columns it has drawn."""
        cdef Trial* trials
        cdef int32_t n_read = 0, n_trials, count, batch_size = MAX_BATCH_COLUMNS
        cdef bint has_varied = False, any_cut_will_do = self.node.n_rows == 2 and self.search.trusts_screen
        if any_cut_will_do:
            batch_size = 1
        elif self.pitch * MAX_BATCH_COLUMNS > BATCH_KEYS:
            batch_size = max(BATCH_KEYS // <int32_t>self.pitch, MIN_BATCH_COLUMNS)
        cdef const int32_t* columns = self.deck.deal(0, self.n_tried)
        # As in scikit-learn, a constant column uses up a try, but the search goes on until one varies.
        while n_read < self.n_tried or (not has_varied and n_read < self.deck.size):
            if n_read >= self.n_tried:
                self.deck.deal(n_read, 1)
            count = min(max(self.n_tried - n_read, 1), batch_size)
            n_trials = self.read(columns + n_read, count, &trials)
            n_read += count
            if n_trials == 0:
                continue
            if any_cut_will_do and trials.handicap == 0:
                self.search.best = only_choice(trials, trials.low)
                if self.search.has_random_cuts:
                    self.search.cutter.place(trials, 1, self.node.n_rows)
                break
            has_varied = True
            self.try_trials(trials, n_trials)
        return max(n_read, self.n_tried)

    cdef int32_t search_through_sieve(self) except -1 nogil:
        """Like `search_in_batches`, but reads only those sparse columns that may hold the best cut."""
        cdef int32_t n_drawn = 0, count = self.n_tried
        cdef bint has_varied = False
        cdef const int32_t* columns
        cdef double promised
        self.search.prepare_screen()
        while n_drawn < self.deck.size and not has_varied:
            columns = self.deck.deal(n_drawn, count)
            promised = self.sieve.fill(columns, count)
            self.count_work(self.node.n_rows + SIEVE_COST * <int64_t>count)
            promised, n_drawn, count = promised - self.search.tolerance, n_drawn + count, 1
            has_varied = self.try_sieved(promised)
            if not self.search.trusts_screen and self.search.best.merit < promised:
                promised, self.search.best = self.search.best.merit - self.search.tolerance, no_choice()
                self.try_sieved(promised)
        return n_drawn

    cdef int try_sieved(self, double goal) except -1 nogil:
        """Tries the sieve's columns that could reach `goal`. Returns whether any, tried or not, varies."""
        cdef int32_t i, t, zero, n_trials
        cdef bint has_varied = False, is_sieved
        cdef Trial* trials
        for i in range(self.sieve.size):
            is_sieved = self.sieve.estimates[i] < INFINITY
            has_varied |= is_sieved
            if self.sieve.estimates[i] < self.search.bar_for(max(goal, self.search.best.merit)):
                continue
            n_trials = self.read(&self.sieve.columns[i], 1, &trials)
            has_varied |= n_trials > 0
            if is_sieved and not self.search.has_random_cuts:
                self.count_work(self.node.n_rows)
                zero = self.reader.table.sparse.columns[trials.column].zero_rank
                for t in range(n_trials):  # in two parts, which spares sorting the zeros
                    self.search.try_cuts(&trials[t], 0, zero - 1)
                    self.search.try_cuts(&trials[t], zero, last_cut(&trials[t]))
            elif n_trials:
                self.try_trials(trials, n_trials)
        return has_varied

    cdef inline int try_trials(self, Trial* trials, int32_t n_trials) except -1 nogil:
        cdef int64_t cost = UNSCREENED_COST if self.search.strategy == SORT else 1
        self.count_work(cost * (self.node.n_rows + TRIAL_COST) * n_trials)
        return self.search.try_trials(trials, n_trials)

    cdef inline int32_t read(self, const int32_t* columns, int32_t n_columns, Trial** trials) except -1 nogil:
        """Points `trials` to those of the columns, and returns their number. The best so far moves out of their way."""
        cdef int32_t* keys = &self.search.keys[0]
        cdef Trial* best = self.search.best.trial
        trials[0] = self.trials
        if best != NULL:
            if best.keys != keys:
                memcpy(keys, best.keys, self.pitch * sizeof(int32_t))
            self.trials[0] = best[0]
            self.trials[0].keys, self.search.best.trial = keys, self.trials
            keys, trials[0] = keys + self.pitch, self.trials + 1
        return self.reader.read(columns, n_columns, keys, self.pitch, trials[0])

    cdef inline int count_work(self, long long work) except -1 nogil:
        self.work_since_check += work
        return self.check_for_interrupt() if self.work_since_check > WORK_PER_CHECK else 0

    cdef int check_for_interrupt(self) except -1 with gil:
        self.work_since_check = 0
        PyErr_CheckSignals()
        if self.cancelled.is_set():
            raise CancelledError()
        return 0
