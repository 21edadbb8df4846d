"""Calibrates a regression forest's intervals on rows that its trees did not draw."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.grow import grow_tree
from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.predict import Predictor
from dtree.engine.ranks import presort
from dtree.engine.tree import Tree
from dtree.engine.walk_plain import PlainLayout
from dtree.engine.walk_sparse import SparseLayout
from dtree.learn.bags import InBag
from dtree.model.intervals import Calibration, Calibrator, Floats, Moments
from dtree.table import Table, TrainingData

# These fix a coverage of 90% to half a point.
_MOST_ROWS = 4000
# A spread needs a few trees.
_FEWEST_TREES = 2
# Few trees may agree by chance, so every spread gets the mean error times this over their number.
_FLOOR_TREES = 3
_LEAST_FACTOR = 0.01
# A kind of row gets a factor of its own if it has this many rows, and its errors differ beyond chance.
_ROWS_PER_FACTOR, _MOST_FACTORS, _MOST_LEVELS = 60, 12, 32
# Trees are laid out a few at a time, so that there is never a second copy of the forest.
_NODES_PER_PASS = 20_000


def calibrator_of(trees: Sequence[Tree], data: TrainingData, new_in_bag: Callable[[], InBag]) -> Calibrator:
    """Copies a sample of the rows, to calibrate on when intervals are first asked for."""
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) > _MOST_ROWS:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False))]
    table, y, n_levels = data.table.take(rows), data.y[rows], data.schema.n_levels

    def calibrate() -> Calibration | None:
        in_bag = new_in_bag()
        return _calibrate(trees, table, y, n_levels, lambda index: in_bag(index)[rows])

    return Calibrator(calibrate)


def _calibrate(
    trees: Sequence[Tree], table: Table, y: Floats, n_levels: NDArray[np.int32], in_bag: InBag
) -> Calibration | None:
    """None if no row is out of bag for enough trees."""
    moments = Moments(trees[0])
    totals, n_votes = _out_of_bag(trees, moments, table, in_bag)
    if not (is_scored := n_votes >= _FEWEST_TREES).all():
        if not is_scored.any():
            return None
        table, y, totals, n_votes = table.take(is_scored), y[is_scored], totals[is_scored], n_votes[is_scored]

    votes = n_votes[:, np.newaxis]
    mean, spread = moments.mean_and_spread(totals / votes)
    # Fewer trees show a smaller spread than the whole forest will.
    spread *= np.sqrt(votes / (votes - 1) * (1 - 1 / len(trees)))
    errors = abs(y - mean)
    floor = np.maximum((_FLOOR_TREES / len(trees) / len(errors) * errors).sum(axis=0), np.finfo(float).tiny)
    multiples = errors / (spread + floor)
    factors, of_rows = _factors(table, n_levels, multiples)
    return Calibration(floor, factors, np.sort(multiples / of_rows, axis=0))


def _out_of_bag(
    trees: Sequence[Tree], moments: Moments, table: Table, in_bag: InBag
) -> tuple[Floats, NDArray[np.intp]]:
    """For each row: the sum of the moments of the trees that did not draw it, and their number."""
    step = max(1, _NODES_PER_PASS // trees[0].n_nodes)
    totals, n_votes = np.zeros((table.n_rows, 2 * trees[0].width)), np.zeros(table.n_rows, np.intp)
    for first in range(0, len(trees), step):
        plain = PlainLayout(list(moments.trees(trees[first : first + step])), table.n_columns)
        layout = SparseLayout(plain) if table.is_sparse else plain
        is_held_out = np.array([in_bag(first + index) for index in range(layout.n_trees)]) == 0
        layout.add_held_out(table.columns, totals, 0, np.packbits(is_held_out, 1, "little"), 0, table.n_rows)
        n_votes += is_held_out.sum(axis=0)
    return totals, n_votes


def _factors(table: Table, n_levels: NDArray[np.int32], multiples: Floats) -> tuple[Tree, Floats]:
    """A tree that predicts the typical large multiple, and its prediction for each row."""
    n_rows = len(multiples)
    # Places in the order, which no outlier sways. Squaring attends to the large multiples, as intervals do.
    places = np.column_stack([np.searchsorted(np.sort(each), each) / n_rows for each in multiples.T]) ** 2
    # What the best of all cuts gains by chance, in variances. Free sets of levels gain more.
    columns = np.flatnonzero(n_levels <= _MOST_LEVELS).astype(np.int32)
    chance = 10 + 2 * math.log(table.n_columns) + n_levels[columns].max(initial=0)
    rules = Rules(
        max_leaves=_MOST_FACTORS if len(columns) else 1,
        min_rows_leaf=_ROWS_PER_FACTOR,
        min_impurity_decrease=chance * float(places.var(axis=0).mean()) / n_rows,
        columns=columns if len(columns) else None,
    )
    tree = grow_tree(
        presort(table.columns, n_levels, 1), Targets.of_values(places, "squared_error"), rules, Sample(), 0, 1
    )
    reached = Predictor([tree], table.n_columns).leaves(table, 1)
    leaves = (np.cumsum(tree.splits.column < 0) - 1)[reached[:, 0]]
    typical = np.array([_typical_large(multiples[leaves == leaf]) for leaf in range(tree.n_leaves)])
    typical = np.maximum(typical, np.where(typical.any(axis=0), _LEAST_FACTOR * typical.max(axis=0), 1))
    return tree._replace(summaries=tree.summaries._replace(values=typical.ravel())), typical[leaves]


def _typical_large(multiples: Floats) -> Floats:
    """A steadier estimate of the 90th percentile: the mean from the 83rd to the 96th."""
    size = len(multiples)
    return np.sort(multiples, axis=0)[int(0.83 * size) : math.ceil(0.96 * size)].mean(axis=0)
