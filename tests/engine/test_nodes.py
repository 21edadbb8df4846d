import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dtree.engine.decreases import as_shares, impurity_decrease
from dtree.engine.nodes import expand, link
from dtree.engine.tree import LEAF, Impurity
from tests.engine.random_trees import random_shape, random_tree

N_COLUMNS = 5
# Each way of merging: one output or several, and two, few or many classes.
TARGETS = [(1, False), (3, False), (1, True), (2, True), (4, True), (7, True), (60, True)]


def weighted_tree(seed, width, has_classes, family=Impurity.SQUARE):
    rng = np.random.default_rng(seed)
    is_split = random_shape(rng, [0, 1, 5, 200][seed % 4])
    tree = random_tree(rng, is_split, [0] * (N_COLUMNS - 1) + [9], [0.5, 2], width, has_classes)
    weight = rng.pareto(1, tree.n_leaves) + 0.01 if seed % 3 else tree.summaries.weight
    return tree._replace(summaries=tree.summaries._replace(weight=weight), family=family)


def naive_nodes(tree):
    """For each node: its right child, depth, weight, value and gain."""
    summaries, found = tree.summaries, {}
    values = np.zeros((tree.n_leaves, tree.width))
    if summaries.classes is None:
        values[:] = summaries.values.reshape(values.shape)
    else:
        values[np.arange(tree.n_leaves).repeat(summaries.class_counts), summaries.classes] = summaries.values
    leaves = zip(summaries.weight, values, strict=True)

    def spread(weight, value):
        logs = np.log(value, where=value > 0, out=np.zeros_like(value))
        return weight * (value @ (logs if tree.family == Impurity.LOG else value))

    def visit(node, depth):
        if tree.splits.column[node] == LEAF:
            found[node] = (-1, depth, *next(leaves), 0)
            return node + 1
        right = visit(node + 1, depth + 1)
        stop = visit(right, depth + 1)
        sides = [found[child][2:4] for child in (node + 1, right)]
        weight = sum(own for own, _ in sides)
        value = sum(own * mean for own, mean in sides) / weight
        found[node] = (
            right,
            depth,
            weight,
            value,
            sum(spread(*side) for side in sides) - spread(weight, value),
        )
        return stop

    visit(0, 0)
    return map(np.array, zip(*(found[node] for node in range(tree.n_nodes)), strict=True))


@pytest.mark.parametrize("family", [Impurity.SQUARE, Impurity.LOG])
@pytest.mark.parametrize(("width", "has_classes"), TARGETS)
def test_nodes_and_decreases_follow_from_the_leaves(width, has_classes, family):
    for seed in range(12):
        tree = weighted_tree(seed, width, has_classes, family)
        right, depth, weight, value, gain = naive_nodes(tree)
        nodes, is_split = expand(tree), right >= 0
        assert_array_equal([nodes.right, nodes.depth], [right, depth])
        assert_allclose(nodes.weight, weight)
        assert_allclose(nodes.value, value)
        assert_allclose(nodes.gain, gain, atol=1e-13 * weight[0])
        assert_array_equal(expand(tree, with_values=False).gain, nodes.gain)
        assert_array_equal(nodes.threshold[is_split], tree.splits.threshold)
        on_levels = np.isnan(nodes.threshold)
        assert_array_equal((nodes.level_stop - nodes.level_start)[on_levels], tree.splits.level_counts)
        by_column = np.bincount(nodes.column[is_split], gain[is_split], N_COLUMNS)
        assert_allclose(impurity_decrease([tree], N_COLUMNS), by_column / weight[0], atol=1e-13)


@pytest.mark.parametrize("unit", [1e-300, 1e290])
@pytest.mark.parametrize(("width", "has_classes"), TARGETS)
def test_the_unit_of_the_weights_changes_no_decrease(width, has_classes, unit):
    tree = weighted_tree(7, width, has_classes)
    scaled = tree._replace(summaries=tree.summaries._replace(weight=tree.summaries.weight * unit))
    assert_allclose(impurity_decrease([scaled], N_COLUMNS), impurity_decrease([tree], N_COLUMNS))


@pytest.mark.parametrize("width", [2, 3, 11, 60])
def test_a_split_whose_sides_agree_has_no_decrease(width):
    stump = weighted_tree(1, width, True)
    shares = np.tile(as_shares(np.arange(1.0, width + 1)), (2, 1))
    assert not impurity_decrease(
        [stump._replace(summaries=stump.summaries.with_values(shares, True))], 5
    ).any()


def test_scaled_trees_add_up_to_their_scales_unless_they_are_one_leaf():
    trees = [weighted_tree(seed, 2, True) for seed in (2, 3, 4)]
    shares = [as_shares(impurity_decrease([tree], N_COLUMNS)) for tree in trees]
    assert_allclose([each.sum() for each in shares], [1, 1, 0])
    assert_allclose(impurity_decrease(trees, N_COLUMNS, [2, 5, 7]), 2 * shares[0] + 5 * shares[1])


@pytest.mark.parametrize("size", range(9))
def test_nodes_that_form_no_tree_are_refused(size):
    for pattern in range(2**size):
        is_split = (pattern >> np.arange(size) & 1).astype(np.int32)
        owed = np.cumsum([1, *(2 * is_split - 1)])
        if owed[-1] == 0 and owed[:-1].all():
            assert_array_equal(link(is_split - 1)[0] >= 0, is_split)
        else:
            with pytest.raises(ValueError, match="do not form a tree"):
                link(is_split - 1)


def test_counts_of_rows_that_no_table_has_do_not_overflow():
    tree = weighted_tree(2, 2, True)
    tree.summaries.n_rows[:] = 2**31 - 1
    assert (expand(tree).n_rows == 2**31 - 1).all()
