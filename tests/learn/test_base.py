import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import dtree
from tests.learn.samples import ESTIMATORS, noisy, numbers, problem_for, small

every_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


@every_estimator
def test_parameters_and_defaults_are_scikit_learns(kind):
    theirs = getattr(tree, kind.__name__, None) or getattr(ensemble, kind.__name__)
    ours, theirs = (inspect.signature(each).parameters for each in (kind, theirs))
    assert {name: (ours[name].default, ours[name].kind) for name in theirs} == {
        name: (each.default, each.kind) for name, each in theirs.items()
    }
    assert ours.keys() - theirs.keys() <= {"n_jobs", "voting", "categorical_features"}


@every_estimator
def test_every_parameter_refuses_nonsense_by_name(kind):
    X, y = problem_for(kind())
    for name in kind().get_params():
        for nonsense in ("nonsense", object(), -1.5, np.nan):
            with pytest.raises(ValueError, match=name):
                small(kind, **{name: nonsense}).fit(X, y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"max_depth": 0},
        {"max_depth": 2.0},
        {"max_depth": True},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"min_weight_fraction_leaf": 0.6},
        {"max_features": 0},
        {"max_features": 1.5},
        {"max_leaf_nodes": 1},
        {"ccp_alpha": np.inf},
        {"n_jobs": 0},
        {"random_state": -1},
        {"max_samples": 0.0},
        {"max_samples": 2**30},
        {"max_samples": 1e308},
        {"ccp_alpha": 10**400},
        {"max_samples": 10, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"criterion": "poisson"},
        {"monotonic_cst": [1]},
        {"monotonic_cst": [2, 0, 0, 0]},
        {"class_weight": {"high": -1}},
        {"class_weight": {"High": 2}},
        {"class_weight": {"high": 0, "low": 0}},
        {"class_weight": [{}, {}]},
    ],
    ids=str,
)
def test_an_impossible_parameter_is_named(parameters):
    forest = dtree.RandomForestClassifier(**parameters)
    with pytest.raises(ValueError, match=next(iter(parameters))):
        forest.fit(*problem_for(forest))


def test_limits_beyond_the_engines_integers_mean_no_limit():
    X, y = noisy()
    huge = dtree.DecisionTreeRegressor(max_depth=2**70, max_leaf_nodes=2**70, max_features=2**70)
    assert huge.fit(X, y).get_n_leaves() == len(y)
    assert dtree.DecisionTreeRegressor(min_samples_leaf=2**70).fit(X, y).get_n_leaves() == 1


@every_estimator
def test_an_unfitted_estimator_says_so(kind):
    for call in (kind().predict, kind().apply, kind().decision_path, kind().predict_one, kind().save):
        with pytest.raises(NotFittedError):
            call([[1.0]])
    assert not any(hasattr(kind(), name) for name in ("tree_", "estimators_", "feature_importances_"))


@every_estimator
def test_copies_and_files_predict_the_same_bits(kind, tmp_path):
    X, y = problem_for(kind())
    fitted = small(kind).fit(X, y)
    fitted.save(tmp_path / "model")
    for other in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted), clone(fitted).fit(X, y)):
        assert_array_equal(numbers(other, X), numbers(fitted, X))
    assert_array_equal(dtree.load(tmp_path / "model").predict(X), fitted.predict(X))


@every_estimator
def test_looking_inside_adds_nothing_to_a_pickle(kind):
    fitted = small(kind).fit(*problem_for(kind()))
    size = len(pickle.dumps(fitted))
    for member in getattr(fitted, "estimators_", [fitted]):
        assert member.tree_ is member.tree_
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert len(pickle.dumps(fitted)) == size


@every_estimator
def test_a_raw_frame_fits_and_one_row_agrees_with_the_batch(kind):
    X = pd.DataFrame(
        {
            "name": [f"person {letter}{row}" for row, letter in enumerate("abc" * 30)],
            "plan": ["basic", "plus", None] * 30,
            "joined": pd.date_range("2024-01-01", periods=90),
            "shop": [7, 8, 9, 10, 11] * 18,
        }
    )
    y = (X["plan"] == "plus").astype(int)
    with pytest.warns(UserWarning, match="name"):
        fitted = small(kind, categorical_features=["shop"], max_features=1.0).fit(X, y)
    assert fitted.ignored_features_ == ["name"]
    assert fitted.is_categorical_.tolist() == [False, True, False, True]
    assert fitted.feature_names_in_.tolist() == list(X)
    assert_array_equal(fitted.predict(X).round(), y)
    row = X.iloc[1].to_dict()
    assert fitted.predict_one(row) == fitted.predict(X)[1]
    del row["name"]
    assert fitted.predict_one(row) == fitted.predict(X.drop(columns="name"))[1] == fitted.predict(X)[1]
    if is_classifier(fitted):
        assert_array_equal(fitted.predict_proba_one(row), fitted.predict_proba(X)[1])


def test_ignored_columns_do_not_dilute_max_features():
    X, y = noisy()
    plain = pd.DataFrame(X, columns=list("abcd"))
    padded = plain.assign(**{f"id{n}": [f"row {row}" for row in range(len(y))] for n in range(8)})
    forest = small(dtree.RandomForestRegressor, max_features="sqrt")
    with pytest.warns(UserWarning, match="ignored"):
        predicted = forest.fit(padded, y).predict(padded)
    assert_array_equal(predicted, forest.fit(plain, y).predict(plain))


@every_estimator
def test_a_failed_fit_leaves_the_earlier_one_whole(kind):
    X, y = problem_for(kind())
    fitted = small(kind).fit(X, y)
    before = dict(vars(fitted.set_params(monotonic_cst=[1, 0, 0, 0])))
    with pytest.raises(ValueError, match="monotonic_cst"):
        fitted.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), y)
    assert vars(fitted).keys() == before.keys()
    assert all(vars(fitted)[name] is value for name, value in before.items())


def test_a_refit_leaves_nothing_of_the_earlier_one():
    X, y = noisy()
    forest = dtree.RandomForestRegressor(40, oob_score=True, random_state=0)
    assert len(forest.fit(pd.DataFrame(X, columns=list("abcd")), y).estimators_) == 40
    forest.set_params(oob_score=False, n_estimators=2).fit(X[:, :2], y)
    assert not any(hasattr(forest, name) for name in ("feature_names_in_", "oob_score_", "oob_prediction_"))
    assert len(forest.estimators_) == len(forest.feature_importances_) == 2


@every_estimator
def test_rows_of_weight_zero_change_nothing(kind):
    X, y = problem_for(kind())
    weights = np.random.default_rng(0).choice([0, 0.5, 3], len(y))
    kept = weights > 0
    estimator = small(kind, min_samples_leaf=0.02, min_samples_split=0.1)
    if is_classifier(estimator):
        estimator.set_params(class_weight="balanced")
    if hasattr(estimator, "bootstrap") and estimator.bootstrap:
        estimator.set_params(max_samples=0.7)
    expected = numbers(estimator.fit(X[kept], y[kept], weights[kept]), X)
    assert_allclose(numbers(estimator.fit(X, y, weights), X), expected, atol=1e-12)


@every_estimator
@pytest.mark.parametrize("direction", [-1, 1])
def test_a_monotonic_constraint_holds_for_any_row(kind, direction):
    X, y = problem_for(kind())
    fitted = small(kind, monotonic_cst=[0, direction, 0, 0]).fit(X, y)
    low, high = (
        numbers(fitted, X + np.array([0, step, 0, 0])).reshape(len(X), -1)[:, -1] for step in (0, 0.5)
    )
    assert (direction * (high - low)).min() >= -1e-12
    assert (direction * (high - low)).max() > 0


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([["a"], ["b"], ["c"]], [0, 1, 0], "no order"),
        ([[1], [2], [3]], [0, 1, 2], "multiclass"),
        ([[1], [2], [3]], [[0, 1], [1, 0], [1, 1]], "multiple outputs"),
    ],
)
def test_a_monotonic_constraint_without_meaning_is_refused(X, y, cause):
    with pytest.raises(ValueError, match=f"monotonic_cst.*{cause}"):
        dtree.DecisionTreeClassifier(monotonic_cst=[1]).fit(X, y)
