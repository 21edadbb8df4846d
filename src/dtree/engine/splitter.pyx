"""Finds a node's best split.

Kernels estimate every cut, or bound it. The criterion then scores exactly the few that could be the best, in
the order that breaks ties: by column as tried, then from the lowest threshold up.
"""

from concurrent.futures import CancelledError

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from dtree.engine.draft cimport Neighbours
from dtree.engine.kernels cimport ALL_PAIRS_LIMIT, PADDING, Parting, screen_scratch_bytes
from dtree.engine.keys cimport MISSING_GO_RIGHT, NONE_MISSING, first_cut, last_cut
from dtree.engine.random_cuts cimport place_cut
from dtree.engine.ranks cimport RankTable
from dtree.engine.simd cimport active_kernels
from dtree.engine.sorting cimport bit_length, index_of, make_item, sort_items
from dtree.engine.stream cimport next_word

cdef enum:
    # As in job.Strategy, and then extra trees.
    AUTOMATIC
    ALL_PAIRS
    BUCKETS
    SORT
    ONE_CUT

cdef enum:
    # Above this, counting into buckets beats comparing every pair of rows.
    ALL_PAIRS_MAX_ROWS = 48
    # Scoring a bucket costs as much as counting this many rows, and one more per channel.
    BUCKET_COST = 2
    MIN_BUCKETS = 31
    MAX_BUCKETS = 1024
    # A bucket per key needs neither bounds nor sorting, which is worth this many times the buckets.
    EXACT_BUCKETS_WORTH = 6
    # Columns are screened in batches whose keys stay in the second-level cache.
    BATCH_KEYS = 1 << 16
    MIN_BATCH_COLUMNS = 4
    MAX_BATCH_COLUMNS = 256
    # Sorting a row and scoring its cut takes about this many times as long as passing over it.
    SORT_COST = 16
    # In a smaller node, spreading a sparse column out costs no more than sieving it.
    SIEVE_MIN_ROWS = 16
    # Sieving a column takes about as long as passing over this many rows.
    SIEVE_COST = 256
    # Rows times columns between two looks at Ctrl-C: some 20 ms.
    WORK_PER_CHECK = 1 << 23

# Gains closer than this share of the node's loss are tied: what parts them is rounding.
cdef double TIE_SHARE = 2.0 ** -43


@cython.final
cdef class Splitter:
    def __cinit__(self, RankTable table, Criterion criterion, rules, cancelled):
        self.kernels, self.criterion, self.cancelled = &active_kernels().search, criterion, cancelled
        self.reader = KeyReader(table, criterion, rules, min(rules.columns_tried, table.n_columns))
        columns = np.arange(table.n_columns) if rules.columns is None else rules.columns
        self.deck, self.n_tried = ColumnDeck(columns, rules.columns_tried, rules.in_ensemble), rules.columns_tried
        self.forced_strategy = rules.strategy if criterion.has_screen else SORT
        self.has_random_cuts = rules.random_cuts
        if self.has_random_cuts and self.forced_strategy != SORT:
            self.forced_strategy = ONE_CUT
        if table.sparse is not None and self.forced_strategy != SORT:
            self.sieve = Sieve(self.reader, criterion, rules)
        self.is_monotonic = rules.monotonic is not None
        self.directions = rules.monotonic if self.is_monotonic else np.zeros(table.n_columns, np.int8)

        # A batch holds the best trial of the batches before it, and each column may make two.
        cdef Py_ssize_t pitch = table.n_rows + 2 * PADDING
        self.most_trials = 1 + 2 * min(self.n_tried, table.n_columns, MAX_BATCH_COLUMNS)
        self.trials = <Trial*>PyMem_Calloc(self.most_trials, sizeof(Trial))
        if self.trials == NULL:
            raise MemoryError()
        n_keys = min(self.most_trials * pitch, 2 * BATCH_KEYS + (1 + 2 * MIN_BATCH_COLUMNS) * pitch)
        self.keys, self.bounds = np.empty(n_keys, np.int32), np.empty(n_keys, np.float32)
        self.picked, self.gains = np.empty(2 * pitch, np.int32), np.empty(pitch)
        self.items, self.spare = np.empty((2, pitch), np.uint64)
        scratch_bytes = screen_scratch_bytes(table.n_rows, criterion.width, criterion.has_amounts, MAX_BUCKETS + 2)
        self.screen_scratch = np.empty(scratch_bytes // 8 + PADDING * criterion.width, np.uint64)
        criterion.screen.scratch = &self.screen_scratch[0]

    def __dealloc__(self):
        PyMem_Free(self.trials)

    cdef int find_split(self, Node* node) except -1 nogil:
        """Searches the node that the criterion has open. Returns whether it has an allowed split."""
        self.node, self.is_screen_ready = node, False
        self.best = Choice(NULL, 0, True, -INFINITY, 0)
        self.strategy, self.tolerance = self.choose_strategy(), TIE_SHARE * fabs(self.criterion.loss)
        self.trusts_screen = (
            self.strategy != SORT and not self.criterion.rules_out_cuts and not self.is_monotonic
        )
        self.reader.open(node)
        if node.depth == 0:
            self.deck.start_tree(&node.stream)
            if self.reader.orders_once:
                self.reader.order_all_levels(self.deck.given)
        self.deck.start_node(&node.stream)
        if self.has_random_cuts:
            self.cut_seed = next_word(&node.stream)

        cdef size_t pitch = (node.n_rows + PADDING - 1) // PADDING * PADDING
        if self.sieve is not None and node.n_rows >= SIEVE_MIN_ROWS:
            return self.search_through_sieve(pitch)
        cdef int32_t n_drawn = 0, n_kept = 0, n_trials, count, n_wanted = min(self.n_tried, self.deck.size)
        cdef int32_t batch_size = MAX_BATCH_COLUMNS
        if pitch * MAX_BATCH_COLUMNS > BATCH_KEYS:
            batch_size = max(BATCH_KEYS // <int32_t>pitch, MIN_BATCH_COLUMNS)
        cdef const int32_t* columns
        cdef bint has_varied = False, any_cut_will_do = node.n_rows == 2 and self.trusts_screen
        # As in scikit-learn, a constant column uses up a try, but the search goes on until one varies.
        while n_drawn < n_wanted or (not has_varied and n_drawn < self.deck.size):
            count = 1 if any_cut_will_do else min(max(n_wanted - n_drawn, 1), batch_size)
            n_kept = _keep(&self.best, self.trials, &self.keys[0], pitch)
            columns = self.deck.deal(n_drawn, count, &node.stream)
            n_trials = self.reader.read(columns, count, &self.keys[n_kept * pitch], pitch, self.trials + n_kept)
            n_drawn += count
            if n_trials == 0:
                continue
            if any_cut_will_do and self.trials[n_kept].handicap == 0:
                self.best = Choice(self.trials + n_kept, self.trials[n_kept].low, False, -INFINITY, 0)
                if self.has_random_cuts:
                    self.place_random_cuts(self.best.trial, 1)
                break
            has_varied = True
            self.search(self.trials + n_kept, n_trials)
        self.deck.put_back(n_drawn)
        return self.best.trial != NULL

    cdef double gain(self) except? -1 nogil:
        """The gain of the split just found."""
        self.score_best()
        return max(self.best.merit + self.best.trial.handicap, 0)

    cdef int split(self, Draft draft, Node* left, Node* right) except -1 nogil:
        """Adds the split just found to the draft, and parts the node's rows between its children."""
        cdef Node* node = self.node
        cdef Trial* trial = self.best.trial
        cdef int32_t cut = self.best.cut, direction = self.directions[trial.column]
        node.n_constant = self.reader.n_constant
        left[0] = right[0] = node[0]
        left.depth = right.depth = node.depth + 1
        left.stream, right.stream = next_word(&node.stream), next_word(&node.stream)
        if direction:
            self.score_cuts(trial, cut, cut)
            (left if direction > 0 else right).highest = self.criterion.middle
            (right if direction > 0 else left).lowest = self.criterion.middle

        cdef double left_share = self.criterion.share_out(trial.keys, cut, left, right)
        cdef bint missing_left = self.reader.sends_missing_left(trial, cut)
        if trial.missing_side == NONE_MISSING:
            missing_left = left_share > 0.5 + TIE_SHARE
        if self.reader.columns[trial.column].has_levels:
            self.reader.add_levels(draft, trial, cut, missing_left)
        cdef Parting parting
        self.kernels.partition(trial.keys, node.n_rows, cut, node.rows, node.counts, &self.picked[0], &parting)
        left.n_rows, right.n_rows = parting.n_left, node.n_rows - parting.n_left
        right.rows, right.counts = node.rows + parting.n_left, node.counts + parting.n_left

        cdef Neighbours neighbours = self.reader.neighbours(trial, parting.below, parting.above)
        return draft.add_split(trial.column, neighbours, trial.threshold if self.has_random_cuts else NAN, missing_left)

    cdef int choose_strategy(self) noexcept nogil:
        if self.forced_strategy == AUTOMATIC:
            return ALL_PAIRS if self.node.n_rows <= ALL_PAIRS_MAX_ROWS else BUCKETS
        if self.forced_strategy == ALL_PAIRS and self.node.n_rows > ALL_PAIRS_LIMIT:
            return BUCKETS
        return self.forced_strategy

    cdef int search_through_sieve(self, size_t pitch) except -1 nogil:
        """Finds the same split as `find_split` would, reading only those sparse columns that may hold it."""
        cdef int32_t n_drawn = 0, count = min(self.n_tried, self.deck.size)
        cdef bint has_varied = False
        cdef double promised
        self.criterion.prepare_screen()
        while n_drawn < self.deck.size and not has_varied:
            promised = self.sieve.fill(self.deck.deal(n_drawn, count, &self.node.stream), count, self.cut_seed)
            self.count_work(self.node.n_rows + SIEVE_COST * <int64_t>count)
            promised, n_drawn, count = promised - self.tolerance, n_drawn + count, 1
            has_varied = self.try_sieved(promised, pitch)
            if not self.trusts_screen and self.best.merit < promised:
                promised, self.best = self.best.merit - self.tolerance, Choice(NULL, 0, True, -INFINITY, 0)
                self.try_sieved(promised, pitch)
        self.deck.put_back(n_drawn)
        return self.best.trial != NULL

    cdef int try_sieved(self, double goal, size_t pitch) except -1 nogil:
        """Tries the sieve's columns that could reach `goal`. Returns whether any, tried or not, varies."""
        cdef int32_t i, t, zero, n_trials, n_kept
        cdef bint has_varied = False, is_sieved
        cdef Trial* trials
        for i in range(self.sieve.size):
            is_sieved = self.sieve.estimates[i] < INFINITY
            has_varied |= is_sieved
            if self.sieve.estimates[i] < self.bar_for(max(goal, self.best.merit)):
                continue
            n_kept = _keep(&self.best, self.trials, &self.keys[0], pitch)
            trials = self.trials + n_kept
            n_trials = self.reader.read(&self.sieve.columns[i], 1, &self.keys[n_kept * pitch], pitch, trials)
            has_varied |= n_trials > 0
            if is_sieved and not self.has_random_cuts:
                self.count_work(self.node.n_rows)
                zero = self.reader.table.sparse.columns[trials.column].zero_rank
                for t in range(n_trials):  # in two parts, which spares sorting the zeros
                    self.try_cuts(&trials[t], 0, zero - 1)
                    self.try_cuts(&trials[t], zero, last_cut(&trials[t]))
            elif n_trials:
                self.search(trials, n_trials)
        return has_varied

    cdef int search(self, Trial* trials, int32_t n_trials) except -1 nogil:
        """Improves on `best` with a batch of trials."""
        cdef int32_t t
        self.count_work(<int64_t>(self.node.n_rows + 32) * n_trials * (8 if self.strategy == SORT else 1))
        if self.has_random_cuts:
            self.place_random_cuts(trials, n_trials)
        if self.strategy != SORT:
            self.search_screened(trials, n_trials)
        elif self.has_random_cuts:
            for t in range(n_trials):
                self.try_missing_or_not(&trials[t])
                self.try_cuts(&trials[t], trials[t].cut, trials[t].cut)
        else:
            for t in range(n_trials):
                self.try_cuts(&trials[t], first_cut(&trials[t]), last_cut(&trials[t]))
        return 0

    cdef int search_screened(self, Trial* trials, int32_t n_trials) except -1 nogil:
        self.score_best()
        cdef Choice before = self.best
        cdef double promised = self.screen(trials, n_trials) - self.tolerance
        self.criterion.least_gain = max(promised, self.best.merit) if self.trusts_screen else -INFINITY
        self.try_open_cuts(trials, n_trials, promised)
        self.criterion.least_gain = -INFINITY
        if not self.trusts_screen and self.best.merit < promised:
            # The cut that set the bar was not allowed. Go again, with the bar at one that is.
            promised, self.best = self.best.merit - self.tolerance, before
            self.try_open_cuts(trials, n_trials, promised)
        return 0

    cdef void place_random_cuts(self, Trial* trials, int32_t n_trials) noexcept nogil:
        cdef int32_t t
        for t in range(n_trials):
            place_cut(&trials[t], &self.reader.columns[trials[t].column], self.node.n_rows, self.cut_seed)

    cdef inline int try_missing_or_not(self, Trial* trial) except -1 nogil:
        """Extra trees try this cut besides the random one, just before it."""
        if trial.missing_side == MISSING_GO_RIGHT:
            self.try_cuts(trial, last_cut(trial), last_cut(trial))
        return 0

    cdef double screen(self, Trial* trials, int32_t n_trials) noexcept nogil:
        """Fills in the trials' bounds. Returns a merit that some cut among them has at least."""
        cdef int32_t t
        cdef bint is_new_node = not self.is_screen_ready
        if is_new_node:
            self.criterion.prepare_screen()
            self.is_screen_ready = True
        for t in range(n_trials):
            trials[t].bounds = &self.bounds[0] + (trials[t].keys - &self.keys[0])
        if self.strategy == ALL_PAIRS:
            self.kernels.screen_pairs(&self.criterion.screen, trials, n_trials)
        elif self.strategy == ONE_CUT:
            self.screen_random_cuts(trials, n_trials)
        else:
            for t in range(n_trials):
                self.plan_buckets(&trials[t])
            self.kernels.screen_buckets(&self.criterion.screen, trials, n_trials, is_new_node)
        cdef double top = -INFINITY, scale = self.criterion.estimate_per_gain, per_scale = 1 / scale
        for t in range(n_trials):
            top = max(self.criterion.lowered(trials[t].top_estimate) - trials[t].handicap * scale, top)
        return top * per_scale

    cdef void screen_random_cuts(self, Trial* trials, int32_t n_trials) noexcept nogil:
        """The estimate for "missing or not", where a trial has that cut, goes to its first bound."""
        cdef int32_t t
        cdef Trial last
        self.kernels.screen_cuts(&self.criterion.screen, trials, n_trials)
        for t in range(n_trials):
            if trials[t].missing_side == MISSING_GO_RIGHT:
                last.keys, last.cut = trials[t].keys, last_cut(&trials[t])
                self.kernels.screen_cuts(&self.criterion.screen, &last, 1)
                trials[t].bounds[0] = last.top_estimate
                trials[t].top_estimate = max(trials[t].top_estimate, last.top_estimate)

    cdef void plan_buckets(self, Trial* trial) noexcept nogil:
        """More buckets take longer to score, and leave fewer rows to sort."""
        cdef int32_t n_rows = self.node.n_rows, span = trial.high - trial.low
        cdef int32_t wanted = min(max(n_rows // (BUCKET_COST + self.criterion.n_scored), MIN_BUCKETS), MAX_BUCKETS)
        trial.shift = 0
        if span >= min(EXACT_BUCKETS_WORTH * wanted, n_rows, MAX_BUCKETS):
            trial.shift = bit_length((span - 1) // min(wanted, n_rows - 1))
        trial.n_buckets = 2 + ((span - 1) >> trial.shift)

    cdef float bar_for(self, double gain) noexcept nogil:
        """The lowest estimate that a cut with this gain could have."""
        return max(self.criterion.lowered(gain * self.criterion.estimate_per_gain), 0)

    cdef int try_open_cuts(self, Trial* trials, int32_t n_trials, double goal) except -1 nogil:
        """Tries every cut whose merit could reach `goal`."""
        cdef int32_t t
        cdef float bar, lowest_bar = self.bar_for(goal)
        for t in range(n_trials):
            if self.has_random_cuts and trials[t].missing_side == MISSING_GO_RIGHT:
                if trials[t].bounds[0] >= lowest_bar:
                    self.try_missing_or_not(&trials[t])
            if trials[t].top_bound < lowest_bar:
                continue
            bar = self.bar_for(max(goal, self.best.merit) + trials[t].handicap)
            if trials[t].top_bound < bar:
                continue
            if self.strategy == ALL_PAIRS:
                self.try_open_rows(&trials[t], bar)
            elif self.strategy == ONE_CUT:
                self.try_cuts(&trials[t], trials[t].cut, trials[t].cut)
            else:
                self.try_open_buckets(&trials[t], bar)
            if self.best.merit >= self.criterion.loss - self.tolerance:
                break
        return 0

    cdef int try_open_rows(self, Trial* trial, float bar) except -1 nogil:
        cdef int32_t first, last, n_rows = self.node.n_rows
        cdef uint64_t left_rows = self.kernels.open_rows(trial, n_rows, bar, &first, &last)
        cdef uint64_t right_rows = left_rows ^ (~0ULL >> (64 - n_rows))
        if first != last or self.is_monotonic or trial.handicap:
            return self.try_cuts(trial, first, last)
        # In a small node, many columns part the rows in the same way.
        if left_rows != self.best.left_rows and right_rows != self.best.left_rows and self.try_cuts(trial, first, last):
            self.best.left_rows = left_rows
        return 0

    cdef int try_open_buckets(self, Trial* trial, float bar) except -1 nogil:
        """Tries each run of open buckets, and bridges the gaps that would take longer to skip than to sort."""
        cdef const float* bounds = trial.bounds
        cdef int32_t first = 0, last, ahead, shift = trial.shift, gap = trial.n_buckets // SORT_COST
        while True:
            while first < trial.n_buckets and bounds[first] < bar:
                first += 1
            if first >= trial.n_buckets:
                return 0
            last = ahead = first
            while ahead < min(last + gap + (shift > 0), trial.n_buckets - 1):
                ahead += 1
                last = ahead if bounds[ahead] >= bar else last
            # A bucket of several keys is searched from the end of the one before it.
            self.try_cuts(trial, trial.low + (max(first - (shift > 0), 0) << shift), trial.low + (last << shift))
            first = last + 1

    cdef int try_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil:
        """Tries the cuts at the keys from `first` to `last`. Returns whether one is the best so far."""
        first, last = max(first, first_cut(trial)), min(last, last_cut(trial))
        if first > last:
            return False
        if first == last and self.trusts_screen and self.best.trial == NULL:
            self.best = Choice(trial, first, False, -INFINITY, 0)
            return True
        self.score_best()
        cdef int32_t i, winner = -1, n_gains = self.score_cuts(trial, first, last)
        cdef double bar = self.best.merit + trial.handicap + self.tolerance
        for i in range(n_gains):
            if self.gains[i] > bar:
                winner, bar = i, self.gains[i] + self.tolerance
        if winner < 0:
            return False
        cdef int32_t cut = trial.keys[index_of(self.items[winner - 1])] if winner else first
        self.best = Choice(trial, cut, True, self.gains[winner] - trial.handicap, 0)
        return True

    cdef int32_t score_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil:
        """Sorts the rows between two cuts into `items`, and fills `gains`. Returns how many gains there are."""
        cdef int32_t i, n_items = 0
        if first < last:
            n_items = self.kernels.pick_rows(trial.keys, self.node.n_rows, first, last, &self.picked[0])
            for i in range(n_items):
                self.items[i] = make_item(trial.keys[self.picked[i]] - first - 1, self.picked[i])
            sort_items(&self.items[0], n_items, bit_length(last - first - 1), &self.spare[0])
        self.criterion.direction = self.directions[trial.column]
        self.criterion.score_cuts(trial.keys, first, &self.items[0], n_items, &self.gains[0])
        return n_items + 1

    cdef int score_best(self) except -1 nogil:
        if not self.best.is_scored:
            self.score_cuts(self.best.trial, self.best.cut, self.best.cut)
            self.best.is_scored, self.best.merit = True, self.gains[0] - self.best.trial.handicap
        return 0

    cdef inline int count_work(self, long long work) except -1 nogil:
        self.work_since_check += work
        return self.check_for_interrupt() if self.work_since_check > WORK_PER_CHECK else 0

    cdef int check_for_interrupt(self) except -1 with gil:
        self.work_since_check = 0
        PyErr_CheckSignals()
        if self.cancelled.is_set():
            raise CancelledError()
        return 0


cdef inline int32_t _keep(Choice* best, Trial* trials, int32_t* keys, size_t pitch) noexcept nogil:
    """Moves the best trial to the front, out of the next batch's way. Returns how many trials are kept."""
    if best.trial == NULL:
        return 0
    if best.trial.keys != keys:
        memcpy(keys, best.trial.keys, pitch * sizeof(int32_t))
    trials[0] = best.trial[0]
    trials[0].keys, best.trial = keys, trials
    return 1
