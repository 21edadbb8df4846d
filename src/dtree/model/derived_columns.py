"""Derived columns as a part of a model file's header, and arrays. See docs/format.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.model.packing import Packed, unpacked
from dtree.table import Schema
from dtree.table.derived import Derived, Formula, Lookup


def derived_to_json(derived: Sequence[Derived]) -> tuple[list[dict[str, Any]], dict[str, NDArray[Any]]]:
    """An item for each column, and the arrays of the lookups."""
    items: list[dict[str, Any]] = []
    arrays: dict[str, NDArray[Any]] = {}
    for place, each in enumerate(derived):
        sources = list(map(int, each.sources))
        if isinstance(each, Formula):
            items.append({"sources": sources, "operator": each.operator, "factor": float(each.factor)})
            continue
        label = None if each.label is None else int(each.label)
        items.append({"sources": sources, "default": float(each.default), "label": label})
        # Most gaps fit in a byte, where the keys would take four or eight.
        arrays[f"derived.{place}.gaps"] = np.diff(each.keys.astype(np.int64), prepend=0)
        arrays[f"derived.{place}.entries"] = each.entries.astype(np.float64)
    return items, arrays


def with_derived_from_json(schema: Schema, items: Any, arrays: Mapping[str, Packed]) -> Schema:
    """The inverse. The Schema checks the values, once their types are right."""
    derived: list[Derived] = []
    for place, item in enumerate(_typed(items, list)):
        sources = tuple(_typed(source, int) for source in _typed(item["sources"], list))
        if "operator" in item:
            derived.append(Formula(sources, _typed(item["operator"], str), _typed(item["factor"], float)))
            continue
        lookup = Lookup(
            sources,
            tuple(len(schema.columns[source].levels) for source in sources),
            unpacked(arrays[f"derived.{place}.gaps"], np.int64).cumsum(),
            unpacked(arrays[f"derived.{place}.entries"], np.float64),
            _typed(item["default"], float),
            None if item["label"] is None else _typed(item["label"], int),
        )
        derived.append(lookup)
    return replace(schema, derived=tuple(derived))


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"A derived column has a {type(value).__name__} in place of a {kind.__name__}.")
    return value
