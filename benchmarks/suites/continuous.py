"""Forests on continuous columns

28 generated columns. Everyone grows the few trees stated, which counts against dtree: it sorts once per
fit, however many trees share that.
"""

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.fit import Fit
from benchmarks.report import loss_table, mean_target, seconds_table, speedups
from benchmarks.suites import Output

# A regression tree tries every column, and takes about five times as long.
TREES = {
    100_000: {"binary": 20, "7 classes": 20, "regression": 8},
    1_000_000: {"binary": 4, "7 classes": 4, "regression": 2},
}


def run(bench: Bench) -> Output:
    grid = {}
    for n_rows, trees_of_task in TREES.items():
        for task, n_trees in trees_of_task.items():
            table = data.continuous(task, bench.rows(n_rows))
            grid[f"{table.name}, {n_trees} trees"] = {
                library: bench.measure(Fit(library, params=bench.trees(n_trees)), table)
                for library in ["dtree", "sklearn"]
            }
    yield seconds_table(grid)
    yield loss_table(grid)
    yield mean_target("Forest, continuous: speed against scikit-learn", 20, speedups(grid, "sklearn"))
