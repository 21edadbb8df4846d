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
