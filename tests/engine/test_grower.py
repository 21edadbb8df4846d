import heapq
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dtree.engine.nodes import expand
from tests.engine.oracle import CRITERIA, Problem, assert_summaries_are_right, bits_of, walk
from tests.engine.problems import fewer, grown_everywhere, make_problem, problems

MIXED = ["continuous", "tied", "few values", "mostly zero"]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rules", [{}, {"columns_tried": 2}, {"random_cuts": True}, {"max_leaves": 50}])
def test_threads_change_no_bit_of_a_tree(criterion, rules):
    problem = make_problem(0, 9000, criterion, MIXED * 3, "real", missing=0.02).under(max_depth=9, **rules)
    problem = replace(problem, X=np.column_stack([problem.X, np.arange(9000) % 40]), categories=(12,))
    assert bits_of(problem.grow(7, n_threads=1)) == bits_of(problem.grow(7, n_threads=5))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("max_leaves", [2, 3, 17])
def test_best_first_takes_the_splits_of_the_full_tree_by_gain(criterion, max_leaves):
    problem = make_problem(3, 300, criterion, MIXED, "real", missing=0.05)
    full = expand(problem.grow())
    frontier, taken = [(-full.gain[0], 0)], []
    while len(taken) < max_leaves - 1:
        _, node = heapq.heappop(frontier)
        taken.append(node)
        for child in (full.left[node], full.right[node]):
            if full.left[child] >= 0:
                heapq.heappush(frontier, (-full.gain[child], child))
    tree = problem.under(max_leaves=max_leaves).grow()
    assert tree.splits.threshold.tolist() == full.threshold[sorted(taken)].tolist()
    assert_summaries_are_right(problem, tree)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_best_first_without_a_binding_limit_is_depth_first(criterion):
    problem = make_problem(1, 300, criterion, MIXED, missing=0.05).under(columns_tried=2)
    assert bits_of(problem.under(max_leaves=10**6).grow()) == bits_of(problem.grow())


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weights", ["none", "real"])
def test_min_impurity_decrease_is_in_the_users_units(criterion, weights):
    problem = make_problem(3, 200, criterion, MIXED, weights, outputs=2)
    stump = expand(problem.under(max_depth=1).grow())
    decrease = stump.gain[0] / stump.weight[0]
    assert problem.under(min_impurity_decrease=decrease * 0.999).grow().n_leaves > 1
    assert problem.under(min_impurity_decrease=decrease * 1.001).grow().n_leaves == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@fewer(5)
@given(data=st.data())
def test_whole_weights_equal_repeated_rows(criterion, data):
    problem = data.draw(problems(criterion, st.integers(2, 150), with_limits=False))
    counts = np.append(np.random.default_rng(0).integers(4, size=len(problem.X) - 1), 1)
    rows = np.repeat(np.arange(len(counts)), counts)
    problem = replace(problem, y=np.where(counts[:, None] > 0, problem.y, 0))
    weighted = replace(problem, weights=counts * 1.0).grow()
    repeated = replace(problem, X=problem.X[rows], y=problem.y[rows], weights=None).grow()
    assert weighted.splits.threshold.tolist() == repeated.splits.threshold.tolist()
    assert_allclose(weighted.summaries.values, repeated.summaries.values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rules", [{}, {"random_cuts": True}, {"max_leaves": 12}])
@fewer(10)
@given(data=st.data(), direction=st.sampled_from([-1, 1]))
def test_every_leaf_left_of_a_monotonic_split_is_on_its_side_of_those_right(
    criterion, rules, data, direction
):
    problem = data.draw(problems(criterion, st.integers(2, 300)))
    y = np.minimum(problem.y[:, :1], 1) if criterion in ("gini", "entropy") else problem.y[:, :1]
    directions = np.zeros(problem.X.shape[1], np.int8)
    directions[0] = direction
    problem = replace(problem, y=y).under(monotonic=directions, **rules)
    tree, *others = grown_everywhere(problem)
    assert all(bits_of(other) == bits_of(tree) for other in others)
    nodes = expand(tree)
    lowest, highest = direction * nodes.value[:, -1], direction * nodes.value[:, -1]
    for node in np.flatnonzero(nodes.left >= 0)[::-1]:
        children = [nodes.left[node], nodes.right[node]]
        lowest[node], highest[node] = lowest[children].min(), highest[children].max()
        assert nodes.column[node] != 0 or highest[children[0]] <= lowest[children[1]]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_monotonic_constraint_rules_out_only_the_wrong_direction(criterion):
    x = np.arange(300.0)
    y = 1.0 * ((x < 200) | (x >= 280)) + (criterion == "poisson")
    problem = Problem(x[:, None], y[:, None], criterion).under(max_depth=1)
    assert problem.under(monotonic=np.array([-1], np.int8)).grow().splits.threshold[0] == 199.5
    if criterion != "absolute_error":  # no rising cut moves a median here
        assert problem.under(monotonic=np.array([1], np.int8)).grow().splits.threshold[0] == 279.5


def test_only_the_listed_columns_are_split_on():
    problem = make_problem(0, 200, "gini", MIXED).under(columns=np.array([1, 3], np.int32), columns_tried=1)
    assert set(problem.grow().splits.column) == {-1, 1, 3}


@pytest.mark.parametrize("rules", [{"columns_tried": 1}, {"columns_tried": 2}, {"in_ensemble": True}])
def test_equal_columns_are_drawn_equally_often(rules):
    x = np.arange(20.0)
    problem = Problem(np.column_stack([x, x, x]), (x > 9)[:, None], "gini").under(**rules)
    assert np.bincount([problem.grow(seed).splits.column[0] for seed in range(300)]).min() > 70


def test_constant_columns_never_stop_a_tree_from_growing():
    X = np.zeros((50, 30))
    X[:, 17] = np.arange(50)
    problem = Problem(X, np.arange(50.0)[:, None], "squared_error").under(columns_tried=1)
    assert all(len(rows) == 1 for _, rows, goes_left in walk(problem, problem.grow()) if goes_left is None)
