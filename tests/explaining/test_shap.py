import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtree
from dtree import DecisionTreeRegressor, RandomForestClassifier, shap_values
from tests.explaining.frames import LEARNERS, customers, fitted, reloaded
from tests.learn.samples import noisy, numbers


@pytest.mark.parametrize("name", LEARNERS)
def test_values_add_up_to_the_raw_prediction(name):
    model, X, _ = fitted(name)
    base, values = shap_values(model, X)
    assert values.shape[:2] == X.shape
    totals = (base + values.sum(axis=1)).reshape(len(X), -1)
    predicted = totals if model.model_.is_mean else model.model_.finish(totals)
    assert_allclose(predicted, numbers(model, X).reshape(len(X), -1), atol=1e-11)
    assert_array_equal(shap_values(reloaded(model), X)[1], values)


@pytest.mark.parametrize("name", ["GradientBoostingClassifier", "HistGradientBoostingClassifier"])
def test_a_boosters_base_is_its_mean_score_in_training(name):
    model, _, _ = fitted(name)
    scores = model.decision_function(customers(600)[0][:400])
    assert_allclose(shap_values(model, customers(1)[0])[0], scores.mean(axis=0), atol=1e-9)


@pytest.mark.parametrize("depth", [100, 400])
def test_depth_costs_no_precision(depth):
    X, y = np.vstack([np.eye(depth), np.zeros(depth)]), np.arange(depth, -1.0, -1)
    tree = DecisionTreeRegressor().fit(X, y, sample_weight=np.append(np.ones(depth), 10 * depth**2))
    assert tree.get_depth() == depth
    base, values = shap_values(tree, X)
    assert_allclose(base + values.sum(axis=1), y, rtol=0, atol=1e-10 * depth)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_unit_of_y_carries_over(scale, offset):
    X, y = noisy()
    _, plain = shap_values(DecisionTreeRegressor(max_depth=3).fit(X, y), X)
    _, values = shap_values(DecisionTreeRegressor(max_depth=3).fit(X, y * scale + offset), X)
    assert_allclose(values / scale, plain, atol=1e-12 + 1e-14 * offset)


def test_several_outputs_lie_side_by_side_and_an_unused_column_gets_nothing():
    X, y = noisy()
    X[:, 3] = 0
    forest = RandomForestClassifier(5).fit(X, np.column_stack([y > 1, np.digitize(y, [0, 2])]))
    base, values = shap_values(forest, X)
    assert_allclose(base + values.sum(axis=1), np.hstack(forest.predict_proba(X)), atol=1e-12)
    assert not values[:, 3].any()


def test_a_weighted_median_is_refused_by_name():
    X, y = noisy()
    with pytest.raises(ValueError, match=r"AdaBoostRegressor.*median"):
        shap_values(dtree.AdaBoostRegressor(n_estimators=3).fit(X, y), X)
