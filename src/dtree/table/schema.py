"""How to read each column: learned once at fit, and repeated for every later table or row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table import schema_json
from dtree.table.column import Column, Kind
from dtree.table.derived import Derived
from dtree.table.deriver import Deriver
from dtree.table.limits import MAX_DERIVED, MAX_ROWS
from dtree.table.plain_columns import PlainColumns
from dtree.table.reader import Reader
from dtree.table.sources import open_table
from dtree.table.table import Table

_ENGINE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on.

    >>> schema = Schema((Column("age"), Column("town", Kind.CATEGORY, ("Bath", "Oslo"))), named=True)
    >>> schema.read_row({"town": "oslo", "age": "41"})
    array([41.,  1.])
    """

    columns: Sequence[Column]
    named: bool = False
    """Whether the columns had labels at fit, and so match by name."""
    text_names: bool = True
    """False if some label was not text: an integer, say."""
    derived: tuple[Derived, ...] = ()
    """Worked out from `columns`. Trees, and the tables and rows that are read, have them after those."""

    def __post_init__(self) -> None:
        if len(self.derived) > MAX_DERIVED:
            raise ValueError(f"A schema has at most {MAX_DERIVED:,} derived columns.")
        for each in self.derived:
            each.check(self.columns)

    @classmethod
    def of_numbers(
        cls, n_columns: int, names: Iterable[str] | None = None, boolean: bool = False
    ) -> "Schema":
        if names is None:
            return cls(PlainColumns(n_columns, boolean))
        return cls(tuple(Column(str(name), boolean=boolean) for name in names), named=True)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if the user gave them all as text."""
        return tuple(column.name for column in self.columns) if self.named and self.text_names else None

    @cached_property
    def all_columns(self) -> tuple[Column, ...]:
        """The columns as trees number them: the user's, and then the derived ones as plain numbers."""
        names = [column.name for column in self.columns]
        return (*self.columns, *(Column(each.name(names)) for each in self.derived))

    @property
    def n_all_columns(self) -> int:
        return len(self.columns) + len(self.derived)

    @property
    def n_levels(self) -> NDArray[np.int32]:
        """For each of `all_columns`, its number of levels if it is split into sets of them, or else zero."""
        return self._n_levels.copy()

    @cached_property
    def _n_levels(self) -> NDArray[np.int32]:
        if isinstance(self.columns, PlainColumns):
            return np.zeros(self.n_all_columns, np.int32)
        sizes = [0 if column.ordered else len(column.levels) for column in self.columns]
        return np.array(sizes + [0] * len(self.derived), np.int32)

    @cached_property
    def ignored(self) -> tuple[int, ...]:
        """The positions of the columns that hold names or identifiers, and are never split on."""
        return self.positions_of(Kind.IGNORED)

    def positions_of(self, kind: Kind) -> tuple[int, ...]:
        """Of the user's columns of one kind."""
        if isinstance(self.columns, PlainColumns):
            return tuple(range(len(self.columns))) if kind is Kind.NUMBER else ()
        return tuple(index for index, column in enumerate(self.columns) if column.kind is kind)

    def sources_of(self, index: int) -> tuple[int, ...]:
        """The user's columns that one of `all_columns` depends on."""
        return (index,) if index < len(self.columns) else self.derived[index - len(self.columns)].sources

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.columns, self.named)

    def read(
        self, X: Any, accept_sparse: bool = False, asked: Callable[[], Sequence[int]] | None = None
    ) -> Table:
        """Convert an array, a list of rows or a data frame, as the data at fit was converted.

        Given a way to list the columns that are `asked` about, the others may be left without values.
        """
        reader = self.reader
        if (
            type(X) is np.ndarray
            and reader.reads_plain_numbers
            and X.shape[1:] == (len(self.columns),)
            and 0 < len(X) <= MAX_ROWS
            and X.dtype in _ENGINE_DTYPES
            and X.flags.aligned
        ):
            table = Table(len(X), X)
        else:
            table = reader.read(open_table(X, accept_sparse), asked)
        return self.with_derived(table) if self.derived else table

    def read_row(self, row: Any) -> NDArray[np.float64]:
        """Convert a dict of raw values or a sequence of them, with exactly the result of `read`."""
        values = self.reader.read_row(row)
        return self._deriver.widened_row(values) if self.derived else values

    def with_derived(self, table: Table) -> Table:
        """A table of the user's columns, as the trees read it."""
        if not self.derived:
            return table
        if table.n_rows == 1 and isinstance(table.columns, np.ndarray):
            return Table(1, self._deriver.widened_row(table.columns[0])[np.newaxis])
        added = self._deriver.columns(table)
        if not table.is_sparse:
            return Table(table.n_rows, [*map(table.column, range(table.n_columns)), *added])
        from scipy.sparse import csr_array, hstack

        return Table(table.n_rows, hstack([table.columns, csr_array(added.T)], "csr"))

    @cached_property
    def _deriver(self) -> Deriver:
        return Deriver(self.derived)

    def to_json(self) -> dict[str, Any]:
        """All but the derived columns, whose lookups a model file keeps as arrays."""
        return schema_json.dump(self.columns, self.named, self.text_names)

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """The inverse of `to_json`. Anything that it could not have written is a ValueError."""
        return cls(*schema_json.load(data))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.named, self.text_names, self.derived)
