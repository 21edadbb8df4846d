"""Refuses numbers that no fit produces. They are safe to predict with, but cannot be put into words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import LEAF
from dtree.model.model import Model
from dtree.table import Column, Kind

# No date or duration is further than this many microseconds from its column's origin.
_FURTHEST_TIME = 2.0**65
_LARGEST_SHARE = 1 + 1e-6
_LARGEST = np.finfo(np.float64).max


def check_numbers(model: Model, arrays: dict[str, NDArray[Any]]) -> None:
    """`arrays` holds the fields of all the model's trees, end to end."""
    has_shares = model.classes is not None and model.combine != "sum"
    lowest, highest = (0, _LARGEST_SHARE) if has_shares else (-_LARGEST, _LARGEST)
    _require_within(arrays["values"], lowest, highest, "a prediction")
    _require_within(model.base, -_LARGEST, _LARGEST, "a base score")
    _require_within(arrays["weight"], 0, _LARGEST, "a weight")
    _require_within(arrays["n_rows"], 0, _LARGEST, "a count of rows")

    if model.schema.reader.reads_plain_numbers:
        return
    columns = model.schema.all_columns
    if any(column.ordered or column.kind in (Kind.DATE, Kind.DURATION) for column in columns):
        asked, thresholds = arrays["column"][arrays["column"] != LEAF], arrays["threshold"]
        low, high = np.array([_range_of(column) for column in columns]).T
        if (((thresholds < low[asked]) | (thresholds >= high[asked])) & (thresholds != np.inf)).any():
            raise ValueError("The model holds a threshold that its column cannot have.")


def _range_of(column: Column) -> tuple[float, float]:
    if column.ordered:
        return 0, len(column.levels)
    reach = _FURTHEST_TIME if column.kind in (Kind.DATE, Kind.DURATION) else np.inf
    return -reach, reach


def _require_within(numbers: NDArray[Any], lowest: float, highest: float, name: str) -> None:
    if not lowest <= float(numbers.min()) <= float(numbers.max()) <= highest:
        raise ValueError(f"The model holds {name} that is impossible.")
