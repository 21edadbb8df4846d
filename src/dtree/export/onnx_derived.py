"""The nodes of an ONNX graph that work out a derived column."""

import math
from collections.abc import Sequence

import numpy as np

from dtree.export.onnx_graph import ML, Graph
from dtree.table.derived import Derived, Formula, Lookup

_OPERATORS = {"+": "Add", "*": "Mul", "/": "Div"}


def derive(graph: Graph, derived: Derived, sources: Sequence[str]) -> str:
    """The sources and the result are doubles of one shape, with NaN for missing."""
    if isinstance(derived, Lookup):
        return _entries(graph, derived, sources)
    return _arithmetic(graph, derived, *sources)


def _arithmetic(graph: Graph, formula: Formula, first: str, second: str) -> str:
    if formula.factor != 1:
        second = graph.add("Mul", second, float(formula.factor))
    result = graph.add(_OPERATORS[formula.operator], first, second)
    return graph.add("Where", graph.add("IsInf", result), math.nan, result)


def _entries(graph: Graph, lookup: Lookup, sources: Sequence[str]) -> str:
    keys: str | float = 0.0
    for codes, size in zip(sources, lookup.n_levels, strict=True):
        digits = graph.add("Where", graph.add("IsNaN", codes), float(size), codes)
        keys = graph.add("Add", graph.add("Mul", keys, size + 1.0), digits)
    return graph.add(
        "LabelEncoder",
        keys,
        domain=ML,
        keys_tensor=lookup.keys.astype(np.float64),
        values_tensor=lookup.entries.astype(np.float64),
        default_tensor=np.array([lookup.default], np.float64),
    )
