"""The whole `fit` call of an estimator, with the same settings in every library."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.data import Parts, as_codes
from benchmarks.measure import Work

DEFAULT_TREES = 100
TAKE_MISSING_VALUES = {"dtree", "sklearn"}
# For the other libraries. Outside the usual range, it lets them still ask "missing or not".
MISSING_FILL = -9999


def loss_of(predictions: Any, parts: Parts) -> float:
    """The Brier score of class shares, or the mean squared error of values, on the test rows."""
    predictions = np.asarray(predictions, np.float64).reshape(len(parts.y_test), -1)
    if not parts.classify:
        return float(np.mean((predictions[:, 0] - parts.y_test) ** 2))
    truth = parts.y_test[:, None] == np.unique(parts.y)
    never_seen = ~truth.any(axis=1)
    return float(np.mean(((predictions - truth) ** 2).sum(axis=1) + never_seen))


@dataclass(frozen=True)
class Fit(Work):
    """Fit an estimator with scikit-learn's interface on a float32 matrix, categories as codes."""

    family: str = "RandomForest"
    """The estimator's name, less "Classifier" or "Regressor"."""
    params: dict[str, Any] = field(default_factory=dict)
    weighted: bool = False

    def estimator(self, classify: bool, seed: int) -> Any:
        module = self.library
        if self.library in ("sklearn", "sklearnex"):
            module += ".tree" if self.family.endswith("Tree") else ".ensemble"
        name = self.family + ("Classifier" if classify else "Regressor")
        model = getattr(import_module(module), name)(random_state=seed, **self.params)
        if hasattr(model, "n_jobs"):
            model.n_jobs = self.threads
        if self.library == "snapml" and not classify and "max_features" not in self.params:
            model.max_features = None  # its own default tries only the square root of the columns
        return model

    def columns(self, X: pd.DataFrame) -> Any:
        """`X` as the library likes it best."""
        matrix = as_codes(X, "C" if self.library == "snapml" else "F")
        if self.library not in TAKE_MISSING_VALUES:
            matrix[np.isnan(matrix)] = MISSING_FILL
        return matrix

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        model = self.estimator(parts.classify, seed)
        weights: NDArray | None = None
        if self.weighted:
            weights = np.random.default_rng(seed).lognormal(sigma=0.5, size=len(parts.y))
        return partial(model.fit, self.columns(parts.X), parts.y, sample_weight=weights)

    def loss(self, outcome: Any, parts: Parts) -> float:
        if self.library == "sklearnex" and not hasattr(outcome, "_onedal_estimator"):
            raise RuntimeError("scikit-learn-intelex fell back to scikit-learn's code.")
        predict = outcome.predict_proba if parts.classify else outcome.predict
        return loss_of(predict(self.columns(parts.X_test)), parts)


class FitFrame(Fit):
    """The same on the pandas frame as it is."""

    def columns(self, X: pd.DataFrame) -> Any:
        return X
