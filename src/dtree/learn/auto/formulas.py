"""Sums, differences, products and ratios, each of which takes a tree many splits to imitate."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dtree.engine.losses import Floats
from dtree.learn.auto.task import Task
from dtree.table import Kind, Table
from dtree.table.derived import Formula

_FEWEST_VALUES = 5
# Columns whose spreads differ less than this are taken to share a unit, and are added as they are.
_SAME_UNIT = 3
_GRID_BITS = 30


def formulas(task: Task, columns: list[int], most_sources: int) -> Iterator[Formula]:
    """Those of every pair among the first columns that hold plain numbers."""
    spreads: dict[int, float] = {}
    for place in columns:
        column = task.schema.columns[place]
        if len(spreads) < most_sources and column.kind is Kind.NUMBER and not column.origin:
            spread = _spread(task.table.column(place))
            if 1e-100 < spread < 1e100:
                spreads[place] = spread
    for first, second in combinations(sorted(spreads), 2):
        ratio = spreads[first] / spreads[second]
        factor = 1.0 if 1 / _SAME_UNIT < ratio < _SAME_UNIT else float(f"{ratio:.1e}")
        yield Formula((first, second), "+", factor)
        yield Formula((first, second), "+", -factor)
        yield Formula((first, second), "*")
        # The divisor is the column that is zero less often.
        by_zeros = sorted((first, second), key=lambda place: np.count_nonzero(task.table.column(place)))
        yield Formula((by_zeros[0], by_zeros[1]), "/")


def values_to_fit(formula: Formula, table: Table) -> Floats:
    """Slightly rounded, so that no threshold falls between 0.1 + 0.2 and 0.3."""
    values = formula.values(table)
    sizes = np.abs(values[~np.isnan(values)])
    typical = np.quantile(sizes, 0.9, method="lower") if len(sizes) else 0
    if not typical:
        return values
    # Floats near the offset are spaced like the grid, so adding it rounds.
    offset = math.ldexp(1.5, min(math.frexp(typical)[1] + 52 - _GRID_BITS, 900))
    return (values + offset) - offset


def _spread(values: NDArray[np.floating]) -> float:
    """The range of the middle four fifths, or of all if those are equal. Zero if there are few values."""
    values = np.sort(values[np.isfinite(values)])
    if np.count_nonzero(values[1:] != values[:-1]) + 1 < _FEWEST_VALUES:
        return 0.0
    tail = len(values) // 10
    return (float(values[-1 - tail]) - float(values[tail])) or (float(values[-1]) - float(values[0]))
