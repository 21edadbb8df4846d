import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import comb
from scipy.stats import binom, chisquare

from dtree.engine.sampling import Bootstrap
from tests.engine.oracle import Problem

WEIGHTS = np.repeat([0, 0.1, 1, 2, 500], 20)


def samples(weights, n_draws):
    bootstrap = Bootstrap(len(WEIGHTS), weights, n_draws)
    return [bootstrap.sample(seed) for seed in range(3000)]


def assert_follows(counts, shares=1):
    shares = np.broadcast_to(shares, len(counts))
    assert chisquare(counts, shares * (counts.sum() / shares.sum())).pvalue > 1e-4


def test_a_plain_bootstrap_draws_every_row_equally_often():
    counts = np.array([sample.counts for sample in samples(None, 100)])
    assert (counts.sum(axis=1) == 100).all()
    assert_allclose(counts.mean(axis=0), 1, atol=0.08)


@pytest.mark.parametrize("n_rows", [2, 7, 1000])
@pytest.mark.parametrize("n_draws", [1, 2, 255, 256, 257, 513])
def test_a_bootstrap_is_uniform_however_its_draws_fill_words_and_blocks(n_rows, n_draws):
    bootstrap = Bootstrap(n_rows, None, n_draws)
    counts = np.array([bootstrap.sample(seed).counts for seed in range(2000)])
    assert (counts.sum(axis=1) == n_draws).all()
    assert_follows(counts.sum(axis=0))


def test_two_draws_from_one_word_are_independent():
    bootstrap = Bootstrap(6, None, 2)
    low, high = np.array([np.repeat(range(6), bootstrap.sample(seed).counts) for seed in range(5000)]).T
    first, second = np.triu_indices(6)
    assert_follows(np.bincount(6 * low + high)[6 * first + second], 1 + (first != second))


def test_the_counts_of_a_large_bootstrap_are_binomial():
    n_rows = 300_001
    counts = Bootstrap(n_rows, None, n_rows).sample(0).counts
    shares = binom.pmf(range(6), n_rows, 1 / n_rows)
    assert_follows(np.bincount(counts.clip(max=6)), np.append(shares, 1 - shares.sum()))


@pytest.mark.parametrize("n_draws", [20, 80])
def test_draws_times_carried_weight_follow_the_weights(n_draws):
    weights = np.minimum(WEIGHTS, 8)
    weighed = [s.counts * (1 if s.weights is None else s.weights) for s in samples(weights, n_draws)]
    by_weight = np.mean(weighed, axis=0).reshape(5, 20).mean(axis=1)
    assert_allclose(by_weight / by_weight.sum(), weights[::20] / weights[::20].sum(), rtol=0.1)


def test_even_the_heaviest_row_is_out_of_a_third_of_the_samples():
    counts = np.array([sample.counts for sample in samples(WEIGHTS, 80)])
    assert (counts == 0).mean(axis=0).min() > 0.32


def test_rows_of_weight_zero_change_no_other_rows_draws():
    with_zeros, without = Bootstrap(100, WEIGHTS, 80).sample(5), Bootstrap(80, WEIGHTS[20:], 80).sample(5)
    assert_array_equal(with_zeros.counts, np.append(np.zeros(20), without.counts))


@pytest.mark.parametrize("n_rows", [12, 200])
@pytest.mark.parametrize("heavy", [1e3, 1e9, 1e300])
def test_a_row_that_outweighs_all_others_is_out_of_bag_too_and_leaves_them_in(n_rows, heavy):
    weights = np.append(heavy, np.full(n_rows - 1, 1 / heavy))
    drawn = [Bootstrap(n_rows, weights, n_rows).sample(seed) for seed in range(1000)]
    assert np.mean([sample.counts[0] == 0 for sample in drawn]) > 0.31
    assert drawn[0].counts.sum() >= max(n_rows / 4, 12)
    assert (drawn[0].weights > 0).all()


def test_light_rows_that_are_drawn_too_often_carry_less_weight():
    weights = np.append(1e4, np.ones(99))
    weighed = np.mean([sample.counts * sample.weights for sample in samples(weights, 100)], axis=0)
    assert_allclose(weighed[0] / weighed[1:].mean(), 1e4, rtol=0.1)


@pytest.mark.parametrize("in_ensemble", [False, True])
@pytest.mark.parametrize("columns_tried", [1, 3])
def test_each_node_draws_its_first_column_evenly_and_afresh(in_ensemble, columns_tried):
    """Among equal columns, the one that is dealt first wins."""
    x = np.arange(5000.0)
    problem = Problem(np.column_stack([x] * 7), x[:, None], "squared_error")
    columns = problem.under(in_ensemble=in_ensemble, columns_tried=columns_tried).grow().splits.column
    columns = columns[columns >= 0]
    assert_follows(np.bincount(7 * columns[:-1:2] + columns[1::2], minlength=49))


@pytest.mark.parametrize("in_ensemble", [False, True])
@pytest.mark.parametrize("columns_tried", [2, 4])
def test_a_node_tries_distinct_columns_and_each_is_as_likely(in_ensemble, columns_tried):
    """Each column misplaces one more row than the one before, so the lowest that is dealt wins."""
    rows = np.arange(40)[:, None]
    X = 1.0 * (rows < 20 + np.arange(7))
    problem = Problem(X, rows < 20, "gini").under(
        in_ensemble=in_ensemble, columns_tried=columns_tried, max_depth=1
    )
    wins = np.bincount([problem.grow(seed).splits.column[0] for seed in range(1500)])
    assert len(wins) == 8 - columns_tried
    assert_follows(wins, comb(6 - np.arange(len(wins)), columns_tried - 1))
