import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from sklearn.metrics import hinge_loss, make_scorer

import dtree
from dtree import RandomForestClassifier, RandomForestRegressor, permutation_importance
from dtree.engine import shuffles
from dtree.engine.predict import Predictor
from dtree.table import Table
from tests.engine.random_trees import random_rows, random_shape, random_tree
from tests.learn.messy import as_labels, messy
from tests.learn.samples import noisy


def assert_as_scikit_learn(model, X, y, n_repeats=2, **options):
    options |= {"n_repeats": n_repeats, "random_state": 3}
    expected = inspection.permutation_importance(model, X, y, **options)
    result = permutation_importance(model, X, y, **options)
    pairs = (
        [(result, expected)] if "importances" in expected else [(result[k], expected[k]) for k in expected]
    )
    for ours, theirs in pairs:
        for field in theirs:
            assert_allclose(ours[field], theirs[field], atol=1e-10)


@pytest.mark.parametrize("packing", [0, np.inf])
@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 9]),
    st.sampled_from([1, 70, 300]),
    st.sampled_from([1, 5, 33]),
)
def test_resumed_rows_reach_what_a_fresh_prediction_does(
    packing, instruction_set, seed, width, n_rows, n_orders
):
    rng, n_levels = np.random.default_rng(seed), [0, 5, 0, 900]
    values = np.append(rng.normal(size=20), [np.inf, 0])
    trees = [
        random_tree(rng, random_shape(rng, size), n_levels, values, width, width > 1) for size in (0, 9, 200)
    ]
    X = random_rows(rng, n_rows, n_levels, values)
    orders = [rng.permutation(n_rows) for _ in range(n_orders)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shuffles, "_WALKS_TO_PACK_A_NODE", packing)
        patch.setattr(shuffles, "_TOTALS_PER_PASS", rng.choice([1, 4000, 10**7]))
        patch.setattr(shuffles, "_BLOCK_ROWS", (8, rng.choice([40, 1024])))
        results = list(shuffles.Shuffler(trees, width, Table(n_rows, X), None, 2).shuffled(iter(orders)))
    assert len({result[:2] for result in results}) == 4 * n_orders
    predictor = Predictor(trees, 4)
    for column, order, totals in results:
        shuffled = X.copy()
        shuffled[:, column] = X[orders[order], column]
        assert_allclose(totals / 3, predictor.mean(Table(n_rows, shuffled), 1), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (dtree.DecisionTreeClassifier(max_depth=5), 2, "roc_auc"),
        (dtree.DecisionTreeRegressor(criterion="absolute_error"), 0, None),
        (RandomForestClassifier(8), 2, None),
        (RandomForestClassifier(8), 8, ["accuracy", "neg_log_loss", "f1_macro"]),
        (RandomForestClassifier(5, voting="hard", max_depth=3), 3, "neg_brier_score"),
        (dtree.HistGradientBoostingClassifier(max_iter=5), 3, "neg_log_loss"),
        (dtree.GradientBoostingClassifier(n_estimators=5), 2, "roc_auc"),
        (dtree.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), 0, None),
        (dtree.AdaBoostClassifier(n_estimators=8), 3, ["accuracy", "neg_log_loss"]),
        (dtree.AdaBoostRegressor(n_estimators=4), 0, None),
        (dtree.BaggingRegressor(n_estimators=4, max_features=3), 0, None),
        (dtree.ExtraTreesRegressor(5), 0, "neg_mean_absolute_error"),
        (RandomForestRegressor(5), 0, lambda model, X, y: -abs(model.predict(X) - y).max()),
    ],
)
def test_the_result_is_that_of_scikit_learns_function_on_a_raw_frame(model, n_classes, scoring):
    (X, y), (X_test, y_test) = messy(), messy(150, seed=1)
    y, y_test = (as_labels(each, n_classes) if n_classes else each for each in (y, y_test))
    assert_as_scikit_learn(model.set_params(random_state=0).fit(X, y), X_test, y_test, scoring=scoring)


def test_weights_several_outputs_and_unknown_labels_score_as_in_scikit_learn():
    X, y = noisy()
    weights, both = np.linspace(0.1, 3, len(y)), np.column_stack([y, 1e-6 * X[:, 2]])
    assert_as_scikit_learn(RandomForestRegressor(4).fit(X, both), X, both, sample_weight=weights)
    assert_as_scikit_learn(RandomForestClassifier(4).fit(X, both > 0), X, both > 0, sample_weight=weights)
    assert_as_scikit_learn(RandomForestClassifier(4).fit(X, (y > 1) * 5), X, np.where(y < 0, 3, (y > 1) * 5))


@pytest.mark.parametrize("oob", [False, True])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_noise_scores_about_zero_and_a_category_is_one_column(kind, oob):
    X, y = messy(3000)
    y = as_labels(y) if kind is RandomForestClassifier else y
    forest = kind(30, random_state=0).fit(X[:1500], y[:1500])
    rows = slice(1500) if oob else slice(1500, None)
    result = permutation_importance(forest, X[rows], y[rows], oob=oob, random_state=0)
    assert result.feature_names.tolist() == list(X)
    assert result.importances.shape == (5, 5)
    assert abs(result.importances_mean[-1]) < 0.01 < 0.05 < result.importances_mean[:-1].min()


@pytest.mark.parametrize("weighted", [False, True])
def test_out_of_bag_each_row_is_predicted_only_by_trees_that_did_not_draw_it(weighted):
    X, y = noisy(2500)
    weights = np.arange(len(y)) % 4 if weighted else np.ones(len(y))
    forest = RandomForestRegressor(3, max_depth=6, random_state=0).fit(X, y, weights)
    is_out = np.array([~np.isin(np.arange(len(y)), drawn) for drawn in forest.estimators_samples_])
    rows = is_out.any(axis=0) & (weights > 0)

    def by_hand(model, X, y):
        return -np.mean((np.average([tree.predict(X) for tree in model], 0, is_out[:, rows]) - y) ** 2)

    expected = inspection.permutation_importance(forest, X[rows], y[rows], scoring=by_hand, random_state=0)
    result = permutation_importance(forest, X, y, 5, "neg_mean_squared_error", True, 0)
    assert_allclose(result.importances, expected.importances, atol=1e-10)


def test_out_of_bag_refuses_all_but_the_training_data():
    X, y = noisy()
    forest = RandomForestRegressor(10, random_state=0).fit(X, y)
    one_changed = X.copy()
    one_changed[7] = X[8]
    for other in [(X[1:], y[1:]), (X, y + 1), (X[::-1], y[::-1]), (X[::-1], y), (2 * X, y), (one_changed, y)]:
        with pytest.raises(ValueError, match="needs the training data"):
            permutation_importance(forest, *other, oob=True)
    for model in forest.model_, forest[0], dtree.ExtraTreesRegressor(2).fit(X, y):
        with pytest.raises(ValueError, match="bootstrap=True"):
            permutation_importance(model, X, y, oob=True)


def test_a_loaded_model_threads_and_the_order_of_columns_change_no_bit():
    X, y = messy(5000)
    forest, file = RandomForestRegressor(4, max_depth=7).fit(X, y), io.BytesIO()
    forest.save(file)
    expected = permutation_importance(forest, X, y, random_state=0, n_jobs=1).importances
    loaded = dtree.load(io.BytesIO(file.getvalue()))
    result = permutation_importance(loaded, X[list(X)[::-1]], y, random_state=0, n_jobs=2)
    assert_array_equal(result.importances, expected)


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_the_unit_of_y_changes_nothing(unit):
    X, y = noisy()
    results = [
        permutation_importance(RandomForestRegressor(3, random_state=0).fit(X, each), X, each, random_state=0)
        for each in (y, y * unit)
    ]
    assert_allclose(results[0].importances, results[1].importances)


def test_a_scorer_is_shown_only_the_rows_that_are_scored():
    X, y = noisy()
    scoring = {"weighted": lambda model, X, y: -np.average((model.predict(X) - y) ** 2, weights=abs(X[:, 3]))}
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    assert permutation_importance(forest, X, y, scoring=scoring, oob=True)["weighted"].importances_mean[0] > 1


def test_a_damaged_model_is_refused_before_it_is_walked():
    X, y = noisy()
    model = dtree.DecisionTreeRegressor().fit(X, y).model_
    (tree,) = model.trees
    damaged = replace(
        model, trees=[tree._replace(splits=tree.splits._replace(column=tree.splits.column[:-2]))]
    )
    with pytest.raises(ValueError, match="damaged"):
        permutation_importance(damaged, X, y)


def test_empty_rows_change_nothing():
    X, y = noisy()
    X, y = pd.DataFrame(X), pd.Series(y)
    padded = X.reindex(range(-3, len(y))), y.reindex(range(-3, len(y)))
    forest = RandomForestRegressor(20, random_state=0).fit(*padded)
    results = [permutation_importance(forest, *data, random_state=0).importances for data in (padded, (X, y))]
    assert_allclose(*results)
    assert permutation_importance(forest, *padded, oob=True).importances_mean[:2].min() > 0.2


def test_memory_does_not_grow_with_columns_times_repeats(monkeypatch):
    monkeypatch.setattr(shuffles, "_TOTALS_PER_PASS", 100_000)
    X, y = noisy(5000, 40)
    forest = RandomForestClassifier(3, random_state=0).fit(X, y > 1)
    tracemalloc.start()
    permutation_importance(forest, X, y > 1, n_repeats=10, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 40 * 10 * 2 * 8 / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_repeats": 0}, "'n_repeats' parameter"),
        ({"oob": "yes"}, "'oob' parameter"),
        ({"scoring": "best"}, "'scoring' parameter"),
        ({"scoring": lambda model, X, y: model.predict(X[:5]).sum()}, "the very X"),
    ],
)
def test_a_bad_option_is_named(options, message):
    X, y = noisy()
    with pytest.raises(ValueError, match=message):
        permutation_importance(dtree.DecisionTreeRegressor().fit(X, y), X, y, **options)


@pytest.mark.parametrize("options", [{}, {"max_features": 0.8}, {"bootstrap": False, "max_samples": 0.5}])
def test_bagging_is_scored_out_of_bag_like_a_forest(options):
    X, y = noisy()
    bagging = dtree.BaggingRegressor(n_estimators=20, random_state=0, **options).fit(X, y)
    falls = permutation_importance(bagging, X, y, oob=True, random_state=0).importances_mean
    assert falls[:2].min() > 0.2
    assert abs(falls[2:]).max() < 0.03
    with pytest.raises(ValueError, match="needs the training data"):
        permutation_importance(bagging, 2 * X, y, oob=True)


@pytest.mark.parametrize("cuts", [[1], [0, 2]], ids=["two classes", "three"])
@pytest.mark.parametrize(
    "kind", [dtree.HistGradientBoostingClassifier, dtree.GradientBoostingClassifier, dtree.AdaBoostClassifier]
)
def test_a_scorer_may_ask_a_booster_for_its_decision_function(kind, cuts):
    X, y = noisy()
    labels = np.digitize(y, cuts)
    hinge = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")
    assert_as_scikit_learn(kind(random_state=0).fit(X, labels), X, labels, scoring=hinge)
