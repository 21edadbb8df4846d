import io
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor, prune_reduced_error
from tests.learn.messy import as_labels, messy
from tests.learn.samples import noisy


def row_losses(loss, values, y):
    if loss == "squared_error":
        return (values[:, 0] - y) ** 2
    if loss == "error":
        return values.argmax(axis=1) != y
    return ((values - np.eye(3)[y]) ** 2).sum(axis=1)


def subtrees(view, node=0):
    """The leaves of every subtree."""
    yield [node]
    if view.children_left[node] >= 0:
        sides = subtrees(view, view.children_left[node]), subtrees(view, view.children_right[node])
        yield from (left + right for left, right in product(*sides))


@given(st.sampled_from(["brier", "error", "squared_error"]), st.integers(0, 999), st.booleans())
def test_the_result_is_the_smallest_subtree_of_least_loss(loss, seed, weighted):
    X, y = noisy(100, seed=seed)
    kind, y = (
        (DecisionTreeRegressor, y)
        if loss == "squared_error"
        else (DecisionTreeClassifier, np.digitize(y, [0, 1]))
    )
    tree = kind(max_leaf_nodes=8).fit(X[:60], y[:60])
    X, y, weights = X[60:], y[60:], np.arange(40) % 3 if weighted else np.ones(40)
    passes = tree.decision_path(X).toarray()
    outcomes = []
    for leaves in map(np.array, subtrees(tree.tree_)):
        values = tree.tree_.value[leaves[passes[:, leaves].argmax(axis=1)], 0]
        outcomes.append((round(weights @ row_losses(loss, values, y), 9), len(leaves)))
    pruned = prune_reduced_error(tree, X, y, loss=loss, sample_weight=weights)
    reached = weights @ row_losses(loss, pruned.tree_.value[pruned.apply(X), 0], y)
    assert (reached, pruned.get_n_leaves()) == pytest.approx(min(outcomes))


def test_the_given_tree_is_untouched_and_a_loaded_model_prunes_alike():
    (X, y), (X_val, y_val) = messy(), messy(seed=1)
    y, y_val = as_labels(y), as_labels(y_val)
    tree, file = DecisionTreeClassifier().fit(X, y), io.BytesIO()
    n_nodes = tree.tree_.node_count
    tree.save(file)
    pruned = prune_reduced_error(tree, X_val, y_val)
    assert pruned.tree_.node_count < tree.tree_.node_count == n_nodes
    model = prune_reduced_error(dtree.load(io.BytesIO(file.getvalue())), X_val, y_val)
    assert isinstance(model, dtree.Model)
    assert_array_equal(model.predict_proba(X), pruned.predict_proba(X))


def test_validation_rows_may_lack_a_class_or_bring_a_new_one():
    tree = DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "b", "c"])
    for loss in "brier", "error":
        pruned = prune_reduced_error(tree, [[2], [3], [3], [2]], ["b", "c", "c", "new"], loss=loss)
        assert pruned.predict([[2], [3]]).tolist() == ["b", "c"]


def test_sparse_rows_prune_as_dense_ones_do():
    X, y = noisy()
    X = X.clip(0)
    tree = DecisionTreeRegressor().fit(X[:100], y[:100])
    dense, sparse = (prune_reduced_error(tree, form(X[100:]), y[100:]) for form in (np.array, csr_array))
    assert_array_equal(sparse.predict(X), dense.predict(X))


def test_every_output_counts():
    X = np.arange(4.0)[:, None]
    tree = DecisionTreeClassifier().fit(X, [[0, 0], [0, 1], [1, 2], [1, 0]])
    assert prune_reduced_error(tree, X, [[0, 0], [0, 1], [1, 0], [1, 2]]).get_n_leaves() == 3


def test_what_cannot_be_pruned_is_refused():
    X, y = noisy()
    tree = DecisionTreeClassifier().fit(X, (y > 1) * 1)
    with pytest.raises(ValueError, match="single tree"):
        prune_reduced_error(dtree.RandomForestRegressor(1).fit(X, y), X, y)
    with pytest.raises(ValueError, match="'loss' parameter"):
        prune_reduced_error(tree, X, y > 1, loss="squared_error")
    with pytest.raises(ValueError, match="none of the model's classes"):
        prune_reduced_error(tree, X, np.where(y > 1, "1", "0"))
    with pytest.raises(ValueError, match="2 outputs"):
        prune_reduced_error(tree, X, X[:, :2] > 0)
    with pytest.raises(ValueError, match="not fitted"):
        prune_reduced_error(DecisionTreeClassifier(), X, y)
