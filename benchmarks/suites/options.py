"""Entropy, weights, missing values and extra trees

Forests of 15 trees for everyone, with one thing changed from the defaults.
"""

from functools import partial

from benchmarks.bench import Bench
from benchmarks.fit import Fit
from benchmarks.report import figures, mean_target, shares, speedups
from benchmarks.suites import Output


def run(bench: Bench) -> Output:
    trees, tables = bench.trees(15), bench.tables
    options = {
        "Entropy": (
            partial(Fit, params={**trees, "criterion": "entropy"}),
            [t for t in tables if t.classify],
        ),
        "Log-normal weights": (partial(Fit, params=trees, weighted=True), tables),
        "Missing values": (partial(Fit, params=trees), [table.with_gaps(0.1) for table in tables]),
        "Extra trees": (partial(Fit, family="ExtraTrees", params=trees), tables),
    }
    for title, (fit, chosen) in options.items():
        grid = bench.compare({library: fit(library) for library in ["dtree", "sklearn"]}, chosen)
        speeds = speedups(grid, "sklearn")
        ratios = {"vs scikit-learn": speeds, "Loss over scikit-learn's": shares(grid, "loss")}
        yield f"{title}:"
        yield figures(grid, "seconds", " (s)", ratios)
        yield mean_target(f"{title}: speed against scikit-learn", 5, speeds)
