from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csc_array

from dtree.engine.job import UNLIMITED, Strategy
from tests.engine.oracle import CRITERIA
from tests.engine.problems import COLUMNS, WEIGHTS, fewer, make_problem


def bits(tree):
    return [None if array is None else array.tobytes() for array in (*tree.splits, *tree.summaries)]


def assert_sparse_grows_the_same_tree(problem, seed=0, n_threads=1):
    sparse = replace(problem, X=csc_array(problem.X))
    assert bits(sparse.grow(seed, n_threads)) == bits(problem.grow(seed))


def mostly_zero(problem, fills, seed):
    """Each column keeps one of these shares of its values."""
    rng = np.random.default_rng(seed)
    is_kept = rng.random(problem.X.shape) < rng.choice(fills, problem.X.shape[1])
    return replace(problem, X=np.where(is_kept, problem.X, 0))


@st.composite
def sparse_problems(draw, criterion):
    seed, kinds = draw(st.integers(0, 2**32)), draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1))
    n_columns, outputs = draw(st.sampled_from([1, 5, 40])), draw(st.sampled_from([1, 1, 2]))
    n_classes = draw(st.sampled_from([2, 2, 3, 12]))
    problem = make_problem(
        seed,
        n_rows=draw(st.sampled_from([2, 20, 100, 400])),
        criterion=criterion,
        columns=(kinds * n_columns)[:n_columns],
        weights=draw(st.sampled_from(list(WEIGHTS))),
        missing=draw(st.sampled_from([0, 0, 0.2, 0.9])),
        outputs=outputs,
        classes=n_classes,
    )
    problem = mostly_zero(problem, draw(st.sampled_from([[0.02], [0.1], [0, 0.03, 0.1, 0.5, 1]])), seed)
    is_monotonic = outputs == 1 and n_classes == 2 and draw(st.booleans())
    return problem.under(
        columns_tried=draw(st.sampled_from([1, 3, UNLIMITED])),
        in_ensemble=draw(st.booleans()),
        min_rows_leaf=draw(st.sampled_from([1, 1, 3])),
        min_weight_fraction_leaf=draw(st.sampled_from([0, 0, 0.01])),
        max_leaves=draw(st.sampled_from([UNLIMITED, UNLIMITED, 20])),
        monotonic=np.resize(np.int8([1, 0, -1]), n_columns) if is_monotonic else None,
        strategy=draw(st.sampled_from([Strategy.AUTOMATIC] * 5 + list(Strategy))),
    )


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize("criterion", CRITERIA)
@fewer(3)
@given(data=st.data())
def test_a_sparse_table_grows_the_tree_of_its_dense_form(criterion, random_cuts, data):
    problem = data.draw(sparse_problems(criterion)).under(random_cuts=random_cuts)
    assert_sparse_grows_the_same_tree(problem, data.draw(st.integers(0, 99)))


@pytest.mark.parametrize("rules", [{}, {"random_cuts": True}, {"columns_tried": 17, "min_rows_leaf": 2}])
@pytest.mark.parametrize(("criterion", "classes"), [("gini", 2), ("entropy", 5), ("squared_error", 0)])
def test_a_wide_table_does_so_on_every_instruction_set_and_on_threads(
    instruction_set, criterion, classes, rules
):
    problem = make_problem(1, 1000, criterion, list(COLUMNS) * 60, missing=0.05, classes=classes)
    assert_sparse_grows_the_same_tree(mostly_zero(problem, [0.005, 0.05], 1).under(**rules), n_threads=2)
