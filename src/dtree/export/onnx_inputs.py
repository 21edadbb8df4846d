"""The inputs of an ONNX graph, and the nodes that read them as the Schema would."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtree.export.onnx_derived import derive
from dtree.export.onnx_graph import ML, Graph
from dtree.export.skeleton import derived_among
from dtree.export.spellings import OUTER_CHARACTERS, spellings_of
from dtree.table import Column, Kind, Schema

_NOT_A_TIME = np.int64(-(2**63))
_FAR = 2.0**62
# ONNX Runtime trims only U+0020.
_OTHER_SPACES = OUTER_CHARACTERS.replace(" ", "")


def read_inputs(graph: Graph, schema: Schema, asked: dict[int, list[int]]) -> tuple[str, list[int]]:
    """A matrix of doubles with NaN for missing, and which of the Schema's columns it holds."""
    derived = derived_among(schema, asked)
    if not schema.named and schema.reader.reads_plain_numbers:
        matrix = graph.input("X", np.float64, [len(schema.columns)])
        added = [
            derive(graph, each, [graph.add("Gather", matrix, [source], axis=1) for source in each.sources])
            for each in derived.values()
        ]
        matrix = graph.add("Concat", matrix, *added, axis=1) if added else matrix
        return matrix, [*range(len(schema.columns)), *derived]
    names = [graph.input(column.name, _input_type(column)) for column in schema.columns]
    asked = asked or {0: []}  # Even a model without splits must count its rows.
    if of_text := [index for index in asked if asked[index] and _input_type(schema.columns[index]) is object]:
        # All columns at once, since the nodes that trim are many.
        texts = graph.add("Concat", *(graph.add("Unsqueeze", names[index], [0]) for index in of_text), axis=0)
        trimmed = _without_other_spaces(graph, graph.add("Reshape", texts, [-1]))
        texts = graph.add("Reshape", trimmed, graph.add("Shape", texts), allowzero=1)
        for place, index in enumerate(of_text):
            # ONNX Runtime's Gather copies only the first of a row of strings.
            names[index] = graph.add("Reshape", graph.add("Slice", texts, [place], [place + 1]), [-1])
    read: dict[int, str] = {}
    for index, codes in asked.items():
        if index in derived:
            read[index] = derive(graph, derived[index], [read[source] for source in derived[index].sources])
        else:
            read[index] = _read(graph, schema.columns[index], codes, names[index])
    return graph.add("Concat", *(graph.add("Unsqueeze", each, [1]) for each in read.values()), axis=1), list(
        asked
    )


def _input_type(column: Column) -> type:
    if column.kind is Kind.IGNORED or (column.levels and isinstance(column.levels[0], str)):
        return object
    has_large_levels = any(isinstance(level, int) and abs(level) >= 2**53 for level in column.levels)
    if has_large_levels:
        return object
    if not -(2**63) <= column.origin < 2**63:
        raise ValueError(
            f"Column {column.name!r} holds integers beyond int64. Subtract a constant and refit."
        )
    return np.int64 if column.origin or column.kind in (Kind.DATE, Kind.DURATION) else np.float64


def _read(graph: Graph, column: Column, codes: list[int], name: str) -> str:
    dtype = _input_type(column)
    if dtype is np.int64:
        return _from_origin(graph, name, column.origin)
    if dtype is object:
        return _code_of_text(graph, column, codes, name)
    if column.levels:
        return _look_up(graph, name, {float(column.levels[code]): code for code in codes}, np.float64)
    return name


def _from_origin(graph: Graph, integers: str, origin: int) -> str:
    numbers = graph.to_double(integers)
    if origin:
        # Far from the origin, the exact difference may overflow, and a rounded one is as good.
        rough = graph.add("Sub", numbers, float(origin))
        exact = graph.to_double(graph.add("Sub", integers, np.int64(origin)))
        numbers = graph.add("Where", graph.add("Less", graph.add("Abs", rough), _FAR), exact, rough)
    return graph.add("Where", graph.add("Equal", integers, _NOT_A_TIME), math.nan, numbers)


def _code_of_text(graph: Graph, column: Column, codes: list[int], texts: str) -> str:
    if not codes:
        return _look_up(graph, texts, {"": math.nan}, object)
    exact, any_case, _ = spellings_of(column, codes)
    # A split into one piece trims. The added word keeps that piece there when every row is blank.
    padded = graph.add("Concat", np.array(["word"], object), texts, axis=0)
    pieces = graph.add("StringSplit", padded, maxsplit=0, n_results=2)
    trimmed = graph.add("Reshape", pieces, [-1])
    # The default locale, en_US, is often not installed. "C" always is, and lowers only ASCII.
    lowered = graph.add("StringNormalizer", trimmed, case_change_action="LOWER", locale="C")
    exact |= {str(column.levels[code]): code for code in codes}
    found = _look_up(graph, trimmed, exact, object)
    if any_case:
        found = graph.add(
            "Where", graph.add("IsNaN", found), _look_up(graph, lowered, any_case, object), found
        )
    return graph.add("Slice", found, [1], [2**62])


def _without_other_spaces(graph: Graph, texts: str) -> str:
    """Few texts have any, so only those are worked on."""
    has_any = graph.add("RegexFullMatch", texts, pattern=f"(?s).*[{_OTHER_SPACES}].*")

    def mended() -> str:
        places = graph.add("Reshape", graph.add("NonZero", has_any), [-1])
        # The added word keeps a piece there when every text is blank.
        chosen = graph.add("Concat", np.array(["word"], object), graph.add("Gather", texts, places), axis=0)
        for space in _OTHER_SPACES:
            chosen = _without_outer(graph, chosen, space)
        return graph.add("ScatterElements", texts, places, graph.add("Slice", chosen, [1], [2**62]))

    count = graph.add("ReduceSum", graph.to_double(has_any), keepdims=0)
    return graph.choose(graph.add("Greater", count, 0.0), mended, lambda: texts)


def _without_outer(graph: Graph, texts: str, space: str) -> str:
    """ONNX cannot replace text, so this cuts at `space`, and takes the piece that alone is not blank."""
    pieces = graph.add("StringSplit", texts, delimiter=space, n_results=2)
    is_blank = graph.add("RegexFullMatch", pieces, pattern=f"[ {_OTHER_SPACES}]*")
    filled = graph.to_double(graph.add("Not", is_blank))
    first = graph.add("GatherElements", pieces, graph.add("ArgMax", filled, axis=1), axis=1)
    is_alone = graph.add("Less", graph.add("ReduceSum", filled, [1], keepdims=0), 2.0)
    return graph.add("Where", is_alone, graph.add("Reshape", first, [-1]), texts)


def _look_up(graph: Graph, values: str, codes: Mapping[Any, float], dtype: type) -> str:
    codes = codes or {0.0: math.nan}
    return graph.add(
        "LabelEncoder",
        values,
        domain=ML,
        keys_tensor=np.array(list(codes), dtype),
        values_tensor=np.array(list(codes.values()), np.float64),
        default_tensor=np.array([math.nan]),
    )
