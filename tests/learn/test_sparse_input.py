import io
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import dtree
from tests.learn.samples import ESTIMATORS, FORESTS, numbers, small

LEARNERS = [
    *map(small, ESTIMATORS),
    *(
        getattr(dtree, family + task)(n_estimators=4, random_state=0)
        for family in ("GradientBoosting", "AdaBoost", "Bagging")
        for task in ("Classifier", "Regressor")
    ),
    dtree.BaggingClassifier(n_estimators=3, max_features=0.5, random_state=0),
    dtree.RandomForestClassifier(5, voting="hard", class_weight="balanced_subsample", random_state=0),
    dtree.DecisionTreeClassifier(criterion=lambda shares: 1 - shares.max(axis=1), max_depth=4),
    dtree.DecisionTreeRegressorCV(cv=3),
]


def table(estimator, n_rows=300, seed=0):
    """Columns from nearly empty to full, with both signs and some missing values."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 30)).round(1) * (rng.random((n_rows, 30)) < np.geomspace(0.005, 1, 30))
    y = X[:, ::3].sum(axis=1) + rng.normal(size=n_rows) / 4
    X[rng.random(X.shape) < 0.01] = np.nan
    return X, np.digitize(y, [-0.5, 0.5]) if is_classifier(estimator) else y


def file_of(estimator):
    estimator.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("estimator", LEARNERS, ids=lambda estimator: type(estimator).__name__)
def test_sparse_input_gives_the_model_and_the_predictions_of_dense_input(estimator, kind):
    (X, y), (unseen, _) = table(estimator), table(estimator, seed=1)
    weights = np.random.default_rng(0).lognormal(size=len(y)) if kind is sparse.csc_array else None
    dense, fitted = clone(estimator).fit(X, y, weights), clone(estimator).fit(kind(X), y, weights)
    assert file_of(fitted) == file_of(dense)
    assert_array_equal(fitted.predict(kind(unseen)), dense.predict(unseen))
    assert_array_equal(numbers(fitted, kind(unseen)), numbers(dense, unseen))
    assert_array_equal(fitted.model_.apply(kind(unseen)), dense.model_.apply(unseen))
    if hasattr(fitted, "staged_predict"):
        assert_array_equal(list(fitted.staged_predict(kind(unseen))), list(dense.staged_predict(unseen)))


@pytest.mark.parametrize("kind", FORESTS)
def test_paths_and_out_of_bag_scores_are_those_of_dense_input(kind):
    forest = small(kind, n_estimators=150, bootstrap=True, oob_score=True, max_depth=6)
    X, y = table(forest)
    dense, fitted = clone(forest).fit(X, y), forest.fit(sparse.csr_array(X), y)
    assert fitted.oob_score_ == dense.oob_score_
    assert (fitted.decision_path(sparse.csr_array(X))[0] != dense.decision_path(X)[0]).nnz == 0


def test_many_rows_many_trees_and_wide_indices_predict_as_dense_rows_do():
    forest = dtree.ExtraTreesRegressor(1100, max_depth=3, random_state=0, n_jobs=2)
    X, y = table(forest, n_rows=5000)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    forest.fit(wide[:100], y[:100])
    assert_array_equal(forest.predict(wide), forest.predict(X))


def test_a_table_of_only_zeros_gives_one_leaf():
    tree = dtree.DecisionTreeRegressor().fit(sparse.csr_array((40, 3)), np.arange(40))
    assert tree.predict(sparse.csr_array((1, 3))).tolist() == [19.5]


def test_memory_follows_the_non_zeros():
    X = sparse.random_array((20_000, 20_000), density=1e-4, format="csr", rng=0)
    forest = dtree.RandomForestClassifier(2, max_depth=20, n_jobs=1)
    tracemalloc.start()
    try:
        forest.fit(X, np.arange(20_000) % 2).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6  # a single byte per entry would be ten times that


def test_what_needs_dense_input_says_so():
    tree = dtree.DecisionTreeRegressor(max_depth=2)
    X, y = table(tree)
    with pytest.raises(TypeError, match="X is sparse"):
        dtree.HistGradientBoostingRegressor().fit(sparse.csr_array(X), y)
