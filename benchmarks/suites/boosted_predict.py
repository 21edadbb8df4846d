"""Prediction with a booster

Rounds of 31 leaves: 100, or fewer for every library alike where fitting them would take minutes. oneDAL
serves LightGBM's model, and ONNX Runtime dtree's.
"""

from benchmarks.bench import Bench, Grid
from benchmarks.boosters import Predict, PredictRows, affordable_rounds
from benchmarks.report import mean_target, seconds_table, speedups
from benchmarks.suites import Output

# Training values, counted once per tree of a round, that get all the rounds.
MOST_VALUES = 3_000_000


def run(bench: Bench) -> Output:
    batches: Grid = {}
    rows: Grid = {}
    for table in bench.tables[:1] if bench.tiny else bench.tables:
        rounds = affordable_rounds(table, bench.trees()["n_estimators"], MOST_VALUES)
        line = f"{table.name}, {rounds} rounds"
        batches[line] = {
            name: bench.measure(Predict(name, rounds), table)
            for name in ["dtree", "lightgbm", "ydf", "daal4py"]
        }
        rows[line] = {
            name: bench.measure(PredictRows(name, rounds), table) for name in ["dtree", "onnxruntime"]
        }

    yield "Predicting 10,000 rows:"
    yield seconds_table(batches)
    yield mean_target("Boosted batch prediction: against LightGBM", 10, speedups(batches, "lightgbm"))
    yield mean_target(
        "Boosted batch prediction: against YDF and oneDAL", 2, speedups(batches, "ydf", "daal4py")
    )
    yield "Predicting 500 rows, one at a time:"
    yield seconds_table(rows)
    yield mean_target("Boosted one-row prediction: against ONNX Runtime", 2, speedups(rows, "onnxruntime"))
