"""A large table's subtrees grow on copies of their rows. Best-first trees never do."""

import pytest

from tests.engine.oracle import bits_of
from tests.engine.problems import make_problem

# Enough rows for both tiers.
N_ROWS, COLUMNS = 24_000, ["continuous"] * 44 + ["tied", "mostly zero", "few values"]


@pytest.mark.parametrize(
    ("criterion", "weights", "outputs"),
    [
        ("gini", "none", 1),
        ("entropy", "real", 1),
        ("squared_error", "whole", 1),
        ("squared_error", "real", 2),
    ],
)
def test_moving_rows_changes_no_bit(criterion, weights, outputs):
    problem = make_problem(3, N_ROWS, criterion, COLUMNS, weights, 0.01, outputs).under(columns_tried=4)
    assert bits_of(problem.grow()) == bits_of(problem.under(max_leaves=N_ROWS).grow())
