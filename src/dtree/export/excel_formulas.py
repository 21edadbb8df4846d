"""The text of a workbook's formulas. `ROW` stands for the number of the row that a formula is put in."""

import math
from collections.abc import Mapping, Sequence
from typing import NoReturn

from dtree.export.excel_numbers import LARGEST, cut_of
from dtree.export.skeleton import Skeleton
from dtree.table import Schema
from dtree.table.derived import Formula, Lookup
from dtree.table.text import MISSING_WORDS

ROW = "@"
MAX_LENGTH = 8192
# Excel nests 64 functions, of which a question takes up to two.
MAX_DEPTH = 62
# A compiled formula has room for 16,384 bytes, and a split takes up to 50.
MAX_RULES = 300
_LONGEST_ROW = "1048576"
_MISSING = ",".join(f'"{word}"' for word in sorted({"", *map(str.lower, MISSING_WORDS)}))


def number_formula(cell: str) -> str:
    """The cell's number, or "" if it is missing: a bare reference would read a blank as zero."""
    return f'=IF(ISNUMBER({cell}),{cell},IF(OR(TRIM({cell})={{{_MISSING}}}),"",{cell}+0))'


def code_formula(cell: str, first_row: int, last_row: int) -> str:
    """The code of the cell's level in these rows of the sheet Levels, or 0.

    `=` and MATCH ignore case, and MATCH has wildcards, so this uses EXACT. TRIM also closes up inner spaces,
    so FIND checks those.
    """
    levels, codes, any_case_codes = (f"Levels!${c}${first_row}:${c}${last_row}" for c in "BCD")
    text = f'SUBSTITUTE({cell},_xlfn.UNICHAR(160)," ")'

    def best(keys: str, value: str, results: str) -> str:
        return f"SUMPRODUCT(MAX(EXACT(TRIM({keys}),TRIM({value}))*ISNUMBER(FIND({keys},{value}))*{results}))"

    exact = f"SUMPRODUCT(EXACT({levels},{cell})*{codes})"
    trimmed = best(levels, text, codes)
    any_case = best(f"LOWER({levels})", f"LOWER({text})", any_case_codes)
    return f"=IF({exact},{exact},IF({trimmed},{trimmed},{any_case}))"


def arithmetic_formula(formula: Formula, first: str, second: str) -> str:
    """Over two cells that hold a `number_formula`. The largest number stands for infinity."""
    factor = f"({_spelled(formula.factor)})*" if formula.operator == "+" else ""
    result = f'IFERROR({first}{formula.operator}{factor}{second},"")'
    at_infinity = "0" if formula.operator == "/" else '""'
    for cell, otherwise in (second, at_infinity), (first, '""'):
        result = f"IF(ABS({cell})<{_spelled(LARGEST)},{result},{otherwise})"
    return f'=IF(OR({first}="",{second}=""),"",{result})'


def lookup_formula(lookup: Lookup, cells: Sequence[str], first_row: int) -> str:
    """Over cells that hold a `code_formula`. The keys begin in this row of the sheet Lookups."""
    key = ""
    for cell, size in zip(cells, lookup.n_levels, strict=True):
        key = (key and f"{key}*{size + 1}+") + f"MOD({cell}-1,{size + 1})"
    entries = f"Lookups!$B${first_row}:$C${first_row + len(lookup.keys) - 1}"
    return f"=_xlfn.IFNA(VLOOKUP({key},{entries},2,FALSE),{_spelled(lookup.default)})"


def _spelled(number: float) -> str:
    return repr(float(number)).removesuffix(".0").upper()


def check_size(skeleton: Skeleton) -> None:
    n_rules = (len(skeleton.left) + 1) // 2
    if n_rules > MAX_RULES:
        _refuse(f"has {n_rules:,} rules, and an Excel formula holds {MAX_RULES}")
    if skeleton.depth.max() > MAX_DEPTH:
        _refuse(f"is {skeleton.depth.max()} splits deep, and an Excel formula nests {MAX_DEPTH}")


def rule_formula(skeleton: Skeleton, schema: Schema, cells: Mapping[int, str]) -> str:
    """Nested IFs that give the number of a row's leaf, from 1. `cells` hold what the formulas above give."""
    rule_of = (skeleton.left < 0).cumsum()

    def formula(node: int) -> str:
        if skeleton.left[node] < 0:
            return str(rule_of[node])
        goes_left = _question(skeleton, node, schema, cells[skeleton.column[node]])
        return f"IF({goes_left},{formula(skeleton.left[node])},{formula(skeleton.right[node])})"

    text = "=" + formula(0)
    if (length := len(text.replace(ROW, _LONGEST_ROW))) > MAX_LENGTH:
        _refuse(f"needs a formula of {length:,} characters, and Excel allows {MAX_LENGTH:,}")
    return text


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"The tree {reason}. Prune it, with max_leaf_nodes, max_depth or ccp_alpha.")


def _question(skeleton: Skeleton, node: int, schema: Schema, cell: str) -> str:
    column = schema.all_columns[skeleton.column[node]]
    threshold, missing_left = float(skeleton.threshold[node]), skeleton.missing_left[node]
    if math.isnan(threshold):
        codes = ",".join(map(str, skeleton.levels(node) + 1)) or "-1"
        return f"{'ISNA' if missing_left else 'ISNUMBER'}(MATCH({cell},{{{codes}}},0))"
    if column.levels:
        at_most = f"{cell}<={math.floor(min(threshold, len(column.levels))) + 1}"
        return at_most if missing_left else f"AND({cell}>0,{at_most})"
    # Text is greater than every number, so a missing value goes right unless it is asked for.
    cut = _spelled(cut_of(column, threshold)[0])
    at_most = f'{cell}<>""' if threshold == math.inf else f"{cell}<={cut}"
    return f'OR({cell}="",{at_most})' if missing_left else at_most
