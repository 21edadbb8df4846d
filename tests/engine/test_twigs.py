"""Twigs are searched without the criterion. Sorting leaves everything to it, and must give the same bits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csc_array

from dtree.engine.grow import grow_trees
from dtree.engine.job import UNLIMITED, Rules, Strategy, Targets
from dtree.engine.ranks import presort
from dtree.engine.sampling import Bootstrap
from tests.engine.oracle import Problem, bits_of
from tests.engine.problems import COLUMNS, make_problem, on_each_instruction_set


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


TARGETS = {
    "two classes": lambda rng, n: rng.random(n) < pick(rng, 0.1, 0.5),
    "many classes": lambda rng, n: rng.integers(pick(rng, 3, 4, 9, 100), size=n),
    "continuous": lambda rng, n: rng.normal(size=n) ** pick(rng, 1, 9),
    "tied": lambda rng, n: rng.integers(pick(rng, 2, 3, 6), size=n) * pick(rng, 1, 0.1),
    # From the width of a grade to below that of a tie.
    "nearly tied": lambda rng, n: rng.integers(3, size=n) + rng.normal(size=n) * 2.0 ** -rng.integers(14, 50),
    "shifted": lambda rng, n: rng.integers(5, size=n) + 2.0 ** rng.integers(30, 54),
    "tiny or huge": lambda rng, n: rng.integers(-3, 4, size=n) * pick(rng, 5e-324, 1e-300, 1e150, 5e307),
    "of every size": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.choice([-300, -210, -209, 0, 1], n),
}
WEIGHTS = (
    lambda rng, n: None,
    lambda rng, n: np.append(rng.poisson(1, n - 1), 1.0),
    lambda rng, n: rng.integers(1, pick(rng, 4, 12, 40, 130), size=n) * 1.0,
    # One heavy row brings a node to either side of 42, where estimates stop being exact, or of 255.
    lambda rng, n: np.where(rng.random(n) < 0.15, pick(rng, 38, 250) + rng.integers(-3, 5, size=n), 1.0),
)


def draw_table(rng, n_rows, has_levels):
    kinds = rng.choice(list(COLUMNS), pick(rng, 1, 3, 8, 20, 70))
    X = np.column_stack([COLUMNS[kind](rng, n_rows) for kind in kinds])
    X[:, rng.random(len(kinds)) < pick(rng, 0, 0, 0.8)] = 1
    X[:, -1] = pick(rng, X[:, -1], X[:, 0], -X[:, 0])
    categories = np.flatnonzero(rng.random(len(kinds)) < 0.4 * has_levels)
    for column in categories:  # from 33 levels, or 11 thin ones, a column has a handicap
        X[:, column] = rng.integers(pick(rng, 2, 5, 14, 60), size=n_rows)
    X[rng.random(X.shape) < rng.choice(pick(rng, [0], [0, 0.2], [0.1, 0.7]), len(kinds))] = np.nan
    return X, tuple(categories)


def draw_problem(rng, targets, table):
    n_rows = pick(rng, 3, 5, 9, 17, 40, 70, 140, 300)
    X, categories = draw_table(rng, n_rows, table == "levels")
    if table == "sparse":
        X = csc_array(np.where(rng.random(X.shape) < rng.choice([0.03, 0.1, 0.1, 0.6], X.shape[1]), X, 0))
    y = TARGETS[targets](rng, n_rows)[:, None] * 1.0
    criterion = "gini" if "classes" in targets else "squared_error"
    return Problem(X, y, criterion, pick(rng, *WEIGHTS)(rng, n_rows), categories=categories).under(
        columns_tried=pick(rng, 1, 2, 5, 17, UNLIMITED, UNLIMITED),
        in_ensemble=pick(rng, False, True),
        random_cuts=pick(rng, False, False, True),
        min_rows_leaf=pick(rng, 1, 1, 1, 1, 2, 5),
        max_leaves=pick(rng, UNLIMITED, UNLIMITED, UNLIMITED, n_rows // 2 + 1),
        min_impurity_decrease=pick(rng, 0, 0, 0, 0.3 / n_rows),
    )


def assert_grows_as_by_sorting(problem, seed=0, n_threads=1):
    expected = bits_of(problem.under(strategy=Strategy.SORT).grow(seed))
    for name, tree in on_each_instruction_set(lambda: problem.grow(seed, n_threads)).items():
        assert bits_of(tree) == expected, f"seed {seed} on {name}"


@pytest.mark.parametrize("table", ["numbers", "levels", "sparse"])
@pytest.mark.parametrize("targets", TARGETS)
def test_twigs_have_the_splits_of_sorting(targets, table):
    for seed in range(40):
        rng = np.random.default_rng([seed, *(targets + table).encode()])
        assert_grows_as_by_sorting(draw_problem(rng, targets, table), seed)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("rules", [{}, {"random_cuts": True}, {"min_rows_leaf": 2}, {"columns_tried": 300}])
@pytest.mark.parametrize("n_rows", [6, 70])
def test_a_twig_has_room_for_every_trial_of_a_wide_table_with_gaps(criterion, rules, n_rows):
    problem = make_problem(1, n_rows, criterion, ["continuous"] * 600, missing=0.4)
    assert_grows_as_by_sorting(problem.under(**rules))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("rules", [{}, {"columns_tried": 4}, {"random_cuts": True}])
def test_a_twig_does_not_depend_on_what_its_thread_grew_before(criterion, rules):
    problem = make_problem(2, 3000, criterion, [*COLUMNS] * 8, "whole", missing=0.02)
    assert_grows_as_by_sorting(problem.under(**rules), n_threads=3)


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize("has_levels", [False, True])
def test_a_forests_tree_does_not_depend_on_the_trees_before_it(random_cuts, has_levels):
    problem = make_problem(3, 200, "squared_error", [*COLUMNS] * 3, missing=0.05)
    X = np.column_stack([problem.X, np.arange(200) % 40])
    ranks = presort(X, np.int32([0] * 15 + [40 * has_levels]), 1)
    targets, sample_of = Targets.of_values(problem.y, "squared_error"), Bootstrap(200, None, 200).sample
    rules = Rules(columns_tried=3, in_ensemble=True, random_cuts=random_cuts)
    for seed, tree in enumerate(grow_trees(ranks, targets, rules, range(6), sample_of, 1)):
        [alone] = grow_trees(ranks, targets, replace(rules, strategy=Strategy.SORT), [seed], sample_of, 1)
        assert bits_of(tree) == bits_of(alone)


@pytest.mark.parametrize("weight", [3, 42, 43, 254, 255, 256])
def test_a_cut_that_is_better_by_far_less_than_a_grade_still_wins(weight):
    """The root parts the last row off. Then the first or the third row can go alone."""
    X = np.array([[0.0, 0], [1, 0], [2, 0], [1, 1]])
    problem = Problem(X, None, "squared_error", np.array([1.0, weight - 2, 1, 1]))
    for third, threshold in [(1 + 2.0**-36, 1.5), (1, 0.5), (1 - 2.0**-36, 0.5)]:
        tree = replace(problem, y=np.array([[-1], [0], [third], [100]])).grow()
        assert tree.splits.threshold[1] == threshold
