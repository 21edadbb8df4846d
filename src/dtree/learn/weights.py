"""Folds `class_weight` into the weights of rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.units import in_unit
from dtree.parameters import number
from dtree.table import TrainingData

Weights = NDArray[np.float64]
_WEIGHT = number(0)
# Boosting adds up squares of a weight times a target. Weights whose total is within this many doublings of
# one suit any target that it accepts; and any weights do, if both together stay within the second number.
_ORDINARY_EXPONENT = 32
_SAFE_EXPONENT = 400
# No table has more rows. Far above it, every float is whole.
_MOST_COPIES = 2**31


def row_weights(data: TrainingData, class_weight: Any) -> Weights | None:
    """Each row's own weight times that of its class in every output. None if all weigh 1."""
    if class_weight is None or data.classes is None:
        return data.weights
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(class_weight, str):
            weights = weights * balancing_factors(data.y, weights)
        else:
            outputs = zip(_per_output(class_weight, len(data.classes)), data.classes, data.y.T, strict=True)
            for given, labels, codes in outputs:
                weights = weights * _class_factors(given, labels.tolist())[codes]
        total = weights.sum()
    if not 0 < total < np.inf:
        raise ValueError(
            f"With class_weight the rows weigh {total} in all. That must be positive and finite."
        )
    return weights


def are_copies(weights: Weights | None) -> bool:
    """Whether every weight could be a number of copies of its row."""
    return weights is None or bool(weights.max() <= _MOST_COPIES and (np.trunc(weights) == weights).all())


def weight_unit(weights: Weights | None, y: NDArray[np.float64]) -> int:
    """The power of two to divide weights by, so that their products with targets stay in range. Mostly 0."""
    if weights is None or abs(exponent := math.frexp(weights.sum())[1]) <= _ORDINARY_EXPONENT:
        return 0
    return exponent if abs(exponent) + abs(math.frexp(np.abs(y).max())[1]) > _SAFE_EXPONENT else 0


def weights_in_unit(weights: Any, unit: int) -> Any:
    """A row that has weight keeps some, however light it is."""
    return np.maximum(in_unit(weights, unit), np.finfo(float).tiny * (weights > 0)) if unit else weights


def n_weighted_rows(data: TrainingData, weights: Weights | None) -> int:
    return len(data.y) if weights is None else int(np.count_nonzero(weights))


def balancing_factors(y: NDArray[np.int32], weights: NDArray[Any]) -> Weights:
    """Per row: what gives each class that has any weight the same total, multiplied over the outputs."""
    factors = np.ones(len(y))
    for codes in y.T:
        factors *= _balancing(np.bincount(codes, weights))[codes]
    return factors


def factors_by_class(labels: NDArray[Any], totals: Weights, class_weight: Any) -> Weights:
    """What `row_weights` multiplies each class of a single output by, given what the classes weigh."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str):
        return _balancing(totals)
    return _class_factors(_per_output(class_weight, 1)[0], labels.tolist())


def _balancing(totals: NDArray[Any]) -> Weights:
    fair_share = totals.sum() / np.count_nonzero(totals)
    return np.divide(fair_share, totals, out=np.zeros_like(totals), where=totals > 0)


def _per_output(class_weight: Any, n_outputs: int) -> list[dict[Any, float]]:
    dicts = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(dicts) != n_outputs or not all(isinstance(given, dict) for given in dicts):
        raise ValueError(
            f"class_weight must hold one dict for each output, in a list if there are several. "
            f"y has {n_outputs}, and class_weight is {class_weight!r}."
        )
    return dicts


def _class_factors(given: dict[Any, float], labels: list[Any]) -> Weights:
    for label, weight in given.items():
        if not _WEIGHT.matches(weight):
            raise ValueError(f"class_weight of {label!r} must be {_WEIGHT.description}, not {weight!r}.")
    # A fold may lack a rare class, so an unknown label is a mistake only if a class goes without.
    unknown, unweighted = given.keys() - set(labels), [label for label in labels if label not in given]
    if unknown and unweighted:
        raise ValueError(
            f"class_weight names {sorted(unknown, key=str)}, which y does not hold, while the classes "
            f"{unweighted} are not in class_weight. Use the labels of y as keys."
        )
    return np.array([given.get(label, 1) for label in labels], np.float64)
