"""Arrays, pandas and polars

The same float32 columns in each container, categories as codes. Forests have only 10 trees, so that the
cost of reading shows.
"""

from typing import Any

import pandas as pd

from benchmarks.bench import Bench
from benchmarks.data import as_codes
from benchmarks.fit import Fit
from benchmarks.report import seconds_table, speedups
from benchmarks.suites import Output


class FitRowMajor(Fit):
    def columns(self, X: pd.DataFrame) -> Any:
        return as_codes(X, "C")


class FitPandas(Fit):
    def columns(self, X: pd.DataFrame) -> Any:
        return pd.DataFrame(as_codes(X), columns=X.columns)


class FitPolars(Fit):
    def columns(self, X: pd.DataFrame) -> Any:
        import polars

        return polars.from_numpy(as_codes(X), schema=list(X.columns), orient="row")


def run(bench: Bench) -> Output:
    fits = {"Column-major": Fit, "Row-major": FitRowMajor, "pandas": FitPandas, "polars": FitPolars}
    grid = bench.compare(
        {name: fit("dtree", params=bench.trees(10)) for name, fit in fits.items()}, bench.tables
    )
    first, *others = fits
    yield seconds_table(
        grid, {f"{name} / {first.lower()}": speedups(grid, name, ours=first) for name in others}
    )
