"""Turns a sheet of an Excel workbook into CSV text, so that its cells are judged as a CSV's are."""

import csv
import inspect
import io
from functools import lru_cache
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sparktree.core.errors import warn
from sparktree.core.spec import name_some
from sparktree.io.options import spell_options
from sparktree.io.text.parts import FileFault

#: From version 0.12, which Python 3.10 cannot have, python-calamine wants to be asked for the merged cells.
_WITH_MERGED_CELLS = {
    name: True
    for name in inspect.signature(CalamineWorkbook.get_sheet_by_name).parameters
    if "merged" in name
}


@lru_cache(maxsize=1)  # Each pass over the table asks for the same text.
def sheet_as_csv(content: bytes, sheet: str | None, decimal_mark: str) -> str:
    """Returns the cells of the sheet with this name, or else of the first visible sheet that holds a table.

    A formula gives the result that the workbook has stored for it.
    """
    try:
        rows = _rows_of(_choose(CalamineWorkbook.from_filelike(io.BytesIO(content)), sheet))
    except CalamineError as error:
        raise FileFault(f"cannot be opened as an Excel workbook ({error})") from None
    text = io.StringIO()
    cells = ([_as_cell(value, decimal_mark) for value in row] for row in rows)
    csv.writer(text).writerows(row if any(row) else [] for row in cells)
    return text.getvalue()


def _choose(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        candidates = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    else:
        candidates = [each.name for each in sheets if each.name.lower() == name.lower()]
    opened = (book.get_sheet_by_name(each, **_WITH_MERGED_CELLS) for each in candidates)
    filled = [sheet for sheet in opened if sheet.height]
    if not filled:
        wanted = "sheet" if name is None else f"sheet {name!r}"
        raise FileFault(f"has no {wanted} with cells in it. Its sheets are {name_some(book.sheet_names)}")
    # Notes often come before the data, on a sheet of one column or of a row or two.
    filled.sort(key=lambda sheet: sheet.width < 2 or sheet.height < 3)
    if len(filled) > 1:
        warn(
            f"Read the sheet {filled[0].name!r}, and not {name_some(each.name for each in filled[1:])}. "
            f"To choose one, pass {spell_options('sheet=NAME')}."
        )
    return filled[0]


def _rows_of(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged down a column stands for each of its rows, though only the first stores it."""
    rows, (first_row, first_column) = sheet.to_python(), sheet.start or (0, 0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top >= first_row and 0 <= (at := left - first_column) < len(rows[0]):
            merged = rows[top - first_row : bottom - first_row + 1]
            for row in merged:
                row[at] = merged[0][at]
    return rows


def _as_cell(value: Any, decimal_mark: str) -> str:
    if isinstance(value, float):  # A workbook stores whole numbers as doubles too.
        return repr(value).removesuffix(".0").replace(".", decimal_mark)
    return str(value).lower() if isinstance(value, bool) else str(value)
