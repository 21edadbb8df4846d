"""Targets near the ends of float64's range. Powers of two change no digit, so results must match."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import dtree
from dtree.explaining.outline import Outline
from dtree.explaining.wording import Names
from tests.learn.samples import noisy

X, Y = noisy()
Y = Y / abs(Y).max()
UNITS = pytest.mark.parametrize("unit", [2.0**1023, 2.0**600, 2.0**-600, 2.0**-960], ids="{:.0e}".format)
WEIGHTS = np.linspace(0.5, 2, len(Y))
BOTH = pytest.mark.parametrize(
    ("weight", "unit"),
    [(2.0**800, 2.0**300), (2.0**-800, 2.0**-300), (2.0**300, 2.0**440)],
    ids=["up", "down", "mostly targets"],
)
SUMS = [
    dtree.DecisionTreeRegressor(max_depth=4),
    dtree.DecisionTreeRegressor(max_depth=4, criterion="absolute_error"),
    dtree.DecisionTreeRegressor(max_depth=4, criterion="poisson"),
    dtree.DecisionTreeRegressorCV(cv=3),
    dtree.RandomForestRegressor(30, oob_score=True, random_state=0),
    dtree.ExtraTreesRegressor(5, random_state=0),
    dtree.BaggingRegressor(n_estimators=30, oob_score=True, random_state=0),
]


def twins(estimator, unit):
    y = abs(Y) if getattr(estimator, "criterion", None) == "poisson" else Y
    return clone(estimator).fit(X, y), clone(estimator).fit(X, y * unit), y


@UNITS
@pytest.mark.parametrize("estimator", [*SUMS, dtree.AdaBoostRegressor(random_state=0)], ids=str)
def test_predictions_importances_and_scores_do_not_depend_on_the_unit(estimator, unit):
    plain, scaled, y = twins(estimator, unit)
    assert_array_equal(scaled.predict(X) / unit, plain.predict(X))
    assert scaled.predict_one(X[0]) / unit == plain.predict_one(X[0])
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-12)
    assert scaled.score(X, y * unit) == pytest.approx(plain.score(X, y))
    if hasattr(plain, "oob_score_"):
        assert_array_equal(scaled.oob_prediction_ / unit, plain.oob_prediction_)
        assert scaled.oob_score_ == pytest.approx(plain.oob_score_)


@UNITS
@pytest.mark.parametrize("estimator", SUMS[3:5], ids=["tree", "forest"])
def test_explanations_do_not_depend_on_the_unit(estimator, unit):
    plain, scaled, y = twins(estimator, unit)
    for found, expected in zip(dtree.shap_values(scaled, X), dtree.shap_values(plain, X), strict=True):
        assert_allclose(found / unit, expected, atol=1e-12)
    options = {"n_repeats": 1, "oob": hasattr(plain, "oob_score_"), "random_state": 0}
    assert_allclose(
        dtree.permutation_importance(scaled, X, y * unit, **options).importances,
        dtree.permutation_importance(plain, X, y, **options).importances,
        atol=1e-12,
    )
    assert dtree.rules(scaled, X).agreement == pytest.approx(dtree.rules(plain, X).agreement)


@pytest.mark.parametrize("n_trees", [3, 7, 100])
def test_a_forest_predicts_the_largest_float(n_trees):
    y = np.finfo(float).max * np.sign(X[:, 0])
    assert_allclose(dtree.RandomForestRegressor(n_trees, bootstrap=False).fit(X, y).predict(X), y, rtol=1e-14)


def test_each_output_is_scored_in_its_own_unit():
    tree = dtree.DecisionTreeRegressor(max_depth=2)
    expected = tree.fit(X, Y).score(X, Y)
    y = np.column_stack([Y * 2.0**900, Y * 2.0**-100])
    assert tree.fit(X, y).score(X, y) == pytest.approx(expected)


def test_a_huge_target_without_weight_changes_no_score_and_no_pruning():
    y, weights = np.append(1e308, Y[1:]), np.append(0, np.ones(len(Y) - 1))
    tree, expected = dtree.DecisionTreeRegressorCV().fit(X, y, weights), dtree.DecisionTreeRegressorCV()
    assert_array_equal(tree.predict(X), expected.fit(X[1:], y[1:]).predict(X))
    assert tree.score(X, y, weights) == pytest.approx(expected.score(X[1:], y[1:]))


@UNITS
def test_reduced_error_pruning_does_not_depend_on_the_unit(unit):
    plain, scaled = (
        dtree.prune_reduced_error(dtree.DecisionTreeRegressor().fit(X[::2], y[::2]), X[1::2], y[1::2])
        for y in (Y, Y * unit)
    )
    assert 1 < plain.get_n_leaves() < len(X) // 2
    assert_array_equal(scaled.predict(X) / unit, plain.predict(X))


@pytest.mark.parametrize(
    ("criterion", "unit", "alpha_unit"),
    [("squared_error", 2.0**514, 2.0**1018), ("absolute_error", 2.0**1023, 2.0**1013)],
)
def test_an_alpha_near_the_largest_float_prunes_as_a_small_one_does(criterion, unit, alpha_unit):
    plain = dtree.DecisionTreeRegressor(criterion=criterion, ccp_alpha=2.0**-10).fit(X, Y)
    scaled = dtree.DecisionTreeRegressor(criterion=criterion, ccp_alpha=alpha_unit).fit(X, Y * unit)
    assert_array_equal(scaled.predict(X) / unit, plain.predict(X))


@UNITS
def test_a_tree_that_summarises_every_node_keeps_its_importances(unit):
    tree = dtree.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0])
    y = (X[:, 0] > 0) / 2 + (X[:, 1] > 0) / 4
    assert_allclose(tree.fit(X, y * unit).feature_importances_, tree.fit(X, y).feature_importances_)


@UNITS
def test_a_pruning_path_that_float64_cannot_hold_is_refused(unit):
    with pytest.raises(ValueError, match="outside float64's range"):
        dtree.DecisionTreeRegressor().cost_complexity_pruning_path(X, Y * unit)


@pytest.mark.parametrize(
    "booster",
    [
        dtree.GradientBoostingRegressor(n_iter_no_change=3, tol=0, random_state=0),
        dtree.HistGradientBoostingRegressor(early_stopping=True, tol=0, random_state=0),
    ],
    ids=["exact", "histogram"],
)
def test_boosting_is_right_up_to_its_limits_and_refuses_beyond_them(booster):
    for unit in 2.0**448, 2.0**-448:
        plain, scaled, _ = twins(booster, unit)
        assert_allclose(scaled.predict(X) / unit, plain.predict(X))
        assert_allclose(scaled.feature_importances_, plain.feature_importances_)
    for unit in 2.0**449, 2.0**-449:
        with pytest.raises(ValueError, match="Multiply y by a constant"):
            clone(booster).fit(X, Y * unit)


@BOTH
@pytest.mark.parametrize("estimator", SUMS, ids=repr)
def test_extreme_weights_with_extreme_targets_change_no_prediction_importance_or_score(
    estimator, weight, unit
):
    y = abs(Y)
    plain, extreme = clone(estimator).fit(X, y, WEIGHTS), clone(estimator).fit(X, y * unit, WEIGHTS * weight)
    assert_array_equal(extreme.predict(X) / unit, plain.predict(X))
    assert_allclose(extreme.feature_importances_, plain.feature_importances_)
    assert_allclose(extreme.score(X, y * unit, WEIGHTS * weight), plain.score(X, y, WEIGHTS))
    assert getattr(extreme, "oob_score_", 0) == pytest.approx(getattr(plain, "oob_score_", 0))


@BOTH
@pytest.mark.parametrize(
    ("criterion", "degree"), [("squared_error", 2), ("absolute_error", 1), ("poisson", 1)]
)
def test_extreme_weights_with_extreme_targets_change_no_alpha(criterion, degree, weight, unit):
    tree, y = dtree.DecisionTreeRegressor(criterion=criterion, max_depth=5), abs(Y)
    plain = tree.cost_complexity_pruning_path(X, y, WEIGHTS)
    extreme = tree.cost_complexity_pruning_path(X, y * unit, WEIGHTS * weight)
    assert_allclose(extreme.ccp_alphas / unit**degree, plain.ccp_alphas)
    assert_allclose(extreme.impurities / unit**degree, plain.impurities)

    alpha = plain.ccp_alphas[-6:-4].mean()
    expected = tree.set_params(ccp_alpha=alpha).fit(X, y, WEIGHTS).predict(X)
    tree.set_params(ccp_alpha=alpha * unit**degree).fit(X, y * unit, WEIGHTS * weight)
    assert_array_equal(tree.predict(X) / unit, expected)


@BOTH
def test_extreme_weights_with_extreme_targets_change_no_reduced_error_pruning(weight, unit):
    plain, extreme = (
        dtree.prune_reduced_error(
            dtree.DecisionTreeRegressor().fit(X[::2], y[::2], w[::2]), X[1::2], y[1::2], sample_weight=w[1::2]
        )
        for y, w in [(Y, WEIGHTS), (Y * unit, WEIGHTS * weight)]
    )
    assert 1 < plain.get_n_leaves() < len(X) // 2
    assert_array_equal(extreme.predict(X) / unit, plain.predict(X))


@BOTH
@pytest.mark.parametrize(("scoring", "degree"), [(None, 0), ("neg_mean_squared_error", 2)])
def test_extreme_weights_with_extreme_targets_change_no_permutation_importance(scoring, degree, weight, unit):
    def importances(y, weights):
        forest = dtree.RandomForestRegressor(30, random_state=0).fit(X, y, weights)
        return dtree.permutation_importance(
            forest, X, y, 1, scoring, True, 0, sample_weight=weights
        ).importances

    assert_allclose(importances(Y * unit, WEIGHTS * weight) / unit**degree, importances(Y, WEIGHTS))


@BOTH
def test_extreme_weights_with_extreme_targets_leave_the_main_splits_of_a_picture(weight, unit):
    plain, extreme = (
        Outline(model, Names(model, None, None))
        for y, weights in [(Y, WEIGHTS), (Y * unit, WEIGHTS * weight)]
        for model in [dtree.DecisionTreeRegressor(max_depth=5).fit(X, y, weights).model_]
    )
    assert extreme.main_splits(8, None) == plain.main_splits(8, None)
    assert extreme.training_score() == pytest.approx(plain.training_score())
