"""Pure Python and NumPy

The versions in `benchmarks/baselines`, on 28 generated continuous columns. Everyone's forest has 10 trees.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks import data
from benchmarks.baselines import Forest, NumpySearch, PythonSearch, Tree
from benchmarks.bench import Bench
from benchmarks.data import Parts, as_codes
from benchmarks.fit import Fit, loss_of
from benchmarks.measure import Work
from benchmarks.report import loss_table, mean_target, seconds_table, speedups
from benchmarks.suites import Output


@dataclass(frozen=True)
class FitBaseline(Work):
    model: type[Tree] | type[Forest]
    params: dict[str, Any]
    vectorised: bool

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        model, matrix = self.model(random_state=seed, **self.params), as_codes(parts.X)
        if self.vectorised:
            return lambda: model.fit(NumpySearch(matrix, parts.y, parts.classify))
        X, y = matrix.tolist(), parts.y.tolist()
        return lambda: model.fit(PythonSearch(X, y, parts.classify))

    def loss(self, outcome: Any, parts: Parts) -> float:
        return loss_of(outcome.predict(as_codes(parts.X_test).tolist()), parts)


def run(bench: Bench) -> Output:
    tables = [data.continuous(task, bench.rows(10_000)) for task in data.TASKS]
    for model, family, params in (Tree, "DecisionTree", {}), (Forest, "RandomForest", bench.trees(10)):
        works = {
            "dtree": Fit("dtree", family, params),
            "pure Python": FitBaseline("benchmarks", model, params, vectorised=False),
            "NumPy": FitBaseline("benchmarks", model, params, vectorised=True),
        }
        grid = bench.compare(works, tables)
        yield f"{model.__name__}:"
        yield seconds_table(grid)
        yield loss_table(grid)
        for peer, goal in ("pure Python", 100), ("NumPy", 20):
            yield mean_target(
                f"{model.__name__}, 10,000 rows: speed against {peer}", goal, speedups(grid, peer)
            )
