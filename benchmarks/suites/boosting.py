"""Histogram boosting

100 rounds of 31 leaves on 255 bins, with no early stopping. To keep the run short, a table of over 500
columns gets a tenth of the rounds in every library.
"""

from benchmarks import data
from benchmarks.bench import Bench, Grid
from benchmarks.boosters import Boost
from benchmarks.report import figures, mean_target, seconds_table, shares, speedups, worst_target
from benchmarks.suites import Output

PEERS = ["lightgbm", "xgboost", "sklearn"]
WIDE_COLUMNS = 500


def fits(bench: Bench, tables: list[data.Table], threads: int) -> Grid:
    grid: Grid = {}
    for table in tables:
        rounds = bench.trees(10 if data.divide(table, 0).X.shape[1] > WIDE_COLUMNS else 100)["n_estimators"]
        grid |= bench.compare(
            {name: Boost(name, rounds, threads=threads) for name in ["dtree", *PEERS, "bonsai"]}, [table]
        )
    return grid


def report_fits(grid: Grid, label: str) -> Output:
    over_peers, over_bonsai = speedups(grid, *PEERS), speedups(grid, "bonsai")
    yield f"Histogram fit, {label}:"
    yield seconds_table(grid, {"vs the fastest of three": over_peers, "vs bonsai-gbt": over_bonsai})
    yield mean_target(f"Histogram fit, {label}: against LightGBM, XGBoost, scikit-learn", 3, over_peers)
    yield mean_target(f"Histogram fit, {label}: against bonsai-gbt", 2, over_bonsai)
    yield worst_target(
        f"Histogram fit, {label}: against any, worst table", 1, speedups(grid, *PEERS, "bonsai")
    )


def run(bench: Bench) -> Output:
    tables = bench.tables[:1] if bench.tiny else bench.tables
    large = [data.continuous("binary", bench.rows(1_000_000))]
    real, generated = fits(bench, tables, 1), fits(bench, large, 1)
    yield from report_fits(real, "one thread")
    yield from report_fits(generated, "continuous, one thread")
    yield from report_fits(fits(bench, tables, 2), "two threads")
    yield from report_fits(fits(bench, large, 2), "continuous, two threads")

    losses, memory = (shares(real | generated, figure, "lightgbm") for figure in ("loss", "megabytes"))
    yield figures(real | generated, "loss", " loss", {"dtree / LightGBM": losses}, digits=4)
    yield mean_target("Histogram boosting: loss over LightGBM's", 1.01, losses, at_most=True)
    yield worst_target("Histogram boosting: loss over LightGBM's, worst table", 1.03, losses, at_most=True)
    yield figures(real | generated, "megabytes", " (MB)", {"dtree / LightGBM": memory})
    yield mean_target("Histogram boosting: peak memory over LightGBM's", 1, memory, at_most=True)
