"""What weights mean to the boosters: whole ones are copies of a row, and their unit is free."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import dtree

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.normal(size=(120, 3)), RANDOM.integers(20, size=120)])
Y = (abs(X[:, 0] + X[:, 1] * X[:, 2] + np.sin(X[:, 3])) + 0.1) / 8
WEIGHTS = RANDOM.uniform(0.5, 2, len(X))


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("heaviest", [4, 5, 30, 400, 5000])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_whole_weight_equals_that_many_copies_even_where_cuts_tie(seed, n_classes, heaviest):
    """With few rows and many columns, most splits tie. Rows without weight show which one was taken."""
    random = np.random.default_rng(seed)
    X, y = random.random((30, 30)), np.arange(30) % (n_classes or 5)
    weights = random.integers(1, min(heaviest, 200) + 1, len(X)) * (np.arange(len(X)) < 15)
    weights[0] = heaviest
    kind = dtree.HistGradientBoostingClassifier if n_classes else dtree.HistGradientBoostingRegressor
    booster = kind(max_iter=30, min_samples_leaf=1)
    repeated = clone(booster).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(answers(booster.fit(X, y, weights), X), answers(repeated, X), 1e-9, 1e-12)


def test_more_copies_than_a_block_holds_agree_on_the_rows_fitted():
    weights = np.random.default_rng(0).integers(1, 1000, len(X))
    booster = dtree.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=1, max_depth=2)
    repeated = clone(booster).set_params(early_stopping=False).fit(X.repeat(weights, 0), Y.repeat(weights))
    assert_allclose(booster.fit(X, Y, weights).predict(X), repeated.predict(X), 1e-9)


HISTOGRAM = {"max_iter": 4, "min_samples_leaf": 3, "categorical_features": [3], "random_state": 0}
EXACT = {"n_estimators": 4, "random_state": 0}
BOOSTERS = [
    *(
        dtree.HistGradientBoostingRegressor(loss, early_stopping=True, **HISTOGRAM)
        for loss in ("squared_error", "absolute_error", "huber", "poisson", "gamma")
    ),
    *(
        dtree.GradientBoostingRegressor(loss=loss, subsample=0.8, **EXACT)
        for loss in ("squared_error", "absolute_error", "huber")
    ),
    dtree.AdaBoostRegressor(**EXACT),
    dtree.HistGradientBoostingClassifier(class_weight={0: 3}, **HISTOGRAM),
    dtree.GradientBoostingClassifier(**EXACT),
    dtree.AdaBoostClassifier(**EXACT),
]


@pytest.mark.parametrize("booster", BOOSTERS, ids=lambda each: f"{type(each).__name__}")
@settings(max_examples=10)
@given(st.integers(-1010, 1010), st.integers(-440, 440))
@example(800, 300)
@example(-800, -300)
@example(24, 440)
@example(-39, -440)
def test_a_booster_depends_on_the_unit_of_neither_weights_nor_targets(booster, weight_exponent, exponent):
    y, unit = (np.digitize(Y, [0.15, 0.25]), 1) if is_classifier(booster) else (Y, 2.0**exponent)
    plain = clone(booster).fit(X, y, WEIGHTS)
    scaled = clone(booster).fit(X, y * unit, WEIGHTS * 2.0**weight_exponent)
    assert_allclose(answers(scaled, X) / unit, answers(plain, X), 1e-9)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_autoboost_depends_on_the_unit_of_neither_weights_nor_targets(sign):
    booster, unit = dtree.AutoBoostRegressor(random_state=0), 2.0 ** (300 * sign)
    scaled = clone(booster).fit(X[:40], Y[:40] * unit, WEIGHTS[:40] * 2.0 ** (800 * sign))
    assert_allclose(scaled.predict(X) / unit, booster.fit(X[:40], Y[:40], WEIGHTS[:40]).predict(X), 1e-9)


@pytest.mark.parametrize("weight_unit", [2.0**800, 2.0**-800])
def test_regularisation_and_validation_follow_extreme_weights(weight_unit):
    def fitted(unit, weight_unit):
        booster = dtree.HistGradientBoostingRegressor(l2_regularization=9 * weight_unit, **HISTOGRAM)
        validation = {
            "X_val": X[80:],
            "y_val": Y[80:] * unit,
            "sample_weight_val": WEIGHTS[80:] / weight_unit,
        }
        return booster.fit(X[:80], Y[:80] * unit, WEIGHTS[:80] * weight_unit, **validation)

    plain, scaled = fitted(1, 1), fitted(2.0**300, weight_unit)
    assert_allclose(scaled.predict(X) / 2.0**300, plain.predict(X), 1e-9)
    assert_allclose(scaled.validation_score_ / 2.0**600, plain.validation_score_, 1e-9)


def test_a_row_far_lighter_than_the_others_still_counts_as_a_row():
    weights = np.append(1e-300, WEIGHTS[1:] * 1e300)
    booster = dtree.HistGradientBoostingRegressor(max_iter=1).fit(X, Y, weights)
    assert booster.model_.trees[0].summaries.n_rows[0] == len(X)
