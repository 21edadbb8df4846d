"""Test loss

Default forests, as a mean over seeds. A seed chooses both the test rows and the forest. Small tables are
the noisiest, and get the most seeds.
"""

from collections.abc import Iterable, Mapping
from statistics import fmean

from benchmarks.bench import Bench, Grid
from benchmarks.data import Table
from benchmarks.fit import Fit
from benchmarks.measure import Measurement, Work
from benchmarks.report import loss_table, mean_target, shares, worst_target
from benchmarks.suites import Output


def count_seeds(table: Table) -> int:
    return 20 if table.n_rows < 2_000 else 5 if table.n_rows < 10_000 else 2


def mean_losses(bench: Bench, works: Mapping[str, Work], tables: Iterable[Table]) -> Grid:
    grid = {}
    for table in tables:
        seeds = range(2 if bench.tiny else count_seeds(table))
        runs = [{name: bench.measure(work, table, seed) for name, work in works.items()} for seed in seeds]
        grid[f"{table.name}, {len(seeds)} seeds"] = {
            name: Measurement(loss=fmean(run[name].loss for run in runs), excuse=runs[0][name].excuse)
            for name in works
        }
    return grid


def run(bench: Bench) -> Output:
    works = {library: Fit(library, params=bench.trees()) for library in ["dtree", "sklearn"]}
    grid = mean_losses(bench, works, bench.tables)
    ratios = shares(grid, "loss")
    yield loss_table(grid)
    yield mean_target("Forest: loss over scikit-learn's", 1.01, ratios, at_most=True)
    yield worst_target("Forest: loss over scikit-learn's, worst table", 1.01, ratios, at_most=True)
