"""Real clusters on loopback, and the tables that the tests fit on them."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_array_equal

from dtree.dask.cluster import Cluster


@contextmanager
def started(n_workers, **options):
    options = {"threads_per_worker": 1, "memory_limit": "4GB", "silence_logs": 50} | options
    # Even without a dashboard the scheduler answers HTTP, and it warns if its usual port is taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster, set_as_default=False, timeout=120) as client,
    ):
        yield client


def messy(n_rows, seed=0):
    """A frame, and a number for each row that depends on all its columns."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": random.normal(size=n_rows),
            "rate": random.random(n_rows, np.float32),
            "count": random.integers(5, size=n_rows),
            "town": random.choice(["Bath", "Oslo", "Lima", "Pune"], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400, size=n_rows), "D"),
        }
    )
    signal = X["size"] + X["rate"] * X["count"] + (X["town"] == "Oslo") + (X["day"].dt.month > 6)
    X.loc[random.random(n_rows) < 0.1, "size"] = np.nan
    return X, signal + random.normal(size=n_rows)


def labelled(values, n_classes=3):
    return pd.qcut(values, n_classes, labels=[f"class {code}" for code in range(n_classes)]).astype(str)


def lazy(*pieces):
    """A Dask frame or series of exactly these partitions, whatever their dtypes."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, pieces)), meta=pieces[0].iloc[:0], verify_meta=False)


def cut(values, *stops):
    return lazy(*(values.iloc[start:stop] for start, stop in zip([0, *stops], [*stops, None], strict=True)))


def assert_same_trees(one, other):
    assert one.model_.schema == other.model_.schema
    assert_array_equal(one.model_.base, other.model_.base)
    for ours, theirs in zip(one.model_.trees, other.model_.trees, strict=True):
        for left, right in zip(ours.splits + ours.summaries, theirs.splits + theirs.summaries, strict=True):
            assert_array_equal(left, right)


@contextmanager
def only(n_workers, room=None):
    """Lets fits see fewer workers than the shared cluster has, or less memory."""

    def workers(self, every=Cluster.workers):
        return [each._replace(room=room or each.room) for each in every(self)[:n_workers]]

    with patch.object(Cluster, "workers", workers):
        yield


class Saboteur:
    """Ends the worker that calls it for the `n_calls`th time, but only once. It leaves `marker` behind."""

    def __init__(self, marker, n_calls, address=None):
        self.marker, self.n_calls, self.address = marker, n_calls, address

    def __call__(self):
        try:
            worker = get_worker()
        except ValueError:
            return
        counts = vars(worker).setdefault("calls_by_marker", {})
        counts[self.marker] = counts.get(self.marker, 0) + 1
        if counts[self.marker] == self.n_calls and self.address in (None, worker.address):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)
