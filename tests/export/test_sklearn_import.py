import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from dtree import from_sklearn
from dtree.engine.nodes import expand

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)) * [1, 1e-3, 1e20, 100]
AMOUNT = np.exp(X[:, 0] + X[:, 3] / 100)
LABEL = np.array(list("abcdef"))[np.digitize(AMOUNT, [0.3, 0.6, 1, 2, 4])]
GAPPY = np.where(RNG.random(X.shape) < 0.15, np.nan, X)

CASES = [
    (tree.DecisionTreeClassifier(), GAPPY, LABEL),
    (tree.DecisionTreeClassifier(criterion="entropy", max_depth=3), X, np.c_[AMOUNT > 1, AMOUNT // 3 % 3]),
    (tree.DecisionTreeClassifier(monotonic_cst=[1, 0, 0, -1]), X, AMOUNT > 1),
    (tree.DecisionTreeRegressor(criterion="poisson", max_depth=4), X, AMOUNT),
    (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), X, AMOUNT),
    (tree.DecisionTreeRegressor(ccp_alpha=0.01), GAPPY, np.c_[AMOUNT, -AMOUNT]),
    (tree.DecisionTreeRegressor(), X, np.ones(len(X))),
    (tree.ExtraTreeRegressor(), GAPPY, AMOUNT),
    (ensemble.RandomForestClassifier(5, max_leaf_nodes=30, class_weight="balanced"), GAPPY, LABEL),
    (ensemble.RandomForestRegressor(5), GAPPY, AMOUNT),
    (ensemble.ExtraTreesClassifier(5, min_samples_leaf=3), X, LABEL),
]
every_case = pytest.mark.parametrize(("estimator", "X", "y"), CASES, ids=[repr(case[0]) for case in CASES])


def rows_on_the_edges(model, X):
    """Rows with a value on, and just above, one of the converted thresholds."""
    probes = [X]
    for each in model.trees:
        columns, thresholds = each.splits.column[each.splits.column >= 0], each.splits.threshold
        for column, threshold in list(zip(columns, thresholds, strict=True))[:40]:
            for value in [threshold, np.nextafter(threshold, np.inf)] if np.isfinite(threshold) else []:
                probes.append(np.where(np.arange(X.shape[1]) == column, value, X[:50]))
    return np.vstack(probes)


@every_case
def test_predictions_agree_even_where_float32_rounding_decides(estimator, X, y):
    model = from_sklearn(estimator.set_params(random_state=0).fit(X, y))
    probes = rows_on_the_edges(model, X)
    assert_array_equal(model.predict(probes), estimator.predict(probes))
    if is_classifier(estimator):
        assert_array_equal(np.hstack(model.predict_proba(probes)), np.hstack(estimator.predict_proba(probes)))
    if estimator.max_leaf_nodes is None:
        assert_array_equal(model.apply(probes), estimator.apply(probes).reshape(len(probes), -1))


@every_case
def test_inner_nodes_have_scikit_learns_statistics(estimator, X, y):
    fitted = estimator.set_params(random_state=0).fit(X, y)
    theirs, ours = getattr(fitted, "estimators_", [fitted])[0].tree_, expand(from_sklearn(fitted).trees[0])
    assert_array_equal(np.sort(ours.n_rows), np.sort(theirs.n_node_samples))
    assert_allclose(np.sort(ours.impurity), np.sort(theirs.impurity), atol=1e-9)


def test_a_forests_decision_path_is_scikit_learns():
    forest = ensemble.RandomForestRegressor(4, random_state=0).fit(X, AMOUNT)
    (ours, our_offsets), (theirs, their_offsets) = (
        from_sklearn(forest).decision_path(X),
        forest.decision_path(X),
    )
    assert_array_equal(our_offsets, their_offsets)
    assert_array_equal(ours.toarray(), theirs.toarray())


def test_columns_keep_their_names():
    frame = pd.DataFrame(X, columns=list("wxyz"))
    fitted = tree.DecisionTreeRegressor().fit(frame, AMOUNT)
    assert_array_equal(from_sklearn(fitted).predict(frame[list("zyxw")]), fitted.predict(frame))


@pytest.mark.parametrize(("kind", "y"), [("Regressor", AMOUNT), ("Classifier", AMOUNT > 1)])
def test_the_file_is_under_a_quarter_of_the_pickle(kind, y):
    forest, file = getattr(ensemble, f"RandomForest{kind}")(20, random_state=0).fit(X, y), io.BytesIO()
    from_sklearn(forest).save(file)
    assert len(file.getvalue()) < len(pickle.dumps(forest)) / 4


def test_other_and_unfitted_estimators_are_refused():
    with pytest.raises(TypeError, match="GradientBoostingRegressor"):
        from_sklearn(ensemble.GradientBoostingRegressor())
    with pytest.raises(NotFittedError):
        from_sklearn(ensemble.RandomForestRegressor())


@pytest.mark.parametrize("kind", [tree.DecisionTreeRegressor, ensemble.RandomForestRegressor])
def test_categorical_splits_are_refused_by_name(kind):
    if "categorical_features" not in kind().get_params():
        pytest.skip("needs scikit-learn 1.10")
    with pytest.raises(ValueError, match="categorical_features"):
        from_sklearn(kind(categorical_features=[0]).fit(np.c_[[0, 1, 2]], [0, 1, 0]))
