import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dtree.dask
from tests.dask.clusters import started

LIMIT = 600_000_000
N_FILES, FILE_ROWS, N_COLUMNS = 60, 19_000, 200


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Three times the limit, and sorted by its target. Constant columns keep the files small and quick."""
    assert 8 * N_FILES * FILE_ROWS * N_COLUMNS > 3 * LIMIT
    folder, random = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    frame = pd.DataFrame(np.zeros((FILE_ROWS, N_COLUMNS))).add_prefix("x")
    for index in range(N_FILES):
        label = "low" if index < N_FILES // 2 else "high"
        frame["x0"], frame["y"] = random.normal(2 * (label == "high") - 1, size=FILE_ROWS), label
        frame.to_parquet(folder / f"{index:02}.parquet", write_statistics=False)
    return dd.read_parquet(folder)


@pytest.fixture(scope="module")
def small_workers():
    # A worker that fills up is to be killed, which fails the test. Pausing it would only hang the test.
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),
        started(2, memory_limit=LIMIT) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "estimator",
    [
        dtree.RandomForestClassifier(2, max_depth=2, max_features=None),
        dtree.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=4, early_stopping=False),
    ],
    ids=["forest", "boosting"],
)
def test_a_table_three_times_a_workers_memory_fits_and_stays_off_the_client(small_workers, table, estimator):
    workers = set(small_workers.nthreads())
    tracemalloc.start()
    try:
        dtree.dask.fit(estimator, table.drop(columns="y"), table["y"], client=small_workers)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < LIMIT / 10  # the scheduler is in this process too
    assert set(small_workers.nthreads()) == workers
    rows = pd.DataFrame(np.zeros((2, N_COLUMNS))).add_prefix("x").assign(x0=[-0.5, 0.5])
    assert estimator.predict(rows).tolist() == ["low", "high"]
