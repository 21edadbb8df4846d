"""Chooses derived columns: a short fit on a sample shows which of the candidates trees like to split on."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dtree.engine.binning import choose_bins
from dtree.engine.decreases import impurity_decrease
from dtree.engine.losses import Floats
from dtree.engine.shapers import HistogramRules, HistogramShaper
from dtree.learn.auto.formulas import formulas, values_to_fit
from dtree.learn.auto.lookups import lookups
from dtree.learn.auto.task import Task
from dtree.table import Table
from dtree.table.derived import Derived, Formula

_SAMPLE_ROWS = 10_000
_ROUNDS = 12
# With many classes, fewer rounds give as many trees.
_MOST_TREES = 100
_BINS = 31
# Pairs are made among this many of the most useful columns of numbers, and as many categories.
_MOST_SOURCES = 8
# Trees find good sets of up to this many levels by themselves.
_FEW_LEVELS = 16
_MOST_SINGLE_LOOKUPS = 24
# Of the formulas and the lookups of pairs. A table that is larger than the sample bears twice as many.
_MOST_KEPT = 8


def derive_columns(task: Task, n_threads: int) -> dict[Derived, Floats]:
    """Derived columns that look useful, each with the values to train on."""
    n_sampled = min(task.n_rows, _SAMPLE_ROWS)
    rows = np.sort(task.shuffled()[np.arange(n_sampled) * task.n_rows // n_sampled])
    sample, columns = task.take(rows), task.schema.columns
    gains = _gains(sample, [], n_threads)
    by_use = np.argsort(-gains, kind="stable").tolist()

    derived: dict[Derived, Floats] = {}
    for place in by_use:
        if len(columns[place].levels) > _FEW_LEVELS and len(derived) < _MOST_SINGLE_LOOKUPS:
            derived.update(lookups(task, (place,)))

    candidates: dict[Derived, Floats] = {
        formula: values_to_fit(formula, sample.table) for formula in formulas(sample, by_use, _MOST_SOURCES)
    }
    categories = sorted([place for place in by_use if columns[place].levels][:_MOST_SOURCES])
    for first, second in combinations(categories, 2):
        if len(columns[first].levels) * len(columns[second].levels) > 4 * _FEW_LEVELS:
            candidates.update((lookup, values[rows]) for lookup, values in lookups(task, (first, second)))
    if not candidates:
        return derived

    added = [*(values[rows] for values in derived.values()), *candidates.values()]
    gains = _gains(sample, added, n_threads)[-len(candidates) :]
    n_kept = min(np.count_nonzero(gains), _MOST_KEPT * (1 + (task.n_rows > _SAMPLE_ROWS)))
    listed = list(candidates)
    for place in np.sort(np.argsort(-gains, kind="stable")[:n_kept]):
        derived[listed[place]] = _values(listed[place], task)
    return derived


def widened(task: Task, added: Sequence[Floats]) -> tuple[Table, NDArray[np.int32]]:
    """The table with more columns of numbers, and every column's number of levels."""
    columns = [*map(task.table.column, range(task.table.n_columns)), *added]
    return Table(task.n_rows, columns), np.pad(task.schema.n_levels, (0, len(added)))


def _values(candidate: Derived, task: Task) -> Floats:
    """Worked out again, since those of all candidates would be too large to keep."""
    if isinstance(candidate, Formula):
        return values_to_fit(candidate, task.table)
    return next(
        values for lookup, values in lookups(task, candidate.sources) if lookup.label == candidate.label
    )


def _gains(sample: Task, added: Sequence[Floats], n_threads: int) -> Floats:
    """Each column's gain over a round's largest, summed, so that late rounds count as much as early ones."""
    table, n_levels = widened(sample, added)
    bins = choose_bins(table, n_levels, None, sample.y, _BINS, n_threads)
    n_leaves = min(max(sample.n_rows // 50, 8), 32)
    rules = HistogramRules(n_leaves, min_rows_leaf=10, l2=1.0, share_tried=0.5)
    shaper = HistogramShaper([table], bins, rules, n_threads, sample.loss.n_scores)
    booster = sample.booster(shaper, sample.weights, 0.3, rules.l2)
    gains = np.zeros(table.n_columns)
    with shaper.team:
        for index in range(min(_ROUNDS, 1 + _MOST_TREES // sample.loss.n_scores)):
            trees = booster.add_round(sample.seed % 2**32 + index)
            decrease = impurity_decrease(trees, table.n_columns)
            gains += decrease / (np.max(decrease) or 1)
    return gains
