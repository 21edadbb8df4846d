import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import d2_tweedie_score

import dtree
from tests.learn.samples import noisy


def huber(**parameters):
    return dtree.HistGradientBoostingRegressor("huber", early_stopping=True, random_state=0, **parameters)


def test_early_stopping_on_hubers_loss_does_not_depend_on_the_unit_of_y():
    X, y = noisy()
    small, large = (huber(tol=0).fit(X, y * unit) for unit in (1, 1024))
    assert 20 < small.n_iter_ == large.n_iter_ < 100
    assert_allclose(large.validation_score_, small.validation_score_ * 1024**2)


def test_hubers_validation_score_shows_overfitting():
    X, _ = noisy()
    noise = np.random.default_rng(1).normal(size=len(X))
    scores = huber(min_samples_leaf=1, max_iter=30, n_iter_no_change=30).fit(X, noise).validation_score_
    assert scores[-1] < scores[5]


def test_a_warm_start_continues_hubers_scores():
    X, y = noisy()
    warm = huber(max_iter=3, warm_start=True).fit(X, y).set_params(max_iter=6).fit(X, y)
    assert_array_equal(warm.validation_score_, huber(max_iter=6).fit(X, y).validation_score_)


def test_the_first_round_of_hubers_loss_improves_out_of_bag():
    X, y = noisy()
    booster = dtree.GradientBoostingRegressor(loss="huber", n_estimators=1, subsample=0.5, random_state=0)
    assert booster.fit(X, 1000 * y).oob_improvement_[0] > 0


def test_validation_counts_may_all_be_zero_but_not_negative():
    X, y = noisy()
    booster = dtree.HistGradientBoostingRegressor("poisson", max_iter=2)
    assert booster.fit(X, y > 1, X_val=X[:5], y_val=np.zeros(5)).n_iter_ == 2
    with pytest.raises(ValueError, match="non-negative y_val"):
        booster.fit(X, y > 1, X_val=X[:5], y_val=-np.ones(5))


@pytest.mark.parametrize("kind", [dtree.AdaBoostRegressor, dtree.BaggingRegressor])
def test_only_ensembles_of_trees_have_importances(kind):
    X, y = noisy()
    assert not hasattr(kind(LinearRegression(), n_estimators=2).fit(X, y), "feature_importances_")
    assert kind(n_estimators=2).fit(X, y).feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("learning_rate", [0.1, 1])
@pytest.mark.parametrize(
    ("loss", "usual", "odd"), [("poisson", 0, 1000), ("gamma", 1e-3, 1000), ("gamma", 1, 1e-6)]
)
def test_one_odd_target_does_not_derail_exact_boosting(loss, usual, odd, learning_rate):
    X, _ = noisy()
    y = np.append(odd, np.full(len(X) - 1, usual))
    booster = dtree.GradientBoostingRegressor(loss=loss, learning_rate=learning_rate).fit(X, y)
    power = 1 if loss == "poisson" else 2
    assert d2_tweedie_score(y, booster.predict(X), power=power) > 0.5


@pytest.mark.parametrize(
    "booster",
    [
        dtree.HistGradientBoostingRegressor(early_stopping=True, random_state=0),
        dtree.GradientBoostingRegressor(n_iter_no_change=5, random_state=0),
    ],
)
def test_a_target_in_a_tiny_unit_does_not_stop_boosting_early(booster):
    X, y = noisy()
    plain, tiny = (booster.fit(X, y * unit).score(X, y * unit) for unit in (1, 2.0**-20))
    assert tiny > plain - 0.02 > 0.6


@pytest.mark.parametrize("seed", [5, 6, 18])
def test_rows_without_weight_break_no_tie_between_histogram_cuts(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([30, 40, 200])
    X = rng.integers(4, size=(n_rows, 5)) if seed % 2 else rng.random((n_rows, 30))
    y, weights = rng.integers(3, size=(2, n_rows))
    booster = dtree.HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=1 if seed % 2 else 5)
    kept = weights > 0
    expected = booster.fit(X[kept], y[kept], weights[kept]).predict_proba(X)
    assert abs(booster.fit(X, y, weights).predict_proba(X) - expected).max() < 1e-12
