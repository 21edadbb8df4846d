"""How to read each column: learned once at fit, and repeated for every later table or row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table import schema_json
from dtree.table.column import Column, Kind
from dtree.table.limits import MAX_ROWS
from dtree.table.reader import Reader
from dtree.table.sources import open_table
from dtree.table.table import Table

_ENGINE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))


def unnamed(n_columns: int) -> list[str]:
    return [f"feature_{position}" for position in range(n_columns)]


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on.

    >>> schema = Schema((Column("age"), Column("town", Kind.CATEGORY, ("Bath", "Oslo"))), named=True)
    >>> schema.read_row({"town": "oslo", "age": "41"})
    array([41.,  1.])
    """

    columns: tuple[Column, ...]
    named: bool = False
    """Whether the columns had labels at fit, and so match by name."""
    text_names: bool = True
    """False if some label was not text: an integer, say."""

    @classmethod
    def of_numbers(
        cls, n_columns: int, names: Iterable[str] | None = None, boolean: bool = False
    ) -> "Schema":
        labels = unnamed(n_columns) if names is None else map(str, names)
        return cls(tuple(Column(label, boolean=boolean) for label in labels), named=names is not None)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if the user gave them all as text."""
        return tuple(column.name for column in self.columns) if self.named and self.text_names else None

    @property
    def n_levels(self) -> NDArray[np.int32]:
        """For each column, its number of levels if it is split into sets of them, and otherwise zero."""
        return self._n_levels.copy()

    @cached_property
    def _n_levels(self) -> NDArray[np.int32]:
        return np.array([0 if column.ordered else len(column.levels) for column in self.columns], np.int32)

    @cached_property
    def ignored(self) -> tuple[int, ...]:
        """The positions of the columns that hold names or identifiers, and are never split on."""
        return tuple(index for index, column in enumerate(self.columns) if column.kind is Kind.IGNORED)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.columns, self.named)

    def read(self, X: Any, accept_sparse: bool = False) -> Table:
        """Convert an array, a list of rows or a data frame, as the data at fit was converted."""
        reader = self.reader
        if (
            type(X) is np.ndarray
            and reader.reads_plain_numbers
            and X.shape[1:] == (len(self.columns),)
            and 0 < len(X) <= MAX_ROWS
            and X.dtype in _ENGINE_DTYPES
            and X.flags.aligned
        ):
            return Table(len(X), X)
        return reader.read(open_table(X, accept_sparse))

    def read_row(self, row: Any) -> NDArray[np.float64]:
        """Convert a dict of raw values or a sequence of them, with exactly the result of `read`."""
        return self.reader.read_row(row)

    def to_json(self) -> dict[str, Any]:
        return schema_json.dump(self.columns, self.named, self.text_names)

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """The inverse of `to_json`. Anything that it could not have written is a ValueError."""
        return cls(*schema_json.load(data))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.named, self.text_names)
