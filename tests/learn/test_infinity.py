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


def test_the_split_below_infinity_is_put_into_words():
    X, y = np.repeat([0, 1, np.inf], [4, 3, 2])[:, None], np.repeat(["a", "b", "c"], [4, 3, 2])
    tree, named = dtree.DecisionTreeClassifier().fit(X, y), {"feature_names": ["x"]}
    expected = {
        dtree.export_text(tree, **named): ["x < inf", "x is inf"],
        dtree.export_text(tree, decimals=2, **named): ["x < inf", "x is inf"],
        str(dtree.rules(tree, **named)): ["0.5 < x < inf", "x is inf"],
        dtree.explain(tree, [np.inf]): ["feature_0 is inf."],
        dtree.export_graphviz(tree): ["&lt; inf", "is inf"],
        tree._repr_mimebundle_()["text/html"]: [">&lt; inf<", ">inf<"],
        " ".join(dtree.candidate_splits(X, y)["split"]): ["<= 0.5 < inf"],
    }
    for text, phrases in expected.items():
        assert [phrase for phrase in phrases if phrase not in text] == []
        assert "1797" not in text.replace(".", "")
