"""Every cut of a root, as the split search itself reads and scores it."""

import threading
from collections import namedtuple

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.string cimport memset

from dtree.engine.branch cimport Branch
from dtree.engine.criterion cimport Criterion, no_gain
from dtree.engine.draft cimport COLUMN, THRESHOLD, Draft
from dtree.engine.kernels cimport MISSING_GO_LEFT, PADDING, Trial
from dtree.engine.keys cimport first_cut, last_cut
from dtree.engine.ranks cimport RankTable
from dtree.engine.sorting cimport index_of
from dtree.engine.splitter cimport Splitter

from dtree.engine.branch import Planter
from dtree.engine.grower import make_criterion

Cuts = namedtuple("Cuts", "column missing_left order n_left threshold gain")
Cuts.__doc__ = """The cuts of one column, with missing values on one side.

Each sends the first `n_left` rows of `order` left. `gain` is the fall in impurity less the column's handicap,
and peaks first at the chosen cut.
"""


def list_cuts(RankTable table, targets, rules, sample):
    """Returns `Cuts` in the order in which the search tries them. There are none if the targets are equal."""
    cdef Criterion criterion = make_criterion(targets, rules, table.n_rows)
    cdef Splitter splitter = Splitter(table, criterion, rules, threading.Event())
    cdef Branch root = Planter(table.n_rows, targets).plant(sample, 0)
    criterion.start_branch(root)
    criterion.turn_to(&root.node)
    if not splitter.find_split(&root.node):
        return []
    splitter.search.score_best()

    cdef int32_t[:, ::1] keys = np.zeros((2, table.n_rows + 2 * PADDING), np.int32)
    cdef Trial[2] trials
    cdef int32_t column, index
    memset(trials, 0, sizeof(trials))
    rows = np.asarray(<int32_t[:root.node.n_rows]>root.node.rows)
    listed = []
    for column in splitter.deck.given:
        for index in range(splitter.reader.read(&column, 1, &keys[0, 0], keys.shape[1], trials)):
            own_keys = (trials[index].keys - &keys[0, 0]) // keys.shape[1]
            order = rows[np.argsort(keys[own_keys, :root.n_rows], kind="stable")]
            missing_left = trials[index].missing_side == MISSING_GO_LEFT
            listed.append(Cuts(column, missing_left, order, *_score(splitter, &trials[index])))
    return listed


cdef tuple _score(Splitter splitter, Trial* trial):
    """The last three fields of `Cuts`."""
    cdef Criterion criterion = splitter.criterion
    cdef int32_t i, count = 0, n_first = 0, below = first_cut(trial), above
    for i in range(splitter.node.n_rows):
        n_first += trial.keys[i] <= below
    cdef int32_t n_gains = splitter.search.score_cuts(trial, below, last_cut(trial))
    size_array, gain_array = np.empty(n_gains, np.intp), np.empty(n_gains)
    cdef Py_ssize_t[::1] n_left = size_array
    cdef double[::1] gain = gain_array
    cdef Draft draft = Draft()
    cdef double merit
    for i in range(n_gains):
        above = trial.keys[index_of(splitter.search.items[i])] if i + 1 < n_gains else trial.high
        if splitter.search.gains[i] != no_gain():
            # A later cut that beats the chosen one only by rounding is tied with it.
            merit = min(splitter.search.gains[i] - trial.handicap, splitter.search.best.merit)
            n_left[count], gain[count] = n_first + i, criterion.user_impurity(merit / criterion.weight)
            draft.add_split(trial.column, splitter.reader.neighbours(trial, below, above), NAN, False)
            count += 1
        below = above
    return size_array[:count], draft.take()[THRESHOLD - COLUMN], gain_array[:count]
