"""Finds the best cut among a node's trials.

Kernels estimate every cut, or bound it. The criterion then scores exactly the few that could be the best, in
the order that breaks ties: by column as tried, then from the lowest threshold up.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from dtree.engine.kernels cimport MAX_BUCKETS, MISSING_GO_LEFT, PADDING, bucket_pitch, screen_scratch_bytes
from dtree.engine.keys cimport first_cut, last_cut
from dtree.engine.ranks cimport RankTable
from dtree.engine.simd cimport active_kernels
from dtree.engine.sorting cimport bit_length, index_of, make_item, sort_items

cdef enum:
    # Sorting a row and scoring its cut takes about this many times as long as passing over it.
    SORT_COST = 16


@cython.final
cdef class CutSearch:
    def __cinit__(self, RankTable table, Criterion criterion, rules, Py_ssize_t most_trials, Py_ssize_t n_keys):
        self.kernels, self.criterion = &active_kernels().search, criterion
        self.forced_strategy = rules.strategy if criterion.has_screen else SORT
        self.has_random_cuts = rules.random_cuts
        self.cutter = RandomCutter(table) if self.has_random_cuts else None
        if self.has_random_cuts and self.forced_strategy != SORT:
            self.forced_strategy = ONE_CUT
        self.is_monotonic = rules.monotonic is not None
        self.directions = rules.monotonic if self.is_monotonic else np.zeros(table.n_columns, np.int8)

        cdef Py_ssize_t pitch = table.n_rows + 2 * PADDING
        self.keys = np.empty(n_keys, np.int32)
        self.bounds = np.empty(most_trials * bucket_pitch(MAX_BUCKETS + 2), np.float32)
        self.picked, self.gains = np.empty(2 * pitch, np.int32), np.empty(pitch)
        self.items, self.spare = np.empty((2, pitch), np.uint64)
        scratch_bytes = screen_scratch_bytes(table.n_rows, criterion.width, criterion.has_amounts, MAX_BUCKETS + 2)
        self.screen_scratch = np.empty(scratch_bytes // 8 + PADDING * (criterion.width + 1), np.uint64)
        criterion.screen.scratch = &self.screen_scratch[0]

    cdef int try_trials(self, Trial* trials, int32_t n_trials) except -1 nogil:
        """Improves on `best` with a batch of trials."""
        cdef int32_t t
        if self.has_random_cuts:
            n_trials = self.cutter.place(trials, n_trials, self.node.n_rows)
        if self.strategy != SORT:
            self.try_screened(trials, n_trials)
        elif self.has_random_cuts:
            for t in range(n_trials):
                self.try_cuts(&trials[t], trials[t].cut, trials[t].cut)
        else:
            for t in range(n_trials):
                self.try_cuts(&trials[t], first_cut(&trials[t]), last_cut(&trials[t]))
        return 0

    cdef int try_screened(self, Trial* trials, int32_t n_trials) except -1 nogil:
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

    cdef double screen(self, Trial* trials, int32_t n_trials) noexcept nogil:
        """Fills in the trials' bounds. Returns a merit that some cut among them has at least."""
        cdef int32_t t
        self.prepare_screen()
        cdef float* bounds = &self.bounds[0]
        if self.strategy == ALL_PAIRS:
            for t in range(n_trials):
                trials[t].bounds = bounds + t * ALL_PAIRS_LIMIT
            self.kernels.screen_pairs(&self.criterion.screen, trials, n_trials)
        elif self.strategy == ONE_CUT:
            self.kernels.screen_cuts(&self.criterion.screen, trials, n_trials)
        else:
            for t in range(n_trials):
                trials[t].shares_buckets = t + 1 < n_trials and trials[t + 1].missing_side == MISSING_GO_LEFT
            self.kernels.screen_buckets(&self.criterion.screen, trials, n_trials, bounds, &self.has_planes)
        cdef double top = -INFINITY, scale = self.criterion.estimate_per_gain, per_scale = 1 / scale
        for t in range(n_trials):
            top = max(self.criterion.lowered(trials[t].top_estimate) - trials[t].handicap * scale, top)
        return top * per_scale

    cdef int try_open_cuts(self, Trial* trials, int32_t n_trials, double goal) except -1 nogil:
        """Tries every cut whose merit could reach `goal`."""
        cdef int32_t t
        cdef float bar, lowest_bar = self.bar_for(goal)
        for t in range(n_trials):
            if trials[t].top_bound < lowest_bar:
                continue
            bar = self.bar_for(max(goal, self.best.merit) + trials[t].handicap)
            if trials[t].top_bound < bar:
                continue
            self.try_open(&trials[t], bar)
            if self.best.merit >= self.criterion.loss - self.tolerance:
                break
        return 0

    cdef int try_open(self, Trial* trial, float bar) except -1 nogil:
        """Tries the cuts of a screened trial whose bounds reach `bar`."""
        if self.strategy == ALL_PAIRS:
            return self.try_open_rows(trial, bar)
        if self.strategy == ONE_CUT:
            return self.try_cuts(trial, trial.cut, trial.cut)
        return self.try_open_buckets(trial, bar)

    cdef int try_open_rows(self, Trial* trial, float bar) except -1 nogil:
        cdef int32_t first, last, n_rows = self.node.n_rows
        cdef uint64_t right_rows = self.kernels.open_rows(trial, n_rows, bar, &first, &last)
        cdef uint64_t left_rows = right_rows ^ (~0ULL >> (64 - n_rows))
        if first != last or self.is_monotonic or trial.handicap:
            return self.try_cuts(trial, first, last)
        # In a small node, many columns part the rows in the same way.
        if self.best.right_rows not in (left_rows, right_rows) and self.try_cuts(trial, first, last):
            self.best.right_rows = right_rows
        return 0

    cdef int try_open_buckets(self, Trial* trial, float bar) except -1 nogil:
        """Tries each run of open buckets, and bridges the gaps that would take longer to skip than to sort."""
        cdef int32_t first, last, ahead = self.kernels.next_open_bucket(trial, 0, bar), shift = trial.shift
        cdef int32_t low = trial.low - trial.shares_buckets, reach = trial.n_buckets // SORT_COST + (shift > 0)
        while ahead < trial.n_buckets:
            first = last = ahead
            while ahead <= min(last + reach, trial.n_buckets - 1):
                last, ahead = ahead, self.kernels.next_open_bucket(trial, ahead + 1, bar)
            # A bucket of several keys is searched from the end of the one before it.
            self.try_cuts(trial, low + (max(first - (shift > 0), 0) << shift), low + (last << shift))
        return 0

    cdef int try_cuts(self, Trial* trial, int32_t first, int32_t last) except -1 nogil:
        """Tries the cuts at the keys from `first` to `last`. Returns whether one is the best so far."""
        first, last = max(first, first_cut(trial)), min(last, last_cut(trial))
        if first > last:
            return False
        if first == last and self.trusts_screen and self.best.trial == NULL:
            self.best = only_choice(trial, first)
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
