"""Columns that a model works out from the user's. Trees number them after the user's own."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtree.table.table import Table


@dataclass(frozen=True)
class Formula:
    """`first + factor * second`, `first * second` or `first / second`, of two columns of numbers.

    The result is missing where it is not finite.
    """

    sources: tuple[int, int]
    operator: Literal["+", "*", "/"]
    factor: float = 1.0

    def values(self, table: Table) -> NDArray[np.float64]:
        first, second = (table.column(source).astype(np.float64, copy=False) for source in self.sources)
        with np.errstate(all="ignore"):
            if self.operator == "+":
                result = first + self.factor * second
            else:
                result = first * second if self.operator == "*" else first / second
        result[np.isinf(result)] = np.nan
        return result


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each level of a category, or for each pair of levels of two: their typical target."""

    sources: tuple[int, ...]
    n_levels: tuple[int, ...]
    """Of each source."""
    keys: NDArray[np.int64]
    """Ascending, as `keys_of` numbers them."""
    entries: NDArray[np.float64]
    default: float
    """For the keys that are not listed."""
    label: int | None = None
    """The class whose share the entries are. None if they are means of the target."""

    def values(self, table: Table) -> NDArray[np.float64]:
        keys = keys_of(table, self.sources, self.n_levels)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.entries[places], self.default)


Derived: TypeAlias = Formula | Lookup


def keys_of(table: Table, sources: tuple[int, ...], n_levels: tuple[int, ...]) -> NDArray[np.int64]:
    """A number for each row's levels, with a digit per source. Missing comes after the last level."""
    keys = np.zeros(table.n_rows, np.int64)
    for source, size in zip(sources, n_levels, strict=True):
        keys = keys * (size + 1) + np.fmin(table.column(source), size).astype(np.int64)
    return keys
