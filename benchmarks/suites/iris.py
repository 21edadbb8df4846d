"""A small table

A default forest on 120 rows of iris, where the cost of a call matters more than the cost of a row.
"""

from sklearn.datasets import load_iris

from benchmarks.bench import Bench
from benchmarks.data import Table
from benchmarks.fit import Fit
from benchmarks.report import mean_target, seconds_table, speedups
from benchmarks.suites import Output, forest


def run(bench: Bench) -> Output:
    iris = Table("iris", classify=True, n_rows=150, read=lambda: load_iris(as_frame=True).frame)
    works = {library: Fit(library, params=bench.trees()) for library in ["dtree", *forest.PEERS]}
    grid = bench.compare(works, [iris])
    yield seconds_table(grid)
    yield mean_target("Forest on iris: speed against scikit-learn", 10, speedups(grid, "sklearn"))
