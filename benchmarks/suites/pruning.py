"""Pruning, importance and a custom impurity

The pruning path is timed on one scikit-learn tree of 50,000 leaves, which dtree imports; growing it is not
counted. The grid search tries 50 alphas from the tree's path on ten folds, where dtree scores every subtree.
Permutation importance shuffles each column five times on up to 2,000 test rows, with each library's own
forest of 30 trees, fitted on up to 10,000 rows (1,000 of each for tables of over 100 columns).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor
from sklearn.tree._tree import ccp_pruning_path

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.data import Parts
from benchmarks.fit import Fit
from benchmarks.report import mean_target, seconds_table, speedups, worst_target
from benchmarks.suites import Output

WIDE_COLUMNS = 100


class Unscored(Fit):
    def loss(self, outcome: Any, parts: Parts) -> float:
        return np.nan


class Path(Unscored):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        tree = DecisionTreeRegressor(random_state=seed).fit(self.columns(parts.X)[:, :5], parts.y)
        if self.library == "sklearn":
            return partial(ccp_pruning_path, tree.tree_)  # its public method would fit again
        from dtree import from_sklearn
        from dtree.engine.pruning import pruning_path

        return partial(pruning_path, from_sklearn(tree).trees[0])


@dataclass(frozen=True)
class ChooseAlpha(Fit):
    n_alphas: int = 50

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        X, tree = self.columns(parts.X), self.estimator(parts.classify, seed)
        if self.library == "dtree":
            kind = getattr(import_module("dtree"), f"{type(tree).__name__}CV")
            return partial(kind(cv=KFold(10), rule="min", n_jobs=self.threads).fit, X, parts.y)
        path = tree.cost_complexity_pruning_path(X, parts.y).ccp_alphas.clip(0)
        grid = {"ccp_alpha": np.quantile(path, np.linspace(0, 1, self.n_alphas))}
        scoring = "neg_brier_score" if parts.classify else "neg_mean_squared_error"
        return partial(GridSearchCV(tree, grid, cv=KFold(10), scoring=scoring).fit, X, parts.y)


class Permute(Unscored):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        n_train, n_test = (1_000, 1_000) if parts.X.shape[1] > WIDE_COLUMNS else (10_000, 2_000)
        forest = self.estimator(parts.classify, seed).fit(self.columns(parts.X[:n_train]), parts.y[:n_train])
        module = import_module("dtree" if self.library == "dtree" else "sklearn.inspection")
        n_test = min(n_test, len(parts.y))  # keeps the warm-up short
        X, y = np.ascontiguousarray(self.columns(parts.X_test[:n_test])), parts.y_test[:n_test]
        return partial(module.permutation_importance, forest, X, y, random_state=seed)


def two_class_gini(shares: Any) -> Any:
    return 4 * shares[:, 0] * shares[:, 1]


class CustomImpurity(Fit):
    def estimator(self, classify: bool, seed: int) -> Any:
        tree = super().estimator(classify, seed)
        return tree.set_params(criterion=two_class_gini) if self.library == "dtree" else tree


def run(bench: Bench) -> Output:
    def compare(work: Callable[[str], Fit], tables: list[data.Table]) -> Any:
        return bench.compare({library: work(library) for library in ["dtree", "sklearn"]}, tables)

    grid = compare(Path, [data.continuous("regression", bench.rows(50_000))])
    yield "The pruning path:"
    yield seconds_table(grid)
    yield worst_target("Pruning path: speed against scikit-learn", 50, speedups(grid, "sklearn"))

    choose = partial(ChooseAlpha, family="DecisionTree", n_alphas=2 if bench.tiny else 50)
    grid = compare(choose, [data.continuous(task, bench.rows(1_000)) for task in ("binary", "regression")])
    yield "Choosing alpha by cross-validation:"
    yield seconds_table(grid)
    yield worst_target("Choosing alpha: speed against GridSearchCV", 100, speedups(grid, "sklearn"))

    grid = compare(partial(Permute, params=bench.trees(30)), bench.tables)
    yield "Permutation importance:"
    yield seconds_table(grid)
    yield mean_target("Permutation importance: speed against scikit-learn", 12, speedups(grid, "sklearn"))

    custom = partial(CustomImpurity, family="DecisionTree", params={"max_depth": 8})
    grid = compare(custom, [data.continuous("binary", bench.rows(100_000))])
    slowdowns = {name: 1 / speed for name, speed in speedups(grid, "sklearn").items()}
    yield "A Python impurity against scikit-learn's built-in Gini, at depth 8:"
    yield seconds_table(grid)
    yield worst_target("Custom impurity: time over scikit-learn's Gini", 3, slowdowns, at_most=True)
