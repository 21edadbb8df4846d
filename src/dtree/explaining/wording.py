"""Numbers, counts and names as a person would write them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.model import Model
from dtree.table import Column, Kind


class Names:
    """What to call a model's columns and classes."""

    def __init__(self, model: Model, feature_names: Any = None, class_names: Any = None) -> None:
        self.columns = names_or("feature_names", feature_names, [each.name for each in model.schema.columns])
        self.classes = _class_names(model, class_names)
        """For each output of a classifier."""
        labels = self.classes[0] if self.classes else []
        derived = [each.name(self.columns, labels) for each in model.schema.derived]
        self.all_columns = self.columns + _told_apart(derived)
        """With the derived ones."""


def _told_apart(names: list[str]) -> list[str]:
    """Numbers the repeats. Each booster of a blend learns its own lookup of the same categories."""
    counts: dict[str, int] = {}
    distinct = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        distinct.append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return distinct


def _class_names(model: Model, class_names: Any) -> list[list[str]]:
    if model.classes is None:
        return []
    is_shared = class_names is None or model.n_outputs == 1
    given = [class_names] * model.n_outputs if is_shared else class_names
    if len(given) != model.n_outputs:
        raise ValueError(f"class_names must hold a list of names for each of the {model.n_outputs} outputs.")
    return [names_or("class_names", *pair) for pair in zip(given, model.classes, strict=True)]


def names_or(parameter: str, given: Any, own: Sequence[Any] | NDArray[Any]) -> list[str]:
    if given is not None and np.shape(given) != (len(own),):
        raise ValueError(f"{parameter} must contain {len(own)} elements, one for each, not {given!r}.")
    return [printable(name) for name in (own if given is None else given)]


def telling_names(model: Model, prefix: str) -> list[str] | None:
    """Names for classes that are numbers, since a bare 0 or 1 says nothing in a sentence."""
    if model.classes is None or model.classes[0].dtype.kind not in "biuf":
        return None
    return [f"{prefix} {label}" for label in model.classes[0]]


def printable(name: Any) -> str:
    """Spells out line breaks and control characters, which would pass for part of the layout."""
    text = str(name)
    return text if text.isprintable() and text else repr(text)


def amount(value: float, digits: int = 4) -> str:
    """Rounded to significant digits, but never in the whole part.

    >>> amount(1234567.8), amount(0.012345), amount(2.0)
    ('1,234,568', '0.01235', '2')
    """
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e16 else f"{value + 0.0:,.{digits}g}"


def digits_for(values: NDArray[np.float64], digits: int = 4) -> int:
    """More than `digits` where the values begin alike, as years do."""
    largest, spread = float(abs(values).max()), float(np.ptp(values / 2))
    return min(15, digits + max(0, math.floor(math.log10(largest / spread / 2)))) if spread else digits


def percent(share: float) -> str:
    """Rounds to 0% or 100% only what is exactly that.

    >>> percent(0.384), percent(0.996), percent(0.00001), percent(1)
    ('38%', '99.6%', 'under 0.1%', '100%')
    """
    if 1e-12 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    if 0.99 < share < 1 - 1e-12:
        return f"{share:.1%}" if share <= 0.999 else "over 99.9%"
    return f"{round(share * 100)}%"


def counted(count: int, one: str = "row", many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def cell(column: Column, value: float, digits: int) -> str:
    """One value of a Table in the user's terms."""
    if math.isnan(value):
        return "missing or new" if column.kind is Kind.CATEGORY else "missing"
    if column.kind is Kind.CATEGORY:
        return repr(column.levels[int(value)])
    if column.boolean and value in (0, 1):
        return str(bool(value))
    if column.kind is Kind.NUMBER and not column.origin:
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e16 else f"{value + 0.0:.{digits}g}"
    return column.format_threshold(value)
