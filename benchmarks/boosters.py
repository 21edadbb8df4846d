"""Histogram boosting with the same settings in every library: fitting, and predicting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import Parts, Table, as_codes, divide
from benchmarks.fit import MISSING_FILL, Fit, loss_of
from benchmarks.measure import Work

LEAVES, BINS, LEARNING_RATE, MIN_ROWS_LEAF = 31, 255, 0.1, 20
BATCH_ROWS, SINGLE_ROWS = 10_000, 500
FEWEST_ROUNDS = 2


def affordable_rounds(table: Table, most_rounds: int, most_values: int, tree_per_class: bool = True) -> int:
    """All rounds for a table of up to `most_values`, counted once per tree of a round; beyond it, fewer."""
    parts = divide(table, 0)
    n_classes = len(np.unique(parts.y)) if parts.classify else 0
    n_values = parts.X.size * (n_classes if tree_per_class and n_classes > 2 else 1)
    return min(most_rounds, max(FEWEST_ROUNDS, most_rounds * most_values // n_values))


@lru_cache(maxsize=1)
def _fitted_on_codes(work: "Predict", parts: Parts, seed: int) -> Any:
    """Kept, because every repeat of a measurement prepares anew."""
    X = as_codes(parts.X, "C")
    if work.library == "ydf":
        return work.ydf_model(X, parts)
    return work.estimator(parts.classify, seed).fit(X, parts.y)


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


@dataclass(frozen=True)
class Predict(Boost):
    """`BATCH_ROWS` test rows as a float32 matrix, categories as codes. oneDAL serves LightGBM's model."""

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        batch: Any = np.resize(as_codes(parts.X_test, "C"), (BATCH_ROWS, parts.X.shape[1]))
        model = _fitted_on_codes(
            replace(self, library="lightgbm") if self.library == "daal4py" else self, parts, seed
        )
        if self.library == "ydf":
            predict = partial(model.predict, num_threads=1)
            batch = {f"x{place}": column.copy() for place, column in enumerate(batch.T)}
        else:
            if self.library == "daal4py":
                import_module("daal4py").daalinit(1)
                model = import_module("daal4py.mb").convert_model(model)
            predict = model.predict_proba if parts.classify else model.predict
        predict(batch)
        return partial(predict, batch)

    def ydf_model(self, X: Any, parts: Parts) -> Any:
        ydf = import_module("ydf")
        ydf.verbose(0)
        return ydf.GradientBoostedTreesLearner(
            label="target",
            task=ydf.Task.CLASSIFICATION if parts.classify else ydf.Task.REGRESSION,
            num_trees=self.rounds,
            growing_strategy="BEST_FIRST_GLOBAL",
            max_num_nodes=LEAVES,
            max_depth=-1,
            min_examples=MIN_ROWS_LEAF,
            early_stopping="NONE",
            validation_ratio=0.0,
            discretize_numerical_columns=True,
        ).train(pd.DataFrame(X).add_prefix("x").assign(target=parts.y))

    def loss(self, outcome: Any, parts: Parts) -> float:
        return np.nan


class PredictRows(Predict):
    """`SINGLE_ROWS` rows, a call each. ONNX Runtime serves dtree's own export."""

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        model = _fitted_on_codes(replace(self, library="dtree"), parts, seed)
        rows: Any = list(
            np.resize(as_codes(parts.X_test, "C"), (SINGLE_ROWS, parts.X.shape[1])).astype(float)
        )
        predict = model.predict_proba_one if parts.classify else model.predict_one
        if self.library == "onnxruntime":
            runtime = import_module("onnxruntime")
            options = runtime.SessionOptions()
            options.intra_op_num_threads = 1
            session = runtime.InferenceSession(
                import_module("dtree").to_onnx(model).SerializeToString(), options
            )
            predict = partial(session.run, ["probabilities" if parts.classify else "prediction"])
            rows = [{"X": row[np.newaxis]} for row in rows]
        for row in rows:
            predict(row)
        return lambda: [predict(row) for row in rows]


class FitCompleted(Fit):
    """For scikit-learn's boosters, which take no missing values: every library gets them filled in."""

    def columns(self, X: pd.DataFrame) -> Any:
        return np.nan_to_num(as_codes(X), nan=MISSING_FILL)
