"""Sparse input

A CSR array of 100,000 rows by 50,000 columns, 0.1% filled: 40 MB, or 20 GB if it were dense. Two classes
depend on a weighted sum of all columns. Default forests, but of 10 trees.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from benchmarks.bench import Bench
from benchmarks.data import Table
from benchmarks.fit import Fit
from benchmarks.report import figures, loss_table, seconds_table, speedups, worst_target
from benchmarks.suites import Output

N_COLUMNS = 50_000
NON_ZEROS_PER_ROW = 50


@lru_cache(maxsize=1)
def generate(n_rows: int) -> csr_array:
    generator, count = np.random.default_rng(0), n_rows * NON_ZEROS_PER_ROW
    places = tuple(generator.integers(size, size=count, dtype=np.int32) for size in (n_rows, N_COLUMNS))
    return csr_array((generator.random(count, np.float32), places), (n_rows, N_COLUMNS))


def labelled_rows(n_rows: int) -> Callable[[], pd.DataFrame]:
    """The harness deals in frames, so it is given only the numbers of the rows."""
    weights = np.random.default_rng(1).normal(size=N_COLUMNS) ** 3
    return lambda: pd.DataFrame({"row": range(n_rows), "target": generate(n_rows) @ weights > 0})


@dataclass(frozen=True)
class FitSparse(Fit):
    n_rows: int = 0

    def columns(self, X: pd.DataFrame) -> Any:
        return generate(self.n_rows)[X["row"].to_numpy()]


def run(bench: Bench) -> Output:
    n_rows = bench.rows(100_000) * 5 // 4
    table = Table(f"sparse, {bench.rows(100_000):,} rows", True, n_rows, labelled_rows(n_rows))
    works = {name: FitSparse(name, params=bench.trees(10), n_rows=n_rows) for name in ("dtree", "sklearn")}
    grid = bench.compare(works, [table])
    yield seconds_table(grid)
    yield figures(grid, "megabytes", " (MB)", {})
    yield loss_table(grid)
    yield worst_target("Sparse forest: speed against scikit-learn", 2, speedups(grid, "sklearn"))
