"""The losses that gradient boosting takes by name, and the targets that each can take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtree.engine import losses
from dtree.engine.losses import Floats, Loss
from dtree.parameters import FUNCTION, words

# Squared differences of targets up to this size, or down to its inverse, stay within float64.
_LARGEST_TARGET = 1e135


def _pinball(share: float | None) -> Loss:
    if share is None:
        raise ValueError("loss='quantile' needs the parameter quantile: 0.5 for the median, say.")
    return losses.Pinball(share)


# Each is made from the estimator's `quantile` or `alpha`.
_FOR_VALUES: dict[str, Callable[[float | None], Loss]] = {
    "squared_error": lambda _: losses.Squared(),
    "absolute_error": lambda _: losses.Absolute(),
    "huber": lambda share: losses.Huber(0.9 if share is None else share),
    "quantile": _pinball,
    "poisson": lambda _: losses.Poisson(),
    "gamma": lambda _: losses.Gamma(),
}
VALUE_LOSSES = [*words(*_FOR_VALUES), FUNCTION]
CLASS_LOSSES = [*words("log_loss", "exponential"), FUNCTION]


def value_loss(name: Any, share: float | None) -> Loss:
    return losses.Custom(name, losses.Squared()) if callable(name) else _FOR_VALUES[name](share)


def class_loss(name: Any, n_classes: int) -> Loss:
    if name == "exponential" and n_classes > 2:
        raise ValueError(
            f"Only binary classification is supported with loss='exponential', but y has {n_classes} "
            "classes. Use loss='log_loss'."
        )
    if n_classes == 1:
        return losses.Certain()
    if name == "exponential":
        return losses.Exponential()
    loss = losses.Logistic() if n_classes == 2 else losses.Multinomial(n_classes)
    return losses.Custom(name, loss) if callable(name) else loss


def harmless_targets(y: Floats, weights: Floats | None) -> Floats:
    """Rows without weight may hold anything. They get the target of a row that has some."""
    return y if weights is None or weights.all() else np.where(weights > 0, y, y[np.argmax(weights > 0)])


def checked_targets(y: Floats, weights: Floats | None, loss: Any, name: str = "y") -> Floats:
    """Refuses targets that the loss cannot take. Those of rows without weight are made harmless."""
    y = harmless_targets(y, weights)
    if loss == "poisson" and (y.min() < 0 or (name == "y" and not y.any())):
        raise ValueError(
            f"loss='poisson' requires non-negative {name} and sum(y) > 0. Use 'squared_error' for this y."
        )
    if loss == "gamma" and y.min() <= 0:
        raise ValueError(f"loss='gamma' requires strictly positive {name}. Use 'poisson' if it holds zeros.")
    if (size := max(y.max(), -y.min())) > _LARGEST_TARGET or (name == "y" and 0 < size < 1 / _LARGEST_TARGET):
        raise ValueError(
            f"{name} reaches {size:g}, but gradient boosting adds up squares, and needs that to be between "
            f"{1 / _LARGEST_TARGET:g} and {_LARGEST_TARGET:g}. Multiply y by a constant, or fit a forest."
        )
    return np.ascontiguousarray(y)
