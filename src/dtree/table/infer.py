"""Deciding a column's kind from the values that it holds at fit."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from dtree.table import text
from dtree.table.column import Column, Kind
from dtree.table.convert import LARGEST_ORIGIN, ORIGIN_STEP, convert_array, converter_of, dates_in_bulk
from dtree.table.levels import levels_of
from dtree.table.limits import MAX_LEVELS
from dtree.table.messages import shown, warn
from dtree.table.raw import Coded, Mask, Raw, Typed
from dtree.table.times import MICROSECOND, Instant, Span, ticks_of
from dtree.table.values import Plain, UnsupportedValue, plain, unsupported_error

# With fewer values than this, a column of distinct ones may just be a small table's category.
FEWEST_IDENTIFIERS = 50
# Fewer distinct numbers than this, as in "1", "2", "3+", make a fair category.
FEWEST_LOOKALIKES = 10
# Beyond those, this share of the distinct values may be strays, and so may a few placeholders without digits.
STRAY_SHARE = 0.1
MOST_PLACEHOLDERS = 3

_KIND_OF_DTYPE = {"M": Kind.DATE, "m": Kind.DURATION}


def infer_column(name: str, raw: Raw, kept: Mask | None, requested: bool) -> tuple[Column, Raw]:
    """The column that the `kept` rows describe, and `raw` in the form that is now quickest to read.

    `requested` says that `categorical_features` names it.
    """
    if isinstance(raw, Coded) and not (requested or raw.declared):
        raw = dates_in_bulk(raw) or raw
    if isinstance(raw, Typed) and not requested:
        return _infer_typed(name, raw if kept is None else raw.take(kept)), raw
    coded = raw.coded()
    counts = (coded if kept is None else coded.take(kept)).counts().tolist()
    values = plain_values(name, coded, counts)
    n_values = sum(count for count, value in zip(counts, values, strict=True) if value is not None)
    if n_values == 0:
        return Column(name, Kind.EMPTY), coded

    if not (requested or coded.declared):
        for kind, types, parse in READINGS:
            if (parsed := parse_all(values, types, parse)) is not None:
                column = _measured_column(name, kind, parsed)
                # The parsed values save parsing again, but lack those that only weightless rows hold.
                return column, (replace(coded, values=parsed) if kept is None else coded)
        _refuse_lookalikes(name, coded, values)

    n_distinct = len(set(compress(values, counts)) - {None})
    if not requested and n_values >= FEWEST_IDENTIFIERS and 2 * n_distinct > n_values:
        return Column(name, Kind.IGNORED), coded
    if (len(values) if coded.ordered else n_distinct) > MAX_LEVELS:
        raise too_many_levels(name)
    return Column(name, Kind.CATEGORY, levels_of(values, coded.ordered), coded.ordered), coded


def too_many_levels(name: str) -> ValueError:
    return ValueError(f"Column {name!r} has more than {MAX_LEVELS:,} levels. Group them, or drop it.")


def plain_values(name: str, coded: Coded, counts: list[int]) -> list[Plain]:
    """None stands in for a value that no row holds, unless it has a place in an order."""
    values: list[Plain] = []
    try:
        for value, count in zip(coded.values, counts, strict=True):
            values.append(plain(value) if count or coded.ordered else None)
    except UnsupportedValue:
        raise unsupported_error(f"column {name!r}", coded.first_row(len(values)), value) from None
    return values


def _plain_number(spelled: str) -> int | float | None:
    return None if text.has_leading_zero(spelled) else text.parse_number(spelled)


READINGS: list[tuple[Kind, tuple[type, ...], Callable[[str], Any]]] = [
    (Kind.NUMBER, (int, float), _plain_number),
    (Kind.DATE, (Instant,), text.parse_date),
    (Kind.DURATION, (Span,), lambda spelled: None),  # Text such as 06:00 may as well name a shift.
]


def parse_all(values: list[Plain], types: tuple[type, ...], parse: Callable[[str], Any]) -> list[Any] | None:
    """Every value as one of `types` or missing; None if one is neither, or if all are missing."""
    parsed = []
    for value in values:
        if isinstance(value, str):
            if value in text.MISSING_WORDS:
                value = None
            elif (value := parse(value)) is None:
                return None
        elif value is not None and not isinstance(value, types):
            return None
        parsed.append(value)
    return parsed if any(value is not None for value in parsed) else None


def _refuse_lookalikes(name: str, coded: Coded, values: list[Plain]) -> None:
    """Numbers or dates that would not parse must not pass for a category."""
    spellings = list(map(str, values))
    distinct = set(spellings)
    distinct -= text.MISSING_WORDS
    most_strays = max(1, STRAY_SHARE * (len(distinct) - FEWEST_LOOKALIKES))
    strays = set()
    for spelled in distinct:
        if not text.looks_like_number_or_date(spelled):
            strays.add(spelled)
            if len(strays) > max(most_strays, MOST_PLACEHOLDERS):
                return
    lookalikes = distinct - strays
    has_digits = any(map(str.isdigit, "".join(strays)))
    if len(lookalikes) < FEWEST_LOOKALIKES or (len(strays) > most_strays and has_digits):
        return
    if all(map(str.isdigit, lookalikes)) and any(map(text.has_leading_zero, lookalikes)):
        return  # Postal codes and the like.

    unparsed = min(
        ({spelled for spelled in distinct if parse(spelled) is None} for _, _, parse in READINGS), key=len
    )
    faulty = [code for code, spelled in enumerate(spellings) if spelled in unparsed]
    code = int(coded.codes[np.argmax(np.isin(coded.codes, faulty))])
    raise ValueError(
        f"Column {name!r} looks like numbers or dates, but row {coded.first_row(code)} holds "
        f"{shown(spellings[code])}. Only plain numbers (1234.5) and ISO 8601 dates "
        "(2021-04-03) can be read without a guess. Convert the column, with None or NaN where a value is "
        "missing (see decimal, thousands and na_values in pandas.read_csv, or pandas.to_datetime and "
        "to_timedelta). If it is a category, name it in categorical_features."
    )


def _measured_column(name: str, kind: Kind, values: list[Any]) -> Column:
    present = [value for value in values if value is not None]
    column = Column(name, kind, zoned=kind is Kind.DATE and any(value.zoned for value in present))
    if kind is Kind.NUMBER:
        exact = present
        if all(isinstance(value, bool) for value in present):
            return replace(column, boolean=True)
        if not any(isinstance(value, int) and abs(value) > 2**53 for value in present):
            return column
        lowest = min(value for value in present if isinstance(value, int))
    else:
        exact = [value.nanoseconds for value in present]
        if all(count % MICROSECOND == 0 and abs(count) <= 2**53 * MICROSECOND for count in exact):
            return column
        lowest = min(exact) // MICROSECOND
    return _keeping_values_apart(
        column, lowest, len(set(exact)), lambda candidate: len(set(map(converter_of(candidate), present)))
    )


def _infer_typed(name: str, raw: Typed) -> Column:
    dtype = raw.values.dtype
    column = Column(
        name, _KIND_OF_DTYPE.get(dtype.kind, Kind.NUMBER), zoned=raw.zoned, boolean=dtype.kind == "b"
    )
    may_be_empty = raw.masked is not None or raw.values[0] != raw.values[0]
    if may_be_empty and raw.missing().all():
        return Column(name, Kind.EMPTY)
    if dtype.kind == "f" or dtype.itemsize < 8:
        return column

    present = raw.values if raw.masked is None and dtype.kind in "iu" else raw.values[~raw.missing()]
    ticks, per_unit = ticks_of(present) if dtype.kind in "Mm" else (present, 1)
    if not may_merge(ticks) and per_unit == 1:
        return column
    if per_unit > 1 and not (ticks % per_unit).any() and not may_merge(ticks // per_unit):
        return column
    in_order = Typed(np.sort(present))
    return _keeping_values_apart(
        column,
        int(ticks.min()) // per_unit,
        _count_runs(in_order.values),
        lambda candidate: _count_runs(convert_array(candidate, in_order)),
    )


def may_merge(numbers: Any) -> bool:
    """Whether these are integers that float64 might not hold exactly."""
    is_wide = numbers.dtype.kind in "iu" and numbers.itemsize == 8
    return is_wide and (numbers.max() > 2**53 or numbers.min() < -(2**53))


def _count_runs(values: Any) -> int:
    return 1 + int(np.count_nonzero(values[1:] != values[:-1]))


def _keeping_values_apart(
    column: Column, lowest: int, n_distinct: int, count_converted: Callable[[Column], int]
) -> Column:
    """Count from near the lowest value, if that is what it takes for float64 to hold every difference."""
    origin = lowest - lowest % ORIGIN_STEP if abs(lowest) <= LARGEST_ORIGIN else 0
    for candidate in (column, replace(column, origin=origin)):
        if count_converted(candidate) == n_distinct:
            return candidate
    warn(
        f"Column {column.name!r} has values that differ only after their 15th digit, over too wide a range "
        "for float64 to tell them apart, so no split can separate those. If they are codes, name the "
        "column in categorical_features; otherwise round them."
    )
    return column
