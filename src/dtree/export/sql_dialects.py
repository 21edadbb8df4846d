"""How each database spells a constant, and reads a stored value as a number or a time.

A column's type is unknown when the query is written, so each expression must compile for every type.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from dtree.export.spellings import OUTER_CHARACTERS
from dtree.table import Column

_SPACES = tuple(map(ord, OUTER_CHARACTERS))
_NO_BREAK_SPACE = 160
_MAX_ARGUMENTS = 100  # of a function in SQLite
# Added to the largest double, a smaller number is rounded away.
_HARMLESS_ADDEND = 1e291
# Just inside the logarithms of half the smallest double, and of the largest.
_LEAST_LOGARITHM, _GREATEST_LOGARITHM = -745.133219101, 709.782712893


def quoted(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it from the data and refit.")
    return text


class Dialect(ABC):
    """In the methods, `value` is a stored value, and `text` the same as text without its outer spaces."""

    barrier: str
    """Ends a step, so that the planner does not copy its expressions into each place that uses them."""
    terms_per_step: int
    """How many trees one step adds to a score."""
    joins_keep_order = False
    """Whether a left join returns the rows in the order of its left table."""

    def string(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def real(self, number: float) -> str:
        if math.isinf(number):
            return f"CAST('{number}' AS double precision)"
        return repr(number)

    def label(self, label: Any) -> str:
        if isinstance(label, np.generic) and label.dtype.kind not in "mM":
            label = label.item()
        if isinstance(label, bool | int):
            return str(label).upper()
        if isinstance(label, bytes):
            label = label.decode(errors="backslashreplace")
        return self.real(label) if isinstance(label, float) else self.string(str(label))

    def name_key(self, name: str) -> bytes:
        """What the database compares of a quoted name."""
        return name.encode().lower()

    def greatest(self, numbers: list[str]) -> str:
        return f"greatest({', '.join(numbers)})"

    def sum(self, first: str, second: str) -> str:
        """Like `product` and `quotient`, it stops no query. What is not finite may come out as NULL."""
        return f"{first} + {second}"

    def product(self, first: str, second: str) -> str:
        return f"{first} * {second}"

    def quotient(self, first: str, second: str) -> str:
        return f"CAST({first} AS double precision) / nullif({second}, 0)"

    @abstractmethod
    def pairs(self, keys: list[int], entries: list[float]) -> str:
        """A query that gives these as `column1` and `column2`."""

    def text(self, value: str) -> str:
        spaced = f"replace(CAST({value} AS text), {self._characters([_NO_BREAK_SPACE])}, ' ')"
        return f"trim({spaced}, {self._characters(_SPACES)})"

    def _characters(self, codes: Iterable[int]) -> str:
        return " || ".join(f"chr({code})" for code in codes)

    @abstractmethod
    def holds_number(self, value: str) -> str:
        """Whether the value has the type of a number or a boolean."""

    @abstractmethod
    def number(self, value: str, text: str, column: Column) -> str:
        """The number, less the column's origin. Anything else stops the query."""

    @abstractmethod
    def number_or_null(self, value: str, text: str) -> str: ...

    @abstractmethod
    def date(self, text: str, column: Column) -> str:
        """Microseconds since the column's origin. Anything but a date stops the query."""

    @abstractmethod
    def duration(self, text: str, column: Column) -> str:
        """As `date`, for a length of time."""


class SQLite(Dialect):
    barrier = "LIMIT -1 OFFSET 0"
    terms_per_step = 200  # An expression may be 1,000 deep, and a + b + ... is as deep as it is long.
    # It joins in nested loops. Numbering the rows would also make it add up the depths of all steps.
    joins_keep_order = True

    def real(self, number: float) -> str:
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        # Older versions can miss the last bit of the shortest decimal, but not of one this close.
        digits = f"{number:.18g}"
        return f"{digits}.0" if digits.lstrip("-").isdigit() else digits

    def greatest(self, numbers: list[str]) -> str:
        if len(numbers) > _MAX_ARGUMENTS:
            half = len(numbers) // 2
            numbers = [self.greatest(numbers[:half]), self.greatest(numbers[half:])]
        return f"max({', '.join(numbers)})"

    def pairs(self, keys: list[int], entries: list[float]) -> str:
        rows = (f"({key}, {self.real(entry)})" for key, entry in zip(keys, entries, strict=True))
        return f"VALUES {', '.join(rows)}"

    def holds_number(self, value: str) -> str:
        return f"typeof({value}) IN ('integer', 'real')"

    def number(self, value: str, text: str, column: Column) -> str:
        number = f"coalesce({self.number_or_null(value, text)}, {self._failure(text, column)})"
        return f"{number} - ({column.origin})" if column.origin else f"CAST({number} AS REAL)"

    def number_or_null(self, value: str, text: str) -> str:
        # A cast reads any text as some number, but the comparison converts only a well-formed one.
        parsed = f"CAST({text} AS NUMERIC)"
        return f"CASE WHEN {self.holds_number(value)} THEN {value} WHEN {parsed} = {text} THEN {parsed} END"

    def date(self, text: str, column: Column) -> str:
        # strftime rounds to milliseconds, so the fraction of a second is read apart.
        rest = f"substr({text}, 20)"
        whole = f"substr({text}, 1, 19) || ltrim({rest}, '.0123456789')"
        stamp = (
            f"CASE WHEN {text} LIKE '____-__' THEN {text} || '-01' WHEN {text} LIKE '____-%' THEN {whole} END"
        )
        seconds = f"coalesce(strftime('%s', {stamp}), {self._failure(text, column)})"
        fraction = f"round(CAST('0' || {rest} AS REAL) * 1e9) / 1e3"
        return f"{seconds} * 1000000 - ({column.origin}) + {fraction}"

    def duration(self, text: str, column: Column) -> str:
        raise ValueError(
            f"Column {column.name!r} holds durations, for which SQLite has no type. "
            "Fit on a number of seconds instead, or use DuckDB or PostgreSQL."
        )

    def _characters(self, codes: Iterable[int]) -> str:
        return f"char({', '.join(map(str, codes))})"

    def _failure(self, text: str, column: Column) -> str:
        # A query cannot raise an error of its own, but a bad JSON path is quoted in one.
        return f"json_extract('0', {self.string(f'dtree cannot read column {column.name}: ')} || {text})"


class Typed(Dialect):
    """What PostgreSQL and DuckDB share. Values pass through text, to which every type can be cast."""

    array_brackets: tuple[str, str]

    def pairs(self, keys: list[int], entries: list[float]) -> str:
        # One constant is planned far sooner than a row of VALUES for each key.
        def unnested(numbers: list[Any], kind: str) -> str:
            opening, closing = self.array_brackets
            return f"unnest(CAST('{opening}{', '.join(map(repr, numbers))}{closing}' AS {kind}[]))"

        return f"SELECT {unnested(keys, 'int8')} AS column1, {unnested(entries, 'float8')} AS column2"

    def holds_number(self, value: str) -> str:
        types = "(u?(tiny|small|big|huge)?int(eger)?|float|real|double.*|numeric|decimal.*|boolean)"
        return f"CAST(pg_typeof({value}) AS text) ~ '^{types}$'"

    def number(self, value: str, text: str, column: Column) -> str:
        if column.origin:
            return f"CAST(CAST({text} AS decimal(38, 9)) - ({column.origin}) AS double precision)"
        return self._parsed(value, text)

    def number_or_null(self, value: str, text: str) -> str:
        pattern = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$"
        return f"CASE WHEN {text} ~ '{pattern}' THEN {self._parsed(value, text)} END"

    def date(self, text: str, column: Column) -> str:
        # A time without a zone is in UTC, whatever the zone of the connection.
        cases = (
            f"CASE WHEN {text} ~ '^.*:[0-9.]+ ?([A-Z]+|[-+][0-9:]+)$' "
            f"THEN {self._microseconds(f'CAST({text} AS timestamptz)')} "
            f"WHEN {text} LIKE '____-__' THEN {self._microseconds(self._month(text))} "
            f"ELSE {self._microseconds(f'CAST({text} AS timestamp)')} END"
        )
        return f"CAST({cases} - ({column.origin}) AS double precision)"

    def duration(self, text: str, column: Column) -> str:
        plain = f"replace(replace({text}, ',', ''), '+', '')"
        microseconds = self._microseconds(f"CAST({plain} AS interval)")
        return f"CAST({microseconds} - ({column.origin}) AS double precision)"

    def _parsed(self, value: str, text: str) -> str:
        # The text of a 4-byte float is not its exact value.
        return (
            f"CASE WHEN CAST(pg_typeof({value}) AS text) IN ('real', 'float') "
            f"THEN CAST(CAST({text} AS real) AS double precision) ELSE CAST({text} AS double precision) END"
        )

    def _month(self, text: str) -> str:
        return f"CAST({text} || '-01' AS timestamp)"

    @abstractmethod
    def _microseconds(self, time: str) -> str: ...


class PostgreSQL(Typed):
    barrier = "OFFSET 0"
    terms_per_step = 1000  # Its planner copies every step once for each step after it.
    array_brackets = "{", "}"

    def sum(self, first: str, second: str) -> str:
        # PostgreSQL stops a query at an overflow, and at a product or a quotient that rounds to zero.
        result = super().sum(first, second)
        return (
            f"CASE WHEN least(abs({first}), abs({second})) < {_HARMLESS_ADDEND} THEN {result} "
            f"WHEN abs({first} / 2 + {second} / 2) <= {sys.float_info.max / 2} THEN {result} END"
        )

    def product(self, first: str, second: str) -> str:
        return self._within_range(super().product(first, second), first, "+", second)

    def quotient(self, first: str, second: str) -> str:
        return self._within_range(super().quotient(first, second), first, "-", second)

    def _within_range(self, result: str, first: str, sign: str, second: str) -> str:
        logarithm = f"ln(abs({first})) {sign} ln(abs({second}))"
        return (
            f"CASE WHEN {first} = 0 OR {second} = 0 THEN {result} "
            f"WHEN {logarithm} < {_LEAST_LOGARITHM} THEN 0 "
            f"WHEN {logarithm} < {_GREATEST_LOGARITHM} THEN {result} END"
        )

    def string(self, text: str) -> str:
        # In a plain string, what a backslash means depends on a setting of the server.
        return "E" + super().string(text).replace("\\", "\\\\") if "\\" in text else super().string(text)

    def name_key(self, name: str) -> bytes:
        return name.encode()[:63]

    def _microseconds(self, time: str) -> str:
        return f"extract(epoch FROM {time}) * 1000000"


class DuckDB(Typed):
    barrier = ""
    terms_per_step = 32  # Its planner's time grows with the square of a sum's length.
    array_brackets = "[", "]"

    def real(self, number: float) -> str:
        digits = super().real(number)
        return digits if "e" in digits else f"{digits}e0"  # Without an exponent it would be a DECIMAL.

    def _microseconds(self, time: str) -> str:
        return f"epoch_us({time})"


DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite()}
