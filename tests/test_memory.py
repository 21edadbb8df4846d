"""Running out of memory, and not leaking it."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dtree
from tests.learn.samples import noisy

if platform.libc_ver()[0] != "glibc" or not hasattr(LIBC := ctypes.CDLL(None), "mallinfo2"):
    pytest.skip("needs glibc's allocator", allow_module_level=True)

from tests import capped

X, Y = noisy(60, 3)
ROWS = [[a, b, "odd" if index % 2 else None] for index, (a, b, _) in enumerate(X.tolist())]
FEWEST_BATCHES, MOST_BATCHES = 4, 20


@pytest.fixture(scope="module")
def failures_under_caps():
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-m", "tests.capped"],
        cwd=Path(__file__).parents[1],
        env=os.environ | capped.ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())


@pytest.mark.parametrize("job", [*capped.FITS, *capped.USES])
def test_a_job_without_memory_raises_memory_error_and_leaves_the_model_whole(failures_under_caps, job):
    assert int(failures_under_caps[job]) > 0


@pytest.mark.parametrize("n_allowed", [0, 1])
@pytest.mark.parametrize("kind", [dtree.DecisionTreeRegressor, dtree.HistGradientBoostingRegressor])
def test_a_fit_that_is_refused_threads_makes_do_with_fewer(kind, n_allowed, monkeypatch):
    X, y = noisy(20_000, 16)
    expected = kind(max_depth=2, n_jobs=1, random_state=0).fit(X, y).predict(X)
    start, n_others, refused = threading.Thread.start, threading.active_count(), []

    def start_if_allowed(thread):
        if threading.active_count() - n_others >= n_allowed:
            refused.append(thread)
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_allowed)
    assert_array_equal(kind(max_depth=2, n_jobs=3, random_state=0).fit(X, y).predict(X), expected)
    assert refused


class HeapInfo(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def resources(*watched):
    """Bytes from malloc, Python's own blocks, threads, and references to some objects."""
    gc.collect()
    LIBC.mallinfo2.restype = HeapInfo
    heap = LIBC.mallinfo2().fields
    n_mapped, n_in_use = heap[4], heap[7]
    counts = sys.getallocatedblocks(), threading.active_count(), *map(sys.getrefcount, watched)
    return np.array([(n_mapped + n_in_use) / 16, *counts])


def leaks(job, n_calls, *watched):
    """Whether some resource grows with the calls, batch after batch. Caches fill up, but a leak goes on."""
    job()
    batch, growths = n_calls // FEWEST_BATCHES, []
    gc.freeze()  # so that a collection need not look at the other tests' objects
    try:
        while len(growths) < MOST_BATCHES:
            before = resources(*watched)
            for _ in range(batch):
                job()
            growths.append(resources(*watched) - before)
            if len(growths) >= FEWEST_BATCHES and np.mean(growths[-3:], axis=0).max() < min(batch / 2, 100):
                return False
    finally:
        gc.unfreeze()
    return True


@pytest.mark.parametrize(
    "job",
    [lambda: LIBC.malloc(1), lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(X))],
    ids=["byte", "ref"],
)
def test_the_least_leak_would_be_noticed(job):
    assert leaks(job, 100, X)


@pytest.mark.parametrize(
    "estimator",
    [
        dtree.DecisionTreeClassifier(),
        dtree.DecisionTreeClassifier(criterion=lambda p: 1 - p.max(axis=1), max_depth=2),
        dtree.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=5),
        dtree.DecisionTreeRegressorCV(cv=2),
        dtree.RandomForestRegressor(3),
        dtree.ExtraTreesClassifier(3),
        dtree.BaggingRegressor(n_estimators=3),
        dtree.AdaBoostClassifier(n_estimators=3),
        dtree.GradientBoostingRegressor(n_estimators=3),
        dtree.HistGradientBoostingClassifier(max_iter=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_thousand_fits_in_all_leak_nothing(estimator):
    labels = np.digitize(Y, [0, 1])
    assert not leaks(lambda: estimator.fit(ROWS, labels).predict(ROWS), 100, ROWS, labels, estimator)


@pytest.mark.parametrize(
    "estimator",
    [dtree.ExtraTreesRegressor(2, max_depth=1), dtree.HistGradientBoostingRegressor(max_iter=1, max_depth=1)],
    ids=["pool", "team"],
)
def test_fits_on_threads_leak_nothing(estimator):
    X, y = noisy(10_000, 16)
    assert not leaks(lambda: estimator.set_params(n_jobs=2).fit(X, y), 60, X, y)


def test_automatic_boosting_leaks_nothing():
    estimator = dtree.AutoBoostRegressor(random_state=0)
    assert not leaks(lambda: estimator.fit(ROWS, Y[::-1]), 40, ROWS, estimator)


def test_fits_that_fail_on_threads_leak_nothing():
    def fail():
        with pytest.raises(ZeroDivisionError):
            forest.fit(X, y > 1)

    X, y = noisy(1000)
    forest = dtree.RandomForestClassifier(2, criterion=lambda p: 1 / 0, n_jobs=2)
    assert not leaks(fail, 100, X)


@pytest.mark.parametrize(
    ("estimator", "table"),
    [(dtree.RandomForestRegressor(3), X), (dtree.HistGradientBoostingRegressor(max_iter=3), ROWS)],
    ids=["array", "raw values"],
)
def test_a_million_single_predictions_in_all_leak_nothing(estimator, table):
    model, row = estimator.fit(table, Y).model_, table[1]
    assert not leaks(lambda: model.predict_one(row), 500_000, row, model, model.base)
