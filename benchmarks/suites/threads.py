"""Two threads

The gain over one thread, on 28 generated continuous columns. Forests have 20 trees for everyone.
"""

from dataclasses import replace

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.fit import Fit
from benchmarks.report import Target, figures, speedups
from benchmarks.suites import Output


def run(bench: Bench) -> Output:
    medium, large = (data.continuous("binary", bench.rows(n_rows)) for n_rows in (100_000, 1_000_000))
    cases = {
        f"dtree forest, {medium.name}": (Fit("dtree", params=bench.trees(20)), medium),
        f"scikit-learn forest, {medium.name}": (Fit("sklearn", params=bench.trees(20)), medium),
        f"dtree tree, {large.name}": (Fit("dtree", "DecisionTree"), large),
    }
    grid = {
        name: {"One": bench.measure(work, table), "Two": bench.measure(replace(work, threads=2), table)}
        for name, (work, table) in cases.items()
    }
    gains = speedups(grid, "One", ours="Two")
    our_forest, their_forest, our_tree = gains.values()
    yield figures(grid, "seconds", " (s)", {"Gain": gains}, means=False)
    yield Target("Two threads: a forest's gain over scikit-learn's gain", 1, our_forest / their_forest)
    yield Target("Two threads: the gain of one tree on 1,000,000 rows", 1.4, our_tree)
