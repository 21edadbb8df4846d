"""What boosting minimises. The formulas for each row are in csrc/kernels/losses.h."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine import arithmetic
from dtree.engine.gradients import Gradients
from dtree.engine.quantiles import leaf_quantiles, quantile

Floats = NDArray[np.float64]
Leaves = NDArray[np.int32]

# A class that fits no row, or all, still gets finite log-odds.
_LEAST_SHARE = 2.0**-52


class Kind(IntEnum):
    """`LossKind` of csrc/boost.h."""

    SQUARED = 0
    PINBALL = 1
    ABSOLUTE = 2
    HUBER = 3
    POISSON = 4
    GAMMA = 5
    LOGISTIC = 6
    EXPONENTIAL = 7
    MULTINOMIAL = 8


def mean(values: Floats, weights: Floats | None) -> float:
    """The weighted mean, with the same bits on any CPU."""
    if weights is None:
        return arithmetic.total(values) / len(values)
    return arithmetic.total(values * weights) / arithmetic.total(weights)


class Loss:
    """What all losses share. `scores` are always scores by rows, and `y` floats.

    A loss serves one fit, and may remember what it saw at the start of the round.
    """

    kind: Kind
    link = "identity"
    n_scores = 1
    parameter = 0.0

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        """The best constant scores."""
        raise NotImplementedError

    def scores_of(self, predicted: Floats) -> Floats:
        """The inverse of the link, for outputs or classes by rows."""
        return predicted

    def typical_hessian(self, y: Floats, weights: Floats | None) -> float:
        """The scale on which a leaf's hessian counts as too small to divide by."""
        return 1.0

    def start_round(self, gradients: Gradients, y: Floats, scores: Floats, weights: Floats | None) -> None:
        """Looks at the scores before any of the round's trees changes them."""

    def derive(self, gradients: Gradients, y: Floats, scores: Floats, output: int) -> None:
        gradients.derive(self.kind, self.parameter, output, y, scores[output])

    def steps(
        self, newton: Floats, leaves: Leaves, y: Floats, scores: Floats, weights: Floats | None
    ) -> Floats:
        """The step of each leaf, given Newton's."""
        return newton

    def row_losses(self, y: Floats, scores: Floats) -> Floats:
        return arithmetic.row_losses(self.kind, self.parameter, y, scores[0])


class Squared(Loss):
    kind = Kind.SQUARED

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([y[0] + mean(y - y[0], weights)])  # equal targets give that very number


class Pinball(Loss):
    """Its hessian is zero, so leaves step to the quantile of their residuals."""

    kind = Kind.PINBALL

    def __init__(self, share: float) -> None:
        self.share = self.parameter = share

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([quantile(y, weights, self.share)])

    def steps(
        self, newton: Floats, leaves: Leaves, y: Floats, scores: Floats, weights: Floats | None
    ) -> Floats:
        return leaf_quantiles(y - scores[0], weights, leaves, len(newton), self.share)


class Absolute(Pinball):
    kind = Kind.ABSOLUTE

    def __init__(self) -> None:
        super().__init__(0.5)


class Huber(Absolute):
    """Squared for the `inner_share` of rows with the smallest residuals, and absolute for the others."""

    kind = Kind.HUBER

    def __init__(self, inner_share: float) -> None:
        super().__init__()
        self.inner_share = inner_share

    def start_round(self, gradients: Gradients, y: Floats, scores: Floats, weights: Floats | None) -> None:
        sizes = np.abs(y - scores[0])
        self.parameter = quantile(sizes, weights, self.inner_share, False) or mean(sizes, weights)

    def steps(
        self, newton: Floats, leaves: Leaves, y: Floats, scores: Floats, weights: Floats | None
    ) -> Floats:
        """One step of Huber's iteration from the median, as Friedman (2001) takes it."""
        medians = super().steps(newton, leaves, y, scores, weights)
        clipped = np.clip(y - scores[0] - medians[leaves], -self.parameter, self.parameter)
        totals = np.bincount(leaves, clipped if weights is None else clipped * weights, len(medians))
        sizes = np.bincount(leaves, weights, len(medians))
        return medians + np.divide(totals, sizes, out=np.zeros_like(totals), where=sizes > 0)


class Gamma(Loss):
    kind = Kind.GAMMA
    link = "exp"

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        return arithmetic.log([mean(y, weights)])

    def scores_of(self, predicted: Floats) -> Floats:
        return arithmetic.log(predicted)


class Poisson(Gamma):
    kind = Kind.POISSON

    def typical_hessian(self, y: Floats, weights: Floats | None) -> float:
        return mean(y, weights)


class Logistic(Loss):
    kind = Kind.LOGISTIC
    link = "logistic"

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        return self.scores_of(np.array([[mean(1 - y, weights)], [mean(y, weights)]]))[:, 0]

    def scores_of(self, predicted: Floats) -> Floats:
        logs = arithmetic.log(np.maximum(predicted, _LEAST_SHARE))
        return logs[1:] - logs[:1]


class Exponential(Logistic):
    kind = Kind.EXPONENTIAL
    link = "double_logistic"

    def scores_of(self, predicted: Floats) -> Floats:
        return super().scores_of(predicted) / 2


class Multinomial(Logistic):
    kind = Kind.MULTINOMIAL
    link = "softmax"

    def __init__(self, n_classes: int) -> None:
        self.n_scores = self.parameter = n_classes
        self._shares = np.empty(0)

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        totals = np.bincount(y.astype(np.intp), weights, self.n_scores).astype(np.float64)
        return self.scores_of(totals[:, np.newaxis] / arithmetic.total(totals))[:, 0]

    def scores_of(self, predicted: Floats) -> Floats:
        logs = arithmetic.log(np.maximum(predicted, _LEAST_SHARE))
        return logs - logs.cumsum(axis=0)[-1] / len(logs)

    def start_round(self, gradients: Gradients, y: Floats, scores: Floats, weights: Floats | None) -> None:
        if self._shares.shape != scores.shape:
            self._shares = np.empty_like(scores)
        gradients.softmax(scores, self._shares)

    def derive(self, gradients: Gradients, y: Floats, scores: Floats, output: int) -> None:
        super().derive(gradients, y, self._shares, output)

    def row_losses(self, y: Floats, scores: Floats) -> Floats:
        own = arithmetic.softmax(scores.T)[np.arange(len(y)), y.astype(np.intp)]
        return super().row_losses(y, own[np.newaxis])


class Certain(Squared):
    """For a single class, which leaves nothing to learn."""

    link = "softmax"


class Custom(Loss):
    """`function(y, raw)` returns the gradient, or the gradient and the hessian. `like` lends its link.

    With several scores, `raw` and the results are rows by classes.
    """

    def __init__(self, function: Callable[[Any, Any], Any], like: Loss) -> None:
        self._function, self.like = function, like
        self.link, self.n_scores = like.link, like.n_scores

    def base(self, y: Floats, weights: Floats | None) -> Floats:
        return self.like.base(y, weights)

    def scores_of(self, predicted: Floats) -> Floats:
        return self.like.scores_of(predicted)

    def typical_hessian(self, y: Floats, weights: Floats | None) -> float:
        return mean(self._hessians[0], weights)

    def start_round(self, gradients: Gradients, y: Floats, scores: Floats, weights: Floats | None) -> None:
        self._pulls, self._hessians = self._call(y, scores)
        if (self._hessians < 0).any() or not self._hessians.any():
            raise ValueError(
                "The hessian that loss returned is negative somewhere, or zero everywhere. Clip it to a "
                "small positive number, or return only the gradient."
            )

    def derive(self, gradients: Gradients, y: Floats, scores: Floats, output: int) -> None:
        gradients.pulls[:], gradients.hessians[:] = self._pulls[output], self._hessians[output]

    def change(self, y: Floats, before: Floats, after: Floats) -> Floats:
        """How each row's loss moves between two scores: the gradient's integral, by the midpoint rule."""
        return (self._call(y, (before + after) / 2)[0] * (before - after)).cumsum(axis=0)[-1]

    def _call(self, y: Floats, scores: Floats) -> tuple[Floats, Floats]:
        raw = scores[0].copy() if self.n_scores == 1 else scores.T.copy()
        result = self._function(y.copy() if self.link == "identity" else y.astype(np.intp), raw)
        gradient, hessian = result if isinstance(result, tuple) and len(result) == 2 else (result, 1.0)
        hessian = np.full(raw.shape, hessian) if np.ndim(hessian) == 0 else hessian
        return -_per_score(gradient, "gradient", raw.shape), _per_score(hessian, "hessian", raw.shape)


class Gauge:
    """Follows the mean loss of some rows. That of a `Custom` loss counts from zero at the first reading."""

    def __init__(self, loss: Loss, y: Floats, weights: Floats | None, rows: NDArray[np.intp] | slice) -> None:
        self.loss, self.rows = loss, rows
        self.y, self.weights = y[rows], None if weights is None else weights[rows]
        self._latest: tuple[Floats, Floats] | None = None

    def row_losses(self, scores: Floats) -> Floats:
        """`scores` has all rows."""
        own = scores[:, self.rows] if isinstance(self.rows, slice) else scores.take(self.rows, axis=1)
        if not isinstance(self.loss, Custom):
            return self.loss.row_losses(self.y, own)
        before, losses = self._latest or (own, np.zeros(len(self.y)))
        self._latest = own.copy(), losses + self.loss.change(self.y, before, own)
        return self._latest[1]

    def read(self, scores: Floats) -> float:
        return mean(self.row_losses(scores), self.weights)


def _per_score(result: Any, name: str, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(result, np.float64)
    if values.shape != shape:
        raise ValueError(
            f"loss returned a {name} of shape {values.shape}, but raw has shape {shape}. Return an array "
            "like raw for the gradient, or a tuple of two for the gradient and the hessian."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"The {name} that loss returned holds NaN or infinity. It must be finite.")
    return np.ascontiguousarray(values.reshape(shape[0], -1).T)
