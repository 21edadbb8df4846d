"""Puts a tree's questions into words, in the user's own levels and dates."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context

import numpy as np
from numpy.typing import NDArray

from dtree.table import Column, Kind

# A printed rule agrees with the model on every value of up to this many significant digits.
EXACT_DIGITS = 12
# A picture or a page is read at a glance. These hold the midpoint of two values of six digits.
BRIEF_DIGITS = 7
# Up to this many levels read better by name than as "not in" the rest.
FEW_LEVELS = 4


def shortened(threshold: float, digits: int = EXACT_DIGITS) -> float:
    """The shortest decimal that sends every value of up to this many significant digits the same way."""
    # Beyond this, rounding would move whole numbers (times in milliseconds, say) to the other side.
    if abs(threshold) >= 10**digits:
        return threshold if digits == EXACT_DIGITS else float(np.floor(threshold))
    return float(Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(repr(threshold)))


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
        self._crowded = _crowded_columns(asked, thresholds, digits)

    def sides(self, index: int, threshold: float, missing_left: bool) -> tuple[str, str]:
        """What holds for the rows that go left, and for those that go right, without the column's name."""
        if threshold == math.inf:
            return "is not missing", "is missing"
        if self._columns[index].boolean and 0 <= threshold < 1:
            left, right = "is False", "is True"
        else:
            bound = self.bound(index, threshold)
            left, right = f"<= {bound}", f">  {bound}"
        return (f"{left} or missing", right) if missing_left else (left, f"{right} or missing")

    def strict_bound(self, index: int, threshold: float) -> str | None:
        """The `b` of an equal rule `column < b`, where rounding has left a threshold just short of it."""
        column = self._columns[index]
        is_plain = column.kind is Kind.NUMBER and not column.origin and index not in self._crowded
        if not is_plain or not 0 < abs(threshold) < 10**self._digits:
            return None
        context = Context(prec=self._digits, rounding=ROUND_FLOOR)
        below = context.create_decimal(repr(threshold))
        above = context.next_plus(below)
        n_below, n_above = (len(context.normalize(each).as_tuple().digits) for each in (below, above))
        # Saving a digit or two is chance, and not worth a second kind of comparison.
        return repr(float(above)).removesuffix(".0") if n_above < n_below - 2 else None

    def bound(self, index: int, threshold: float) -> str:
        """The `b` of the rule `column <= b`."""
        column = self._columns[index]
        if column.ordered:
            return repr(column.levels[int(threshold)])
        if column.kind is not Kind.NUMBER or column.origin:
            return column.format_threshold(threshold)
        if self._decimals is not None:
            return f"{threshold:.{self._decimals}f}"
        shown = threshold if index in self._crowded else shortened(threshold, self._digits)
        return repr(shown).removesuffix(".0")


def _crowded_columns(asked: NDArray[np.int32], thresholds: NDArray[np.float64], digits: int) -> set[int]:
    """The columns with thresholds so close together that they need every digit."""
    is_cut = (asked >= 0) & np.isfinite(thresholds)
    columns, thresholds = asked[is_cut], thresholds[is_cut]
    order = np.lexsort((thresholds, columns))
    columns, halves = columns[order], thresholds[order] / 2  # halved, so that no gap overflows
    gaps = np.diff(halves)
    is_close = (np.diff(columns) == 0) & (gaps > 0) & (gaps <= abs(halves[1:]) * 10.0 ** (1 - digits))
    return set(columns[1:][is_close].tolist())
