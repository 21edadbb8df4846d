"""Dates and durations: exact as single values, and counted in microseconds in a Table."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MICROSECOND = 1000
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = dt.datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=dt.UTC)
_FINE_UNITS = ("ns", "ps", "fs", "as")


@dataclass(slots=True, unsafe_hash=True)
class Instant:
    """A point in time, since 1970 began in UTC. A time without a zone is taken to be in UTC."""

    nanoseconds: int
    zoned: bool = False

    def __str__(self) -> str:
        days, within_day = divmod(self.nanoseconds, DAY)
        date = str(np.datetime64(days, "D"))
        if within_day == 0 and not self.zoned:
            return date
        return f"{date} {_clock(within_day)}{'Z' if self.zoned else ''}"


@dataclass(slots=True, unsafe_hash=True)
class Span:
    """A length of time. A time of day is the length since midnight."""

    nanoseconds: int

    def __str__(self) -> str:
        days, within_day = divmod(abs(self.nanoseconds), DAY)
        parts = [f"{days} {'day' if days == 1 else 'days'}"] if days else []
        if within_day or not days:
            parts.append(_clock(within_day))
        return ("-" if self.nanoseconds < 0 else "") + " ".join(parts)


def _clock(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, SECOND)
    decimals = f".{fraction:09d}".rstrip("0") if fraction else ""
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{decimals}"


def span_of(delta: dt.timedelta) -> Span:
    return Span(_nanoseconds(delta))


def instant_of(moment: dt.datetime) -> Instant:
    zoned = moment.utcoffset() is not None
    return Instant(_nanoseconds(moment - (_EPOCH_UTC if zoned else _EPOCH)), zoned)


def _nanoseconds(delta: dt.timedelta) -> int:
    whole = delta.days * DAY + delta.seconds * SECOND + delta.microseconds * MICROSECOND
    return whole + getattr(delta, "nanoseconds", 0)  # Only pandas has them.


def ticks_of(times: NDArray[Any]) -> tuple[NDArray[np.int64], int]:
    """NumPy dates or durations as integers, and how many of those make a microsecond."""
    unit, per_microsecond = ("ns", 1000) if np.datetime_data(times.dtype)[0] in _FINE_UNITS else ("us", 1)
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64), per_microsecond


def times_of(times: NDArray[Any], zoned: bool = False) -> list[Any]:
    """Each of NumPy's dates or durations as an `Instant` or a `Span`, and NaT as None."""
    ticks, per_microsecond = ticks_of(times)
    tick, missing, is_date = MICROSECOND // per_microsecond, -(2**63), times.dtype.kind == "M"
    return [
        None if count == missing else Instant(count * tick, zoned) if is_date else Span(count * tick)
        for count in ticks.tolist()
    ]
