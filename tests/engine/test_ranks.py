import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from dtree.engine.job import UNLIMITED
from dtree.engine.nodes import expand
from dtree.engine.ranks import presort, rank_columns, table_of_ranked
from tests.engine.oracle import Problem, walk


def assert_ranks_as_numpy_does(column):
    ranks, values = presort([column], np.zeros(1, np.int32), 1).column(0)
    missing = np.isnan(column)
    expected = np.unique(column[~missing])
    assert_array_equal(values, [np.nan, *expected] if missing.any() else expected)
    assert_array_equal(values[ranks], column)
    assert ranks.dtype == np.min_scalar_type(len(values) - 1)


@given(arrays(st.sampled_from([np.float32, np.float64]), st.integers(1, 200)))
def test_any_floats_are_ranked(column):
    assert_ranks_as_numpy_does(column)


@pytest.mark.parametrize("n_distinct", [1, 256, 257, 8192, 8193, 65536, 65537])
def test_ranks_take_the_narrowest_type_whether_hashed_or_sorted(n_distinct):
    rng = np.random.default_rng(0)
    assert_ranks_as_numpy_does(rng.permutation(np.resize(rng.normal(size=n_distinct), 70_000)))


def test_values_that_differ_only_in_their_last_bits_are_sorted():
    rng = np.random.default_rng(0)
    clusters = rng.choice([-1e300, 1.0, 3.0, 1e300], 20_000)
    assert_ranks_as_numpy_does(clusters * (1 + rng.integers(2**20, size=20_000) * 2.0**-52))


@pytest.mark.parametrize("n_rows", [200, 3000])
def test_values_of_every_size_and_sign_are_sorted(n_rows):
    rng = np.random.default_rng(0)
    column = rng.choice([-1, 1, 1, 0, np.nan], n_rows) * 10.0 ** rng.uniform(-320, 308, n_rows)
    assert_ranks_as_numpy_does(column)


@pytest.mark.parametrize("n_rows", [2**17 - 1, 2**17, 140_000])
@pytest.mark.parametrize("has_missing", [False, True])
def test_a_long_float32_column_of_every_bit_pattern_is_ranked(n_rows, has_missing):
    rng, limits = np.random.default_rng(0), np.finfo(np.float32)
    column = rng.integers(2**32, size=n_rows, dtype=np.uint32).view(np.float32)
    column[np.isnan(column)] = np.nan if has_missing else 1
    edges = np.float32([0, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, column[0]])
    column[rng.choice(n_rows, 60, replace=False)] = np.tile([*edges, *-edges], 5)
    if has_missing:
        column[-2:] = np.nan, -np.nan
    assert_ranks_as_numpy_does(column)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("columns_tried", [1, 4, UNLIMITED])
def test_packed_rows_hold_columns_of_every_bit_width(order, columns_tried):
    """A few rows have weight, so that all nodes are small enough to read the packed rows."""
    rng, n_rows = np.random.default_rng(0), 2**16 + 1
    n_ranks = [1, *(2**bits + more for bits in range(1, 17) for more in (0, 1))][::order]
    X = np.column_stack([rng.permutation(n_rows) % n for n in n_ranks]).astype(np.float32)
    weights = 1.0 * (rng.random(n_rows) < 0.004)
    weights[X.argmax(axis=0)] = 1
    problem = Problem(X, rng.normal(size=(n_rows, 1)), "squared_error", weights)
    problem = problem.under(columns_tried=columns_tried)
    tree = problem.grow()
    nodes = expand(tree)
    for node, rows, goes_left in walk(problem, tree):
        assert nodes.weight[node] == len(rows)
        if goes_left is None:
            assert len(rows) == 1
        else:
            values = X[rows, nodes.column[node]]
            assert nodes.threshold[node] == (values[goes_left].max() + values[~goes_left].min()) / 2


def test_columns_that_were_ranked_apart_make_the_same_table():
    X = np.random.default_rng(0).integers([3, 1000], size=(2000, 2)) / 4
    ranked = rank_columns(X[:, :1], 1) + rank_columns([X[:, 1]], 1)
    table = table_of_ranked(ranked, np.zeros(2, np.int32), len(X), 1)
    for column in range(2):
        ranks, values = table.column(column)
        assert_array_equal(values[ranks], X[:, column])


def test_strides_and_threads_change_no_rank():
    X = np.random.default_rng(0).normal(size=(20_000, 12)).round(2)
    plain = presort(np.asfortranarray(X[::-2]), np.zeros(12, np.int32), 1)
    strided = presort(X[::-2], np.zeros(12, np.int32), 3)
    for column in range(12):
        assert_array_equal(plain.column(column)[0], strided.column(column)[0])
