"""Prediction and the model file

Forests of 100 full-depth trees. dtree and ONNX Runtime predict with scikit-learn's trees, as does TL2cgen
where they compile in five minutes; the other libraries fit their own. Each call gets test rows drawn at
random, as a row-major float32 matrix with categories as codes; YDF gets a dict of columns, and uses its slow
engine where the fast ones refuse the trees. Classifiers give class shares. The time is per row, after two
calls that are not timed.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, Grid
from benchmarks.data import Parts, Table, divide
from benchmarks.measure import Measurement, Work
from benchmarks.report import NAMES, figures, markdown, mean_target, number, seconds_table, speedups
from benchmarks.serving import Serve
from benchmarks.suites import Output

PEERS = ["sklearn", "sklearnex", "onnxruntime", "ydf", "tl2cgen"]
BATCH_SIZES = [1, 10, 100, 10_000, 1_000_000]
FORMS = ["array", "dict", "pandas", "polars"]
MOST_CALLS = 100
# A million rows of the widest tables would not fit in memory beside the forests.
MOST_VALUES = 100_000_000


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
        return _calling(
            self.predictor(parts, names if self.form != "array" else None, suffix), rows, make(X[-1])
        )


class ColdStart(Serve):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        loading = "import pickle; model = pickle.load(open(sys.argv[1], 'rb'))"
        if self.library == "dtree":
            loading = "import dtree; model = dtree.load(sys.argv[1])"
        program = f"import sys, numpy; {loading}; model.predict(numpy.zeros((1, model.n_features_in_)))"
        path = self.file(parts)
        return lambda: subprocess.run([sys.executable, "-c", program, path], check=True)


def _per_row(bench: Bench, work: Work, table: Table, n_rows: int) -> Measurement:
    whole = bench.measure(work, table)
    return replace(whole, seconds=whole.seconds / n_rows * 1e6)


def _time_library(bench: Bench, serve: Serve, table: Table) -> dict[int | str, Measurement]:
    """Each batch size and each form of row. The largest batch is timed beside scikit-learn alone."""
    name, shared = serve.library, (serve.library, serve.n_estimators, serve.store)
    is_ours_or_sklearn = name in ("dtree", "sklearn")
    taken: dict[int | str, Measurement] = {}
    with bench.one_process():
        for size in BATCH_SIZES if is_ours_or_sklearn else BATCH_SIZES[:-1]:
            n_rows = min(size, bench.rows(size), MOST_VALUES // divide(table, 0).X.shape[1])
            n_calls = 1 if bench.tiny else min(MOST_CALLS, -(-10_000 // n_rows))
            taken[size] = _per_row(bench, Batches(*shared, n_rows, n_calls), table, n_rows * n_calls)
        for form in FORMS:
            is_frame = form in ("pandas", "polars")
            if name == "dtree" or (is_ours_or_sklearn and is_frame):
                taken[form] = _per_row(bench, Rows(*shared, form), table, MOST_CALLS)
            elif is_ours_or_sklearn or (name == "onnxruntime" and not is_frame):
                taken[form] = taken[1]
    return taken


def _microseconds(grid: Grid, peers: dict[str, list[str]], ours: str = "dtree") -> str:
    ratios = {heading: speedups(grid, *group, ours=ours) for heading, group in peers.items()}
    return figures(grid, "seconds", " (µs)", ratios)


def run(bench: Bench) -> Output:
    grids: dict[int | str, Grid] = {key: {} for key in [*BATCH_SIZES, *FORMS]}
    cold: Grid = {}
    sizes = {}
    n_trees = bench.trees()["n_estimators"]
    for table in bench.tables[:1] if bench.tiny else bench.tables:
        with bench.store(table) as store:
            parts = divide(table, 0)
            for name in ["dtree", *PEERS]:
                serve = Serve(name, n_trees, store)
                if name == "tl2cgen" and not (bench.has(name) and serve.compiles_in_time(parts)):
                    taken = dict.fromkeys(BATCH_SIZES[:-1], Measurement(excuse="absent"))
                else:
                    taken = _time_library(bench, serve, table)
                for key, measurement in taken.items():
                    grids[key].setdefault(table.name, {})[name] = measurement
            starts = {name: ColdStart(name, n_trees, store) for name in ["dtree", "sklearn"]}
            cold |= bench.compare(starts, [table])
            sizes[table.name] = [start.file(parts).stat().st_size for start in starts.values()]

    against_sklearn = {f"vs {NAMES['sklearn']}": ["sklearn"]}
    for size in BATCH_SIZES[:-1]:
        yield f"Batches of {size:,}:"
        yield _microseconds(grids[size], against_sklearn | {"vs the fastest": PEERS})
    yield f"Batches of {BATCH_SIZES[-1]:,} (fewer if that is over {MOST_VALUES:,} values):"
    yield _microseconds(grids[BATCH_SIZES[-1]], against_sklearn)
    yield mean_target("Predict 10,000 rows: against scikit-learn", 10, speedups(grids[10_000], "sklearn"))
    yield mean_target("Predict 10,000 rows: against the fastest peer", 2, speedups(grids[10_000], *PEERS))

    for form in FORMS:
        goals = {"sklearn": 20} if form in ("pandas", "polars") else {"sklearn": 200, "onnxruntime": 2}
        yield f"One row ({form}); dtree takes arrays and dicts through `predict_one`:"
        yield _microseconds(grids[form], {f"vs {NAMES[peer]}": [peer] for peer in goals})
        for peer, goal in goals.items():
            yield mean_target(
                f"Predict one row ({form}): against {NAMES[peer]}", goal, speedups(grids[form], peer)
            )

    yield "A new process that imports, loads and predicts one row:"
    yield seconds_table(cold)
    yield mean_target("Import, load, predict: against scikit-learn", 4, speedups(cold, "sklearn"))

    yield "The same trees as a model file and as scikit-learn's pickle:"
    lines = [[name, *(number(size / 1e6) for size in pair)] for name, pair in sizes.items()]
    yield markdown(["Table", "dtree (MB)", "scikit-learn (MB)"], lines)
    ratios = {name: ours / theirs for name, (ours, theirs) in sizes.items()}
    yield mean_target("File size over scikit-learn's pickle", 0.25, ratios, at_most=True)
