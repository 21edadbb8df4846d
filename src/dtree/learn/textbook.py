"""The quantities of a textbook chapter on trees, worked out by the engine that grows them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.job import CLASS_CRITERIA, VALUE_CRITERIA, Sample, Targets
from dtree.engine.sides import impurity_of
from dtree.learn.growth import targets_of
from dtree.parameters import FUNCTION, Allowed, check_parameters, words
from dtree.table import Schema, Table, TrainingData
from dtree.table.sources import open_per_row
from dtree.table.targets import missing_rows, read_labels, read_values

ANY_CRITERION: Allowed = {"criterion": [*words(*CLASS_CRITERIA, *VALUE_CRITERIA), FUNCTION]}


def gini_impurity(labels: Any) -> float:
    """The chance that two labels, drawn with replacement, differ. Zero for none.

    >>> round(gini_impurity(["cat"] * 6 + ["dog"] * 4), 3)
    0.48
    """
    return _impurity(labels, "labels", "gini")


def entropy(labels: Any) -> float:
    """The entropy of the labels, in bits. Zero for none.

    >>> round(entropy(["cat"] * 6 + ["dog"] * 4), 3)
    0.971
    """
    return _impurity(labels, "labels", "entropy")


def variance(values: Any) -> float:
    """The mean squared distance from the mean: the impurity of `criterion="squared_error"`. Zero for none.

    >>> variance([1, 2, 3, 4])
    1.25
    """
    return _impurity(values, "values", "squared_error")


def information_gain(parent: Any, left: Any, right: Any, criterion: Any = "gini") -> float:
    """The impurity of `parent`, less the mean impurity of the two parts, weighted by their sizes.

    `criterion` is any that a tree takes, for classes or for values.

    >>> information_gain(["cat", "cat", "dog", "dog"], ["cat", "cat"], ["dog", "dog"], criterion="entropy")
    1.0
    """
    check_parameters("information_gain", locals(), ANY_CRITERION)
    parts = [_sized(parent, "parent"), _sized(left, "left"), _sized(right, "right")]
    sizes = [len(part) for part in parts]
    if not any(sizes):
        return 0.0
    # Read as one, so that a class has the same number in all three.
    targets = _read([entry for part in parts for entry in part], "parent + left + right", criterion)
    entries = np.ravel(np.asarray(targets.values if targets.labels is None else targets.labels))
    if not np.array_equal(np.sort(entries[: sizes[0]]), np.sort(entries[sizes[0] :])):
        raise ValueError(
            f"left and right must together hold exactly the entries of parent, but these {sizes[1]} and "
            f"{sizes[2]} are not its {sizes[0]}."
        )
    if not all(sizes):
        return 0.0
    part_of = np.repeat(range(3), sizes)
    whole, *sides = (impurity_of(targets, Sample((part_of == part).astype(np.int32))) for part in range(3))
    return (sizes[1] * (whole - sides[0]) + sizes[2] * (whole - sides[1])) / sizes[0]


def is_for_classes(criterion: Any) -> bool:
    return callable(criterion) or criterion in CLASS_CRITERIA


def _impurity(entries: Any, name: str, criterion: str) -> float:
    entries = _sized(entries, name)
    return impurity_of(_read(entries, name, criterion), Sample()) if len(entries) else 0.0


def _sized(entries: Any, name: str) -> Any:
    is_table = np.ndim(entries) != 1 if hasattr(entries, "shape") else False
    if is_table or isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise TypeError(f"{name} must be a flat sequence with an entry for each row, such as a list.")
    return entries if hasattr(entries, "shape") else list(entries)


def _read(entries: Any, name: str, criterion: Any) -> Targets:
    source = open_per_row(entries, name, len(entries))
    if source.shape[1] != 1:
        raise ValueError(f"{name} must have one entry for each row, but has shape {source.shape}.")
    raw = source.column(0)
    if (is_missing := missing_rows(raw)).any():
        raise ValueError(
            f"{name} has a missing value at place {is_missing.argmax()}. Drop it, or fill it in."
        )
    y: NDArray[Any]
    if is_for_classes(criterion):
        y, labels = read_labels(raw, name, None)
        classes = [labels]
    else:
        y, classes = read_values(raw, name, None), None
    return targets_of(TrainingData(Schema(()), Table(len(y), []), y[:, None], None, classes), None, criterion)
