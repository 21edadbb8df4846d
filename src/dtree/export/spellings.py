"""The ways to write a category's levels, for tools that can only trim text, lower its case and look it up."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from dtree.table.column import Column
from dtree.table.levels import LevelCodes, UnseenLevel
from dtree.table.text import INVISIBLE, appearance, fold, group_by_fold, parse_any
from dtree.table.times import Instant

_LARGEST_EXACT_INTEGER = 2**53
# What the reader takes off the ends of a level: Unicode's spaces, and the characters that show nothing.
OUTER_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + INVISIBLE


class Spellings(NamedTuple):
    """Three tables of codes, to be tried in this order on a value without its outer spaces."""

    exact: dict[str, int]
    any_case: dict[str, int]
    """To be compared with both sides in lower case. A tool may lower only ASCII, so there are variants."""
    numbers: dict[float, int]
    """For a value that is a number or a boolean. Text finds these only if the levels are not text."""


def spellings_of(column: Column, codes: Iterable[int]) -> Spellings:
    spellings = Spellings({}, {}, {})
    lookup, alike = LevelCodes(column.levels), group_by_fold(map(str, column.levels))

    def finds(value: str | float, code: int) -> bool:
        try:
            return lookup[value] == code
        except UnseenLevel:
            return False

    for code in codes:
        text = str(column.levels[code])
        meaning = parse_any(text)
        if isinstance(meaning, int | float) and (isinstance(meaning, float) or _is_exact(meaning)):
            if finds(meaning, code):
                spellings.numbers[float(meaning)] = code
            if not isinstance(column.levels[code], str):
                continue
        forms = {text, appearance(text), unicodedata.normalize("NFD", text), text.replace(" ", "\xa0")}
        if isinstance(meaning, Instant):
            forms.add(f"{text} 00:00:00")
        stands_alone = len(alike[fold(text)]) == 1
        for form in sorted(form for form in forms if finds(form, code)):
            if not (stands_alone and form.isascii()):
                spellings.exact[form] = code
            if stands_alone:
                cases = form, form.lower(), form.upper(), form.title(), form.capitalize(), form.casefold()
                spellings.any_case.update({lower_ascii(case): code for case in cases if finds(case, code)})
    return spellings


def lower_ascii(text: str) -> str:
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def _is_exact(integer: int) -> bool:
    return abs(integer) < _LARGEST_EXACT_INTEGER
