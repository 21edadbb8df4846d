import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dtree.engine.sampling import Bootstrap

WEIGHTS = np.repeat([0, 0.1, 1, 2, 500], 20)


def samples(weights, n_draws):
    bootstrap = Bootstrap(len(WEIGHTS), weights, n_draws)
    return [bootstrap.sample(seed) for seed in range(3000)]


def test_a_plain_bootstrap_draws_every_row_equally_often():
    counts = np.array([sample.counts for sample in samples(None, 100)])
    assert (counts.sum(axis=1) == 100).all()
    assert_allclose(counts.mean(axis=0), 1, atol=0.08)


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
