from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dtree.engine import simd
from dtree.engine.nodes import expand
from dtree.engine.shapley import ShapleySum
from dtree.table import Table
from tests.engine.random_trees import AWKWARD, random_rows, random_shape, random_tree

N_LEVELS = [0, 0, 5, 0, 70]


def shapley_of_sum(trees, table, outputs, n_jobs):
    return ShapleySum(trees, table.n_columns).values(table, outputs, n_jobs)


def expectation(tree, nodes, X, known, node=0):
    """Rows by outputs: the mean prediction, when only the `known` columns follow the row."""
    left, right, column = nodes.left[node], nodes.right[node], nodes.column[node]
    if left < 0:
        return np.tile(nodes.value[node], (len(X), 1))
    values, missing_left = X[:, [column]], nodes.missing_left[node]
    if column not in known:
        leaves = np.where(nodes.left < 0, nodes.weight, 0)
        stop = right
        while nodes.right[stop] >= 0:
            stop = nodes.right[stop]
        share = leaves[left:right].sum() / leaves[left : stop + 1].sum()
    elif np.isnan(nodes.threshold[node]):
        share = (
            np.isin(values, tree.splits.levels[nodes.level_start[node] : nodes.level_stop[node]])
            != missing_left
        )
    else:
        share = np.where(np.isnan(values), missing_left, values <= nodes.threshold[node])
    on_left, on_right = (expectation(tree, nodes, X, known, child) for child in (left, right))
    return share * on_left + (1 - share) * on_right


def brute_force(tree, X):
    n_columns, nodes = X.shape[1], expand(tree)
    subsets = [
        frozenset(each) for size in range(n_columns + 1) for each in combinations(range(n_columns), size)
    ]
    worth = {known: expectation(tree, nodes, X, known) for known in subsets}
    values = np.zeros((*X.shape, tree.width))
    for known in subsets:
        for column in set(range(n_columns)) - known:
            gain = worth[known | {column}] - worth[known]
            values[:, column] += gain / (n_columns * comb(n_columns - 1, len(known)))
    return worth[frozenset()][0], values


def on_each_instruction_set(call):
    before = simd.active()
    try:
        return [simd.use(name) or call() for name in simd.AVAILABLE]
    finally:
        simd.use(before)


@given(
    st.integers(0, 2**32),
    st.integers(0, 14),
    st.sampled_from([1, 17, 70]),
    st.sampled_from([(1, False), (2, False), (2, True), (7, True)]),
    st.booleans(),
)
def test_values_equal_the_definition_on_every_instruction_set(seed, n_splits, n_rows, leaves, every_node):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_shape(rng, n_splits), N_LEVELS, AWKWARD, *leaves, every_node)
    X = random_rows(rng, n_rows, N_LEVELS, AWKWARD)
    expected_base, expected = brute_force(tree, X)
    results = on_each_instruction_set(lambda: shapley_of_sum([tree], Table(n_rows, X), range(tree.width), 1))
    for base, values in results:
        assert_allclose(base, expected_base, atol=1e-13)
        assert_allclose(values, expected, atol=1e-13)
        assert_array_equal(values, results[0][1])


@pytest.mark.parametrize("n_rows", [33, 1100])
def test_threads_and_neighbouring_rows_change_no_bit(n_rows):
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, random_shape(rng, 900), N_LEVELS, AWKWARD) for _ in range(12)]
    X = random_rows(rng, n_rows, N_LEVELS, AWKWARD)
    _, alone = shapley_of_sum(trees, Table(n_rows, X), range(1), 1)
    assert_array_equal(shapley_of_sum(trees, Table(n_rows, list(X.T)), range(1), 3)[1], alone)
    assert_array_equal(shapley_of_sum(trees, Table(1, X[-1:]), range(1), 1)[1], alone[-1:])
