"""How to read each column."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.table import Table


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool = False

    @classmethod
    def of_numbers(cls, n_columns: int, names: Any = None) -> "Schema":
        labels = [f"feature_{index}" for index in range(n_columns)] if names is None else names
        return cls(tuple(Column(str(label)) for label in labels), names is not None)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return tuple(column.name for column in self.columns) if self.named else None

    @cached_property
    def n_levels(self) -> NDArray[np.int32]:
        return np.array([0 if column.ordered else len(column.levels) for column in self.columns], np.int32)

    @cached_property
    def ignored(self) -> tuple[int, ...]:
        """The numbers of the columns that are never split on."""
        return tuple(index for index, column in enumerate(self.columns) if column.kind is Kind.IGNORED)

    def read(self, X: Any) -> Table:
        if hasattr(X, "columns"):
            names = self.names or X.columns
            return Table(
                len(X), [_encode(c, X[name].to_numpy()) for c, name in zip(self.columns, names, strict=True)]
            )
        X = np.asarray(X)
        if X.ndim != 2 or X.shape[1] != len(self.columns):
            raise ValueError(
                f"X has shape {X.shape}, but the model is expecting {len(self.columns)} features."
            )
        return Table(len(X), X if X.dtype in (np.float32, np.float64) else X.astype(np.float64))

    def read_row(self, row: Any) -> NDArray[np.float64]:
        values = [row[column.name] for column in self.columns] if isinstance(row, Mapping) else row
        return np.array(
            [_encode(c, [value])[0] for c, value in zip(self.columns, values, strict=True)], np.float64
        )

    def to_json(self) -> dict[str, Any]:
        return {"named": self.named, "columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        columns = (
            Column(c["name"], Kind(c["kind"]), tuple(c["levels"]), c["ordered"]) for c in data["columns"]
        )
        return cls(tuple(columns), data["named"])


def _encode(column: Column, values: Any) -> Any:
    if column.kind is Kind.CATEGORY:
        codes = {level: code for code, level in enumerate(column.levels)}
        return np.array([codes.get(value, np.nan) for value in values], np.float32)
    return np.asarray(values, np.float64)
