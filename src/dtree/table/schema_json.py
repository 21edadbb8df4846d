"""A Schema as plain JSON data. What is loaded may come from anywhere, so all of it is checked."""

import math
from collections.abc import Sequence
from typing import Any

from dtree.table.column import Column, Kind
from dtree.table.convert import LARGEST_ORIGIN, ORIGIN_STEP
from dtree.table.limits import MAX_COLUMNS, MAX_LEVELS
from dtree.table.plain_columns import PlainColumns
from dtree.table.values import plain

_SCHEMA_FIELDS = {"named": bool, "text_names": bool, "columns": list}
_COLUMN_FIELDS = {"name": str, "kind": str}
_FIELDS_OF_KIND: dict[str, dict[str, type]] = {
    Kind.NUMBER: {"origin": int},
    Kind.CATEGORY: {"levels": list, "ordered": bool},
    Kind.DATE: {"origin": int, "zoned": bool},
    Kind.DURATION: {"origin": int},
    Kind.EMPTY: {},
    Kind.IGNORED: {},
}


def dump(columns: Sequence[Column], named: bool, text_names: bool) -> dict[str, Any]:
    is_counted = isinstance(columns, PlainColumns) and not columns.boolean
    described = len(columns) if is_counted else list(map(_dump_column, columns))
    return {"named": named, "text_names": text_names, "columns": described}


def _fields_of(kind: str, is_boolean: bool) -> dict[str, type]:
    fields = _COLUMN_FIELDS | _FIELDS_OF_KIND[kind]
    return fields | {"boolean": bool} if is_boolean and kind == Kind.NUMBER else fields


def _dump_column(column: Column) -> dict[str, Any]:
    fields = _fields_of(column.kind, column.boolean)
    return {field: json_type(getattr(column, field)) for field, json_type in fields.items()}


def load(data: Any) -> tuple[Sequence[Column], bool, bool]:
    is_counted = _has_fields(data, _SCHEMA_FIELDS | {"columns": int})
    _require(
        is_counted or _has_fields(data, _SCHEMA_FIELDS),
        f"it must have exactly the fields {list(_SCHEMA_FIELDS)}",
    )
    n_columns = data["columns"] if is_counted else len(data["columns"])
    _require(0 < n_columns <= MAX_COLUMNS, f"it must have 1 to {MAX_COLUMNS:,} columns")
    if is_counted:
        return PlainColumns(n_columns, boolean=False), data["named"], data["text_names"]
    columns = tuple(_load_column(item, position) for position, item in enumerate(data["columns"]))
    _require(len({column.name for column in columns}) == len(columns), "two columns have the same name")
    return columns, data["named"], data["text_names"]


def _load_column(data: Any, position: int) -> Column:
    kind = data.get("kind") if isinstance(data, dict) else None
    _require(isinstance(kind, str) and kind in _FIELDS_OF_KIND, f"column {position} has no known kind")
    fields = _fields_of(data["kind"], data.get("boolean") is True)
    _require(_has_fields(data, fields), f"column {position} must have exactly the fields {list(fields)}")
    column = Column(**(data | {"kind": Kind(data["kind"]), "levels": tuple(data.get("levels", ()))}))
    _require(
        abs(column.origin) <= LARGEST_ORIGIN and column.origin % ORIGIN_STEP == 0,
        f"column {position} has an impossible origin",
    )
    if column.kind is Kind.CATEGORY:
        _require(_are_levels(column.levels), f"column {position} has impossible or repeated levels")
    return column


def _are_levels(levels: tuple[Any, ...]) -> bool:
    types = set(map(type, levels))
    if types == {str}:
        are_valid = all(plain(level) == level for level in levels)
    elif types <= {int, float}:
        are_valid = all(isinstance(level, int) or math.isfinite(level) for level in levels)
    else:
        are_valid = types == {bool}
    return are_valid and 0 < len(set(levels)) == len(levels) <= MAX_LEVELS


def _has_fields(data: Any, fields: dict[str, type]) -> bool:
    return isinstance(data, dict) and {field: type(value) for field, value in data.items()} == fields


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"The schema is damaged: {problem}.")
