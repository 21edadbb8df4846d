from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtree.engine.job import Strategy
from dtree.engine.nodes import expand
from tests.engine.oracle import (
    CRITERIA,
    Problem,
    assert_every_split_is_optimal,
    assert_summaries_are_right,
    bits_of,
    shape_of,
    walk,
)
from tests.engine.problems import COLUMNS, fewer, grown_everywhere, make_problem, problems

SCREENED = [criterion for criterion in CRITERIA if criterion != "absolute_error"]


@pytest.mark.parametrize("criterion", CRITERIA)
@fewer(3)
@given(data=st.data())
def test_every_strategy_and_instruction_set_finds_the_optimal_splits(criterion, data):
    problem = data.draw(problems(criterion, st.integers(1, 70)))
    first, *others = grown_everywhere(problem)
    assert_every_split_is_optimal(problem, first)
    assert_summaries_are_right(problem, first)
    assert all(bits_of(other) == bits_of(first) for other in others)


@pytest.mark.parametrize("criterion", SCREENED)
@fewer(3)
@given(data=st.data())
def test_screens_of_large_nodes_never_lose_the_best_cut(criterion, data):
    problem = data.draw(problems(criterion, st.integers(100, 4000)))
    first, *others = grown_everywhere(problem)
    assert all(bits_of(other) == bits_of(first) for other in others)


@pytest.mark.parametrize("criterion", SCREENED)
@pytest.mark.parametrize("weights", ["none", "heavy-tailed"])
def test_screens_hold_across_batches_and_in_the_row_major_copy(criterion, weights):
    columns = ["continuous"] * 7 + ["tied", "mostly zero", "few values"]
    problem = make_problem(1, 70_000, criterion, columns, weights, missing=0.01).under(max_depth=8)
    assert bits_of(problem.grow()) == bits_of(problem.under(strategy=Strategy.SORT).grow())


@pytest.mark.parametrize("criterion", SCREENED)
@pytest.mark.parametrize("missing", [0, 0.1, 0.8])
@pytest.mark.parametrize(("weights", "outputs"), [("none", 1), ("whole", 1), ("real", 1), ("none", 6)])
def test_every_strategy_breaks_ties_among_drawn_columns_alike(criterion, missing, weights, outputs):
    problem = make_problem(
        5, 300, criterion, [*COLUMNS] * 4, weights, missing, outputs, classes=2 + outputs % 2
    )
    for rules in ({"in_ensemble": True}, {"columns_tried": 9}, {"in_ensemble": True, "columns_tried": 3}):
        first, *others = grown_everywhere(problem.under(**rules))
        assert all(bits_of(other) == bits_of(first) for other in others)


def test_the_median_is_found_where_it_leaps_over_many_light_rows():
    place = np.arange(240)
    is_heavy = place % 2 == 0
    y = np.where(is_heavy, 1000.0 * (-1) ** (place // 2) + place, np.sin(place))
    problem = Problem(place[:, None] * 1.0, y[:, None], "absolute_error", np.where(is_heavy, 1000.0, 1.0))
    problem = problem.under(max_depth=3)
    assert_every_split_is_optimal(problem, problem.grow())


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_wide_table_is_searched_in_batches_without_loss(criterion):
    problem = make_problem(2, 12, criterion, ["continuous", "few values"] * 300, missing=0.05).under(
        max_depth=1
    )
    assert_every_split_is_optimal(problem, problem.grow())


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_rows", [8, 400])
def test_ties_go_to_the_first_column_and_the_lowest_threshold(criterion, n_rows):
    x = np.arange(n_rows, dtype=float)
    ends_differ = 1.0 * ((x < n_rows / 4) | (x >= 3 * n_rows / 4)) + (criterion == "poisson")
    for tree in grown_everywhere(Problem(np.column_stack([x, -x, x]), ends_differ[:, None], criterion)):
        assert (tree.splits.column[0], tree.splits.threshold[0]) == (0, n_rows / 4 - 0.5)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@fewer(4)
@given(data=st.data(), scale=st.sampled_from([2.0**-900, 2.0**900, 3.0, 1000.0]))
def test_an_exact_scaling_or_shift_of_the_target_changes_no_split(criterion, data, scale):
    problem = data.draw(problems(criterion, st.integers(2, 300)))
    problem = replace(problem, y=np.round(problem.y * 8) / 8)
    expected = shape_of(problem.grow())
    assert shape_of(replace(problem, y=problem.y * scale).grow()) == expected
    if criterion != "poisson":
        assert shape_of(replace(problem, y=problem.y + 2.0**40).grow()) == expected


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-1000, 0), (2.0**1000, 0), (1, 2.0**45)])
def test_an_exact_scaling_or_shift_of_a_column_parts_the_same_rows(random_cuts, scale, shift):
    problem = make_problem(3, 300, "gini", ["tied", "few values"], missing=0.1).under(random_cuts=random_cuts)
    moved = replace(problem, X=problem.X * scale + shift)
    parts, moved_parts = ([rows.tolist() for _, rows, _ in walk(p, p.grow())] for p in (problem, moved))
    assert parts == moved_parts


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("scale", [2.0**-1074, 2.0**-1000, 0.1, 2.0**900])
def test_scaling_the_weights_changes_no_split(criterion, scale):
    problem = make_problem(4, 200, criterion, ["tied", "continuous"], "whole")
    assert shape_of(replace(problem, weights=problem.weights * scale).grow()) == shape_of(problem.grow())


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (1.0, 2.0, 1.5),
        (1.0 + 2.0**-52, 1.0 + 2.0**-51, 1.0 + 2.0**-52),
        (1.5e308, 1.7e308, 1.6e308),
        (0.0, 5e-324, 0.0),
        (3.0, np.inf, np.finfo(float).max),
        (-np.inf, 3.0, -np.inf),
        (-np.inf, np.inf, -np.inf),
    ],
)
def test_a_threshold_is_the_midpoint_unless_that_rounds_up(low, high, threshold):
    tree = Problem(np.array([[low], [high]]), np.array([[0], [1]]), "gini").grow()
    assert tree.splits.threshold[0] == threshold


@fewer(2)
@given(problem=problems("squared_error", st.integers(2, 100)))
def test_where_a_node_saw_no_missing_value_it_follows_the_heavier_child(problem):
    tree = problem.grow()
    nodes = expand(tree)
    for node, rows, goes_left in walk(problem, tree):
        if goes_left is not None and not np.isnan(problem.X[rows, nodes.column[node]]).any():
            left, right = nodes.weight[[nodes.left[node], nodes.right[node]]]
            assert left >= right if nodes.missing_left[node] else left <= right * (1 + 1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@fewer(5)
@given(data=st.data())
def test_random_cuts_keep_to_the_limits_and_summarise_their_rows(criterion, data):
    problem = data.draw(problems(criterion, st.integers(1, 100))).under(random_cuts=True)
    tree = problem.grow(seed=data.draw(st.integers(0, 2**64 - 1)))
    assert_summaries_are_right(problem, tree)
    assert len({tuple(bits_of(other)) for other in grown_everywhere(problem)}) == 1
    for _, rows, goes_left in walk(problem, tree):
        assert goes_left is None or problem.allows(rows[goes_left], rows[~goes_left])


@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_grid_of_a_long_column_parts_the_rows_as_a_search_does(missing):
    problem = make_problem(6, 20_000, "squared_error", ["continuous"] * 3, missing=missing).under(
        random_cuts=True
    )
    X = np.round(problem.X * 2**16)
    X[:2] = [[-np.inf], [np.inf]]
    with_grid, too_narrow_for_one = (replace(problem, X=X + shift).grow() for shift in (0, 2.0**52 + 2.0**51))
    assert np.array_equal(with_grid.splits.column, too_narrow_for_one.splits.column)
    assert np.array_equal(with_grid.summaries.values, too_narrow_for_one.summaries.values)


def test_a_random_threshold_is_uniform_in_the_values_not_the_ranks():
    problem = Problem(np.array([[0.0], [1], [2], [100]]), np.arange(4.0)[:, None], "squared_error")
    roots = [problem.under(random_cuts=True).grow(seed).splits.threshold[0] for seed in range(400)]
    assert np.histogram(roots, 4, (0, 100))[0].min() > 70
