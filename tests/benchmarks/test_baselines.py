import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dtree
from benchmarks.baselines import Forest, NumpySearch, PythonSearch, Tree

each_search = pytest.mark.parametrize("search", [PythonSearch, NumpySearch])
each_task = pytest.mark.parametrize("classify", [True, False])


def make_table(seed, n_rows, classify, n_values=None):
    """With `n_values`, columns and targets repeat, and many splits tie."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] + generator.normal(size=n_rows) / 2
    if n_values:
        X, y = np.floor(X * 2) % n_values, y.round()
    return X, np.unique(np.digitize(y, [-0.5, 0.5]), return_inverse=True)[1] if classify else y


def questions(node):
    """Each node's column and threshold in preorder, and None for a leaf."""
    return [node.split, *(question for child in node.children for question in questions(child))]


@each_search
@each_task
def test_ties_go_to_the_first_column_and_the_lowest_midpoint(search, classify):
    X, y = [[7.0, 0.0, 0.0], [7.0, 1.0, 1.0], [7.0, 3.0, 3.0], [7.0, 4.0, 4.0]], [0, 1, 1, 0]
    tree = Tree().fit(search(X, y, classify))
    assert questions(tree.root) == [(1, 0.5), None, (1, 3.5), None, None]
    assert tree.predict([[7.0, 0.5, 9.0]]) == tree.predict(X[:1])


@each_search
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_floats_are_split_apart(search, dtype):
    low = np.nextafter(dtype(1), dtype(2))
    X = np.array([[low], [np.nextafter(low, dtype(2))]])
    tree = Tree().fit(search(X if search is NumpySearch else X.tolist(), [0, 1], classify=True))
    assert tree.predict(X.tolist()) == [[1, 0], [0, 1]]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(2, 60), st.booleans(), st.sampled_from([None, 2, 5]))
def test_both_searches_grow_the_same_forest(seed, n_rows, classify, n_values):
    X, y = make_table(seed, n_rows, classify, n_values)
    python, numpy = (
        Forest(3, max_features=2, random_state=seed).fit(search(X.tolist(), y.tolist(), classify))
        for search in (PythonSearch, NumpySearch)
    )
    assert [questions(tree.root) for tree in python.trees] == [questions(tree.root) for tree in numpy.trees]
    assert_allclose(python.predict(X), numpy.predict(X), atol=1e-12)


def engine(family, classify, **params):
    return getattr(dtree, family + ("Classifier" if classify else "Regressor"))(n_jobs=1, **params)


def engine_predictions(model, X, classify):
    return model.predict_proba(X) if classify else model.predict(X)[:, None]


@each_search
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 1000), st.integers(2, 400), st.booleans(), st.sampled_from([None, 2, 5]))
def test_a_full_tree_is_the_engines_tree(search, seed, n_rows, classify, n_values):
    X, y = make_table(seed, n_rows, classify, n_values)
    tree = Tree().fit(search(X.tolist(), y.tolist(), classify))
    model = engine("DecisionTree", classify).fit(X, y)
    nodes = zip(model.tree_.feature, model.tree_.threshold, strict=True)
    assert questions(tree.root) == [(column, cut) if column >= 0 else None for column, cut in nodes]
    assert_allclose(tree.predict(X), engine_predictions(model, X, classify), atol=1e-12)


@each_search
@each_task
def test_a_forest_on_the_engines_bootstraps_is_the_engines_forest(search, classify):
    # The engine's forests break ties between columns at random, and only small nodes tie.
    X, y = make_table(0, 2000, classify)
    model = engine("RandomForest", classify, n_estimators=4, max_depth=3, max_features=None, random_state=0)
    samples = [sample.tolist() for sample in model.fit(X, y).estimators_samples_]
    forest = Forest(max_depth=3, max_features=5).fit(search(X.tolist(), y.tolist(), classify), samples)
    X_new, _ = make_table(1, 500, classify)
    assert_allclose(forest.predict(X_new), engine_predictions(model, X_new, classify), atol=1e-9)


@each_search
@each_task
def test_a_default_forest_is_as_close_to_the_engines_as_another_seed_is(search, classify):
    X, y = make_table(0, 200, classify)
    X_new, _ = make_table(1, 500, classify)
    first, second = (
        engine_predictions(engine("RandomForest", classify, random_state=seed).fit(X, y), X_new, classify)
        for seed in (0, 1)
    )
    forest = Forest().fit(search(X.tolist(), y.tolist(), classify))
    assert np.mean((forest.predict(X_new) - first) ** 2) < 1.4 * np.mean((second - first) ** 2)
