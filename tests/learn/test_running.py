import multiprocessing
import os
import pickle
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dtree
from tests.learn.samples import ESTIMATORS, noisy, numbers, problem_for, small

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_thread_count_changes_no_bit(kind):
    X, y = problem_for(kind(), n_rows=6000, n_columns=16)
    one, three = (small(kind, n_jobs=n_jobs, max_depth=9).fit(X, y) for n_jobs in (1, 3))
    assert numbers(one, X).tobytes() == numbers(three, X).tobytes()
    assert one.feature_importances_.tobytes() == three.feature_importances_.tobytes()


def test_a_tree_5000_levels_deep_fits_predicts_prints_and_pickles():
    X, y = np.arange(5001.0)[:, None], np.arange(5001) % 2
    tree = pickle.loads(pickle.dumps(dtree.DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 5000
    assert_array_equal(tree.predict(X), y)
    assert dtree.export_text(tree, max_depth=None, spacing=1).count("class:") == 5001


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_and_predicts():
    X, y = noisy(3000)
    forest = small(dtree.RandomForestRegressor, n_jobs=2).fit(X, y)
    expected = forest.predict(X)

    def repeat():
        assert_array_equal(forest.predict(X), expected)
        assert_array_equal(forest.fit(X, y).predict(X), expected)

    child = multiprocessing.get_context("fork").Process(target=repeat, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("kind", [dtree.DecisionTreeClassifier, dtree.ExtraTreesClassifier])
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_model(kind, n_jobs):
    estimator = small(kind, n_jobs=n_jobs).fit([[0], [1]], ["a", "b"])
    # Alternating labels make a tree that sheds a row at a time, and so takes minutes.
    X, y = np.arange(600_000.0)[:, None], np.arange(600_000) % 2
    if kind is dtree.ExtraTreesClassifier:
        estimator.set_params(n_estimators=2000)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            estimator.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - started < 20, "the fit ran on to its end"
    assert estimator.predict([[0], [1]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("verbose", [0, 1])
@pytest.mark.parametrize(
    "kind", [dtree.RandomForestRegressor, dtree.GradientBoostingRegressor, dtree.AutoBoostRegressor]
)
def test_a_progress_bar_starts_no_thread(kind, verbose, monkeypatch):
    started = []
    monkeypatch.setattr("tqdm.std.TMonitor", lambda *arguments: started.append(arguments))
    monkeypatch.setattr("tqdm.std.tqdm.monitor", None)
    kind(verbose=verbose, random_state=0).fit(*noisy(20))
    assert not started
