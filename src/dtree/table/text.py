"""Numbers, dates and durations that arrive as text."""

import datetime as dt
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from dtree.table.times import DAY, HOUR, MINUTE, SECOND, Instant, Span, instant_of

# What missing values become when they are printed. Among levels these are words: NA is also Namibia.
MISSING_WORDS = frozenset({"None", "NaN", "nan", "NA", "<NA>", "NaT", "null", "NULL"})
BOOLEANS = {"true": True, "false": False}

_LONGEST_INTEGER = 300  # Longer ones are near the end of float64, and slow to parse as integers.
_NUMBER = re.compile(r"[+-]?(?:(\d+)|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)", re.ASCII | re.I)
_ISO_DATE = re.compile(
    r"(?:\d{4}-\d\d-\d\d|\d{4}-W\d\d-\d|\d{8})"
    r"(?:[T ]\d\d(?::?\d\d){0,2}(?:[.,]\d{1,6}(\d*))?(?:Z| ?[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_ISO_MONTH = re.compile(r"\d{4}-(?:0[1-9]|1[0-2])", re.ASCII)
_DURATION = re.compile(
    r"(-)?(?:(\d{1,9}) days?(,)? ?(\+)?)?(?:(\d{1,9}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?)?", re.ASCII
)

_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|Rs\.?)"
_SIGN = r"[-+\u2212\u2013]"
_DIGITS = r"(?:\d{1,3}(?P<group>[.,'\u2019\s_])(?:\d{2,3}(?P=group))*\d{3}(?!(?P=group))|\d+)"
_AMOUNT = rf"(?:{_DIGITS}(?:[.,]\d*)?|[.,]\d+)(?:[eE]{_SIGN}?\d+)?"
_UNIT = rf"(?:\s?(?:[%‰]|°[CF]?|{_CURRENCY}|[kKM]|[kcm]?[gm])|\s[^\W\d]{{1,3}}\.?)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\.?)?"
_DATE = "|".join(
    [
        rf"\d{{1,2}}(?:[-/]|\. ?)\d{{1,2}}(?:[-/]|\. ?){_YEAR}",
        r"\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}日?",
        r"\d{1,2}/\d{4}",
        rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_MONTH}[-/ ](?:{_DAY},?[-/ ])?{_YEAR}",
    ]
)
_LOOKALIKE = re.compile(
    rf"['(<>~]?{_SIGN}?(?:{_CURRENCY}\s?)?{_SIGN}?\(?{_AMOUNT}{_UNIT}?[-)]?"
    rf"|(?:[A-Za-z]{{3,9}},? )?(?:{_DATE})(?:(?:T|,? ){_CLOCK}(?: ?[-+:\w]{{1,9}})?)?"
    rf"|(?:-?\d+ days?,? \+?)?{_CLOCK}|-?\d+ days?"
)
_LONGEST_LOOKALIKE = 64

_WIDE_LETTERS = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " ")
INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"
_SAME_LOOK = _WIDE_LETTERS | _SPACES | dict.fromkeys(map(ord, INVISIBLE), "")


def parse_number(text: str) -> int | float | None:
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    return int(text) if match[1] and len(text) <= _LONGEST_INTEGER else float(text)


def parse_date(text: str) -> Instant | None:
    """An ISO 8601 date or time stamp. Other spellings leave the order of day and month to a guess."""
    match = _ISO_DATE.fullmatch(text)
    if match is None:
        return parse_date(text + "-01") if _ISO_MONTH.fullmatch(text) else None
    try:
        instant = instant_of(dt.datetime.fromisoformat(text))
    except ValueError:
        return None
    if match[1]:
        instant.nanoseconds += int(match[1][:3].ljust(3, "0"))
    return instant


def parse_duration(text: str) -> Span | None:
    """A duration as Python, pandas or `Span` prints it, or a time of day."""
    match = _DURATION.fullmatch(text)
    if match is None or not (match[2] or match[5]):
        return None
    minus, days, comma, plus, hours, minutes, seconds, fraction = match.groups("")
    clock = int(hours or 0) * HOUR + int(minutes or 0) * MINUTE + int(seconds or 0) * SECOND
    clock += int(fraction.ljust(9, "0"))
    sign = -1 if minus else 1
    # In "-1 day, 23:00:00" and "-1 days +23:00:00" only the days are negative.
    return Span(sign * int(days or 0) * DAY + (clock if comma or plus else sign * clock))


def parse_any(text: str) -> bool | int | float | Instant | Span | None:
    number = parse_number(text)
    if number is not None:
        return number
    return parse_date(text) or parse_duration(text) or BOOLEANS.get(text.lower())


def has_leading_zero(text: str) -> bool:
    return text[0] == "0" and text[1:2].isdigit()


def looks_like_number_or_date(text: str) -> bool:
    """Whether a person would read a number or a date here, in any common spelling."""
    if len(text) > _LONGEST_LOOKALIKE:
        return False
    return _LOOKALIKE.fullmatch(text) is not None or parse_date(text) is not None


def appearance(text: str) -> str:
    """One form for texts that read the same, however accents, spaces and wide letters are encoded."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text.translate(_SAME_LOOK))).strip()


def fold(text: str) -> str:
    """What is left of a name or a level apart from case and outer spaces."""
    return appearance(text).casefold()


def group_by_fold(texts: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(fold(text), []).append(text)
    return groups


def near_duplicates(texts: Collection[Any]) -> list[str]:
    """Among distinct texts, those that differ from another only in case or outer spaces."""
    if len(set(map(fold, texts))) == len(texts):
        return []
    return [text for group in group_by_fold(texts).values() if len(group) > 1 for text in group]
