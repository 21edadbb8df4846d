"""Translates the parameters that trees and forests share into the engine's terms."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from dtree.engine.job import CLASS_CRITERIA, UNLIMITED, VALUE_CRITERIA, Rules, Targets
from dtree.learn.base import COMMON_PARAMETERS
from dtree.parameters import FUNCTION, NONE, Allowed, fraction, instance, integer, is_integer, number, words
from dtree.table import Schema, TrainingData

GROWTH_PARAMETERS: Allowed = {
    **COMMON_PARAMETERS,
    "max_depth": [NONE, integer(1)],
    "min_samples_split": [integer(2), fraction()],
    "min_samples_leaf": [integer(1), fraction(below=1)],
    "min_weight_fraction_leaf": [number(0, 0.5)],
    "max_features": [NONE, *words("sqrt", "log2"), integer(1), fraction()],
    "max_leaf_nodes": [NONE, integer(2)],
    "min_impurity_decrease": [number(0)],
    "ccp_alpha": [number(0)],
}
CLASSIFIER_PARAMETERS: Allowed = {
    "criterion": [*words(*CLASS_CRITERIA), FUNCTION],
    "class_weight": [NONE, instance("a dict", dict), instance("a list of dicts", list), *words("balanced")],
}
REGRESSOR_PARAMETERS: Allowed = {"criterion": words(*VALUE_CRITERIA)}


def seed_of(random_state: Any) -> int:
    """An integer is its own seed; None draws one from NumPy's global generator."""
    if is_integer(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**64, dtype=np.uint64))


def targets_of(data: TrainingData, weights: NDArray[np.float64] | None, criterion: Any) -> Targets:
    if data.classes is not None:
        return Targets.of_classes(data.y, [len(labels) for labels in data.classes], criterion)
    # The engine scales by the largest target, which a row of weight zero must not set.
    y = data.y if weights is None else np.where(weights[:, None] > 0, data.y, 0.0)
    if criterion != "poisson":
        return Targets.of_values(y, criterion)
    if (y < 0).any():
        raise ValueError(
            f"y is negative in row {np.argmax((y < 0).any(axis=1))}, but criterion='poisson' models counts "
            "and rates. Use 'squared_error' for such a target."
        )
    if not y.any(axis=0).all():
        raise ValueError("y is zero throughout, but criterion='poisson' needs a positive sum of each output.")
    return Targets.of_values(y, criterion)


def rules_of(
    estimator: Any, data: TrainingData, n_rows: int, *, random_cuts: bool, in_ensemble: bool
) -> Rules:
    """`n_rows` counts the rows of positive weight, of which the fractions are taken."""
    schema = data.schema
    min_rows_leaf = _row_count(estimator.min_samples_leaf, n_rows)
    min_rows_split = max(_row_count(estimator.min_samples_split, n_rows), 2 * min_rows_leaf)
    return Rules(
        max_depth=limit_of(estimator.max_depth),
        max_leaves=limit_of(estimator.max_leaf_nodes),
        min_rows_split=limit_of(min_rows_split),
        min_rows_leaf=limit_of(min_rows_leaf),
        min_weight_fraction_leaf=float(estimator.min_weight_fraction_leaf),
        min_impurity_decrease=float(estimator.min_impurity_decrease),
        columns=usable_columns(schema) if schema.ignored else None,
        columns_tried=columns_tried(estimator.max_features, schema),
        random_cuts=random_cuts,
        in_ensemble=in_ensemble,
        monotonic=directions_of(estimator.monotonic_cst, data),
    )


def usable_columns(schema: Schema) -> NDArray[np.int32]:
    return np.delete(np.arange(len(schema.columns), dtype=np.int32), schema.ignored)


def columns_tried(max_features: Any, schema: Schema) -> int:
    """How many columns a node tries, out of those that are not ignored."""
    n_columns = len(schema.columns) - len(schema.ignored)
    if n_columns == 0:
        raise ValueError(
            "Every column of X is ignored as a name or an identifier, so there is nothing to split on. "
            "Add other columns, or name one in categorical_features."
        )
    if max_features is None:
        return n_columns
    if is_integer(max_features):
        return min(int(max_features), n_columns)
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return max(1, int(max_features * n_columns))


def limit_of(value: int | None) -> int:
    return UNLIMITED if value is None else min(int(value), UNLIMITED)


def _row_count(count_or_fraction: Any, n_rows: int) -> int:
    return int(count_or_fraction) if is_integer(count_or_fraction) else math.ceil(count_or_fraction * n_rows)


def directions_of(monotonic_cst: Any, data: TrainingData) -> NDArray[np.int8] | None:
    if monotonic_cst is None:
        return None
    columns = data.schema.columns
    given = np.asarray(monotonic_cst, object)
    if given.shape != (len(columns),):
        raise ValueError(
            f"monotonic_cst has shape {given.shape}, but X has {len(columns)} columns. Give one each."
        )
    if wrong := [entry for entry in given if entry not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst may hold only -1, 0 or 1, not {wrong[0]!r}.")
    if data.y.shape[1] > 1:
        raise ValueError("monotonic_cst is not supported with multiple outputs. Fit a model for each output.")
    if data.classes is not None and len(data.classes[0]) > 2:
        raise ValueError(
            f"monotonic_cst is not supported with multiclass classification: y has {len(data.classes[0])} "
            "classes, and a direction needs two."
        )
    directions = given.astype(np.int8)
    if len(unordered := np.flatnonzero((directions != 0) & (data.schema.n_levels > 0))):
        raise ValueError(
            f"monotonic_cst constrains column {columns[int(unordered[0])].name!r}, a category with no order. "
            "Give it 0, or make it an ordered category."
        )
    return directions if directions.any() else None
