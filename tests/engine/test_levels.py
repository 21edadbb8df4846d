from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.oracle import (
    CRITERIA,
    Problem,
    assert_every_split_is_optimal,
    assert_summaries_are_right,
    bits_of,
    walk,
)
from tests.engine.problems import fewer, grown_everywhere, problems


@st.composite
def with_levels(draw, problems, most_levels=7):
    """Turns the first column into a category whose codes have nothing to do with its effect."""
    problem = draw(problems)
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_levels = draw(st.integers(2, most_levels))
    X = problem.X.copy()
    places = np.argsort(np.argsort(X[:, 0])) * n_levels // len(X)
    X[:, 0] = np.where(np.isnan(X[:, 0]), np.nan, rng.permutation(n_levels)[places])
    return replace(problem, X=X, categories=(0,))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@fewer(4)
@given(data=st.data())
def test_a_single_tree_finds_the_best_set_of_levels(criterion, data):
    problem = data.draw(with_levels(problems(criterion, st.integers(2, 60), with_limits=False)))
    if criterion == "poisson":  # so that the rule against leaves of zeros never binds
        problem = replace(problem, y=problem.y + 0.1)
    first, *others = grown_everywhere(problem)
    assert_every_split_is_optimal(problem, first)
    assert all(bits_of(other) == bits_of(first) for other in others)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rules", [{}, {"in_ensemble": True}, {"random_cuts": True}, {"max_leaves": 9}])
@fewer(10)
@given(data=st.data())
def test_the_stored_levels_part_the_rows_as_growing_did(criterion, rules, data):
    problem = data.draw(with_levels(problems(criterion, st.integers(2, 200)), most_levels=80)).under(**rules)
    first, *others = grown_everywhere(problem)
    assert_summaries_are_right(problem, first)
    assert all(bits_of(other) == bits_of(first) for other in others)


def test_a_split_lists_only_levels_that_its_node_saw():
    rng = np.random.default_rng(0)
    problem = Problem(rng.integers(20, size=(300, 2)) * 1.0, rng.normal(size=(300, 1)), "squared_error")
    for in_ensemble in (False, True):
        problem = replace(problem, categories=(0, 1)).under(in_ensemble=in_ensemble)
        tree = problem.grow()
        listed = np.split(tree.splits.levels, tree.splits.level_counts.cumsum()[:-1])
        splits = [(node, rows) for node, rows, goes_left in walk(problem, tree) if goes_left is not None]
        for levels, (node, rows) in zip(listed, splits, strict=True):
            assert set(levels) < set(problem.X[rows, tree.splits.column[node]])
            assert (np.diff(levels) > 0).all()


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize("in_ensemble", [False, True])
def test_many_rare_levels_of_noise_lose_to_a_weak_signal(criterion, in_ensemble):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(400, size=2000), rng.integers(2, size=2000)]) * 1.0
    y = 1.0 * (rng.random(2000) < 0.35 + 0.3 * X[:, 1])
    problem = Problem(X, y[:, None], criterion, categories=(0,)).under(max_depth=1, in_ensemble=in_ensemble)
    assert problem.grow().splits.column[0] == 1


@pytest.mark.parametrize("n_classes", [2, 5])
def test_many_rare_levels_that_decide_the_class_still_win(n_classes):
    rng = np.random.default_rng(0)
    levels = np.arange(5000) % 1000
    y = rng.integers(n_classes, size=1000)[levels]
    X = np.column_stack([rng.normal(size=5000), levels])
    tree = Problem(X, y[:, None], "gini", categories=(1,)).grow()
    assert tree.n_leaves == n_classes


@pytest.mark.parametrize("in_ensemble", [False, True])
def test_rare_levels_of_noise_lose_in_a_small_table_too(in_ensemble):
    rng = np.random.default_rng(0)
    columns = []
    for _ in range(20):
        X = np.column_stack([rng.integers(25, size=80), rng.integers(2, size=80)]) * 1.0
        y = 1.0 * (rng.random(80) < 0.3 + 0.4 * X[:, 1])
        problem = Problem(X, y[:, None], "gini", categories=(0,)).under(max_depth=1, in_ensemble=in_ensemble)
        columns.append(problem.grow().splits.column[0])
    assert np.mean(columns) >= 0.9


def small_whole_numbers(seed, criterion):
    """Levels whose means often tie."""
    rng = np.random.default_rng(seed)
    X, y = rng.integers(7, size=(150, 3)) * 1.0, rng.integers(4, size=(150, 1)) * 1.0
    return Problem(X, y, criterion, categories=(0, 1))


def assert_same_splits(first, second):
    for one, other in zip(first.splits, second.splits, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("in_ensemble", [False, True])
def test_the_unit_of_the_target_settles_no_tie_between_levels(criterion, in_ensemble):
    for seed in range(20):
        problem = small_whole_numbers(seed, criterion).under(in_ensemble=in_ensemble, min_rows_leaf=2)
        assert_same_splits(problem.grow(), replace(problem, y=problem.y * 3).grow())


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("min_rows_leaf", [1, 3])
def test_the_order_of_the_rows_settles_no_tie_between_levels(criterion, min_rows_leaf):
    for seed in range(20):
        problem = small_whole_numbers(seed, criterion).under(min_rows_leaf=min_rows_leaf)
        backwards = replace(problem, X=problem.X[::-1].copy(), y=problem.y[::-1].copy())
        assert_same_splits(problem.grow(), backwards.grow())
