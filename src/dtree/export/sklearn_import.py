"""Turns scikit-learn's fitted trees and forests into a Model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import LEAF, Impurity, Splits, Summaries, Tree
from dtree.export.sklearn_export import round_down
from dtree.model import Model
from dtree.table import Schema

# Each criterion's family, and what scikit-learn multiplies that family's impurity by for one output.
_CRITERIA = {
    "gini": (Impurity.SQUARE, 1.0),
    "squared_error": (Impurity.SQUARE, 1.0),
    "friedman_mse": (Impurity.SQUARE, 1.0),
    "entropy": (Impurity.LOG, 1 / np.log(2)),
    "log_loss": (Impurity.LOG, 1 / np.log(2)),
    "poisson": (Impurity.LOG, 1.0),
    "absolute_error": (Impurity.ABSOLUTE, 1.0),
}


def from_sklearn(fitted: Any) -> Model:
    """A Model that predicts what a fitted scikit-learn tree or forest does.

    Nodes are numbered in preorder, as scikit-learn's are unless `max_leaf_nodes` was set.

    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = [[0], [1], [8], [9]], ["low", "low", "high", "high"]
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> from_sklearn(forest).predict([[0.5], [8.5]]).tolist()
    ['low', 'high']
    """
    from sklearn import ensemble, tree
    from sklearn.base import is_classifier
    from sklearn.utils.validation import check_is_fitted

    single = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
    forests = (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    )
    if not isinstance(fitted, single + forests):
        raise TypeError(
            "from_sklearn takes scikit-learn's decision trees, extra trees and random forests, "
            f"not {type(fitted).__module__}.{type(fitted).__name__}."
        )
    check_is_fitted(fitted)
    members = [fitted] if isinstance(fitted, single) else fitted.estimators_
    if any(getattr(each, "is_categorical_", None) is not None for each in [fitted, *members]):
        raise ValueError(
            "from_sklearn cannot read a model fitted with categorical_features: scikit-learn keeps the "
            "levels of its splits private. Fit dtree's estimator of the same name, which takes categories."
        )
    classes = None
    if is_classifier(fitted):
        classes = [fitted.classes_] if fitted.n_outputs_ == 1 else fitted.classes_
        classes = [labels.copy() for labels in classes]
    schema = Schema.of_numbers(fitted.n_features_in_, getattr(fitted, "feature_names_in_", None))
    return Model(
        schema, [_convert(member, classes is not None) for member in members], classes, fitted.n_outputs_
    )


def _convert(estimator: Any, has_classes: bool) -> Tree:
    source = estimator.tree_
    nodes = _preorder(source.children_left, source.children_right)
    is_split = source.children_left[nodes] >= 0
    inner = nodes[is_split]
    no_levels = np.empty(0, np.int32)
    splits = Splits(
        np.where(is_split, source.feature[nodes], LEAF).astype(np.int32),
        _rounding_boundary(source.threshold[inner]),
        source.missing_go_to_left[inner].astype(bool),
        no_levels,
        no_levels,
    )

    family, unit = _CRITERIA[estimator.criterion]
    follows_from_leaves = family != Impurity.ABSOLUTE and estimator.monotonic_cst is None
    summarised = nodes[~is_split] if follows_from_leaves else nodes
    values = np.hstack(
        [source.value[summarised, output, :size] for output, size in enumerate(source.n_classes)]
    )
    summaries = Summaries(
        source.n_node_samples[summarised].astype(np.int32),
        source.weighted_n_node_samples[summarised],
        source.impurity[summarised],
        values.ravel(),
        class_counts=None,
        classes=None,
    ).with_values(values, lists_classes=has_classes and source.n_outputs == 1)
    return Tree(splits, summaries, values.shape[1], family, float(unit / source.n_outputs))


def _preorder(left: NDArray[np.intp], right: NDArray[np.intp]) -> NDArray[np.intp]:
    """The nodes in preorder. Trees grown depth first already are; those grown best first are not."""
    inner = np.flatnonzero(left >= 0)
    if np.array_equal(left[inner], inner + 1):
        return np.arange(len(left))
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if left[node] >= 0:
            waiting += [right[node], left[node]]
    return np.array(order)


def _rounding_boundary(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The largest float64 that is at most each threshold once scikit-learn has rounded it to float32."""
    with np.errstate(over="ignore"):
        below = round_down(thresholds)
        halfway = (
            below.astype(np.float64) / 2 + np.nextafter(below, np.float32(np.inf)).astype(np.float64) / 2
        )
        rounds_down = halfway.astype(np.float32) == below  # ties go to the even neighbour
    return np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))
