"""The levels of a category: one spelling and one order for them, and finding a value among them."""

import math
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from dtree.table.column import Level
from dtree.table.text import appearance, fold, group_by_fold, parse_any, parse_number
from dtree.table.times import Instant
from dtree.table.values import Plain, UnreadableValue, plain

# A bin of pandas.cut. Beside a missing value, pandas turns (0, 2] into (0.0, 2.0].
_INTERVAL = re.compile(r"([(\[])(-?\d+(?:\.\d+)?), (-?\d+(?:\.\d+)?)([)\]])")


class UnseenLevel(UnreadableValue):
    """A value is none of its column's levels."""


def levels_of(values: Iterable[Plain], ordered: bool) -> tuple[Level, ...]:
    """The distinct levels: all booleans, all numbers, or else all text. Sorted, unless `ordered`."""
    present: list[Any] = [value for value in values if value is not None]
    types = set(map(type, present))
    if float in types:
        present = list(map(_whole, present))
    if types == {bool} or (types <= {int, float} and not {math.inf, -math.inf} & set(present)):
        return tuple(dict.fromkeys(present) if ordered else sorted(set(present)))
    texts = list(map(str, present)) if ordered else _numbers_first(sorted(map(str, present)))
    # A level keeps a spelling that is in the data, so that exported rules match the data as it is.
    spellings: dict[str, str] = {}
    for text in texts:
        spellings.setdefault(appearance(text), text)
    return tuple(spellings.values())


def _whole(value: Plain) -> Plain:
    """Integer codes turn into floats beside a missing value, and must remain the same levels."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _numbers_first(texts: list[str]) -> list[str]:
    """Numbers get the same codes whether or not they arrive as text."""
    numbers = {text: number for text in texts if (number := parse_number(text)) is not None}
    return sorted(numbers, key=numbers.__getitem__) + [text for text in texts if text not in numbers]


def _meaning(value: Plain) -> Hashable:
    """What different spellings of one number, time or interval have in common; None for other text."""
    if isinstance(value, str):
        if interval := _INTERVAL.fullmatch(value):
            return interval[1], float(interval[2]), float(interval[3]), interval[4]
        value = parse_any(value)
    return Instant(value.nanoseconds) if isinstance(value, Instant) else value


class LevelCodes(dict[Any, float]):
    """The code of any value. A level spelled as at fit costs one dictionary look-up."""

    def __init__(self, levels: tuple[Level, ...]) -> None:
        super().__init__(zip(levels, map(float, range(len(levels))), strict=True))
        self[None] = math.nan
        self.levels = levels

    def __missing__(self, raw_value: Any) -> float:
        value = plain(raw_value)
        code = self.get(value)
        if code is None:
            code = self._among_text(value) if isinstance(self.levels[0], str) else self._among_numbers(value)
        if code is None:
            raise UnseenLevel
        return code

    def _among_numbers(self, value: Plain) -> float | None:
        parsed = parse_any(value) if isinstance(value, str) else None
        return None if parsed is None else self.get(parsed)

    def _among_text(self, value: Plain) -> float | None:
        if not isinstance(value, str):
            # A CSV reader has turned "007" into 7, or "TRUE" into True.
            return self.get(str(_whole(value)), self._by_meaning.get(_meaning(value)))
        matches = self._by_fold.get(fold(value), [])
        if len(matches) > 1:
            matches = [level for level in matches if appearance(level) == appearance(value)]
        if len(matches) == 1:
            return self[matches[0]]
        meaning = _meaning(value)  # As text, "1.10" is not "1.1", and "007" is not "7".
        return None if isinstance(meaning, int | float) else self._by_meaning.get(meaning)

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        return group_by_fold(map(str, self.levels))

    @cached_property
    def _by_meaning(self) -> dict[Hashable, float | None]:
        """The code of each number or time that the levels spell; None where two spell the same."""
        codes: dict[Hashable, float | None] = {}
        for level in self.levels:
            meaning = _meaning(level)
            if meaning is not None:
                codes[meaning] = None if meaning in codes else self[level]
        return codes
