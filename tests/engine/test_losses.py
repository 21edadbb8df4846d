import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dtree.engine import arithmetic, losses, simd
from dtree.engine.draws import draw_counts, draw_weights
from dtree.engine.gradients import Gradients
from dtree.engine.quantiles import quantile
from dtree.engine.team import Team

LOSSES = [
    losses.Squared(),
    losses.Absolute(),
    losses.Pinball(0.8),
    losses.Huber(0.7),
    losses.Poisson(),
    losses.Gamma(),
    losses.Logistic(),
    losses.Exponential(),
    losses.Multinomial(3),
]


def test_exp_and_log_are_accurate_and_the_same_everywhere(instruction_set):
    x = np.linspace(-700, 700, 10_001)
    powers, logs = arithmetic.exp(x), arithmetic.log(np.exp(x / 3))
    assert_allclose(powers, np.exp(x), rtol=1e-15)
    assert_allclose(logs, np.log(np.exp(x / 3)), rtol=1e-15)
    simd.use("portable")
    assert (powers == arithmetic.exp(x)).all()
    assert (logs == arithmetic.log(np.exp(x / 3))).all()


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
def test_derivatives_are_those_of_the_loss(instruction_set, loss):
    random = np.random.default_rng(0)
    has_classes = isinstance(loss, losses.Logistic)
    y = (
        random.integers(max(loss.n_scores, 2), size=301).astype(float)
        if has_classes
        else random.gamma(2, size=301)
    )
    scores, gradients = random.normal(size=(loss.n_scores, 301)), Gradients(301, Team(1))
    loss.start_round(gradients, y, scores, None)
    loss.derive(gradients, y, scores, 0)
    nudge = np.eye(loss.n_scores)[:, :1] * 1e-4
    low, middle, high = (loss.row_losses(y, scores + side * nudge) for side in (-1, 0, 1))
    assert_allclose(gradients.pulls, (low - high) / 2e-4, atol=1e-4)
    if not isinstance(loss, losses.Pinball):
        factor = 1.5 if loss.n_scores == 3 else 1
        assert_allclose(gradients.hessians, factor * (low + high - 2 * middle) / 1e-8, atol=1e-5)


@given(
    st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1),
    st.sampled_from([0.25, 0.5, 0.875]),
)
def test_a_weighted_quantile_is_that_of_repeated_rows(rows, share):
    values, weights = np.array(rows, float).T.copy()
    repeated = values.repeat(weights.astype(int))
    assert quantile(values, weights, share) == np.quantile(repeated, share, method="averaged_inverted_cdf")
    assert quantile(values, weights, share, False) == np.quantile(repeated, share, method="inverted_cdf")


def test_rows_are_drawn_fairly_and_never_without_weight():
    weights = np.array([0, 1, 0, 3, 4, 2, 0.0])
    assert_allclose(draw_counts(weights, 100_000, 0), weights * 10_000, rtol=0.03)
    kept = np.array([draw_weights(weights, 7, 4, 2, seed) for seed in range(2000)])
    assert (np.count_nonzero(kept, axis=1) == 2).all()
    assert_allclose(kept.mean(axis=0), weights / 2, rtol=0.1)
