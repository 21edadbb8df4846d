"""A small tree that mimics a model, with thresholds as round as its rows allow."""

import math
from typing import Any

import numpy as np

from dtree.engine.grow import grow_tree
from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.nodes import expand
from dtree.engine.ranks import presort
from dtree.explaining.outline import subtree_stop
from dtree.model import Model
from dtree.model.held_out import read_held_out
from dtree.table import Column, Kind, Table
from dtree.table.times import DAY, HOUR, MICROSECOND, MINUTE, SECOND

# A rule speaks for at least this share of the rows, and for this many if they are under a twentieth.
_LEAST_SHARE, _FEWEST_ROWS = 0.005, 5
_TIME_STEPS = [unit // MICROSECOND for unit in (DAY, HOUR, MINUTE, SECOND)]


def summary_of(model: Model, X: Any, max_leaves: int) -> Model:
    """Grows on the model's own answers for the rows of X."""
    data, answers = read_held_out(model, X, model.predict(X), None)
    if model.classes is None:
        targets = Targets.of_values(answers, "squared_error")
    else:
        targets = Targets.of_classes(answers, model.widths, "gini")
    n_rows = len(answers)
    fewest = max(1, int(_LEAST_SHARE * n_rows), min(_FEWEST_ROWS, n_rows // 20))
    ranks = presort(data.table.columns, model.schema.n_levels, 1)
    tree = grow_tree(ranks, targets, Rules(max_leaves=max_leaves, min_rows_leaf=fewest), Sample(), 0, 1)
    return _with_round_thresholds(model.member(tree), data.table)


def _with_round_thresholds(summary: Model, table: Table) -> Model:
    """Each threshold stays between the same two values, so none of these rows changes its leaf."""
    (tree,) = summary.trees
    nodes, leaves = expand(tree, with_values=False), summary.leaves(table)[:, 0]
    thresholds = nodes.threshold.copy()
    is_split = nodes.left >= 0
    for node in np.flatnonzero(is_split & np.isfinite(thresholds)).tolist():
        index = int(nodes.column[node])
        passes = (node <= leaves) & (leaves < subtree_stop(nodes.right, node))
        values = table.column(index)[passes].astype(float)
        below, above = values[values <= thresholds[node]].max(), values[values > thresholds[node]].min()
        thresholds[node] = _roundest(summary.schema.all_columns[index], thresholds[node], below, above)
    return summary.member(tree._replace(splits=tree.splits._replace(threshold=thresholds[is_split])))


def _roundest(column: Column, middle: float, below: float, above: float) -> float:
    """The value from `below` up to just short of `above` that is the shortest to write."""
    if column.levels or column.origin or not math.isfinite(below) or not math.isfinite(above):
        return middle
    if column.kind is Kind.NUMBER:
        candidates = [0.0, *(float(f"{each:.{n}g}") for n in range(1, 17) for each in (middle, below))]
    else:
        candidates = [
            whole(middle / step) * step for step in _TIME_STEPS for whole in (math.floor, math.ceil)
        ]
    return next((each for each in candidates if below <= each < above), middle)
