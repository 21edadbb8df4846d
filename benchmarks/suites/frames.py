"""Frames with categories

dtree and YDF fit the pandas frame as it is. scikit-learn's time is that of `OrdinalEncoder` on the
categories plus that of its forest on codes, where an ordered category keeps its order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.data import Parts, Table
from benchmarks.fit import Fit, FitFrame, loss_of
from benchmarks.measure import Work
from benchmarks.report import loss_table, mean_target, seconds_table, shares, speedups, worst_target
from benchmarks.suites import Output
from benchmarks.suites.loss import mean_losses
from benchmarks.suites.reading import Encode

# Labels with many classes, for which no single ordering of the levels is sure to be best.
OTHER_LABELS = {"diamonds": "clarity", "adult": "occupation"}


@dataclass(frozen=True)
class FitYdf(Work):
    """YDF's random forest with scikit-learn's defaults, and none of its extra work."""

    n_estimators: int

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        import ydf

        ydf.verbose(0)
        learner = ydf.RandomForestLearner(
            label="target",
            task=ydf.Task.CLASSIFICATION if parts.classify else ydf.Task.REGRESSION,
            num_trees=self.n_estimators,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=math.isqrt(parts.X.shape[1]) if parts.classify else -1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=self.threads,
            random_seed=seed,
        )
        frame = parts.X.assign(target=parts.y)
        return lambda: learner.train(frame)

    def loss(self, outcome: Any, parts: Parts) -> float:
        predictions = outcome.predict(parts.X_test)
        if parts.classify:
            if predictions.ndim == 1:
                predictions = np.column_stack([1 - predictions, predictions])
            predictions = predictions[:, np.argsort([int(label) for label in outcome.label_classes()])]
        return loss_of(predictions, parts)


def tables_with_categories(bench: Bench) -> list[Table]:
    tables = [table for table in bench.tables if table.categorical]
    return tables + [
        table.with_label(OTHER_LABELS[table.name]) for table in tables if table.name in OTHER_LABELS
    ]


def run(bench: Bench) -> Output:
    tables = tables_with_categories(bench)
    works = {
        "dtree": FitFrame("dtree", params=bench.trees()),
        "sklearn": Fit("sklearn", params=bench.trees()),
    }
    grid = bench.compare(works, tables)
    for table in tables:
        forest, encoder = grid[table.name]["sklearn"], bench.measure(Encode("sklearn"), table)
        grid[table.name]["sklearn"] = replace(forest, seconds=forest.seconds + encoder.seconds)
    yield "Default forests:"
    yield seconds_table(grid)
    yield mean_target("Frame: speed against scikit-learn's encoder and forest", 8, speedups(grid, "sklearn"))

    grid = mean_losses(bench, works, tables)
    ratios = shares(grid, "loss")
    yield loss_table(grid)
    yield mean_target("Frame: loss over scikit-learn's on codes", 1, ratios, at_most=True)
    yield worst_target("Frame: loss over scikit-learn's on codes, worst table", 1.01, ratios, at_most=True)

    grid = {}
    for table in tables:
        # YDF takes seconds a tree on a large table with thousands of levels.
        n_trees = 40 if table.n_rows < 100_000 else 8
        trees = bench.trees(n_trees)
        grid[f"{table.name}, {n_trees} trees"] = {
            "dtree": bench.measure(FitFrame("dtree", params=trees), table),
            "ydf": bench.measure(FitYdf("ydf", trees["n_estimators"]), table),
        }
    yield "Beside YDF, with the same number of full-depth trees and of columns tried:"
    yield seconds_table(grid)
    yield loss_table(grid)
    yield mean_target("Frame: speed against YDF", 2, speedups(grid, "ydf"))
