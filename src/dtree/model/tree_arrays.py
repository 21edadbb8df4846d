"""Trees as a few long arrays, and back. Storing an array costs more than most trees' share of it."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Impurity, Splits, Summaries, Tree

Arrays = dict[str, NDArray[Any]]

# The arrays of a tree in their order, each with the type that the engine needs.
_FIELDS: dict[str, type[np.generic]] = {
    "column": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "level_counts": np.int32,
    "levels": np.int32,
    "n_rows": np.int32,
    "weight": np.float64,
    "impurity": np.float64,
    "values": np.float64,
    "class_counts": np.int32,
    "classes": np.int32,
}


def join_trees(trees: Sequence[Tree], shrink: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray) -> Arrays:
    arrays: Arrays = {
        "width": np.array([tree.width for tree in trees], np.int32),
        "family": np.array([tree.family for tree in trees], np.int8),
        "impurity_unit": np.array([tree.impurity_unit for tree in trees], np.float64),
    }
    by_field = zip(*[tree.splits + tree.summaries for tree in trees], strict=True)
    for name, parts in zip(_FIELDS, by_field, strict=True):
        if parts[0] is not None:
            arrays[name] = shrink(np.concatenate(parts))
            arrays[f"{name}.ends"] = np.array(list(accumulate(map(len, parts))), np.int64)
    return arrays


def split_trees(arrays: Arrays) -> list[Tree]:
    widths = arrays["width"].astype(np.int32, casting="safe").tolist()
    absent = [None] * len(widths)
    with np.errstate(invalid="ignore"):  # widening may meet a signalling NaN
        parts = {name: _by_tree(name, arrays) for name in _FIELDS if name in arrays}
    splits = zip(*(parts[name] for name in Splits._fields), strict=True)
    summaries = zip(*(parts.get(name, absent) for name in Summaries._fields), strict=True)
    families, units = arrays["family"].tolist(), arrays["impurity_unit"].tolist()
    named = {family: Impurity(family) for family in set(families)}
    return [
        Tree(Splits._make(asked), Summaries._make(seen), width, named[family], float(unit))
        for asked, seen, width, family, unit in zip(splits, summaries, widths, families, units, strict=True)
    ]


def _by_tree(name: str, arrays: Arrays) -> list[Any]:
    stored, ends = arrays[name], [0, *arrays[f"{name}.ends"].tolist()]
    if ends != sorted(ends) or ends[-1] != len(stored):
        raise ValueError(f"The trees' shares of {name!r} do not add up.")
    values = stored != 0 if name == "missing_left" else stored.astype(_FIELDS[name], casting="safe")
    return [values[start:stop] for start, stop in pairwise(ends)]
