"""Prediction and the model file

Forests of 100 full-depth trees, each fitted by its own library. Each call gets test rows drawn at random, as
a row-major float32 matrix with categories as codes; YDF gets a dict of columns. Classifiers give class
shares. The time is per row, after two calls that are not timed.
"""

import io
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, Grid
from benchmarks.data import Parts, as_codes, divide
from benchmarks.fit import MISSING_FILL, TAKE_MISSING_VALUES, Fit
from benchmarks.measure import Work
from benchmarks.report import NAMES, figures, markdown, mean_target, number, seconds_table, speedups
from benchmarks.suites import Output
from benchmarks.suites.frames import FitYdf

PEERS = ["sklearn", "sklearnex", "ydf"]
BATCH_SIZES = [1, 10, 100, 10_000, 1_000_000]
MOST_CALLS = 100
# A million rows of the widest tables would not fit in memory beside the forests.
MOST_VALUES = 100_000_000
TREES_FOR_SIZE = 5


@dataclass(frozen=True)
class Serve(Work):
    """Work with a fitted forest, which `store` keeps so that it is fitted only once for all measurements."""

    n_estimators: int
    store: Path = field(repr=False)

    def columns(self, X: pd.DataFrame) -> Any:
        matrix = as_codes(X, "C")
        if self.library not in TAKE_MISSING_VALUES | {"ydf"}:
            matrix[np.isnan(matrix)] = MISSING_FILL
        return matrix

    def pickled(self, parts: Parts, named: bool = False) -> Path:
        path = self.store / f"{self.library}-{len(parts.y)}-{named}.pickle"
        if not path.exists():
            X = self.columns(parts.X)
            frame = pd.DataFrame(X).add_prefix("x")
            if self.library == "ydf":
                forest = FitYdf("ydf", self.n_estimators).prepare(replace(parts, X=frame), 0)()
            else:
                forest = Fit(self.library, params={"n_estimators": self.n_estimators}).estimator(
                    parts.classify, 0
                )
                forest.fit(frame if named else X, parts.y)
            path.write_bytes(pickle.dumps(forest))
        return path

    def predictor(self, parts: Parts, named: bool = False, suffix: str = "") -> Callable[[Any], Any]:
        forest = _unpickled(self.pickled(parts, named))
        if self.library == "ydf":
            return lambda columns: forest.predict(columns, num_threads=1)
        return getattr(forest, ("predict_proba" if parts.classify else "predict") + suffix)


@cache
def _unpickled(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _calling(predict: Callable[[Any], Any], inputs: list[Any], warm_up: Any) -> Callable[[], Any]:
    for _ in range(2):
        predict(warm_up)
    return lambda: [predict(each) for each in inputs]


@dataclass(frozen=True)
class Batches(Serve):
    batch_size: int
    n_calls: int

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        X = self.columns(parts.X_test)
        # Drawn at random: a CPU learns the branches of a short table that repeats in order.
        drawn = np.random.default_rng(seed).integers(len(X), size=(self.n_calls, self.batch_size))
        batches: list[Any] = [X[:1], *X[drawn]]
        if self.library == "ydf":
            batches = [
                {f"x{place}": column.copy() for place, column in enumerate(each.T)} for each in batches
            ]
        return _calling(self.predictor(parts), batches[1:], batches[0])


@dataclass(frozen=True)
class Rows(Serve):
    form: str
    """ "array" or "dict" for `predict_one`; "pandas" or "polars" for a frame of one row."""

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        import polars

        X = self.columns(parts.X_test)
        names = [f"x{place}" for place in range(X.shape[1])]
        make = {
            "array": lambda row: row,
            "dict": lambda row: dict(zip(names, row.tolist(), strict=True)),
            "pandas": lambda row: pd.DataFrame(row[np.newaxis], columns=names),
            "polars": lambda row: polars.from_numpy(row[np.newaxis], names, orient="row"),
        }[self.form]
        rows = [make(row) for row in np.resize(X, (MOST_CALLS, X.shape[1]))]
        suffix = "_one" if self.form in ("array", "dict") else ""
        return _calling(self.predictor(parts, self.form != "array", suffix), rows, make(X[-1]))


class ColdStart(Serve):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        path, loading = self.pickled(parts), "import pickle; model = pickle.load(open(sys.argv[1], 'rb'))"
        if self.library == "dtree":
            _unpickled(path).save(path := path.with_suffix(".dtree"))
            loading = "import dtree; model = dtree.load(sys.argv[1])"
        program = f"import sys, numpy; {loading}; model.predict(numpy.zeros((1, model.n_features_in_)))"
        return lambda: subprocess.run([sys.executable, "-c", program, path], check=True)


def file_sizes(parts: Parts) -> tuple[int, int]:
    """Of dtree's file and of scikit-learn's pickle, for the same trees."""
    import dtree

    forest, file = Fit("sklearn", params={"n_estimators": TREES_FOR_SIZE}).prepare(parts, 0)(), io.BytesIO()
    dtree.from_sklearn(forest).save(file)
    return file.tell(), len(pickle.dumps(forest))


def _microseconds(grid: Grid, peers: dict[str, list[str]], ours: str = "dtree") -> str:
    ratios = {heading: speedups(grid, *group, ours=ours) for heading, group in peers.items()}
    return figures(grid, "seconds", " (µs)", ratios)


def run(bench: Bench) -> Output:
    batches: dict[int, Grid] = {size: {} for size in BATCH_SIZES}
    rows: dict[str, Grid] = {form: {} for form in ["array", "dict", "pandas", "polars"]}
    cold: Grid = {}
    tables = bench.tables[:1] if bench.tiny else bench.tables
    for table in tables:
        with TemporaryDirectory() as store:
            shared = bench.trees()["n_estimators"], Path(store)

            def per_row(work: Work, n_rows: int, table: Any = table) -> Any:
                whole = bench.measure(work, table)
                return replace(whole, seconds=whole.seconds / n_rows * 1e6)

            for size, grid in batches.items():
                n_rows = min(size, bench.rows(size), MOST_VALUES // divide(table, 0).X.shape[1])
                n_calls = 1 if bench.tiny else min(MOST_CALLS, -(-10_000 // n_rows))
                works = {name: Batches(name, *shared, n_rows, n_calls) for name in ["dtree", *PEERS]}
                grid[table.name] = {name: per_row(work, n_rows * n_calls) for name, work in works.items()}
            for form, grid in rows.items():
                theirs = batches[1][table.name]["sklearn"]
                if form in ("pandas", "polars"):
                    theirs = per_row(Rows("sklearn", *shared, form), MOST_CALLS)
                grid[table.name] = {
                    "dtree": per_row(Rows("dtree", *shared, form), MOST_CALLS),
                    "sklearn": theirs,
                }
            cold |= bench.compare({name: ColdStart(name, *shared) for name in ["dtree", "sklearn"]}, [table])

    against_sklearn = {f"vs {NAMES['sklearn']}": ["sklearn"]}
    for size, grid in batches.items():
        cap = f" (fewer if that is over {MOST_VALUES:,} values)" if size == max(BATCH_SIZES) else ""
        yield f"Batches of {size:,}{cap}:"
        yield _microseconds(grid, against_sklearn | {"vs the fastest": PEERS})
    yield mean_target(
        "Predict 10,000 rows: speed against scikit-learn", 5, speedups(batches[10_000], "sklearn")
    )
    yield mean_target("Predict 10,000 rows: against the fastest peer", 2, speedups(batches[10_000], *PEERS))

    for form, grid in rows.items():
        is_frame = form in ("pandas", "polars")
        yield (
            f"A {form} frame of one row:"
            if is_frame
            else f"One {form} to `predict_one`, beside a batch of one:"
        )
        yield _microseconds(grid, against_sklearn)
        goal = 20 if is_frame else 200
        yield mean_target(
            f"Predict one row ({form}): speed against scikit-learn", goal, speedups(grid, "sklearn")
        )

    yield "A new process that imports, loads and predicts one row:"
    yield seconds_table(cold)
    yield mean_target("Import, load, predict: speed against scikit-learn", 4, speedups(cold, "sklearn"))

    sizes = {table.name: file_sizes(divide(table, 0)) for table in tables}
    yield f"The same {TREES_FOR_SIZE} trees as a model file and as scikit-learn's pickle:"
    lines = [[name, *(number(size / 1e3) for size in pair)] for name, pair in sizes.items()]
    yield markdown(["Table", "dtree (kB)", "scikit-learn (kB)"], lines)
    ratios = {name: ours / theirs for name, (ours, theirs) in sizes.items()}
    yield mean_target("File size over scikit-learn's pickle", 0.25, ratios, at_most=True)
