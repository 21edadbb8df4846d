"""The steps of a query that work out derived columns, each once per row."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from dtree.export.sql_dialects import Dialect
from dtree.table.derived import Derived, Formula, Lookup


class Step(NamedTuple):
    """One SELECT from the step before it."""

    columns: list[str]
    join: str = ""


def deriving_steps(dialect: Dialect, inputs: list[str], derived: Mapping[int, Derived]) -> list[Step]:
    """Passes the `inputs` on, and adds `x7` for the derived column 7."""
    steps, known = [], list(inputs)
    formulas = {f"x{index}": each for index, each in derived.items() if isinstance(each, Formula)}
    if formulas:
        raw = [f"{_arithmetic(dialect, each)} AS {name}" for name, each in formulas.items()]
        # Where a database has NaN, it is above infinity.
        finite = [f"CASE WHEN abs({x}) < {dialect.real(math.inf)} THEN {x} END AS {x}" for x in formulas]
        steps += [Step(known + raw), Step(known + finite)]
        known += formulas
    for index, each in derived.items():
        if isinstance(each, Lookup):
            entry = f"CAST(coalesce(found.column2, {dialect.real(float(each.default))}) AS double precision)"
            steps.append(Step([*known, f"{entry} AS x{index}"], _join(dialect, each)))
            known.append(f"x{index}")
    return steps


def _arithmetic(dialect: Dialect, formula: Formula) -> str:
    first, second = (f"x{source}" for source in formula.sources)
    if formula.operator == "*":
        return dialect.product(first, second)
    if formula.operator == "/":
        return dialect.quotient(first, second)
    if abs(formula.factor) == 1:
        return dialect.sum(first, second if formula.factor > 0 else f"(-{second})")
    return dialect.sum(first, dialect.product(dialect.real(float(formula.factor)), second))


def _join(dialect: Dialect, lookup: Lookup) -> str:
    """A database indexes the rows of a join, but would try the branches of a CASE one by one."""
    key = ""
    for source, size in zip(lookup.sources, lookup.n_levels, strict=True):
        key = (key and f"{key} * {size + 1} + ") + f"CAST(coalesce(x{source}, {size}) AS bigint)"
    pairs = dialect.pairs(lookup.keys.tolist(), lookup.entries.tolist())
    return f" LEFT JOIN ({pairs}) AS found ON found.column1 = {key}"
