"""A column as it arrived, in one of two forms that hide which library held it."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtree.table.times import times_of

Mask: TypeAlias = NDArray[np.bool_]

_FLOAT_TYPES = frozenset({float, np.float64, np.float32, type(None)})
_NUMBER_TYPES = frozenset({int, float, np.int64, np.float64})


@dataclass(slots=True)
class Coded:
    """Values of any type, each held once, and for every row the place of its value, or -1 if it has none."""

    codes: NDArray[np.signedinteger]
    values: list[Any]
    declared: bool = False
    """Whether its dtype says that it is a category."""
    ordered: bool = False

    def coded(self) -> "Coded":
        return self

    def take(self, rows: Mask | NDArray[np.intp]) -> "Coded":
        return replace(self, codes=self.codes[rows])

    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each value."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values) + 1)[1:]

    def compact(self) -> "Coded":
        """The same column, without the values that no row holds."""
        used = np.flatnonzero(self.counts())
        if len(used) == len(self.values):
            return self
        new_codes = np.full(len(self.values) + 1, -1, np.int32)
        new_codes[used] = np.arange(len(used))
        return replace(self, codes=new_codes[self.codes], values=[self.values[i] for i in used.tolist()])

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


@dataclass(slots=True)
class Typed:
    """Booleans, numbers, dates or durations in a NumPy array."""

    values: NDArray[Any]
    masked: Mask | None = None
    """Rows that are missing whatever `values` holds, for types that have no NaN."""
    zoned: bool = False
    """Whether dates had a time zone. They are in UTC now."""

    def take(self, rows: Mask | NDArray[np.intp]) -> "Typed":
        return Typed(self.values[rows], None if self.masked is None else self.masked[rows], self.zoned)

    def missing(self) -> Mask:
        missing = self.values != self.values
        return missing if self.masked is None else missing | self.masked

    def coded(self) -> Coded:
        distinct, codes = factorize(self.values)
        if self.masked is not None:
            codes[self.masked] = -1
        is_time = distinct.dtype.kind in "Mm"
        return Coded(codes, times_of(distinct, self.zoned) if is_time else distinct.tolist())


Raw: TypeAlias = Coded | Typed


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct values, and each row's place among them."""
    if values.dtype.kind in "biu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= len(values) and high < 2**63:  # Counting beats sorting.
            offsets = values.astype(np.intp) - low
            used = np.bincount(offsets) > 0
            return (used.nonzero()[0] + low).astype(values.dtype), (used.cumsum() - 1)[offsets]
    return np.unique(values, return_inverse=True)


def from_array(values: NDArray[Any]) -> Raw:
    if type(values) is not np.ndarray:  # A masked array.
        raw, masked = from_array(np.ma.getdata(values)), np.ma.getmaskarray(values)
        if isinstance(raw, Typed):
            return Typed(raw.values, masked)
        return Coded(np.where(masked, -1, raw.codes), raw.values)
    is_typed = values.dtype.kind in "biufMm" and values.ndim == 1  # A structured array's field may be wider.
    return Typed(values) if is_typed else from_objects(values.tolist())


def from_objects(values: list[Any]) -> Raw:
    try:
        if isinstance(values[0], str):
            coded = by_equality(values)
            if all(isinstance(value, str) or is_gap(value) for value in coded.values):
                return coded
        types = set(map(type, values))
        if types <= _FLOAT_TYPES:
            return Typed(np.array(values, np.float64))
        if types <= _NUMBER_TYPES and is_exact(numbers := np.array(values)):
            return Typed(numbers)
        if len(types - {str, type(None)}) <= 1:
            return by_equality(values)
        # True equals 1, and NumPy's dates and durations equal integers: such values must stay apart.
        coded = by_equality(list(zip(map(type, values), values, strict=True)))
        return Coded(coded.codes, [value for _, value in coded.values])
    except TypeError:  # A value without a hash, which is refused later, and only if a row that counts has it.
        return Coded(np.arange(len(values)), values)


def is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def by_equality(values: list[Any]) -> Coded:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    return Coded(np.fromiter(map(places.__getitem__, values), np.int32, len(values)), list(places))


def is_exact(numbers: NDArray[Any]) -> bool:
    """Whether these are numbers, and no integer can have been rounded when they were given one dtype."""
    if numbers.dtype.kind == "f":
        return not (np.abs(numbers) >= np.float64(2**53)).any()
    return numbers.dtype.kind in "biu"
