"""Numbers as a spreadsheet can hold them: few digits, no infinities, and times in days."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
from numpy.typing import NDArray

from dtree.table import Column, Kind

# Spreadsheets keep 15 digits, and take numbers that differ only in the last for equal unless they are whole.
_DIGITS = 14
LARGEST, _SMALLEST = 9.99e307, 2.3e-308
_MICROSECONDS_A_DAY = 86_400e6
_DAY_OF_1970 = 25_569


def cell_numbers(column: Column, values: NDArray[np.floating] | float) -> NDArray[np.float64]:
    """A Table's values in the spreadsheet's units."""
    numbers = np.asarray(values, np.float64) + float(column.origin)
    if column.kind in (Kind.DATE, Kind.DURATION):
        numbers = numbers / _MICROSECONDS_A_DAY + (_DAY_OF_1970 if column.kind is Kind.DATE else 0)
    return numbers.clip(-LARGEST, LARGEST)


def cut_of(column: Column, threshold: float) -> tuple[float, float]:
    """The threshold that a formula uses, and the next number that a spreadsheet tells from it."""
    number = float(cell_numbers(column, threshold))
    if number == LARGEST:  # It stands for infinity, which goes right.
        return float(Context(prec=_DIGITS).next_minus(Decimal(repr(LARGEST)))), LARGEST
    if abs(number) < _SMALLEST:
        return (0.0, _SMALLEST) if number >= 0 else (-_SMALLEST, 0.0)
    # 08:00 is a third of a day, and rounding that down would send 08:00 itself to the right.
    rounding = ROUND_CEILING if column.kind in (Kind.DATE, Kind.DURATION) else ROUND_FLOOR
    context = Context(prec=_DIGITS + (math.fabs(number) >= 10**_DIGITS), rounding=rounding)
    cut = context.plus(Decimal(repr(number)))
    return float(cut), float(context.next_plus(cut))
