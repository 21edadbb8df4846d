"""The table of cuts from which a tree picks its split."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.candidates import Cuts, list_cuts
from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.ranks import presort
from dtree.engine.sides import leading_impurities
from dtree.explaining.conditions import Conditions
from dtree.learn.growth import targets_of
from dtree.learn.textbook import ANY_CRITERION, is_for_classes
from dtree.parameters import check_parameters
from dtree.table import Column, TrainingData, read_training_data

_DTYPES = {
    "feature": object,
    "split": object,
    "n_left": np.intp,
    "n_right": np.intp,
    "impurity_left": np.float64,
    "impurity_right": np.float64,
    "weighted_impurity": np.float64,
    "gain": np.float64,
}
# Each cut adds one level to the cut before it, so beyond this many it is enough to name that one.
_MOST_LEVELS_NAMED = 12


def candidate_splits(
    X: Any, y: Any, criterion: Any = "gini", *, categorical_features: Any = None
) -> dict[str, NDArray[Any]]:
    """Every cut that a tree tries on these rows, as a dict of columns for `pandas.DataFrame`.

    The columns are `feature`, `split` (what holds for the rows that go left), `n_left`, `n_right`,
    `impurity_left`, `impurity_right`, `weighted_impurity` and `gain`. The first row with the highest `gain`
    is the root of the fitted tree. If all targets are equal, nothing is tried and the table is empty.

    A column with missing values is listed with them on either side. A category is cut along the order in
    which the tree ranks its levels. Where it has over 32 levels, `gain` is reduced by what its rare levels
    would gain by chance, as it is in a tree; elsewhere it is the node's impurity less `weighted_impurity`.

    `criterion` and `categorical_features` are those of a classification or regression tree.

    >>> table = candidate_splits([[1], [2], [4], [8]], ["cat", "cat", "dog", "dog"])
    >>> table["split"].tolist(), table["gain"].round(3).tolist()
    (['<= 1.5', '<= 3', '<= 6'], [0.167, 0.5, 0.167])
    """
    check_parameters("candidate_splits", locals(), ANY_CRITERION)
    classify = is_for_classes(criterion)
    data = read_training_data(X, y, classify=classify, categorical_features=categorical_features)
    targets = targets_of(data, data.weights, criterion)
    ranks = presort(data.table.columns, data.schema.n_levels, 1)
    listed = list_cuts(ranks, targets, Rules(), Sample(weights=data.weights))
    parts = [_describe(cuts, data, targets) for cuts in listed if len(cuts.gain)]
    return {
        name: np.concatenate([np.empty(0, dtype), *(part[place] for part in parts)])
        for place, (name, dtype) in enumerate(_DTYPES.items())
    }


def _describe(cuts: Cuts, data: TrainingData, targets: Targets) -> tuple[NDArray[Any], ...]:
    column = data.schema.columns[cuts.column]
    n_left, n_right = cuts.n_left, len(cuts.order) - cuts.n_left
    left = leading_impurities(targets, cuts.order, n_left)
    right = leading_impurities(targets, cuts.order[::-1], n_right)
    weighted = (n_left * left + n_right * right) / len(cuts.order)
    if np.isnan(cuts.threshold[0]):
        splits = _sets_of_levels(cuts, column, data.table.column(cuts.column)[cuts.order])
    else:
        splits = _thresholds(cuts, column)
    names = np.full(len(splits), column.name, object)
    return names, np.array(splits, object), n_left, n_right, left, right, weighted, cuts.gain


def _thresholds(cuts: Cuts, column: Column) -> list[str]:
    """In the words of `export_text`."""
    conditions = Conditions([column], np.zeros(len(cuts.threshold), np.int32), cuts.threshold)
    return conditions.left_sides(0, cuts.threshold, cuts.missing_left)


def _sets_of_levels(cuts: Cuts, column: Column, codes: NDArray[np.floating]) -> list[str]:
    """`codes` are the rows' levels, in the order of the cuts."""
    starts = np.flatnonzero(~np.isnan(codes) & (np.diff(codes, prepend=np.nan) != 0))
    names = [repr(column.levels[int(code)]) for code in codes[starts]]
    splits = []
    for count in np.searchsorted(starts, cuts.n_left).tolist():
        if count <= _MOST_LEVELS_NAMED:
            listed = ", ".join(names[:count])
        else:
            listed = f"{names[0]}, ... {count - 2:,} more ..., {names[count - 1]}"
        among = f"in {{{listed}}}{' or missing' if cuts.missing_left else ''}"
        splits.append("is not missing" if count == len(names) else among)
    return splits
