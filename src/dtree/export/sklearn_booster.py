"""A sum of trees as scikit-learn's histogram gradient boosting, which takes missing values."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes
from dtree.engine.tree import LEAF
from dtree.export.skeleton import LOG_ODDS_PER_SCORE, addends_of
from dtree.model import Model


def booster(model: Model) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    # The private attributes differ between versions. A fit on a few rows sets them.
    if model.classes is None:
        estimator = HistGradientBoostingRegressor("poisson" if model.link == "exp" else "squared_error")
        y = np.ones(1, int)
    else:
        estimator, y = HistGradientBoostingClassifier(), np.arange(len(model.classes_)).repeat(2)
    estimator.set_params(max_iter=1, early_stopping=False).fit(np.zeros((len(y), model.n_features_in_)), y)
    if model.classes is not None:
        estimator.classes_ = model.classes_

    template, per_round = estimator._predictors[0][0], estimator.n_trees_per_iteration_
    trees = [_predictor(template, nodes, values) for nodes, values in _trees(model, per_round)]
    estimator._predictors = [trees[first : first + per_round] for first in range(0, len(trees), per_round)]
    estimator._baseline_prediction = _as_their_scores(model, model.base[np.newaxis], per_round)
    return estimator.set_params(max_iter=len(estimator._predictors))


def _trees(model: Model, per_round: int) -> Iterator[tuple[Nodes, NDArray[np.float64]]]:
    """A tree of votes becomes a tree for each score."""
    for first, tree in addends_of(model):
        scores = tree.nodes.value
        if per_round < model.n_scores:
            scores = np.pad(scores, [(0, 0), (first, model.n_scores - first - scores.shape[1])])
        for values in _as_their_scores(model, scores, per_round).T:
            yield tree.nodes, values


def _as_their_scores(model: Model, scores: NDArray[np.float64], per_round: int) -> NDArray[np.float64]:
    """For two classes scikit-learn has one score, the log-odds."""
    if per_round == 1 and scores.shape[1] == 2:
        return np.diff(scores)
    return scores * LOG_ODDS_PER_SCORE.get(model.link, 1)


def _predictor(template: Any, nodes: Nodes, values: NDArray[np.float64]) -> Any:
    predictor = copy(template)
    predictor.nodes = np.zeros(len(values), template.nodes.dtype)
    for field, entries in {
        "value": values,
        "count": nodes.n_rows,
        "feature_idx": nodes.column.clip(0),
        "num_threshold": nodes.threshold,
        "missing_go_to_left": nodes.missing_left,
        "left": nodes.left.clip(0),
        "right": nodes.right.clip(0),
        "gain": nodes.gain,
        "depth": nodes.depth,
        "is_leaf": nodes.column == LEAF,
    }.items():
        predictor.nodes[field] = entries
    return predictor
