"""Turns a Model into scikit-learn's own classes, by filling in their private state."""

import sys
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes, expand
from dtree.engine.tree import LEAF, Impurity
from dtree.export.skeleton import derived_among, exportable, levels_asked
from dtree.export.sklearn_booster import booster
from dtree.export.sklearn_derived import with_formulas
from dtree.export.tree_view import TreeView
from dtree.model import Model
from dtree.table import Kind, Schema

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SAME_NAME = (
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)
# For regression, and for classes.
_CRITERIA = {
    Impurity.SQUARE: ("squared_error", "gini"),
    Impurity.LOG: ("poisson", "entropy"),
    Impurity.ABSOLUTE: ("absolute_error", "gini"),
    Impurity.CUSTOM: ("squared_error", "gini"),
}


def to_sklearn(model: Any) -> Any:
    """A fitted scikit-learn estimator that agrees with the model on every row of float32 numbers.

    One tree becomes a decision tree, a forest a random forest, and a booster histogram gradient
    boosting, which ends a pipeline if the model derives columns. What those cannot hold, such as a split on
    levels, raises a ValueError that names it.

    >>> from dtree import DecisionTreeClassifier
    >>> theirs = to_sklearn(DecisionTreeClassifier().fit([[1], [9]], ["low", "high"]))
    >>> type(theirs).__module__, theirs.predict([[8.5]]).tolist()
    ('sklearn.tree._classes', ['high'])
    """
    model = exportable(model)
    _check_columns(model)
    if model.schema.derived and not model.is_mean:
        flat = replace(model, schema=Schema.of_numbers(model.schema.n_all_columns))
        return with_formulas(model.schema, booster(flat))
    estimator = _forest(model) if model.is_mean else booster(model)
    if model.schema.names is not None:
        estimator.feature_names_in_ = model.feature_names_in_
    return estimator


def _refuse(name: str, reason: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"scikit-learn's trees cannot split column {name!r}: {reason}. {remedy}, or use to_onnx."
    )


def _check_columns(model: Model) -> None:
    asked = levels_asked(model)
    for column in (model.schema.all_columns[index] for index in asked):
        if column.kind is not Kind.NUMBER:
            _refuse(column.name, f"it is a {column.kind}", "Encode it as numbers and refit")
        if column.origin:
            _refuse(column.name, "float32 merges its large integers", "Subtract a constant and refit")
    if model.is_mean:
        for index in derived_among(model.schema, asked):
            _refuse(model.schema.all_columns[index].name, "they would round it to float32", "Use to_sql")


def _check_thresholds(nodes: Nodes, schema: Schema) -> None:
    """Refuses a split that leaves no float32 number on one side, given the splits above it."""
    cuts = np.flatnonzero((nodes.column != LEAF) & np.isfinite(nodes.threshold))
    asks_if_finite = nodes.threshold[cuts] == sys.float_info.max
    for node in cuts[(np.abs(nodes.threshold[cuts]) > _FLOAT32_MAX) & ~asks_if_finite]:
        reason = f"its threshold {nodes.threshold[node]} is beyond float32"
        _refuse(schema.columns[nodes.column[node]].name, reason, "Rescale it and refit")
    rounded = np.full(len(nodes.column), np.nan, np.float32)
    rounded[cuts] = round_down(nodes.threshold[cuts])
    parent = np.full(len(nodes.column), -1)
    splits = np.flatnonzero(nodes.column != LEAF)
    parent[nodes.left[splits]] = parent[nodes.right[splits]] = splits
    above = parent[cuts]
    while (has_more := above >= 0).any():
        cuts, above = cuts[has_more], above[has_more]
        is_merged = (nodes.column[cuts] == nodes.column[above]) & (rounded[cuts] == rounded[above])
        is_merged &= nodes.threshold[cuts] != nodes.threshold[above]
        for node, other in zip(cuts[is_merged], above[is_merged], strict=True):
            reason = f"float32 merges its thresholds {nodes.threshold[other]} and {nodes.threshold[node]}"
            _refuse(
                schema.columns[nodes.column[node]].name, reason, "Centre it or cast it to float32 and refit"
            )
        above = parent[above]


def round_down(numbers: NDArray[np.float64]) -> NDArray[np.float32]:
    """The highest float32 that is at most each number."""
    with np.errstate(over="ignore"):
        nearest = numbers.astype(np.float32)
    return np.nextafter(nearest, np.float32(-np.inf), out=nearest, where=nearest > numbers)


def _forest(model: Model) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    trees = [_tree(model.member(tree)) for tree in (model.trees if model.classes is None else model.addends)]
    if len(trees) == 1:
        return trees[0]
    kind = RandomForestRegressor if model.classes is None else RandomForestClassifier
    forest = kind(len(trees), criterion=trees[0].criterion)
    forest.estimator_, forest.estimators_ = forest.estimator, trees
    return _described(forest, model)


def _tree(model: Model) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    view = TreeView(model)
    _check_thresholds(expand(model.trees[0], with_values=False), model.schema)
    kind = DecisionTreeRegressor if model.classes is None else DecisionTreeClassifier

    # The private attributes differ between versions. A fit on one row sets them, and leaves one leaf to copy.
    estimator = kind().fit(np.zeros((1, model.n_features_in_)), [0])
    constructor, (n_columns, _, _, *later_arguments), state = estimator.tree_.__reduce__()
    records = state["nodes"].repeat(view.node_count)
    records["left_child"], records["right_child"] = view.children_left, view.children_right
    for field in _SAME_NAME:
        records[field] = getattr(view, field)
    if "split_kind" in records.dtype.fields:
        records["split_kind"][view.children_left != LEAF] = 0  # on a threshold

    estimator.tree_ = constructor(n_columns, view.n_classes.copy(), model.n_outputs, *later_arguments)
    estimator.tree_.__setstate__(
        {
            "max_depth": view.max_depth,
            "node_count": len(records),
            "nodes": records,
            "values": view.value.copy(),
        }
    )
    estimator.criterion = _CRITERIA[model.trees[0].family][model.classes is not None]
    return _described(estimator, model)


def _described(estimator: Any, model: Model) -> Any:
    estimator.n_features_in_, estimator.n_outputs_ = model.n_features_in_, model.n_outputs
    if model.classes is not None:
        estimator.classes_ = model.classes_
        estimator.n_classes_ = model.widths[0] if model.n_outputs == 1 else model.widths
    return estimator
