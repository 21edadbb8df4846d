"""Scores a forest on the rows that its trees did not see."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.scoring import r_squared
from dtree.export.tree_view import stack_outputs
from dtree.model import Model
from dtree.table import TrainingData
from dtree.table.messages import warn

Metric = Callable[[NDArray[Any], NDArray[Any]], float]


def out_of_bag_attributes(
    model: Model, data: TrainingData, combined: NDArray[np.float64], metric: Metric | None
) -> dict[str, Any]:
    """The `oob_` attributes, given each row's combined prediction by the trees that did not draw it."""
    has_weight = np.ones(len(combined), bool) if data.weights is None else data.weights > 0
    is_scored = has_weight & ~np.isnan(combined[:, 0])
    if n_left_out := np.count_nonzero(has_weight & ~is_scored):
        warn(
            f"Some inputs do not have OOB scores: every tree drew {n_left_out:,} of the rows. They are "
            "NaN in the out-of-bag predictions and left out of oob_score_. Raise n_estimators to score them."
        )
    if model.classes is None:
        attributes: dict[str, Any] = {"oob_prediction_": model.decide(combined)}
        metric = metric or r_squared
    else:
        shares = stack_outputs(combined, model.widths).transpose(0, 2, 1)
        attributes = {"oob_decision_function_": shares[:, :, 0] if model.n_outputs == 1 else shares}
        metric = metric or _accuracy
    attributes["oob_score_"] = np.nan
    if is_scored.any():
        predicted = model.decide(combined[is_scored])
        attributes["oob_score_"] = metric(_as_given(data, is_scored, predicted), predicted)
    return attributes


def _as_given(data: TrainingData, rows: NDArray[np.bool_], like: NDArray[Any]) -> NDArray[Any]:
    """The targets of these rows, in the shape and type of predictions."""
    y = data.y[rows]
    if data.classes is not None:
        outputs = zip(data.classes, y.T, strict=True)
        y = np.column_stack([labels[codes].astype(like.dtype) for labels, codes in outputs])
    return y.reshape(like.shape)


def _accuracy(y: NDArray[Any], predicted: NDArray[Any]) -> float:
    """The share of rows with every output right. scikit-learn's refuses several outputs of many classes."""
    return float((y == predicted).reshape(len(y), -1).all(axis=1).mean())
