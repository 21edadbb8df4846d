"""Refuses numbers that no fit produces. They are safe to predict with, but cannot be put into words."""

import math
import sys

import numpy as np

from dtree.engine.tree import LEAF, Summaries
from dtree.engine.walk_guard import check_amounts
from dtree.model.model import Model
from dtree.table import Column, Kind
from dtree.table.plain_columns import PlainColumns

# No date or duration is further than this many microseconds from its column's origin.
_FURTHEST_TIME = 2.0**65
_LARGEST_SHARE = 1 + 1e-6
_LARGEST = sys.float_info.max
_TIMES = (Kind.DATE, Kind.DURATION)


def check_numbers(model: Model) -> None:
    """For a model that has passed its own `check`."""
    has_shares = model.classes is not None and model.combine != "sum"
    check_amounts(model.trees, *((0, _LARGEST_SHARE) if has_shares else (-_LARGEST, _LARGEST)))
    if model.combine == "sum" and not all(map(math.isfinite, model.base.tolist())):
        raise ValueError("The model holds a base score that is impossible.")
    if any(_outgrows_root(tree.summaries) for tree in model.trees if tree.summarises_every_node):
        raise ValueError("The model holds a node with more rows or weight than its root.")

    schema = model.schema
    if isinstance(schema.columns, PlainColumns):
        return
    if any(column.ordered or column.kind in _TIMES for column in schema.columns):
        columns = np.concatenate([tree.splits.column for tree in model.trees])
        thresholds = np.concatenate([tree.splits.threshold for tree in model.trees])
        low, high = np.array([_range_of(column) for column in schema.all_columns])[columns[columns != LEAF]].T
        if (((thresholds < low) | (thresholds >= high)) & (thresholds != np.inf)).any():
            raise ValueError("The model holds a threshold that its column cannot have.")


def _outgrows_root(summaries: Summaries) -> bool:
    n_rows, weight = summaries.n_rows, summaries.weight
    return bool(n_rows.max() > n_rows[0] or weight.max() / _LARGEST_SHARE > weight[0])


def _range_of(column: Column) -> tuple[float, float]:
    if column.ordered:
        return 0, len(column.levels)
    reach = _FURTHEST_TIME if column.kind in _TIMES else np.inf
    return -reach, reach
