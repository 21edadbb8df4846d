import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import brier_score_loss, mean_squared_error, zero_one_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.utils.estimator_checks import parametrize_with_checks

from dtree import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressor,
    DecisionTreeRegressorCV,
    export_text,
)
from tests.learn.messy import as_labels, messy
from tests.learn.samples import noisy

PLAIN = {DecisionTreeClassifierCV: DecisionTreeClassifier, DecisionTreeRegressorCV: DecisionTreeRegressor}


def loss_of(tree, loss, X, y, weights):
    if loss == "brier":
        return brier_score_loss(y, tree.predict_proba(X), sample_weight=weights, labels=tree.classes_)
    metric = zero_one_loss if loss == "error" else mean_squared_error
    return metric(y, tree.predict(X), sample_weight=weights)


@pytest.mark.parametrize(
    ("loss", "n_classes", "weighted", "parameters"),
    [
        ("brier", 2, False, {}),
        ("brier", 4, True, {"criterion": "entropy", "min_samples_leaf": 0.03}),
        ("brier", 3, False, {"criterion": lambda p: 1 - (p * p).sum(axis=1), "max_depth": 4}),
        ("error", 2, False, {}),
        ("error", 3, True, {"splitter": "random", "max_features": 3, "random_state": 1, "max_depth": 4}),
        ("squared_error", 0, True, {"max_leaf_nodes": 20}),
        ("squared_error", 0, False, {"criterion": "absolute_error", "max_depth": 4}),
        (
            "squared_error",
            0,
            False,
            {"criterion": "poisson", "max_depth": 4, "monotonic_cst": [1, 0, 0, 0, 0]},
        ),
    ],
)
def test_scores_equal_those_of_refitting_at_each_alpha(loss, n_classes, weighted, parameters):
    X, y = messy(150)
    kind, y = (
        (DecisionTreeClassifierCV, as_labels(y, n_classes)) if n_classes else (DecisionTreeRegressorCV, y)
    )
    weights = np.random.default_rng(0).random(len(y)) if weighted else np.ones(len(y))
    folds = KFold(3, shuffle=True, random_state=0)
    chosen = kind(cv=folds, loss=loss, **parameters).fit(X, y, weights)
    results = chosen.cv_results_
    for alpha, leaves, mean, error in zip(*results.values(), strict=True):
        tree = PLAIN[kind](ccp_alpha=alpha, **parameters)
        losses = [
            loss_of(
                tree.fit(X.iloc[train], y[train], weights[train]), loss, X.iloc[test], y[test], weights[test]
            )
            for train, test in folds.split(X)
        ]
        assert (mean, error) == pytest.approx((np.mean(losses), np.std(losses, ddof=1) / 3**0.5))
        assert leaves == tree.fit(X, y, weights).get_n_leaves()
    assert (np.diff(results["leaves"]) < 0).all()
    assert results["leaves"][-1] == 1
    plain = PLAIN[kind](ccp_alpha=chosen.ccp_alpha_, **parameters).fit(X, y, weights)
    assert export_text(chosen, show_weights=True) == export_text(plain, show_weights=True)


@pytest.mark.parametrize(
    "cv",
    [3, LeaveOneOut(), TimeSeriesSplit(3), ShuffleSplit(1, random_state=0), GroupKFold(3), "masks"],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter_gives_the_scores_of_a_grid_search(cv):
    X, y = noisy(24)
    y = np.column_stack([y, X[:, 2]])
    groups = np.arange(24) % 5 if isinstance(cv, GroupKFold) else None
    cv = [(X[:, 3] > 0, X[:, 3] <= 0)] if cv == "masks" else cv
    results = DecisionTreeRegressorCV(cv=cv, max_depth=2).fit(X, y, groups=groups).cv_results_
    search = GridSearchCV(
        DecisionTreeRegressor(max_depth=2),
        {"ccp_alpha": results["alpha"]},
        cv=cv,
        scoring="neg_mean_squared_error",
    )
    assert_allclose(results["mean_loss"], -search.fit(X, y, groups=groups).cv_results_["mean_test_score"])


def test_a_number_of_folds_is_stratified_for_classes():
    X, y = noisy(90)
    X, y = X[np.argsort(y)], np.sort(y) > 1
    results = DecisionTreeClassifierCV(cv=3, loss="error").fit(X, y).cv_results_
    search = GridSearchCV(DecisionTreeClassifier(), {"ccp_alpha": results["alpha"]}, cv=3).fit(X, y)
    assert_allclose(results["mean_loss"], 1 - search.cv_results_["mean_test_score"])


def test_the_rules_take_the_least_loss_or_the_smallest_tree_within_one_error():
    X, y = noisy(600)
    least, simple = (DecisionTreeRegressorCV(rule=rule).fit(X, y) for rule in ("min", "1se"))
    alpha, leaves, mean, error = least.cv_results_.values()
    assert least.ccp_alpha_ == alpha[mean == mean.min()].max()
    assert simple.get_n_leaves() == leaves[mean <= mean.min() + error[alpha == least.ccp_alpha_]].min()
    assert simple.get_n_leaves() < least.get_n_leaves() < 100


@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("y", [np.zeros(400), np.random.default_rng(5).integers(2, size=400)])
def test_nothing_to_learn_leaves_only_the_root(kind, y):
    assert kind().fit(noisy(400)[0], y).get_n_leaves() == 1


def test_rows_of_weight_zero_change_nothing():
    X, y = noisy()
    kept = np.arange(len(y)) % 7 > 1
    weighted = DecisionTreeRegressorCV().fit(X, y, kept.astype(float)).cv_results_
    for name, expected in DecisionTreeRegressorCV().fit(X[kept], y[kept]).cv_results_.items():
        assert_allclose(weighted[name], expected)


def test_class_weights_count_in_the_loss_as_they_do_in_training():
    X, y = noisy()
    y = y > 2
    by_class = DecisionTreeClassifierCV(class_weight={False: 1, True: 5}).fit(X, y).cv_results_
    assert_allclose(
        by_class["mean_loss"], DecisionTreeClassifierCV().fit(X, y, 1 + 4 * y).cv_results_["mean_loss"]
    )


def test_it_pickles_and_has_the_path_of_a_plain_tree():
    X, y = noisy()
    tree = DecisionTreeRegressorCV(max_depth=3).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(tree)).predict(X), tree.predict(X))
    expected = DecisionTreeRegressor(max_depth=3).cost_complexity_pruning_path(X, y).ccp_alphas
    assert_array_equal(tree.cost_complexity_pruning_path(X, y).ccp_alphas, expected)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"rule": "best"}, {}, "'rule' parameter"),
        ({"loss": "brier"}, {}, "'loss' parameter"),
        ({"cv": 1}, {}, "'cv' parameter"),
        ({"cv": "ten"}, {}, "'cv' parameter"),
        ({"cv": 500}, {}, "n_splits=500"),
        ({"cv": iter([])}, {}, "no fold"),
        ({"cv": [([0, 1], [999])]}, {}, "cv gave"),
        ({}, {"groups": np.arange(200) % 20}, "GroupKFold"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_earlier_fit(parameters, arguments, message):
    X, y = noisy()
    tree = DecisionTreeRegressorCV(cv=2).fit(X, y)
    before = tree.predict(X)
    with pytest.raises(ValueError, match=message):
        tree.set_params(**parameters).fit(X, -y, **arguments)
    assert_array_equal(tree.predict(X), before)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([kind(cv=2, rule="min") for kind in PLAIN])
def test_scikit_learns_estimator_checks_pass(estimator, check):
    check(estimator)
