"""Says what a parameter may be, and refuses anything else by name."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Option(NamedTuple):
    """One kind of value that a parameter takes."""

    description: str
    matches: Callable[[Any], bool]


Allowed = Mapping[str, Sequence[Option]]


def is_integer(value: Any) -> bool:
    # Asking an abstract class is slow, so the usual types come first.
    if type(value) in (int, float):
        return type(value) is int
    return isinstance(value, Integral) and not isinstance(value, bool)


def integer(low: int, high: float = math.inf) -> Option:
    span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    return Option(f"an integer {span}", lambda value: is_integer(value) and low <= value <= high)


def number(low: float, high: float = math.inf) -> Option:
    def matches(value: Any) -> bool:
        return (is_integer(value) or _is_float(value)) and low <= value <= high and _is_finite(value)

    span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    return Option(f"a finite number {span}", matches)


def fraction(*, below: float | None = None) -> Option:
    """A float above 0, and at most 1 unless it is to be `below` something."""
    if below is None:
        return Option("a float in (0, 1]", lambda value: _is_float(value) and 0 < value <= 1)
    return Option(f"a float in (0, {below})", lambda value: _is_float(value) and 0 < value < below)


def words(*choices: str) -> list[Option]:
    return [_word(choice) for choice in choices]


def instance(description: str, *types: type) -> Option:
    return Option(description, lambda value: isinstance(value, types))


NONE = Option("None", lambda value: value is None)
FLAG = instance("a bool", bool, np.bool_)
FUNCTION = Option("a function", callable)
NONZERO_INTEGER = Option("an integer other than 0", lambda value: is_integer(value) and value != 0)


def check_parameters(owner: str, values: Mapping[str, Any], allowed: Allowed) -> None:
    """Raises a ValueError for the first of the `allowed` parameters whose value fits none of its options."""
    for name, options in allowed.items():
        value = values[name]
        for option in options:
            if option.matches(value):
                break
        else:
            *others, last = (option.description for option in options)
            choices = f"{', '.join(others)} or {last}" if others else last
            raise ValueError(f"The {name!r} parameter of {owner} must be {choices}, not {value!r}.")


def _is_float(value: Any) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, Integral))


def _is_finite(value: Any) -> bool:
    return abs(value) <= sys.float_info.max if is_integer(value) else math.isfinite(value)


def _word(choice: str) -> Option:
    return Option(repr(choice), lambda value: isinstance(value, str) and value == choice)
