import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as peer

import dtree
from dtree.engine.decreases import impurity_decrease
from dtree.engine.nodes import expand
from dtree.engine.pruning import prune, pruning_path
from dtree.engine.tree import LEAF

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def problem(criterion, seed, tied):
    """Few values make ties and splits that gain nothing; weights that are not whole prevent them."""
    rng = np.random.default_rng(seed)
    X = rng.integers(3 if tied else 1000, size=(90, 4)).astype(float)
    y = rng.integers(1, 4, size=90) if tied or criterion in CRITERIA[:2] else rng.random(90) + X[:, 0] / 999
    name = "DecisionTreeClassifier" if criterion in CRITERIA[:2] else "DecisionTreeRegressor"
    return name, (X, y, None if tied else rng.random(90) + 0.5)


def same_tree(criterion, seed, tied):
    name, data = problem(criterion, seed, tied)
    theirs = getattr(peer, name)(criterion=criterion, random_state=0, max_depth=6).fit(*data)
    return theirs, dtree.from_sklearn(theirs), data


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(3))
def test_the_path_is_scikit_learns_on_the_same_tree(criterion, seed):
    theirs, model, data = same_tree(criterion, seed, tied=False)
    expected = theirs.cost_complexity_pruning_path(*data)
    alphas, impurities = pruning_path(model.trees[0])
    # Splits that gain nothing go in one step or in several, as rounding has it.
    ours, theirs = alphas > 1e-13, expected.ccp_alphas > 1e-13
    assert_allclose(alphas[ours], expected.ccp_alphas[theirs], atol=1e-13)
    assert_allclose(impurities[ours], expected.impurities[theirs], atol=1e-12)
    assert (alphas[0], impurities[0]) == pytest.approx((0, expected.impurities[0]))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("tied", [False, True])
def test_every_alpha_between_steps_leaves_scikit_learns_subtree(criterion, tied):
    theirs, model, data = same_tree(criterion, 0, tied)
    steps = np.unique(theirs.cost_complexity_pruning_path(*data).ccp_alphas.round(12))
    assert_allclose(np.unique(pruning_path(model.trees[0])[0].round(12)), steps, atol=2e-12)
    for alpha in [0, 1e-11, *(steps[1:] + steps[:-1]) / 2, 2 * steps[-1]]:
        expected = theirs.set_params(ccp_alpha=alpha).fit(*data).tree_
        nodes = expand(prune(model.trees[0], alpha))
        assert_array_equal(nodes.left, expected.children_left)
        assert_array_equal(nodes.n_rows, expected.n_node_samples)
        assert_allclose(nodes.value, expected.value[:, 0])
        assert_allclose(nodes.impurity, expected.impurity, atol=1e-12)


def least_cost(nodes, alpha, node=0):
    own = nodes.weight[node] / nodes.weight[0] * nodes.impurity[node] + alpha
    if nodes.column[node] == LEAF:
        return own
    return min(own, least_cost(nodes, alpha, nodes.left[node]) + least_cost(nodes, alpha, nodes.right[node]))


@given(st.sampled_from(CRITERIA), st.integers(0, 999), st.booleans(), st.floats(0, 1))
def test_pruning_at_a_step_of_the_path_takes_that_step_and_is_optimal(criterion, seed, tied, where):
    name, data = problem(criterion, seed, tied)
    (tree,) = getattr(dtree, name)(criterion=criterion).fit(*data).model_.trees
    alphas, impurities = pruning_path(tree)
    alpha = alphas[int(where * (len(alphas) - 1))]
    pruned = prune(tree, alpha)
    impurity = pruning_path(pruned)[1][0]
    assert impurity == pytest.approx(impurities[alphas <= alpha][-1], abs=1e-12)
    assert impurity + alpha * pruned.n_leaves == pytest.approx(least_cost(expand(tree), alpha), abs=1e-12)


def test_a_split_that_gains_nothing_stays_at_zero_and_goes_at_any_alpha():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 3, [0, 1, 1, 0] * 3
    leaves = [
        dtree.DecisionTreeClassifier(max_depth=1, ccp_alpha=alpha).fit(X, y).get_n_leaves()
        for alpha in (0, 1e-300)
    ]
    assert leaves == [2, 1]
    assert dtree.DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas.tolist() == [0, 1 / 6]


@pytest.mark.parametrize("seed", range(20))
def test_tied_classes_stay_tied_in_a_pruned_leaf(seed):
    X = np.random.default_rng(seed).integers(9, size=(98, 2))
    stump = dtree.DecisionTreeClassifier(ccp_alpha=1).fit(X, np.arange(98) % 2)
    assert stump.predict_proba(X[:1]).tolist() == [[0.5, 0.5]]


def test_pruning_keeps_levels_and_missing_values_on_their_way():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((400, 3)) < 0.1, np.nan, rng.integers(7, size=(400, 3)))
    y = np.nan_to_num(X[:, 0] % 2 + X[:, 1] % 3, nan=5) + rng.normal(size=400)
    tree = dtree.DecisionTreeRegressor(ccp_alpha=0.01, categorical_features=[0, 1]).fit(X, y)
    leaves = tree.apply(X)
    means = np.bincount(leaves, y)[leaves] / np.bincount(leaves)[leaves]
    assert 4 < tree.get_n_leaves() < 60
    assert_allclose(tree.predict(X), means)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_decrease_in_impurity_is_scikit_learns(criterion):
    theirs, model, _ = same_tree(criterion, 0, tied=False)
    assert_allclose(impurity_decrease(model.trees, 4), theirs.tree_.compute_feature_importances(False))
