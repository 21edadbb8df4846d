"""The user's rows as cell values that the formulas send where the model does."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.export.excel_numbers import cell_numbers, cut_of
from dtree.export.excel_writer import Cells
from dtree.export.skeleton import Skeleton
from dtree.table import Column, Kind, Schema, Table
from dtree.table.raw import Raw
from dtree.table.values import UnreadableValue, plain

_FORMATS = {Kind.DATE: "yyyy-mm-dd hh:mm:ss", Kind.DURATION: "[h]:mm:ss"}
_LARGEST_WHOLE = 10**15


def route(skeleton: Skeleton, table: Table, schema: Schema) -> tuple[NDArray[np.intp], dict[int, Any]]:
    """Each row's rule, from 1, and the cells of the columns that are compared with a threshold.

    A value too near a threshold for a spreadsheet to see which side it is on moves away, in its 14th digit.
    """
    columns = schema.all_columns
    compared = [index for index in set(skeleton.column.tolist()) - {-1} if not columns[index].levels]
    low = {index: np.full(table.n_rows, -np.inf) for index in compared}
    high = {index: np.full(table.n_rows, np.inf) for index in compared}
    rules, rule_of = np.empty(table.n_rows, np.intp), (skeleton.left < 0).cumsum()
    waiting = [(0, np.arange(table.n_rows))]
    while waiting:
        node, rows = waiting.pop()
        index, threshold = int(skeleton.column[node]), skeleton.threshold[node]
        if skeleton.left[node] < 0:
            rules[rows] = rule_of[node]
            continue
        values, missing_left = table.column(index)[rows].astype(np.float64), skeleton.missing_left[node]
        is_missing = np.isnan(values)
        if math.isnan(threshold):
            goes_left = np.isin(values, skeleton.levels(node)) != missing_left
        else:
            goes_left = np.where(is_missing, missing_left, values <= threshold)
        if index in low and threshold < math.inf:
            cut, above = cut_of(columns[index], threshold)
            np.minimum.at(high[index], rows[goes_left & ~is_missing], cut)
            np.maximum.at(low[index], rows[~goes_left & ~is_missing], above)
        waiting += [(skeleton.left[node], rows[goes_left]), (skeleton.right[node], rows[~goes_left])]

    cells = {i: cell_numbers(columns[i], table.column(i)).clip(low[i], high[i]) for i in compared}
    for index in compared:
        # A derived value is worked out by the spreadsheet, so it cannot be moved.
        is_stuck = index >= len(schema.columns) and (abs(cells[index] - table.column(index)) > 0).any()
        if is_stuck or (low[index] > high[index]).any():
            raise ValueError(
                f"The tree tells apart values of column {columns[index].name!r} that differ only beyond the "
                "digits that Excel keeps. Round the column, or subtract a constant from it, and refit."
            )
    return rules, cells


def number_cells(header: str, column: Column, numbers: NDArray[np.floating]) -> Cells:
    number_format = _FORMATS.get(column.kind, "General")
    if column.kind is Kind.DATE and not (numbers % 1 > 0).any():
        number_format = "yyyy-mm-dd"
    return Cells(
        header, [None if math.isnan(number) else number for number in numbers.tolist()], number_format
    )


def level_cells(header: str, column: Column, codes: NDArray[np.floating], raw: Raw) -> Cells:
    """A known level in the model's own spelling, and any other value as it came."""
    levels = [level if type(level) is int else str(level) for level in column.levels]
    given = raw_cells(header, raw).values
    return Cells(
        header,
        [
            other if math.isnan(code) else as_cell(levels[int(code)])
            for code, other in zip(codes, given, strict=True)
        ],
    )


def raw_cells(header: str, raw: Raw) -> Cells:
    coded = raw.coded()
    distinct = [*map(as_cell, coded.values), None]
    return Cells(header, [distinct[code] for code in coded.codes.tolist()])


def as_cell(value: Any) -> Any:
    """A number or a boolean that a cell holds exactly, None, or else text."""
    try:
        cell = plain(value)
    except UnreadableValue:
        return str(value)
    if isinstance(cell, bool) or cell is None:
        return cell
    if (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < _LARGEST_WHOLE
    ):
        return cell
    return value if isinstance(value, str) else str(cell)
