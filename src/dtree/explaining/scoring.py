"""Scores predictions that have already been made, with anything that scikit-learn takes as `scoring`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, r2_score

from dtree.engine.units import in_unit, light_weights, unit_for
from dtree.model import Model
from dtree.model.links import decisions
from dtree.table import TrainingData

Score = Callable[[NDArray[np.float64], NDArray[np.float64] | None], Any]


def scorer_of(model: Model, scoring: Any, X: Any, data: TrainingData, codes: NDArray[Any]) -> Score:
    """A function from combined predictions for `data` to a score, or to a dict of them.

    It also takes the scores before the link, unless the model is a mean or a median.
    `codes` are the targets in the model's terms, and `X` is what a scorer is shown.
    """
    weights = data.weights
    if weights is not None and isinstance(scoring, str | None):  # the user's own scorer may add them up
        weights = light_weights(weights)
    if scoring is None and model.classes is None:
        return _r2_scorer(codes, weights)
    if model.classes is not None and (scoring is None or scoring == "accuracy"):
        return lambda combined, scores: _accuracy(model, codes, combined, weights)

    y = data.y
    if data.classes is not None:
        y = np.column_stack([labels[places] for labels, places in zip(data.classes, y.T, strict=True)])
    y = y[:, 0] if model.n_outputs == 1 else y
    weighting = {} if weights is None else {"sample_weight": weights}
    kind = _ValueReplay if model.classes is None else _ClassReplay if model.is_mean else _BoosterReplay
    scorer = check_scoring(kind(model, X, np.empty(0), None), scoring)
    return lambda combined, scores: scorer(kind(model, X, combined, scores), X, y, **weighting)


def r_squared(y: Any, predicted: NDArray[np.float64], sample_weight: Any = None) -> float:
    """scikit-learn's `r2_score`, for targets and weights of any size."""
    y, predicted = (
        np.asarray(each, np.float64).reshape(len(each), -1) for each in (np.asarray(y), predicted)
    )
    if y.shape == predicted.shape:
        if np.size(sample_weight) == len(y):  # a row without weight must not choose the unit
            y = np.where(np.reshape(sample_weight, (-1, 1)) == 0, predicted, y)
        unit = unit_for(y, predicted, axis=0)
        y, predicted = in_unit(y, unit), in_unit(predicted, unit)
    if sample_weight is not None:
        sample_weight = light_weights(np.asarray(sample_weight, np.float64))
    return r2_score(y, predicted, sample_weight=sample_weight)


def _r2_scorer(y: NDArray[np.float64], weights: NDArray[np.float64] | None) -> Score:
    """`r2_score` checks its arguments and measures the spread anew at each call, which dwarfs a small job."""
    if unit_for(y, axis=0).any() or not (ranges := np.ptp(y, axis=0)).all():
        return lambda combined, scores: r_squared(y, combined, weights)

    def squared_errors(predictions: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.average(((y - predictions) / ranges) ** 2, axis=0, weights=weights)

    spread = squared_errors(np.average(y, axis=0, weights=weights))
    return lambda combined, scores: 1 - np.mean(squared_errors(combined) / spread)


def _accuracy(
    model: Model, codes: NDArray[np.int32], combined: NDArray[np.float64], weights: NDArray[np.float64] | None
) -> float:
    """On class numbers: comparing labels that are text would take longer than predicting them."""
    chosen = np.column_stack([shares.argmax(axis=1) for shares in model.by_output(combined)])
    return float(np.average((chosen == codes).all(axis=1), weights=weights))


class _BaseReplay(BaseEstimator):
    """Answers a scorer as the model would with one column of X shuffled."""

    def __init__(self, model: Model, X: Any, combined: NDArray[np.float64], scores: Any) -> None:
        self.model, self.X, self.combined, self.scores = model, X, combined, scores

    def fit(self, X: Any, y: Any) -> None:
        raise TypeError("A scorer cannot refit the model in permutation_importance.")

    def predict(self, X: Any) -> NDArray[Any]:
        return self.model.decide(self._answer(X))

    def _answer(self, X: Any) -> NDArray[np.float64]:
        if X is not self.X:
            raise ValueError(
                "In permutation_importance, a scorer must predict on the very X that it is given. "
                "Select from the predictions instead."
            )
        return self.combined


class _ValueReplay(RegressorMixin, _BaseReplay):
    pass


class _ClassReplay(ClassifierMixin, _BaseReplay):
    @property
    def classes_(self) -> Any:
        return self.model.classes_

    def predict_proba(self, X: Any) -> Any:
        outputs = self.model.by_output(self._answer(X))
        return outputs[0] if self.model.n_outputs == 1 else outputs


class _BoosterReplay(_ClassReplay):
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        self._answer(X)
        return decisions(self.scores, self.model.combine)
