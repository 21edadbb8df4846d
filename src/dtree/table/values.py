"""One value of any library's type, reduced to a few plain types."""

import datetime as dt
import enum
import math
import numbers
from collections.abc import Collection
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from dtree.table.times import Instant, Span, instant_of, span_of, times_of

Plain: TypeAlias = bool | int | float | str | Instant | Span | None

# Known by name, so that reading a value imports none of the libraries that define them.
_MISSING_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


class UnreadableValue(Exception):
    """A value does not fit its column. Whoever knows the row and the column words the error."""


class UnsupportedValue(UnreadableValue):
    """A value fits no kind of column: a list, say, or a complex number."""


def plain(value: Any) -> Plain:
    """`value` as a plain type: None if it is missing, and text without its outer spaces."""
    if isinstance(value, str):
        return str.strip(value) or None
    if isinstance(value, float):
        return None if value != value else float(value)
    if type(value) in (int, bool, Instant, Span):
        return value
    if type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64):
        return _plain_time(value)
    return _plain_other(value)


def _plain_time(value: Any) -> Plain:
    if isinstance(value, np.generic):
        return times_of(np.array([value]))[0]
    if hasattr(value, "to_datetime64"):  # Arithmetic on a pandas Timestamp is slow.
        return times_of(np.array([value.to_datetime64()]), value.tzinfo is not None)[0]
    if isinstance(value, dt.datetime):
        return instant_of(value)
    if isinstance(value, dt.date):
        return instant_of(dt.datetime(value.year, value.month, value.day))
    if isinstance(value, dt.time):
        return span_of(dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min)
    return span_of(value)


def _plain_other(value: Any) -> Plain:
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, Decimal):
        if value.is_nan():
            return None
        return int(value) if math.isfinite(value) and value == int(value) else float(value)
    if isinstance(value, np.floating | numbers.Real):
        return plain(float(value))
    if isinstance(value, bytes):
        return plain(value.decode(errors="backslashreplace"))
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if type(value).__name__ == "Period":
        return plain(value.start_time)
    if hasattr(value, "as_py"):
        return plain(value.as_py())
    if isinstance(value, Collection | numbers.Complex) or type(value).__str__ is object.__str__:
        raise UnsupportedValue
    return plain(str(value))  # An interval, a UUID, a path: what it prints is what it is.


def unsupported_error(place: str, row: int, value: object) -> Exception:
    if isinstance(value, complex | np.complexfloating):
        return ValueError(
            f"Complex data not supported: {place} holds {value} in row {row}. Pass real numbers instead."
        )
    return TypeError(
        f"There is a {type(value).__name__} in row {row} of {place}. Each value of an argument must be a "
        "string, a number, a date, a duration or None: spread it over columns, or drop it."
    )
