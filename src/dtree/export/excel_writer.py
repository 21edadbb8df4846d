"""Writes columns of values and formulas to an .xlsx file, such that text stays text."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dtree.export.excel_formulas import ROW
from dtree.extras import require
from dtree.model.streams import File, write_parts

MAX_TEXT = 32_767
_NARROWEST, _WIDEST = 12, 100


class Cells(NamedTuple):
    """One column of a sheet. None is a blank."""

    header: str
    values: list[Any]
    number_format: str = "General"


class Formulas(NamedTuple):
    """A column of one formula, with its values for viewers that do not calculate."""

    header: str
    formula: str
    values: list[Any]
    is_hidden: bool = False


def letters(place: int) -> str:
    """The name of a sheet's column, counting from 0."""
    return str(require("xlsxwriter.utility", "excel").xl_col_to_name(place))


def write_workbook(file: File, sheets: Mapping[str, Sequence[Cells | Formulas]]) -> None:
    """Sheets without rows are left out."""
    for columns in sheets.values():
        for column in columns:
            if any(
                isinstance(text, str) and len(text) > MAX_TEXT for text in [column.header, *column.values]
            ):
                raise ValueError(
                    f"Column {column.header[:80]!r} has text beyond the {MAX_TEXT:,} characters of a cell. "
                    "Shorten it."
                )
    contents, options = io.BytesIO(), {"constant_memory": True, "use_zip64": True}
    with require("xlsxwriter", "excel").Workbook(contents, options) as workbook:
        for name, columns in sheets.items():
            if columns[0].values:
                _write_sheet(workbook, workbook.add_worksheet(name), columns)
    write_parts(file, [contents.getbuffer()])


def _write_sheet(workbook: Any, sheet: Any, columns: Sequence[Cells | Formulas]) -> None:
    bold = workbook.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for place, column in enumerate(columns):
        texts = [column.header, *(value for value in column.values[:100] if isinstance(value, str))]
        if isinstance(column, Cells):
            texts.append(column.number_format)
            look, options = {"num_format": column.number_format}, {}
        else:
            look, options = {"bg_color": "#EEF3FA"}, {"hidden": column.is_hidden}
        width = min(max(_NARROWEST, *map(len, texts)) + 2, _WIDEST)
        sheet.set_column(place, place, width, workbook.add_format(look), options)
        _write_text(sheet, 0, place, column.header, bold)

    for row, values in enumerate(zip(*(column.values for column in columns), strict=True), 1):
        for place, (column, value) in enumerate(zip(columns, values, strict=True)):
            if isinstance(column, Formulas):
                formula = column.formula.replace(ROW, str(row + 1))
                sheet.write_formula(row, place, formula, None, _as_result(value))
            elif isinstance(value, str):
                _write_text(sheet, row, place, value)
            elif value is not None:
                sheet.write(row, place, value)


def _write_text(sheet: Any, row: int, place: int, text: str, *look: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy this into the file as markup. In pieces, it is escaped.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], *look)
    else:
        sheet.write_string(row, place, text, *look)


def _as_result(value: Any) -> Any:
    """XlsxWriter does not escape control characters in a result. Without one, the reader calculates it."""
    return "" if value is None or (isinstance(value, str) and not value.isprintable()) else value
