import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import dtree


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    "model",
    [
        dtree.DecisionTreeClassifier(max_depth=3),
        dtree.RandomForestClassifier(10, random_state=0),
        dtree.GradientBoostingRegressor(n_estimators=10, random_state=0),
        dtree.AdaBoostRegressor(n_estimators=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_sparse_rows_are_explained_as_their_dense_form_is(model, kind):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(300, 12)) * (rng.random((300, 12)) < 0.2)
    X, y = kind(dense), (dense[:, 0] + dense[:, 1] + rng.normal(size=300) / 9 > 0) * 1
    model.fit(X, y)
    assert dtree.report(model, X, y).html == dtree.report(model, dense, y).html
    assert dtree.explain(model, X[3]) == dtree.explain(model, dense[3])
    oob = isinstance(model, dtree.RandomForestClassifier)
    falls = [dtree.permutation_importance(model, rows, y, oob=oob, random_state=0) for rows in (X, dense)]
    assert_array_equal(falls[0].importances, falls[1].importances)
    if not isinstance(model, dtree.AdaBoostRegressor):
        assert_array_equal(dtree.shap_values(model, X)[1], dtree.shap_values(model, dense)[1])


def test_a_report_on_a_wide_sparse_table_finds_the_leak():
    X = sparse.random_array((600, 20_000), density=2e-3, format="lil", rng=0)
    y = np.arange(600) % 2
    X[:, 777] = y[:, None]
    made = dtree.report(dtree.DecisionTreeClassifier().fit(X[:300], y[:300]), X[300:], y[300:])
    assert [finding.columns for finding in made.findings] == [("feature_777",)]
