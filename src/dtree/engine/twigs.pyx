"""Searches twigs: nodes of up to 64 rows whose whole weights add up to under 256, under Gini or squared error.

Most nodes of a deep tree are twigs, and setting the criterion up would cost more than searching them. So kernels
work from the rows alone, and the criterion is only asked where their estimates leave a doubt.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from dtree.engine.cut_search cimport only_choice
from dtree.engine.impurity cimport SQUARE
from dtree.engine.kernels cimport (
    BY_COLUMN, MAX_BATCH_COLUMNS, NO_TWIG_CUT, PADDING, TWIG_IN_DOUBT, Trial, may_vary,
)
from dtree.engine.simd cimport active_kernels
from dtree.engine.values cimport ValueCriterion

from dtree.engine.job import Strategy

cdef enum:
    # Finding the constant columns by comparing whole rows pays up to this many words for each column tried.
    WORDS_COMPARED_PER_COLUMN = 4
    # A column with missing values makes two trials, and in extra trees a third.
    TRIALS_PER_COLUMN = 3
    # Up to here, one of the first few columns is likely to part the rows in the best way that there is.
    FEW_ROWS = 7


def has_twigs(Criterion criterion, rules):
    """Whether these targets and rules need nothing that the twig kernels lack."""
    return (
        rules.strategy == Strategy.AUTOMATIC and rules.monotonic is None and not rules.min_weight_fraction_leaf
        and criterion.family == SQUARE and (criterion.width == 1 or not criterion.has_amounts)
    )


@cython.final
cdef class TwigSearch:
    def __cinit__(self, KeyReader reader, CutSearch search, ColumnDeck deck, int32_t n_tried, int32_t most_rows):
        self.kernels, self.criterion = &active_kernels().twigs, reader.criterion
        self.reader, self.search, self.deck, self.most_rows = reader, search, deck, most_rows
        cdef Twig* twig = &self.twig
        twig.min_rows, twig.n_tried, twig.has_random_cuts = self.criterion.min_rows, n_tried, search.has_random_cuts
        if self.criterion.has_amounts:
            twig.target_scale = (<ValueCriterion>self.criterion).target_scale

        cdef Py_ssize_t most_trials = TRIALS_PER_COLUMN * <Py_ssize_t>n_tried
        cdef Py_ssize_t size = most_trials * ((min(most_rows, reader.table.n_rows) - 1) // PADDING + 1) * PADDING
        self.keys, self.bounds = np.empty(size, np.int32), np.empty(size, np.float32)
        self.trial_memory = np.zeros(most_trials * sizeof(Trial), np.uint8)
        twig.keys, twig.bounds, twig.trials = &self.keys[0], &self.bounds[0], <Trial*>&self.trial_memory[0]

        if reader.orderer is None and reader.sparse is None and twig.min_rows == 1 and not twig.has_random_cuts:
            twig.finder, twig.way = &reader.finder, reader.way_to(min(most_rows, reader.table.n_rows))
            if twig.way != BY_COLUMN and twig.finder.n_words <= WORDS_COMPARED_PER_COLUMN * n_tried:
                twig.n_words_compared = twig.finder.n_words
            self.varying = np.full(twig.finder.n_words + PADDING, -1, np.int32)
            twig.varying = &self.varying[0]

    cdef int32_t find_cut(self, Node* node) except -1 nogil:
        """Leaves the open twig's best cut in `search.best`. Returns how many columns it has drawn."""
        cdef Twig* twig = &self.twig
        cdef int32_t winner, n_drawn = twig.n_tried
        cdef const int32_t* column
        if twig.finder == NULL:
            winner = self.read_and_search(node, &n_drawn)
        else:
            self.reader.forget_constants(node)
            winner = self.kernels.search_columns(twig, self.deck.deal(0, n_drawn), n_drawn)
            while winner == NO_TWIG_CUT and n_drawn < self.deck.size:
                column, n_drawn = self.deck.deal(n_drawn, 1), n_drawn + 1
                if may_vary(twig, column[0]):
                    winner = self.kernels.search_columns(twig, column, 1)
        if winner == TWIG_IN_DOUBT:
            self.try_open_cuts(node)
        elif winner == NO_TWIG_CUT:
            self.search.best.trial = NULL
        else:
            self.search.best = only_choice(&twig.trials[winner], twig.trials[winner].cut)
        return n_drawn

    cdef inline int32_t read_and_search(self, Node* node, int32_t* n_drawn) except? -3 nogil:
        cdef Twig* twig = &self.twig
        cdef const int32_t* columns = self.deck.deal(0, twig.n_tried)
        cdef int32_t winner, n_read = 0, n_trials = 0
        if self.reader.orderer is not None:  # handicaps are shares of the loss
            self.criterion.open_once()
        self.reader.open(node)
        if node.n_rows <= FEW_ROWS and twig.unbeatable < INFINITY and 1 << (node.n_rows - 1) <= twig.n_tried:
            n_read = 1 << (node.n_rows - 2)
            n_trials = self.add_trials(columns, n_read, 0)
            winner = self.kernels.search_trials(twig, n_trials)
            if winner >= 0 and twig.is_unbeaten:
                return winner
        n_trials = self.add_trials(columns + n_read, twig.n_tried - n_read, n_trials)
        while n_trials == 0 and n_drawn[0] < self.deck.size:
            n_trials = self.add_trials(self.deck.deal(n_drawn[0], 1), 1, 0)
            n_drawn[0] += 1
        return self.kernels.search_trials(twig, n_trials)

    cdef int32_t add_trials(self, const int32_t* columns, int32_t n_columns, int32_t n_trials) except -1 nogil:
        """Reads more columns. Returns the number of trials in all."""
        cdef Twig* twig = &self.twig
        cdef int32_t count, n_new, start = 0
        if n_trials == 0:
            self.free_keys = twig.keys
        while start < n_columns:
            count = min(n_columns - start, <int32_t>MAX_BATCH_COLUMNS)
            n_new = self.reader.read(columns + start, count, self.free_keys, twig.pitch, twig.trials + n_trials)
            if twig.has_random_cuts:
                n_new = self.search.cutter.place(twig.trials + n_trials, n_new, twig.n_rows)
            start, n_trials = start + count, n_trials + n_new
            self.free_keys += 2 * count * twig.pitch
        return n_trials

    cdef int try_open_cuts(self, const Node* node) except -1 nogil:
        cdef Twig* twig = &self.twig
        cdef Trial* trial
        cdef float bar
        cdef int32_t t
        self.criterion.open_once()
        self.search.open(node)
        for t in range(twig.n_trials):
            trial = &twig.trials[t]
            bar = twig.bar + <float>(trial.handicap * twig.estimate_per_gain)
            if trial.top_bound >= bar:
                self.search.try_open(trial, bar)
        return 0
