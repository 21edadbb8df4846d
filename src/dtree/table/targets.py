"""Reading `y` and `sample_weight`."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table.convert import to_number
from dtree.table.limits import MAX_CLASSES
from dtree.table.messages import examples, shown, warn
from dtree.table.raw import Coded, Mask, Raw, Typed, factorize
from dtree.table.sources import open_per_row
from dtree.table.text import near_duplicates
from dtree.table.values import UnreadableValue, plain, unsupported_error


def missing_rows(raw: Raw) -> Mask:
    if isinstance(raw, Typed):
        return raw.missing()
    return np.array([*map(_is_missing, raw.values), True]).take(raw.codes)


def _is_missing(value: Any) -> bool:
    try:
        return plain(value) is None
    except UnreadableValue:
        return False


def read_weights(
    sample_weight: Any, n_rows: int, empty: Mask | None, is_part: bool = False
) -> NDArray[np.float64] | None:
    """`empty` rows weigh nothing, whatever weight they were given. So may all rows of a part of a table."""
    if sample_weight is None:
        if empty is None:
            return None
        sample_weight = 1.0
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    source = open_per_row(sample_weight, "sample_weight", n_rows)
    if source.shape[1] != 1:
        raise ValueError(f"sample_weight must be 1D, one number for each row, but has shape {source.shape}.")
    weights = _read_numbers(source.column(0), "sample_weight", "")
    if empty is not None:
        weights[empty] = 0
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}. A weight must not be negative, NaN or "
            "infinite: use 0 to leave a row out."
        )
    if not is_part:
        check_total_weight(weights)
    return weights


def check_total_weight(weights: NDArray[np.float64]) -> None:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError("sample_weight is zero for every row. Give some row a non-zero weight.")
    if total == np.inf:
        raise ValueError("sample_weight adds up to more than float64 holds. Divide it by a constant.")


def read_values(raw: Raw, name: str, empty: Mask | None) -> NDArray[np.float64]:
    """One output of a regressor."""
    values = _read_numbers(raw, name, ", or use a classifier if it holds labels")
    if empty is not None:
        values[empty] = values[np.argmin(empty)]
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row = int(np.argmin(is_finite if empty is None else is_finite | empty))
        problem = "a missing value (NaN)" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"{name} contains {problem} in row {row}. Drop the row, or give it a finite target.")
    return values


def _read_numbers(raw: Raw, name: str, other_remedy: str) -> NDArray[np.float64]:
    """A new array, with NaN for missing."""
    if isinstance(raw, Typed) and raw.values.dtype.kind in "biuf":
        values = raw.values.astype(np.float64)
        return values if raw.masked is None else np.where(raw.masked, np.nan, values)
    coded = raw.coded().compact()
    converted = np.full(len(coded.values) + 1, np.nan)
    for code, value in enumerate(coded.values):
        try:
            converted[code] = to_number(value)
        except UnreadableValue:
            raise ValueError(
                f"{name} must hold numbers, but row {coded.first_row(code)} holds {shown(value)}. "
                f"Convert it to numbers{other_remedy}."
            ) from None
    return converted.take(coded.codes)


def read_labels(raw: Raw, name: str, empty: Mask | None) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """One output of a classifier: each row's class, and the sorted classes. `empty` rows have none."""
    counted = raw if empty is None else raw.take(~empty)
    if isinstance(counted, Typed):
        classes, codes = factorize(counted.values)
    else:
        counted = counted.compact()
        classes, code_of_value = np.unique(_label_array(counted, name), return_inverse=True)
        codes = code_of_value.take(counted.codes)
    _check_classes(classes, name)
    if empty is None:
        return codes.astype(np.int32), classes
    all_codes = np.zeros(len(empty), np.int32)
    all_codes[~empty] = codes
    return all_codes, classes


def _label_array(coded: Coded, name: str) -> NDArray[Any]:
    """The distinct labels as they were given, in a dtype that scikit-learn's metrics accept."""
    labels = coded.values
    for code, label in enumerate(labels):
        try:
            plain(label)
        except UnreadableValue:
            raise unsupported_error(name, coded.first_row(code), label) from None
    if all(isinstance(label, bool | np.bool_) for label in labels):
        return np.array(labels, bool)
    if all(isinstance(label, numbers.Integral) for label in labels):
        integers = np.array(labels)
        if integers.dtype.kind in "iu":
            return integers
    elif all(isinstance(label, numbers.Real) for label in labels):
        return np.array(labels, np.float64)
    try:
        sorted(labels)
    except TypeError:
        one_of_each = list({type(label): label for label in labels}.values())
        raise ValueError(
            f"Unknown label type: {name} mixes labels that have no order, such as {examples(one_of_each)}. "
            "Make them all text, or all integers."
        ) from None
    return np.fromiter(labels, object, len(labels))


def _check_classes(classes: NDArray[Any], name: str) -> None:
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise ValueError(f"{name} contains infinity, which is not a class. Drop or label those rows.")
        if len(fractions := classes[classes != np.floor(classes)]):
            raise ValueError(
                f"Unknown label type: {name} is continuous, with values such as {fractions[0]}. "
                "Use a regressor, or give the classes as text or integers."
            )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(classes):,} classes, but the limit is {MAX_CLASSES:,}. "
            "Group them, or use a regressor if it holds amounts."
        )
    if isinstance(classes[0], str) and (alike := near_duplicates(classes)):
        warn(
            f"Labels in {name} that differ only in letter case or outer spaces are separate classes: "
            f"{examples(alike)}. Spell them alike if they mean the same."
        )
