"""Histogram boosting with the same settings in every library: fitting, and predicting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import pandas as pd

from benchmarks.data import Parts, as_codes
from benchmarks.fit import loss_of
from benchmarks.measure import Work

LEAVES, BINS, LEARNING_RATE, MIN_ROWS_LEAF = 31, 255, 0.1, 20


@dataclass(frozen=True)
class Boost(Work):
    """The whole `fit` call, binning included. Libraries that split on categories get the frame."""

    rounds: int = 100

    def estimator(self, classify: bool, seed: int) -> Any:
        task = "Classifier" if classify else "Regressor"
        shared = {"learning_rate": LEARNING_RATE, "random_state": seed}
        if self.library == "lightgbm":
            return getattr(import_module("lightgbm"), f"LGBM{task}")(
                n_estimators=self.rounds, num_leaves=LEAVES, n_jobs=self.threads, verbose=-1, **shared
            )
        if self.library == "xgboost":
            return getattr(import_module("xgboost"), f"XGB{task}")(
                n_estimators=self.rounds,
                max_leaves=LEAVES,
                max_depth=0,
                grow_policy="lossguide",
                max_bin=BINS,
                enable_categorical=True,
                n_jobs=self.threads,
                **shared,
            )
        if self.library == "bonsai":
            return getattr(import_module("bonsai"), f"Bonsai{task}")(
                self.rounds,
                LEARNING_RATE,
                LEAVES,
                LEAVES,
                n_threads=self.threads,
                random_seed=seed,
                max_bin=BINS,
            )
        module = import_module("dtree" if self.library == "dtree" else "sklearn.ensemble")
        model = getattr(module, f"HistGradientBoosting{task}")(
            max_iter=self.rounds, early_stopping=False, **shared
        )
        return model.set_params(n_jobs=self.threads) if self.library == "dtree" else model

    def columns(self, X: pd.DataFrame) -> Any:
        if self.library == "bonsai" or not len(categories := X.select_dtypes("category").columns):
            return as_codes(X, "C")
        if self.library == "sklearn":  # it refuses categories with more levels than bins
            wide = [name for name in categories if len(X[name].cat.categories) > BINS]
            X = X.assign(**{name: as_codes(X[[name]])[:, 0] for name in wide})
        return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        return partial(self.estimator(parts.classify, seed).fit, self.columns(parts.X), parts.y)

    def loss(self, outcome: Any, parts: Parts) -> float:
        predict = outcome.predict_proba if parts.classify else outcome.predict
        return loss_of(predict(self.columns(parts.X_test)), parts)
