import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr

from dtree import DecisionTreeClassifier, RandomForestClassifier


def gini(p):
    return 1 - (p * p).sum(axis=1)


def bits(p):
    return entr(p).sum(axis=1) / np.log(2)


def problem(n_classes, n_rows=500):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), rng.integers(5, size=n_rows)])
    y = np.digitize(X[:, 0] + X[:, 3] % 2 + rng.normal(size=n_rows), np.linspace(0, 1, n_classes - 1))
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def assert_same_splits(one, other):
    assert_array_equal(one.tree_.feature, other.tree_.feature)
    assert_array_equal(one.tree_.threshold, other.tree_.threshold)
    assert_allclose(one.tree_.value, other.tree_.value)


@pytest.mark.parametrize(("n_rows", "max_depth"), [(500, None), (20_000, 2)])
def test_a_multiple_of_gini_grows_the_gini_tree(n_rows, max_depth):
    X, y = problem(2, n_rows)
    custom = DecisionTreeClassifier(criterion=lambda p: 4 * p[:, 0] * p[:, 1], max_depth=max_depth)
    assert_same_splits(custom.fit(X, y), DecisionTreeClassifier(max_depth=max_depth).fit(X, y))


@pytest.mark.parametrize(("function", "name"), [(gini, "gini"), (bits, "entropy")])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 5},
        {"min_samples_leaf": 9},
        {"max_leaf_nodes": 12},
        {"ccp_alpha": 0.007},
        {"min_impurity_decrease": 0.004},
        {"splitter": "random", "max_depth": 4, "random_state": 0},
    ],
)
def test_a_function_obeys_every_option_as_the_built_in_does(function, name, weighted, parameters):
    X, y = problem(4)
    weights = np.random.default_rng(1).random(len(y)) if weighted else None
    custom, built_in = (
        DecisionTreeClassifier(criterion=each, **parameters).fit(X, y, weights) for each in (function, name)
    )
    assert_same_splits(custom, built_in)
    assert_allclose(custom.tree_.impurity, built_in.tree_.impurity, atol=1e-12)
    assert_allclose(custom.feature_importances_, built_in.feature_importances_)


@pytest.mark.parametrize(
    ("function", "name", "n_classes"), [(gini, "gini", 2), (gini, "gini", 4), (bits, "entropy", 2)]
)
def test_a_function_splits_levels_as_the_built_in_does(function, name, n_classes):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(7, size=(80, 1)), rng.integers(n_classes, size=80)
        custom, built_in = (
            DecisionTreeClassifier(criterion=each, max_depth=1, categorical_features=[0]).fit(X, y)
            for each in (function, name)
        )
        assert_allclose(custom.predict_proba(X), built_in.predict_proba(X))


def test_a_forest_takes_a_function_on_threads():
    X, y = problem(3, 800)
    custom, built_in = (
        RandomForestClassifier(4, criterion=each, max_depth=4, n_jobs=2, random_state=0).fit(X, y)
        for each in (gini, "gini")
    )
    assert_allclose(custom.predict_proba(X), built_in.predict_proba(X))


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_exception_reaches_the_caller(kind, n_jobs):
    calls = iter(range(60))

    def failing(p):
        if next(calls, None) is None:
            raise ZeroDivisionError("mine")
        return gini(p)

    with pytest.raises(ZeroDivisionError, match="mine"):
        kind(criterion=failing, n_jobs=n_jobs).fit(*problem(2, 20_000))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p: 1 - (p * p).sum(), "axis=1"),
        (lambda p: p, "one impurity per row"),
        (lambda p: None, "one impurity per row"),
        (lambda p: np.where(p.min(axis=1) > 0, gini(p), np.nan), "must be finite"),
    ],
)
def test_a_wrong_answer_is_explained(function, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(criterion=function).fit(*problem(2))


@pytest.mark.parametrize("seed", range(20))
def test_a_function_chooses_its_own_best_set_of_levels_among_many_classes(seed):
    def costly_last_class(p):
        return np.sqrt(p * (1 - p)) @ [1, 1, 1, 8]

    def loss(goes_left):
        sides = [np.bincount(y[side], minlength=4) for side in (goes_left, ~goes_left)]
        return sum(side.sum() * costly_last_class(side / side.sum()) for side in sides)

    rng = np.random.default_rng(seed)
    levels = rng.integers(6, size=200)
    y = np.array([rng.choice(4, p=shares) for shares in rng.dirichlet(np.ones(4), 6)[levels]])
    tree = DecisionTreeClassifier(criterion=costly_last_class, max_depth=1, categorical_features=[0])
    found = loss(tree.fit(levels[:, None], y).apply(levels[:, None]) == 1)
    assert found == pytest.approx(min(loss(chosen >> levels & 1 == 1) for chosen in range(1, 32)))


@pytest.mark.parametrize(("function", "name"), [(gini, "gini"), (bits, "entropy")])
def test_a_function_parts_levels_as_the_built_in_does(function, name):
    X, y = problem(4)
    custom, built_in = (
        DecisionTreeClassifier(criterion=each, max_depth=5, categorical_features=[3]).fit(X, y)
        for each in (function, name)
    )
    assert_same_splits(custom, built_in)
