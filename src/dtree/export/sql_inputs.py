"""SQL that reads a stored column as the Schema would: a number, a level's code, or NULL for missing."""

import math

from dtree.export.spellings import spellings_of
from dtree.export.sql_dialects import Dialect
from dtree.table import Column, Kind
from dtree.table.text import BOOLEANS, MISSING_WORDS

_MISSING = ", ".join(f"'{word}'" for word in sorted({"", "-nan", *map(str.lower, MISSING_WORDS)}))


def read_column(dialect: Dialect, column: Column, codes: list[int], value: str, text: str) -> str:
    """`value` names the stored value, and `text` its trimmed text. Only the levels in `codes` are found."""
    if column.kind is Kind.CATEGORY:
        return _code(dialect, column, codes, value, text)
    if column.kind is Kind.DATE:
        read = f"ELSE {dialect.date(text, column)}"
    elif column.kind is Kind.DURATION:
        read = f"ELSE {dialect.duration(text, column)}"
    else:
        read = (
            f"{_booleans(text, column.origin)} "
            f"WHEN lower({text}) IN ('inf', '+inf', 'infinity') THEN {dialect.real(math.inf)} "
            f"WHEN lower({text}) IN ('-inf', '-infinity') THEN {dialect.real(-math.inf)} "
            f"ELSE {dialect.number(value, text, column)}"
        )
    return f"CASE WHEN {text} IS NULL OR lower({text}) IN ({_MISSING}) THEN NULL {read} END"


def _booleans(text: str, origin: int = 0) -> str:
    return " ".join(
        f"WHEN lower({text}) = '{word}' THEN {truth - origin}" for word, truth in BOOLEANS.items()
    )


def _code(dialect: Dialect, column: Column, codes: list[int], value: str, text: str) -> str:
    exact, any_case, numbers = spellings_of(column, codes)

    def lowered(key: str) -> str:
        return dialect.string(key) if key.isascii() else f"lower({dialect.string(key)})"

    tries = []
    if exact:
        tries.append(_lookup(text, {dialect.string(key): code for key, code in exact.items()}))
    if any_case:
        tries.append(_lookup(f"lower({text})", {lowered(key): code for key, code in any_case.items()}))
    if numbers:
        number = f"CASE {_booleans(text)} ELSE {dialect.number_or_null(value, text)} END"
        found = _lookup(number, {dialect.real(key): code for key, code in numbers.items()})
        is_text = isinstance(column.levels[0], str)
        tries.append(f"CASE WHEN {dialect.holds_number(value)} THEN {found} END" if is_text else found)
    return tries[0] if len(tries) == 1 else f"coalesce({', '.join(tries)})"


def _lookup(subject: str, codes: dict[str, int]) -> str:
    return f"CASE {subject} {' '.join(f'WHEN {key} THEN {code}' for key, code in codes.items())} END"
