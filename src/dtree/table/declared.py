"""The `categorical_features` parameter."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dtree.table.messages import examples


def names_no_column(parameter: Any) -> bool:
    return parameter is None or (isinstance(parameter, str) and parameter == "from_dtype")


def requested_categories(parameter: Any, names: Sequence[str], named: bool) -> set[int]:
    """The positions of the columns that the parameter names. Dtypes declare categories without it."""
    if names_no_column(parameter):
        return set()
    if isinstance(parameter, Iterable) and not isinstance(parameter, str | bytes | dict):
        items = list(parameter)
        if not items:
            return set()
        is_flag = [isinstance(item, bool | np.bool_) for item in items]
        if all(is_flag):
            return _from_mask(items, len(names))
        if not any(is_flag) and all(isinstance(item, int | np.integer) for item in items):
            return _from_positions(items, len(names))
        if all(isinstance(item, str) for item in items):
            return _from_names(items, names, named)
    raise ValueError(
        "categorical_features must be an array-like of bool, int or str (a mask, positions or names of "
        f"columns, one kind only), 'from_dtype' or None, not {parameter!r}."
    )


def _from_mask(mask: list[Any], n_columns: int) -> set[int]:
    if len(mask) != n_columns:
        raise ValueError(
            f"categorical_features has {len(mask)} entries, but a boolean mask must have shape "
            f"({n_columns},): one for each column."
        )
    return {position for position, flag in enumerate(mask) if flag}


def _from_positions(positions: list[Any], n_columns: int) -> set[int]:
    if outside := [position for position in positions if not 0 <= position < n_columns]:
        raise ValueError(
            f"categorical_features holds {examples(outside)}, but positions of columns must be in "
            f"[0, n_features - 1], here 0 to {n_columns - 1}."
        )
    return set(map(int, positions))


def _from_names(wanted: list[str], names: Sequence[str], named: bool) -> set[int]:
    if not named:
        raise ValueError(
            "categorical_features holds names, but X came without feature names. "
            "Pass positions or a boolean mask, or fit on a data frame."
        )
    positions = {name: position for position, name in enumerate(names)}
    if unknown := [name for name in wanted if name not in positions]:
        raise ValueError(
            f"categorical_features holds {examples(unknown)}, which is not a valid feature name. "
            f"X has {examples(names)}."
        )
    return {positions[name] for name in wanted}
