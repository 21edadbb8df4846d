"""Puts a tree's questions into words, in the user's own levels and dates."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.digits import rounded_down, rounder_above
from dtree.table import Column, Kind

# A printed rule agrees with the model on every value of up to this many significant digits.
EXACT_DIGITS = 12
# A picture or a page is read at a glance. These hold the midpoint of two values of six digits.
BRIEF_DIGITS = 7
# Up to this many levels read better by name than as "not in" the rest.
FEW_LEVELS = 4
# The threshold that parts infinity from every finite value.
BELOW_INFINITY = sys.float_info.max


def shortened(threshold: float, digits: int = EXACT_DIGITS) -> str:
    """The shortest decimal that sends every value of up to this many significant digits the same way."""
    # Beyond this, rounding would move whole numbers (times in milliseconds, say) to the other side.
    if abs(threshold) >= 10.0**digits:
        return repr(threshold if digits == EXACT_DIGITS else float(np.floor(threshold))).removesuffix(".0")
    return rounded_down(threshold, digits)


class Conditions:
    """The wording of some thresholds, each on the column at its place in `asked`.

    They have up to so many significant `digits`. `decimals` rounds them instead, which may change a rule.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        asked: NDArray[np.int32],
        thresholds: NDArray[np.float64],
        decimals: int | None = None,
        digits: int = EXACT_DIGITS,
    ) -> None:
        self._columns, self._decimals, self._digits = columns, decimals, digits
        crowded = _crowded_columns(asked, thresholds, digits)
        self._is_shortened = [
            column.kind is Kind.NUMBER and not column.origin and decimals is None and index not in crowded
            for index, column in enumerate(columns)
        ]

    def sides(self, index: int, threshold: float, missing_left: bool) -> tuple[str, str]:
        """What holds for the rows that go left, and for those that go right, without the column's name."""
        if threshold == math.inf:
            return "is not missing", "is missing"
        if self._columns[index].boolean and 0 <= threshold < 1:
            left, right = "is False", "is True"
        elif threshold == BELOW_INFINITY:
            left, right = "< inf", "is inf"
        else:
            bound = self.bound(index, threshold)
            left, right = f"<= {bound}", f">  {bound}"
        return (f"{left} or missing", right) if missing_left else (left, f"{right} or missing")

    def left_sides(self, index: int, thresholds: NDArray[np.float64], missing_left: bool) -> list[str]:
        """The first of `sides` for each threshold, of which there may be a million."""
        ending, digits = " or missing" * missing_left, self._digits
        limit = 10.0**digits if self._is_shortened[index] and not self._columns[index].boolean else 0.0
        return [
            f"<= {rounded_down(threshold, digits)}{ending}"
            if abs(threshold) < limit
            else self.sides(index, threshold, missing_left)[0]
            for threshold in thresholds.tolist()
        ]

    def strict_bound(self, index: int, threshold: float) -> str | None:
        """The `b` of an equal rule `column < b`, where the threshold is just short of it."""
        if threshold == BELOW_INFINITY:
            return "inf"
        if not self._is_shortened[index] or not 0 < abs(threshold) < 10.0**self._digits:
            return None
        above = rounder_above(threshold, self._digits)
        return None if above is None else repr(above).removesuffix(".0")

    def bound(self, index: int, threshold: float) -> str:
        """The `b` of the rule `column <= b`."""
        if self._is_shortened[index]:
            return shortened(threshold, self._digits)
        column = self._columns[index]
        if column.ordered:
            return repr(column.levels[int(threshold)])
        if column.kind is not Kind.NUMBER or column.origin:
            return column.format_threshold(threshold)
        if self._decimals is not None:
            return f"{threshold:.{self._decimals}f}"
        return repr(threshold).removesuffix(".0")


def _crowded_columns(asked: NDArray[np.int32], thresholds: NDArray[np.float64], digits: int) -> set[int]:
    """The columns with thresholds so close together that they need every digit."""
    is_cut = (asked >= 0) & np.isfinite(thresholds)
    columns, thresholds = asked[is_cut], thresholds[is_cut]
    order = np.lexsort((thresholds, columns))
    columns, halves = columns[order], thresholds[order] / 2  # halved, so that no gap overflows
    gaps = halves[1:] - halves[:-1]
    is_close = (columns[1:] == columns[:-1]) & (gaps > 0) & (gaps <= abs(halves[1:]) * 10.0 ** (1 - digits))
    return set(columns[1:][is_close].tolist())
