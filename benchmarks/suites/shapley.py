"""Shapley values

The forest has 3 full-depth trees, grown by scikit-learn on at most 10,000 rows, and both libraries explain
those same trees on 128 rows. The `shap` package's explainer is built before the clock starts. The boosters
have 100 rounds of 31 leaves, grown by each library on at most 5,000 rows, and explain 500 rows. XGBoost's
`DMatrix` is built before the clock starts. It works in float32 with a fixed rule of quadrature, and dtree
exactly in float64.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.boosters import Boost
from benchmarks.data import Parts, as_codes
from benchmarks.fit import Fit
from benchmarks.measure import Work
from benchmarks.report import mean_target, seconds_table, speedups, worst_target
from benchmarks.suites import Output

# Growing the boosters, not explaining them, would take minutes on wider tables.
MOST_BOOSTED_CELLS = 250_000


@dataclass(frozen=True)
class ExplainForest(Work):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        few, rows = parts.head(10_000), as_codes(parts.X_test[:128], "C")
        forest = Fit("sklearn", params={"n_estimators": 3}).prepare(few, seed)()
        library = import_module(self.library)
        if self.library == "shap":
            return partial(library.TreeExplainer(forest).shap_values, rows, check_additivity=False)
        return partial(library.shap_values, library.from_sklearn(forest), rows, n_jobs=self.threads)


@dataclass(frozen=True)
class ExplainBooster(Boost):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        few = parts.head(min(5_000, MOST_BOOSTED_CELLS // parts.X.shape[1]))
        rows, booster = self.columns(parts.X_test[:500]), super().prepare(few, seed)()
        library = import_module(self.library)
        if self.library == "xgboost":
            matrix = library.DMatrix(rows, enable_categorical=True, nthread=self.threads)
            return partial(booster.get_booster().predict, matrix, pred_contribs=True)
        warnings.filterwarnings("ignore", "Levels unseen at fit")
        return partial(library.shap_values, booster, rows)

    def loss(self, outcome: Any, parts: Parts) -> float:
        return np.nan


def run(bench: Bench) -> Output:
    forests = bench.compare({name: ExplainForest(name) for name in ["dtree", "shap"]}, bench.tables)
    yield seconds_table(forests)
    rounds = bench.trees()["n_estimators"]
    boosters = bench.compare(
        {name: ExplainBooster(name, rounds) for name in ["dtree", "xgboost"]}, bench.tables
    )
    yield seconds_table(boosters)
    for work, goal, ratios in [
        ("Shapley values of a forest: speed against shap", 10, speedups(forests, "shap")),
        ("Shapley values of a booster: speed against XGBoost", 2, speedups(boosters, "xgboost")),
    ]:
        yield mean_target(work, goal, ratios)
        yield worst_target(f"{work}, worst table", goal, ratios)
