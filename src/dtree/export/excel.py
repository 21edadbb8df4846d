"""A tree as a workbook that predicts with live formulas."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.outline import Outline
from dtree.explaining.wording import Names
from dtree.export.excel_formulas import (
    ROW,
    arithmetic_formula,
    check_size,
    code_formula,
    lookup_formula,
    number_formula,
    rule_formula,
)
from dtree.export.excel_numbers import cell_numbers
from dtree.export.excel_rows import as_cell, level_cells, number_cells, raw_cells, route
from dtree.export.excel_writer import MAX_TEXT, Cells, Formulas, letters, write_workbook
from dtree.export.skeleton import (
    Skeleton,
    answers_of,
    derived_among,
    exportable,
    levels_asked,
    prediction_names,
)
from dtree.model import Model
from dtree.model.streams import File
from dtree.table import Kind, Schema, Table
from dtree.table.derived import Lookup
from dtree.table.sources import open_table
from dtree.table.text import fold

MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384
# Each row repeats the formulas. Past this many characters, a workbook takes minutes to open.
MAX_FORMULA_TEXT = 500_000_000


def to_excel(tree: Any, path: File, X: Any) -> None:
    """Writes an .xlsx workbook: the rows of X with a live `prediction` beside each, and the tree's rules.

    `path` is replaced whole or not at all, and may be a binary file object.

    >>> import io
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> to_excel(tree, io.BytesIO(), [[2], [8.5]])
    """
    model = exportable(tree)
    if len(model.trees) > 1:
        raise ValueError(
            f"to_excel takes one tree, not {len(model.trees)}. Fit a pruned tree, or use to_sql."
        )
    whole, answers = answers_of(model)
    skeleton = whole.skeleton(answers)
    check_size(skeleton)
    rules = _rules(model, skeleton)
    split_on = set(skeleton.column[skeleton.left >= 0].tolist())
    needed = split_on.union(*map(model.schema.sources_of, split_on))
    asked = {index: codes for index, codes in levels_asked(model).items() if index in needed}
    tables = {"Rules": rules, "Levels": _levels(model, asked), "Lookups": _lookups(model, asked)}
    if any(len(columns[0].values) > MAX_ROWS for columns in tables.values()):
        raise ValueError(f"The tree looks up more than the {MAX_ROWS:,} rows of a sheet. Use to_sql.")
    write_workbook(path, {"Rows": _rows(model, skeleton, asked, X, rules), **tables})


def _rules(model: Model, skeleton: Skeleton) -> list[Cells]:
    nodes, outline = skeleton.whole.nodes, Outline(model, Names(model))

    def conditions(node: int) -> str:
        phrases = [str(outline.phrase(column, region)) for column, region in outline.path_to(node).items()]
        return " AND ".join(phrases) or "always"

    leaves = np.flatnonzero(skeleton.left < 0)
    names = prediction_names(model)
    sources = skeleton.source[leaves]
    return [
        Cells("rule", list(range(1, len(leaves) + 1))),
        *(Cells(name, list(map(as_cell, skeleton.outcome[leaves, i]))) for i, name in enumerate(names)),
        Cells("training rows", nodes.n_rows[sources].tolist()),
        Cells("share", (nodes.weight[sources] / nodes.weight[0]).tolist(), "0.0%"),
        Cells("if", [conditions(node)[:MAX_TEXT] for node in sources.tolist()]),
    ]


def _levels(model: Model, asked: dict[int, list[int]]) -> list[Cells]:
    """A level that differs from another only in case has no code for other spellings."""
    table = [Cells(header, []) for header in ("column", "level", "code", "code in any case")]
    for index, codes in asked.items():
        column = model.schema.all_columns[index]
        n_alike = Counter(fold(str(level)) for level in column.levels)
        for code in codes:
            level = str(column.levels[code])
            row = column.name, level, code + 1, code + 1 if n_alike[fold(level)] == 1 else 0
            for cells, value in zip(table, row, strict=True):
                cells.values.append(value)
    return table


def _lookups(model: Model, asked: dict[int, list[int]]) -> list[Cells]:
    names = Names(model).all_columns
    columns, keys, entries = (Cells(header, []) for header in ("column", "key", "entry"))
    for index, each in derived_among(model.schema, asked).items():
        if isinstance(each, Lookup):
            columns.values.extend([names[index]] * len(each.keys))
            keys.values.extend(each.keys.tolist())
            entries.values.extend(each.entries.tolist())
    return [columns, keys, entries]


def _derived(model: Model, working_cells: dict[int, str], table: Table) -> Iterator[Formulas]:
    names, first_key = Names(model).all_columns, 2
    for index, each in derived_among(model.schema, working_cells).items():
        cells = [working_cells[source] for source in each.sources]
        if isinstance(each, Lookup):
            formula = lookup_formula(each, cells, first_key)
            first_key += len(each.keys)
        else:
            formula = arithmetic_formula(each, *cells)
        values = number_cells(names[index], model.schema.all_columns[index], table.column(index)).values
        yield Formulas(names[index], formula, values, is_hidden=True)


def _rows(
    model: Model, skeleton: Skeleton, asked: dict[int, list[int]], X: Any, rules: list[Cells]
) -> list[Any]:
    schema, source = model.schema, open_table(X)
    n_rows, n_given = source.shape
    if n_rows > MAX_ROWS or n_given + model.n_outputs + 1 + len(asked) > MAX_COLUMNS:
        raise ValueError(
            f"A sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, formulas included. "
            "Pass a part of X."
        )
    rule_place = n_given + model.n_outputs
    working_cells = {index: letters(place) + ROW for place, index in enumerate(asked, rule_place + 1)}
    formula = rule_formula(skeleton, schema, working_cells)

    positions = {index: at for index, at in enumerate(schema.reader.locate(source)) if at is not None}
    table = schema.with_derived(schema.reader.read(source))
    rule_of_row, numbers = route(skeleton, table, schema)
    own = {index: codes for index, codes in asked.items() if index < len(schema.columns)}
    for index in own.keys() - numbers.keys():
        if not schema.columns[index].levels:  # it only enters a formula
            numbers[index] = cell_numbers(schema.columns[index], table.column(index))
    given = _given(schema, source, positions, table, numbers)
    rules_range = f"Rules!$A$2:${letters(model.n_outputs)}${len(rules[0].values) + 1}"
    formulas = [
        Formulas(
            cells.header,
            f"=VLOOKUP({letters(rule_place)}{ROW},{rules_range},{place + 1},FALSE)",
            [cells.values[rule - 1] for rule in rule_of_row.tolist()],
        )
        for place, cells in enumerate(rules[1 : 1 + model.n_outputs], 1)
    ]
    formulas.append(Formulas("rule", formula, rule_of_row.tolist()))
    first_level = 2
    for index, codes in own.items():
        cell, cells = letters(positions[index]) + ROW, given[positions[index]]
        if codes:
            read = code_formula(cell, first_level, first_level + len(codes) - 1)
            results = np.where(np.isin(table.column(index), codes), table.column(index) + 1, 0).tolist()
            first_level += len(codes)
        else:
            read, results = number_formula(cell), cells.values
        formulas.append(Formulas(f"{cells.header} as read", read, results, is_hidden=True))
    formulas += _derived(model, working_cells, table)
    if n_rows * (length := sum(len(each.formula) for each in formulas)) > MAX_FORMULA_TEXT:
        raise ValueError(
            f"With this tree, a workbook holds {MAX_FORMULA_TEXT // length:,} rows. "
            "Pass fewer, or prune the tree."
        )
    return [*given, *formulas]


def _given(
    schema: Schema,
    source: Any,
    positions: dict[int, int],
    table: Table,
    numbers: dict[int, NDArray[np.float64]],
) -> list[Cells]:
    """Every column of X, in its order, whether or not the model has it."""
    index_at = {position: index for index, position in positions.items()}
    given = []
    for position, label in enumerate(source.labels or schema.reader.names):
        index, header = index_at.get(position, -1), str(label)
        column = schema.columns[index]
        if index in numbers:
            given.append(number_cells(header, column, numbers[index]))
        elif index >= 0 and column.kind in (Kind.DATE, Kind.DURATION):
            given.append(number_cells(header, column, cell_numbers(column, table.column(index))))
        elif index >= 0 and column.levels:
            given.append(level_cells(header, column, table.column(index), source.column(position)))
        else:
            given.append(raw_cells(header, source.column(position)))
    return given
