import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dtree
from dtree.export.skeleton import WholeTree
from tests.engine.random_trees import random_shape, random_tree

EXPORTS = {
    "sql": lambda model: dtree.to_sql(model, "t"),
    "onnx": dtree.to_onnx,
    "sklearn": dtree.to_sklearn,
    "excel": lambda model: dtree.to_excel(model, io.BytesIO(), [[1]]),
}
X, Y = [[1], [2], [3], [4]], [1.0, 2.0, 4.0, 9.0]


@given(st.integers(0, 40), st.integers(0, 10**6))
def test_a_skeleton_keeps_just_the_splits_that_matter(n_splits, seed):
    rng = np.random.default_rng(seed)
    whole = WholeTree(random_tree(rng, random_shape(rng, n_splits), [0], [1.0]))
    outcomes, nodes = rng.integers(2, size=n_splits + 1), whole.nodes
    leaves = iter(outcomes)

    def reduced(node):
        if nodes.left[node] < 0:
            return [(node, next(leaves))]
        left, right = reduced(nodes.left[node]), reduced(nodes.right[node])
        agree = len(left) == len(right) == 1 and left[0][1] == right[0][1]
        return [(node, left[0][1])] if agree else [(node, -1), *left, *right]

    skeleton = whole.skeleton(outcomes)
    assert_array_equal(np.c_[skeleton.source, np.where(skeleton.left < 0, skeleton.outcome, -1)], reduced(0))


@pytest.mark.parametrize("export", EXPORTS)
def test_a_weighted_median_is_refused_by_name(export):
    with pytest.raises(ValueError, match="AdaBoostRegressor"):
        EXPORTS[export](dtree.AdaBoostRegressor(n_estimators=2, random_state=0).fit(X, Y))


@pytest.mark.parametrize("export", EXPORTS)
def test_a_loaded_file_is_exported_like_its_estimator(export, tmp_path):
    tree = dtree.DecisionTreeRegressor().fit(X, Y)
    tree.save(tmp_path / "tree")
    assert repr(EXPORTS[export](dtree.load(tmp_path / "tree"))) == repr(EXPORTS[export](tree))
