import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dtree


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "kind", ["DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"]
)
def test_unseen_finite_values_go_with_the_finite_ones_not_with_infinity(kind, dtype):
    X, y = np.repeat([-np.inf, 1, 2, np.inf], 30).astype(dtype)[:, None], np.repeat([2, 0, 0, 1], 30)
    model = getattr(dtree, f"{kind}Classifier")(random_state=0).fit(X, y)
    largest = np.finfo(dtype).max
    new = np.array([[-np.inf], [-largest], [5], [largest], [np.inf]], dtype)
    assert_array_equal(model.predict(new), [2, 0, 0, 0, 1])
    assert_array_equal(dtree.to_sklearn(model).predict([[-1e30], [1e30]]), [0, 0])
