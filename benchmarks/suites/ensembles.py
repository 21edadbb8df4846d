"""Gradient boosting, AdaBoost and bagging

Default parameters, with missing values filled in. Where scikit-learn would take minutes, both libraries get
fewer rounds, which counts against dtree: it sorts once per fit, however many trees share that.
"""

from benchmarks.bench import Bench, Grid
from benchmarks.boosters import FitCompleted, affordable_rounds
from benchmarks.report import figures, mean_target, shares, speedups
from benchmarks.suites import Output

# The default number of rounds, and the most training values that get them all.
FAMILIES = {"GradientBoosting": (100, 1_000_000), "AdaBoost": (50, 3_000_000), "Bagging": (10, 2_500_000)}


def run(bench: Bench) -> Output:
    for family, (default, most_values) in FAMILIES.items():
        grid: Grid = {}
        for table in bench.tables[:1] if bench.tiny else bench.tables:
            most_rounds = bench.trees(default)["n_estimators"]
            rounds = affordable_rounds(table, most_rounds, most_values, family == "GradientBoosting")
            grid[f"{table.name}, {rounds} rounds"] = {
                name: bench.measure(FitCompleted(name, family, {"n_estimators": rounds}), table)
                for name in ["dtree", "sklearn"]
            }
        speeds = speedups(grid, "sklearn")
        yield f"`{family}*`:"
        yield figures(
            grid, "seconds", " (s)", {"vs scikit-learn": speeds, "loss ratio": shares(grid, "loss")}
        )
        yield mean_target(f"{family} fit: against scikit-learn", 10, speeds)
