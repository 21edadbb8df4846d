"""The columns of a numeric array, of which there may be a million."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from dtree.table.column import Column


def unnamed(n_columns: int) -> list[str]:
    return [f"feature_{position}" for position in range(n_columns)]


class PlainColumns(Sequence[Column]):
    """Numbers without names. It stands for their tuple, which is made only for a caller that needs it."""

    def __init__(self, n_columns: int, boolean: bool) -> None:
        self.n_columns, self.boolean = n_columns, boolean

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        return tuple(Column(name, boolean=self.boolean) for name in unnamed(self.n_columns))

    def __len__(self) -> int:
        return self.n_columns

    def __getitem__(self, index: Any) -> Any:
        return self._columns[index]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._columns)

    def __eq__(self, other: object) -> bool:
        return self._columns == (other._columns if isinstance(other, PlainColumns) else other)

    def __hash__(self) -> int:
        return hash(self._columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return PlainColumns, (self.n_columns, self.boolean)
