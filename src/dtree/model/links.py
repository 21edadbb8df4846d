"""From a model's scores to what it predicts: values, or shares of classes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dtree.engine.arithmetic import exp, logistic_shares, softmax

Scores = NDArray[np.float64]
Link = Callable[[Scores], Scores]

VALUE_LINKS: dict[str, Link] = {"identity": lambda scores: scores, "exp": exp}
# One score, the log-odds of the second class or half of them, gives the shares of both.
TWO_CLASS_LINKS: dict[str, Link] = {
    "logistic": partial(logistic_shares, factor=1.0),
    "double_logistic": partial(logistic_shares, factor=2.0),
}
LINKS: dict[str, Link] = {**VALUE_LINKS, **TWO_CLASS_LINKS, "softmax": softmax}


def decisions(scores: Scores, combine: str) -> Scores:
    """What a boosted classifier's `decision_function` returns: for two classes, one number a row."""
    n_scores = scores.shape[1]
    if combine == "sum":
        return scores[:, 0] if n_scores == 1 else scores
    # Scaled votes become each class's votes for, less its share of those against.
    if n_scores == 2:
        return scores[:, 1] - scores[:, 0]
    return scores * (n_scores - 1) - 1 / (n_scores - 1) if n_scores > 1 else np.zeros_like(scores)
