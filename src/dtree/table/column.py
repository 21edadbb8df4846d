"""What one column holds, and how to print the engine's numbers in its terms."""

import math
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import TypeAlias

from dtree.table.times import MICROSECOND, Instant, Span

Level: TypeAlias = str | int | float | bool


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    """A Table holds each row's place in `levels`."""
    DATE = "date"
    """A Table holds microseconds since 1970 began in UTC."""
    DURATION = "duration"
    """A Table holds microseconds."""
    EMPTY = "empty"
    """It had no value at fit, so it has no kind to insist on: numbers are read, and the rest is missing."""
    IGNORED = "ignored"
    """Names or identifiers. A Table holds only NaN."""


@dataclass(frozen=True, slots=True)
class Column:
    """One column of a Schema.

    >>> Column("joined", Kind.DATE).format_threshold(1_707_480_000e6)
    '2024-02-09 12:00:00'
    >>> Column("size", Kind.CATEGORY, ("S", "M", "L"), ordered=True).format_threshold(1.5)
    'M'
    """

    name: str
    """The frame's name for it, or `feature_0`, `feature_1`... for an array."""
    kind: Kind = Kind.NUMBER
    levels: tuple[Level, ...] = ()
    ordered: bool = False
    """Whether a category is split by the order of its levels, as a number is."""
    zoned: bool = False
    """Whether dates came with a time zone. They are then printed in UTC, with a Z."""
    origin: int = 0
    """What a Table's values count from. It is zero unless float64 would have merged distinct values."""
    boolean: bool = False
    """Whether its numbers stand for False and True. Only the wording of rules depends on it."""

    def format_threshold(self, threshold: float) -> str:
        """The shortest text for `t` in the rule `column <= t` that sends every value the same way."""
        threshold = float(threshold)
        if self.ordered:
            return str(self.levels[int(max(0, min(threshold, len(self.levels) - 1)))])
        if math.isfinite(threshold):
            if self.kind is Kind.DATE:
                return str(Instant(self._nanoseconds(threshold), self.zoned))
            if self.kind is Kind.DURATION:
                return str(Span(self._nanoseconds(threshold)))
            if self.origin:
                return str(self.origin + math.floor(threshold))
        return repr(threshold)

    def microseconds(self, time: Instant | Span) -> float:
        """The number that a Table holds for a date or a duration."""
        whole, nanoseconds = divmod(time.nanoseconds, MICROSECOND)
        return (whole - self.origin) + nanoseconds / MICROSECOND

    def _nanoseconds(self, threshold: float) -> int:
        exact = (Fraction(threshold) + self.origin) * MICROSECOND
        above = math.ceil(exact)
        return above if self.microseconds(Span(above)) <= threshold else math.floor(exact)
