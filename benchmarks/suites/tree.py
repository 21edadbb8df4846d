"""One full-depth tree

Default parameters, on the data sets and then on 28 generated continuous columns.
"""

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.fit import Fit
from benchmarks.report import loss_table, mean_target, seconds_table, speedups
from benchmarks.suites import Output


def run(bench: Bench) -> Output:
    works = {library: Fit(library, "DecisionTree") for library in ["dtree", "sklearn"]}
    continuous = [data.continuous(task, bench.rows(n)) for n in (100_000, 1_000_000) for task in data.TASKS]
    for title, goal, tables in ("One tree", 8, bench.tables), ("One tree, continuous", 20, continuous):
        grid = bench.compare(works, tables)
        yield seconds_table(grid)
        yield loss_table(grid)
        yield mean_target(f"{title}: speed against scikit-learn", goal, speedups(grid, "sklearn"))
