import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from dtree import ExtraTreesRegressor, RandomForestRegressor
from tests.explaining.frames import customers, reloaded
from tests.learn.samples import noisy


def two_halves(signal, n_rows=7000):
    """The noise is five times as large where the first column is high."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 4))
    is_loud = X[:, 0] > 0.5
    y = signal * (np.sin(6 * X[:, 1]) + X[:, 2]) + rng.normal(size=n_rows) * np.where(is_loud, 1, 0.2)
    return X, 20 + y, is_loud


def covers(forest, X, y, coverage=0.9):
    low, high = forest.predict_interval(X, coverage)
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("signal", [0, 1, 5])
@pytest.mark.parametrize(
    "options", [{}, {"min_samples_leaf": 20}, {"criterion": "poisson", "min_samples_leaf": 10}], ids=str
)
def test_quiet_and_noisy_rows_are_covered_alike(signal, options):
    X, y, is_loud = two_halves(signal)
    forest = RandomForestRegressor(random_state=0, **options).fit(X[:3000], y[:3000])
    is_covered, is_loud = covers(forest, X[3000:], y[3000:]), is_loud[3000:]
    assert 0.87 <= is_covered.mean() <= 0.93
    assert 0.85 <= is_covered[is_loud].mean() <= 0.95
    assert 0.85 <= is_covered[~is_loud].mean() <= 0.95


def test_any_coverage_is_met_for_each_output_of_a_frame():
    X, y = customers(4000)
    y = np.column_stack([y, 1000 * np.exp(y)])
    forest = ExtraTreesRegressor(bootstrap=True, random_state=0).fit(X[:2000], y[:2000])
    for coverage in 0.5, 0.8, 0.99:
        assert_allclose(covers(forest, X[2000:], y[2000:], coverage).mean(axis=0), coverage, atol=0.04)
    assert_allclose(np.mean(forest.predict_interval(X), axis=0), forest.predict(X))


def test_intervals_survive_saving_and_copying_which_keep_no_rows():
    X, y = noisy()
    forest = RandomForestRegressor(20, random_state=0).fit(X, y)
    pickled = pickle.dumps(forest)
    assert X[0].tobytes() not in pickled
    for other in pickle.loads(pickled), copy.deepcopy(forest), reloaded(forest), reloaded(reloaded(forest)):
        assert_array_equal(other.predict_interval(X), forest.predict_interval(X))


def test_sparse_rows_give_the_intervals_of_dense_ones():
    X, y = noisy()
    X[X < 0] = 0
    dense, sparse = (RandomForestRegressor(20, random_state=0).fit(each, y) for each in (X, csr_array(X)))
    assert_allclose(reloaded(sparse).predict_interval(csr_array(X)), dense.predict_interval(X))


def test_changing_the_data_after_the_fit_changes_nothing():
    X, y = noisy()
    expected = RandomForestRegressor(20, random_state=0).fit(X, y).predict_interval(X)
    forest = RandomForestRegressor(10, random_state=0, warm_start=True).fit(X, y).set_params(n_estimators=20)
    forest.fit(X, y)
    X[:], y[:] = 0, 0
    assert_array_equal(forest.predict_interval(noisy()[0]), expected)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-600, 0), (2.0**600, 0), (1, 2.0**30)])
def test_the_unit_of_y_carries_over(scale, offset):
    X, y = noisy()
    y = np.round(y * 2**16) / 2**16
    plain, changed = (
        np.diff(RandomForestRegressor(20, random_state=0).fit(X, each).predict_interval(X), axis=0)
        for each in (y, y * scale + offset)
    )
    assert_allclose(changed / scale, plain, rtol=1e-4)


def test_weightless_rows_do_not_count_and_a_constant_has_no_width():
    X, _ = noisy()
    is_kept = np.arange(len(X)) % 2
    forest = RandomForestRegressor(20).fit(X, np.where(is_kept, 3.0, 1e6), sample_weight=is_kept)
    assert_allclose(forest.predict_interval(X), 3)


@pytest.mark.parametrize(
    ("coverage", "message"), [(90, "coverage"), (0.0, "coverage"), (0.999, "at most 0.995")]
)
def test_an_impossible_coverage_is_refused(coverage, message):
    X, y = noisy()
    with pytest.raises(ValueError, match=message):
        RandomForestRegressor(40, random_state=0).fit(X, y).predict_interval(X, coverage)


def test_a_model_without_out_of_bag_rows_says_so():
    X, y = noisy()
    forest = RandomForestRegressor(5, warm_start=True).fit(X, y)
    member = forest.estimators_[0].model_
    on_other_rows = forest.set_params(n_estimators=9).fit(*noisy(seed=1))
    for model in member, on_other_rows, ExtraTreesRegressor(5).fit(X, y), RandomForestRegressor(1).fit(X, y):
        for each in model, reloaded(model):
            with pytest.raises(ValueError, match="bootstrap=True"):
                each.predict_interval(X)
