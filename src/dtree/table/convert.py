"""Values as the numbers that a Table holds: one at a time, or a whole array with the same result."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.levels import LevelCodes
from dtree.table.raw import Coded, Raw, Typed, is_gap
from dtree.table.table import Floats
from dtree.table.text import BOOLEANS, MISSING_WORDS, parse_date, parse_duration, parse_number
from dtree.table.times import Instant, Span, ticks_of
from dtree.table.values import UnreadableValue, plain

Converter: TypeAlias = Callable[[Any], float]

# An origin is a multiple of this, so that subtracting it from an integer's high half is exact.
ORIGIN_STEP = 2**32
LARGEST_ORIGIN = 2**64

_PLAIN_TIME_STAMP = re.compile(r"(?!0000)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.A)
_NUMBER_TYPES = frozenset({bool, *(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"])})
_DTYPE_KINDS = {Kind.NUMBER: "biuf", Kind.EMPTY: "biuf", Kind.DATE: "M", Kind.DURATION: "m"}


def converter_of(column: Column) -> Converter:
    """A function from any value to its number, which raises `UnreadableValue` if there is none."""
    match column.kind:
        case Kind.NUMBER:
            return (lambda value: _number_from(column.origin, value)) if column.origin else to_number
        case Kind.CATEGORY:
            return LevelCodes(column.levels).__getitem__
        case Kind.DATE:
            return lambda value: _to_time(column, value, Instant, parse_date)
        case Kind.DURATION:
            return lambda value: _to_time(column, value, Span, parse_duration)
        case Kind.EMPTY:
            return _to_number_if_possible
        case Kind.IGNORED:
            return lambda value: math.nan


def to_number(value: Any) -> float:
    if type(value) is float:
        return value
    if type(value) in _NUMBER_TYPES or (type(value) is int and value.bit_length() < 64):
        return float(value)
    return _number_from(0, value)


def _number_from(origin: int, value: Any) -> float:
    number = plain(value)
    if number is None or number in MISSING_WORDS:
        return math.nan
    if isinstance(number, str):
        number = BOOLEANS.get(number.lower(), parse_number(number))
    if not isinstance(number, int | float):
        raise UnreadableValue
    try:
        return float(number - origin)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _to_number_if_possible(value: Any) -> float:
    try:
        return to_number(value)
    except UnreadableValue:
        return math.nan


def _to_time(column: Column, value: Any, wanted: type[Instant | Span], parse: Callable[[str], Any]) -> float:
    time = plain(value)
    if isinstance(time, str):
        if time in MISSING_WORDS:
            return math.nan
        time = parse(time) or time
    if time is None:
        return math.nan
    if not isinstance(time, wanted):
        raise UnreadableValue
    return column.microseconds(time)


def convert_array(column: Column, raw: Typed) -> Floats | None:
    """The column's numbers, or None if this dtype needs converting value by value."""
    values = raw.values
    if values.dtype.kind not in _DTYPE_KINDS.get(column.kind, ""):
        return None
    if values.dtype.kind in "Mm":
        return np.where(raw.missing(), np.nan, _microseconds(values, column.origin))
    numbers = _floats_from(column.origin, values)
    return numbers if raw.masked is None or not raw.masked.any() else np.where(raw.masked, np.nan, numbers)


def dates_in_bulk(raw: Raw) -> Typed | None:
    """Text time stamps in the commonest spelling, which NumPy parses ten times faster than `parse_date`."""
    if not isinstance(raw, Coded):
        return None
    texts = []
    for value in raw.values:
        if isinstance(value, str) and _PLAIN_TIME_STAMP.fullmatch(value):
            texts.append(value)
        elif is_gap(value):
            texts.append("NaT")
        else:
            return None
    try:
        return Typed(np.array([*texts, "NaT"], "M8[us]").take(raw.codes))
    except ValueError:
        return None


def as_floats(numbers: NDArray[Any]) -> Floats:
    """The array itself if the engine can read it, or else a copy in the narrowest exact float type."""
    is_narrow = numbers.itemsize <= (4 if numbers.dtype.kind == "f" else 2)
    return numbers.astype(np.float32 if is_narrow else np.float64, copy=not numbers.flags.aligned)


def _floats_from(origin: int, numbers: NDArray[Any]) -> Floats:
    if origin == 0:
        return as_floats(numbers)
    if numbers.dtype.kind == "f" or numbers.itemsize < 8:
        return numbers.astype(np.float64) - float(origin)
    high, low = np.divmod(numbers, ORIGIN_STEP)
    return (high * float(ORIGIN_STEP) - float(origin)) + low


def _microseconds(times: NDArray[Any], origin: int) -> Floats:
    ticks, per_microsecond = ticks_of(times)
    if per_microsecond == 1:
        return _floats_from(origin, ticks)
    whole, rest = np.divmod(ticks, per_microsecond)
    return _floats_from(origin, whole) + rest / per_microsecond
