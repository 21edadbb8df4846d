"""AutoBoost

Every estimator at its defaults on the pandas frame, with two threads for AutoBoost and CatBoost, and one for
the others. Times are CPU seconds. Tables under 10,000 rows are divided three times, and larger ones once.
CatBoost needs hours on a table of 500 columns or more, so the ratios to it are over the other tables.
"""

from dataclasses import dataclass
from importlib import import_module
from statistics import fmean
from typing import Any

import pandas as pd

from benchmarks.bench import Bench, Grid
from benchmarks.data import Parts, Table
from benchmarks.fit import Fit, FitFrame
from benchmarks.measure import WARM_UP_ROWS, Measurement, Work
from benchmarks.report import figures, mean_target, shares, worst_target
from benchmarks.suites import Output

MOST_CATBOOST_COLUMNS = 500


def as_numbers_and_categories(X: pd.DataFrame) -> pd.DataFrame:
    """With names that every library takes."""
    numbers = dict.fromkeys(X.select_dtypes(exclude="category"), "float64")
    return X.astype(numbers).set_axis(range(X.shape[1]), axis=1)


@dataclass(frozen=True)
class LightGBM(Fit):
    family: str = "LGBM"

    def estimator(self, classify: bool, seed: int) -> Any:
        return super().estimator(classify, seed).set_params(verbose=-1)

    def columns(self, X: pd.DataFrame) -> Any:
        return as_numbers_and_categories(X)


@dataclass(frozen=True)
class CatBoost(Fit):
    def prepare(self, parts: Parts, seed: int) -> Any:
        name = "CatBoostClassifier" if parts.classify else "CatBoostRegressor"
        model = getattr(import_module("catboost"), name)(
            cat_features=list(as_numbers_and_categories(parts.X).select_dtypes("category")),
            iterations=2 if len(parts.y) <= WARM_UP_ROWS else None,
            thread_count=self.threads,
            verbose=0,
            allow_writing_files=False,
        )
        X = self.columns(parts.X)
        return lambda: model.fit(X, parts.y)

    def columns(self, X: pd.DataFrame) -> Any:
        """It refuses missing levels, so it gets their codes."""
        return as_numbers_and_categories(X).apply(lambda c: c.cat.codes if c.dtype == "category" else c)


@dataclass(frozen=True)
class PrunedTree(FitFrame):
    def estimator(self, classify: bool, seed: int) -> Any:
        name = "DecisionTreeClassifierCV" if classify else "DecisionTreeRegressorCV"
        return getattr(import_module("dtree"), name)(random_state=seed, n_jobs=self.threads)


def over_divisions(bench: Bench, work: Work, table: Table) -> Measurement:
    if work.library == "catboost" and table.read().shape[1] > MOST_CATBOOST_COLUMNS:
        return Measurement(excuse="too slow")
    n_divisions = 3 if table.n_rows < 10_000 and not bench.tiny else 1
    runs = [bench.measure(work, table, seed) for seed in range(n_divisions)]
    return Measurement(
        cpu_seconds=fmean(run.cpu_seconds for run in runs),
        loss=fmean(run.loss for run in runs),
        excuse=runs[0].excuse,
    )


def compare(bench: Bench) -> Grid:
    works = {
        "dtree": FitFrame("dtree", "AutoBoost", threads=2),
        "catboost": CatBoost("catboost", threads=2),
        "lightgbm": LightGBM("lightgbm"),
        "Pruned tree": PrunedTree("dtree"),
        "Random forest": FitFrame("dtree", params=bench.trees()),
        "Histogram boosting": FitFrame("dtree", "HistGradientBoosting"),
    }
    return {
        table.name: {heading: over_divisions(bench, work, table) for heading, work in works.items()}
        for table in bench.tables
    }


def with_catboost(grid: Grid) -> Grid:
    return {name: line for name, line in grid.items() if line["catboost"].excuse != "too slow"}


def run(bench: Bench) -> Output:
    grid = compare(bench)
    both = with_catboost(grid)
    losses, times = shares(both, "loss", "catboost"), shares(both, "cpu_seconds", "catboost")
    against_lightgbm = shares(grid, "loss", "lightgbm")
    yield "The column dtree is AutoBoost."
    yield figures(grid, "loss", " loss", {"dtree / LightGBM": against_lightgbm}, digits=4)
    yield figures(grid, "cpu_seconds", " (s)", {})
    lines: Grid = {name: {} for name in both}
    yield figures(lines, "loss", "", {"Loss over CatBoost's": losses, "CPU time over CatBoost's": times})
    yield mean_target("AutoBoost: loss over CatBoost's", 1, losses, at_most=True)
    yield worst_target("AutoBoost: loss over CatBoost's, worst table", 1.03, losses, at_most=True)
    yield mean_target("AutoBoost: loss over LightGBM's", 0.95, against_lightgbm, at_most=True)
    yield mean_target("AutoBoost: CPU time over CatBoost's", 0.2, times, at_most=True)
