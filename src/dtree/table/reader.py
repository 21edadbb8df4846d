"""Applying a Schema to data, with errors and warnings that say which value is at fault."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.convert import Converter, as_floats, convert_array, converter_of, dates_in_bulk, to_number
from dtree.table.frames import Source
from dtree.table.levels import UnseenLevel
from dtree.table.messages import examples, shown, warn
from dtree.table.names import are_positions, find_columns
from dtree.table.plain_columns import PlainColumns
from dtree.table.raw import Coded, Mask, Raw, Typed
from dtree.table.row import convert_row
from dtree.table.sources import Matrix
from dtree.table.sparse import Sparse
from dtree.table.table import Floats, Table
from dtree.table.values import UnreadableValue, UnsupportedValue, plain, unsupported_error

Unseen: TypeAlias = dict[str, dict[Any, None]]
"""For each column's name, the levels that it did not have at fit, in the order they were met."""

Positions: TypeAlias = Sequence[int | None]
"""Where each column is among those that arrived. None for an ignored one that was left out."""

_PLAIN_KINDS = (Kind.NUMBER, Kind.EMPTY)
# From this many columns, it may pay to convert only those that the trees ask about.
_WIDE = 100
_SHARE_WORTH_SELECTING = 0.2
_CONTENTS_AND_REMEDY = {
    Kind.NUMBER: ("numbers", "numbers"),
    Kind.DATE: ("dates", "dates, or to ISO 8601 text such as 2021-04-03"),
    Kind.DURATION: ("durations", "durations"),
}


class Translation(NamedTuple):
    """What a column's converter made of the `values` of a `Coded`."""

    values: list[Any]
    numbers: Floats
    """For each value, and lastly for none."""
    faults: dict[int, type]


class Reader:
    """What a Schema prepares once, so that each call is quick."""

    def __init__(self, columns: Sequence[Column], named: bool) -> None:
        self.columns, self.named = columns, named
        self._latest: dict[str, Translation] = {}
        self.reads_plain_numbers = isinstance(columns, PlainColumns) or all(
            column.kind in _PLAIN_KINDS and not column.origin for column in columns
        )

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def converters(self) -> list[Converter]:
        if isinstance(self.columns, PlainColumns):
            return [to_number] * len(self.columns)
        return [converter_of(column) for column in self.columns]

    @cached_property
    def _ignored(self) -> set[str]:
        """The names that may be left out."""
        return {column.name for column in self.columns if column.kind is Kind.IGNORED}

    @cached_property
    def _needed(self) -> list[str]:
        return [name for name in self.names if name not in self._ignored]

    @cached_property
    def _pick_values(self) -> Callable[[dict[str, Any]], Sequence[Any]]:
        """Any other value stands in for an ignored one, whose converter does not look at it."""
        stand_in = (self._needed or self.names)[0]
        names = [stand_in if name in self._ignored else name for name in self.names]
        return itemgetter(*names) if len(names) > 1 else lambda row: [row[stand_in]]

    def locate(self, source: Source) -> Positions:
        labels, n_columns = source.labels, len(self.columns)
        if self.named and labels == self.names:
            return range(n_columns)
        if labels is not None and self.named and not self._only_one_side_has_names(labels):
            return find_columns(self.names, labels, "X", self._ignored)
        if source.shape[1] != n_columns:
            raise ValueError(
                f"X has {source.shape[1]} features, but dtree is expecting {n_columns} features as input. "
                "Without names, columns match by position: pass the same ones as at fit."
            )
        return range(n_columns)

    def _only_one_side_has_names(self, labels: list[Any]) -> bool:
        given = list(map(str, labels))
        return (are_positions(given) or are_positions(self.names)) and set(given).isdisjoint(self.names)

    def read(self, source: Source, asked: Callable[[], Sequence[int]] | None = None) -> Table:
        """`asked()` lists the columns that matter. Others may be left empty, if they cannot hold a fault."""
        positions = self.locate(source)
        if asked and self.reads_plain_numbers and len(positions) >= _WIDE and source.can_select_numbers():
            wanted = asked()
            if 0 < len(wanted) <= len(positions) * _SHARE_WORTH_SELECTING:
                return _read_numbers(source, positions, wanted)
        if self.reads_plain_numbers and (matrix := source.as_numbers()) is not None:
            return Table(
                len(matrix), matrix if isinstance(positions, range) else matrix[:, np.array(positions)]
            )
        rows = None if self.is_plain_matrix(source) else source.few_rows()
        if rows is None:
            return self.read_columns(source, positions)
        if not isinstance(positions, range):
            rows = [_picked(row, positions) for row in rows]
        return Table(len(rows), self._read_rows(rows))

    def is_plain_matrix(self, source: Source) -> bool:
        return self.reads_plain_numbers and isinstance(source, Matrix) and source.is_numeric

    def read_columns(self, source: Source, positions: Positions, kept: Mask | None = None) -> Table:
        if isinstance(source, Matrix) and self.is_plain_matrix(source):
            return Table(source.shape[0], as_floats(source.array))
        if isinstance(source, Sparse):
            if not self.reads_plain_numbers:
                raise TypeError(
                    "X is sparse, but the model was fitted on columns that are not all plain numbers. "
                    "Pass X in the form that it had at fit, or X.toarray()."
                )
            return source.table()
        unseen: Unseen = {}
        columns = [
            no_values(source.shape[0])
            if position is None or column.kind is Kind.IGNORED
            else read_column(column, convert, source.column(position), kept, unseen, self._latest)
            for column, convert, position in zip(self.columns, self.converters, positions, strict=True)
        ]
        _warn_of(unseen)
        return Table(source.shape[0], columns)

    def read_row(self, row: Any) -> NDArray[np.float64]:
        values = self._values_of(row)
        try:
            return convert_row(self.converters, values)
        except (UnreadableValue, TypeError):
            return self._read_rows([values])[0]

    def _values_of(self, row: Any) -> Sequence[Any]:
        if type(row) is dict:
            try:
                return self._pick_values(row)
            except KeyError:
                return self._by_name(row)
        if isinstance(row, np.ndarray) and row.ndim == 1:
            row = list(row) if row.dtype.kind in "Mm" else row.tolist()
        elif type(row) not in (list, tuple):
            return self._values_of_other(row)
        if len(row) != len(self.columns):
            raise ValueError(
                f"The row has {len(row)} features, but dtree is expecting {len(self.names)} features as "
                f"input: {examples(self.names)}."
            )
        return row

    def _values_of_other(self, row: Any) -> Sequence[Any]:
        if isinstance(row, tuple) and set(getattr(row, "_fields", ())).issuperset(self._needed or self.names):
            return [getattr(row, name, None) for name in self.names]
        if isinstance(row, Mapping):
            return self._by_name(row)
        if np.ndim(row) == 1 and hasattr(row, "items"):  # A row of a pandas frame.
            if self.named and not self._only_one_side_has_names(list(row.keys())):
                return self._by_name(row)
        elif not isinstance(row, Sequence) or isinstance(row, str | bytes):
            raise TypeError(
                f"A row must be a dict or a flat sequence of values, not this {type(row).__name__}."
            )
        return self._values_of(list(row))

    def _by_name(self, row: Any) -> list[Any]:
        items = list(row.items())
        positions = find_columns(self.names, [key for key, _ in items], "The row", self._ignored)
        return _picked([value for _, value in items], positions)

    def _read_rows(self, rows: list[Any]) -> NDArray[np.float64]:
        try:
            return np.array([convert_row(self.converters, row) for row in rows])
        except (UnreadableValue, TypeError):
            pass  # Go through them again, slowly enough to know where the fault is.
        numbers = np.full((len(rows), len(self.columns)), np.nan)
        unseen: Unseen = {}
        for index, (column, convert) in enumerate(zip(self.columns, self.converters, strict=True)):
            for row, values in enumerate(rows):
                try:
                    numbers[row, index] = convert(values[index])
                except UnseenLevel:
                    unseen.setdefault(column.name, {})[plain(values[index])] = None
                except (UnreadableValue, TypeError) as fault:
                    raise _error(column, row, values[index], type(fault)) from None
        _warn_of(unseen)
        return numbers


def _picked(values: Sequence[Any], positions: Positions) -> list[Any]:
    return [None if position is None else values[position] for position in positions]


def _read_numbers(source: Source, positions: Positions, wanted: Sequence[int]) -> Table:
    narrow = source.select([cast(int, positions[index]) for index in wanted])
    table = Reader(PlainColumns(len(wanted), False), False).read(narrow)
    columns = [no_values(table.n_rows)] * len(positions)
    for place, index in enumerate(wanted):
        columns[index] = table.column(place)
    return Table(table.n_rows, columns)


def read_column(
    column: Column,
    convert: Converter,
    raw: Raw,
    kept: Mask | None,
    unseen: Unseen,
    latest: dict[str, Translation] | None = None,
) -> Floats:
    """Rows outside `kept` weigh nothing, so what cannot be read in them is quietly missing.

    `latest` keeps each column's translation of a category dtype, which the next batch often shares.
    """
    if column.kind is Kind.DATE:
        raw = dates_in_bulk(raw) or raw
    if isinstance(raw, Typed) and (array := convert_array(column, raw)) is not None:
        return array
    coded = raw.coded()
    translation = latest.get(column.name) if latest else None
    if translation is None or translation.values is not coded.values:
        is_whole = len(coded.values) <= len(coded.codes)
        coded = coded if is_whole else coded.compact()
        translation = _translate(column, convert, coded.values)
        if latest is not None and coded.declared and is_whole:
            latest[column.name] = translation
    if translation.faults:
        _report_coded(column, coded, translation.faults, kept, unseen)
    return translation.numbers.take(coded.codes)


def _translate(column: Column, convert: Converter, values: list[Any]) -> Translation:
    numbers, faults = [], {}
    for code, value in enumerate(values):
        try:
            numbers.append(convert(value))
        except (UnreadableValue, TypeError) as fault:
            numbers.append(math.nan)
            faults[code] = type(fault)
    dtype: type[np.floating] = np.float32 if column.kind is Kind.CATEGORY else np.float64
    return Translation(values, np.array([*numbers, math.nan], dtype), faults)


def no_values(n_rows: int) -> Floats:
    return np.broadcast_to(np.float32(np.nan), n_rows)


def _report_coded(
    column: Column, coded: Coded, faults: Mapping[int, type], kept: Mask | None, unseen: Unseen
) -> None:
    """Only values that some row holds count: a category dtype also lists those that none does."""
    codes = coded.codes if kept is None else np.where(kept, coded.codes, -1)
    errors = [code for code, fault in faults.items() if fault is not UnseenLevel]
    if errors and len(rows := np.flatnonzero(np.isin(codes, errors))):
        code = int(codes[rows[0]])
        raise _error(column, int(rows[0]), coded.values[code], faults[code])
    counts = Coded(codes, coded.values).counts()
    if levels := [plain(coded.values[code]) for code in faults if counts[code]]:
        unseen[column.name] = dict.fromkeys(levels)


def _error(column: Column, row: int, value: object, fault: type) -> Exception:
    if issubclass(fault, UnsupportedValue | TypeError):  # Looking up a list among levels is a TypeError.
        return unsupported_error(f"column {column.name!r}", row, value)
    contents, remedy = _CONTENTS_AND_REMEDY[column.kind]
    return ValueError(
        f"Column {column.name!r} held {contents} when the model was fitted, but row {row} holds "
        f"{shown(value)}. Convert the column to {remedy}, with None or NaN where a value is missing."
    )


def _warn_of(unseen: Unseen) -> None:
    if unseen:
        listed = "; ".join(f"{examples(list(levels))} in column {name!r}" for name, levels in unseen.items())
        warn(f"Levels unseen at fit are treated as missing: {listed}.")
