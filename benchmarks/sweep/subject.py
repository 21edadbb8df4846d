"""One library's estimator and data, with the same settings as every other's."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.boosters import Boost
from benchmarks.data import Parts, as_codes
from benchmarks.fit import MISSING_FILL, Fit

NEED_COMPLETE_DATA = ("sklearnex", "snapml")
N_OUTPUTS = 5


@dataclass
class Subject:
    library: str
    family: str
    """The estimator's name, less "Classifier" or "Regressor"."""
    n_trees: int
    params: dict[str, Any]
    twist: str
    container: str
    parts: Parts

    def estimator(self) -> Any:
        classify = self.parts.classify
        library = "sklearn" if self.library == "shap" else self.library
        if self.family == "HistGradientBoosting":
            booster = Boost(library, self.n_trees).estimator(classify, 0)
            if "criterion" in self.params:
                ours = {"loss": "absolute_error"}
                theirs = {"lightgbm": {"objective": "l1"}, "xgboost": {"objective": "reg:absoluteerror"}}
                return booster.set_params(**theirs.get(library, ours))
            return booster.set_params(**self.params)
        if self.family == "DecisionTreeCV":
            name = "DecisionTreeClassifierCV" if classify else "DecisionTreeRegressorCV"
            return getattr(import_module(library), name)(n_jobs=1, random_state=0, **self.params)
        size = {} if self.family.endswith("Tree") else {"n_estimators": self.n_trees}
        return Fit(library, self.family, size | self.params).estimator(classify, 0)

    def fit(self) -> Any:
        self.model = self.estimator().fit(self.X, self.y, sample_weight=self.weights)
        return self.model

    @cached_property
    def model(self) -> Any:
        return self.fit()

    def unused_model(self) -> Any:
        """A copy that has derived nothing yet."""
        return pickle.loads(pickle.dumps(self.model))

    @cached_property
    def X(self) -> Any:
        return self.contain(self.parts.X)

    @cached_property
    def X_test(self) -> Any:
        return self.contain(self.parts.X_test)

    @cached_property
    def y(self) -> Any:
        y = self.parts.y
        if self.twist == "sorted":
            return y[np.argsort(self.parts.X["x0"])]
        if self.twist == "outputs":
            others = self.parts.X.to_numpy()[:, : N_OUTPUTS - 1]
            return np.column_stack([y, others > 0 if self.parts.classify else others + y[:, np.newaxis]])
        return y

    @cached_property
    def weights(self) -> Any:
        return np.random.default_rng(0).pareto(0.7, len(self.y)) + 0.01 if self.twist == "weights" else None

    def contain(self, frame: pd.DataFrame) -> Any:
        """Categories are codes, except in a frame for a library that reads them."""
        if self.container == "pandas" and (self.library == "dtree" or self.family == "HistGradientBoosting"):
            return frame
        matrix = as_codes(frame, "C")
        if self.twist == "sorted":  # by the first column, which the last few follow or else are constant
            matrix = matrix[np.argsort(matrix[:, 0])]
            matrix[:, -6:-3], matrix[:, -3:] = np.sort(matrix[:, -6:-3], axis=0), 1
        if self.library in NEED_COMPLETE_DATA:
            matrix[np.isnan(matrix)] = MISSING_FILL
        if self.container == "polars":
            return import_module("polars").from_numpy(matrix, list(frame.columns), orient="row")
        return matrix if self.container == "array" else pd.DataFrame(matrix, columns=frame.columns)
