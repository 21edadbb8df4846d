"""Columns that a model works out from the user's. Trees number them after the user's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.deriver import Deriver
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
        return Deriver([self]).columns(table)[0]

    def name(self, names: Sequence[str], classes: Sequence[str] = ()) -> str:
        first, second = (names[source] for source in self.sources)
        if self.operator != "+":
            return f"{first} {self.operator} {second}"
        times = "" if abs(self.factor) == 1 else f"{repr(float(abs(self.factor))).removesuffix('.0')} * "
        return f"{first} {'-' if self.factor < 0 else '+'} {times}{second}"

    def check(self, columns: Sequence[Column]) -> None:
        sources = _columns_at(self.sources, columns)
        _require(
            len(sources) == 2 and all(each.kind is Kind.NUMBER and not each.origin for each in sources),
            "a formula needs two columns of numbers that count from zero",
        )
        _require(self.operator in ("+", "*", "/"), "its operator is unknown")
        _require(math.isfinite(self.factor) and self.factor != 0, "its factor is zero or not finite")
        _require(self.operator == "+" or self.factor == 1, "only a sum has a factor")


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
        return Deriver([self]).columns(table)[0]

    def name(self, names: Sequence[str], classes: Sequence[str] = ()) -> str:
        sources = " and ".join(names[source] for source in self.sources)
        if self.label is None:
            return f"mean target of {sources}"
        return f"share of {classes[self.label] if classes else f'class {self.label}'} by {sources}"

    def check(self, columns: Sequence[Column]) -> None:
        sources, keys = _columns_at(self.sources, columns), self.keys
        _require(
            len(sources) in (1, 2) and all(each.kind is Kind.CATEGORY for each in sources),
            "a lookup needs one or two categories",
        )
        _require(
            tuple(self.n_levels) == tuple(len(each.levels) for each in sources),
            "it miscounts its sources' levels",
        )
        _require(keys.shape == self.entries.shape == (keys.size,) != (0,), "it needs an entry for each key")
        n_keys = math.prod(len(each.levels) + 1 for each in sources)
        _require(
            keys[0] >= 0 and keys[-1] < n_keys and bool((keys[1:] > keys[:-1]).all()),
            "its keys are impossible or out of order",
        )
        _require(math.isfinite(self.default) and bool(np.isfinite(self.entries).all()), "it is not finite")


Derived: TypeAlias = Formula | Lookup


def keys_of(table: Table, sources: tuple[int, ...], n_levels: tuple[int, ...]) -> NDArray[np.int64]:
    """A number for each row's levels, with a digit per source. Missing comes after the last level."""
    keys = np.zeros(table.n_rows, np.int64)
    for source, size in zip(sources, n_levels, strict=True):
        keys = keys * (size + 1) + np.fmin(table.column(source), size).astype(np.int64)
    return keys


def to_sources(
    amounts: NDArray[np.float64], derived: Sequence[Derived], axis: int = 0
) -> NDArray[np.float64]:
    """From an amount for every column to one for the user's: a derived column's sources share its equally."""
    if not derived:
        return amounts
    own, theirs = np.split(amounts.swapaxes(0, axis), [-len(derived)])
    own = own.copy(order="K")
    for each, amount in zip(derived, theirs, strict=True):
        for source in each.sources:
            own[source] += amount / len(each.sources)
    return own.swapaxes(0, axis)


def _columns_at(sources: Sequence[int], columns: Sequence[Column]) -> list[Column]:
    _require(all(0 <= source < len(columns) for source in sources), "its source does not exist")
    return [columns[source] for source in sources]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"A derived column is damaged: {problem}.")
