"""Random problems with ties, gaps, heavy tails and awkward weights."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from dtree.engine import simd
from dtree.engine.job import CLASS_CRITERIA, Rules, Strategy
from tests.engine.oracle import Problem

COLUMNS = {
    "continuous": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(max(2, n // 4), size=n) / 4,
    "few values": lambda rng, n: rng.integers(rng.integers(1, 9), size=n) - 1.0,
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.2),
    "infinite": lambda rng, n: rng.choice([-np.inf, -1e308, 0.0, -0.0, 1.5e308, 1.7e308, np.inf], n),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "whole": lambda rng, n: np.append(rng.integers(4, size=n - 1), 1.0),
    "large whole": lambda rng, n: rng.integers(1, 100_000, size=n).astype(float),
    "real": lambda rng, n: rng.random(n) + 0.01,
    "heavy-tailed": lambda rng, n: rng.lognormal(0, 3, n),
}


def make_problem(
    seed, n_rows, criterion, columns, weights="none", missing=0.0, outputs=1, classes=3, signal=1.0
):
    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n_rows) for kind in columns])
    hidden = signal * np.tanh(X) @ rng.normal(size=(len(columns), outputs)) + rng.normal(
        size=(n_rows, outputs)
    )
    X[rng.random(X.shape) < missing] = np.nan
    if criterion in CLASS_CRITERIA:
        y = np.clip(np.floor(hidden * classes / 4 + classes / 2 + rng.normal()), 0, classes - 1)
    elif criterion == "poisson":
        y = rng.poisson(np.exp(np.clip(hidden, -5, 5))).astype(float)
    else:
        y = [hidden, np.round(hidden), hidden**5][seed % 3]
    return Problem(X, y, criterion, WEIGHTS[weights](rng, n_rows))


@st.composite
def problems(draw, criterion, rows, with_limits=True):
    problem = make_problem(
        seed=draw(st.integers(0, 2**32)),
        n_rows=draw(rows),
        criterion=criterion,
        columns=draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4)),
        weights=draw(st.sampled_from(list(WEIGHTS))),
        missing=draw(st.sampled_from([0, 0, 0.1, 0.8])),
        outputs=draw(st.sampled_from([1, 1, 1, 2])),
        classes=draw(st.sampled_from([2, 2, 3, 12])),
        signal=draw(st.sampled_from([0, 1, 5])),
    )
    if with_limits and draw(st.booleans()):
        return problem.under(
            min_rows_leaf=draw(st.integers(1, 6)),
            min_rows_split=draw(st.integers(2, 8)),
            min_weight_fraction_leaf=draw(st.sampled_from([0, 0.02, 0.2])),
            max_depth=draw(st.sampled_from([2, Rules().max_depth])),
        )
    return problem


def fewer(divisor):
    return settings(max_examples=settings.default.max_examples // divisor)


def on_each_instruction_set(function):
    """What the function returns, by the name of the instruction set."""
    before, results = simd.active(), {}
    try:
        for name in simd.AVAILABLE:
            simd.use(name)
            results[name] = function()
    finally:
        simd.use(before)
    return results


def grown_everywhere(problem):
    """The problem's tree by each strategy, on each instruction set."""
    for strategy in Strategy:
        yield from on_each_instruction_set(problem.under(strategy=strategy).grow).values()
