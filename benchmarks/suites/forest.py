"""Random forests

Default parameters, 100 trees, categories as codes. Snap ML is given scikit-learn's defaults. Missing values
are filled in for it and for scikit-learn-intelex, which also bins each column to 256 values.
"""

from collections.abc import Sequence

from benchmarks.bench import Bench, Grid
from benchmarks.fit import Fit
from benchmarks.report import loss_table, mean_target, seconds_table, speedups, worst_target
from benchmarks.suites import Output

PEERS = ["sklearn", "sklearnex", "snapml"]


def compare(bench: Bench, peers: Sequence[str] = PEERS) -> Grid:
    works = {library: Fit(library, params=bench.trees()) for library in ["dtree", *peers]}
    return bench.compare(works, bench.tables)


def run(bench: Bench) -> Output:
    grid = compare(bench)
    over_sklearn, over_fastest = speedups(grid, "sklearn"), speedups(grid, *PEERS)
    yield seconds_table(grid, {"vs scikit-learn": over_sklearn, "vs fastest peer": over_fastest})
    yield loss_table(grid)
    yield mean_target("Forest: speed against scikit-learn", 15, over_sklearn)
    yield mean_target("Forest: speed against the fastest peer", 4, over_fastest)
    yield worst_target("Forest: speed against the fastest peer, worst table", 2, over_fastest)
