"""Writes rows as an Excel workbook of one sheet, in which text is never a formula, a link or a number."""

import datetime as dt
import io
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place
from sparktree.io.options import WriteOptions

#: Excel's limits. A sheet has one more row than this, for the header.
MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _MOST_DIGITS = 1_048_575, 16_384, 32_767, 15
#: Excel has no dates before 1900, and counts the first two months of that year wrongly.
_FIRST_DAY = dt.date(1900, 3, 1)


def write(draft: Place, header: Sequence[str], rows: Sequence[Sequence[Any]], writing: WriteOptions) -> None:
    """Writes a workbook into the folder `draft`. Each row holds one plain Python value for each column."""
    import xlsxwriter  # It is slow to import, and few jobs need it.

    if len(rows) > MOST_ROWS or len(header) > _MOST_COLUMNS:
        raise SparktreeError(
            f"A sheet holds at most {MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. Write CSV or Parquet."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, plain = book.add_worksheet(), book.add_format()
        day, moment = (
            book.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        sheet.set_column(0, len(header) - 1, 19)  # Excel shows a time as #### in a narrower column.
        for row, values in enumerate(rows if writing.option("header") == "false" else [header, *rows]):
            for at, value in enumerate(map(_as_cell, values)):
                if isinstance(value, dt.date):
                    sheet.write_datetime(row, at, value, moment if isinstance(value, dt.datetime) else day)
                elif not isinstance(value, str):
                    sheet.write(row, at, value)
                elif len(value) > _LONGEST_TEXT:
                    raise SparktreeError(
                        f"A cell holds at most {_LONGEST_TEXT:,} characters, and one in the column "
                        f"{header[at]!r:.60} has {len(value):,}. Leave it out, or write CSV or Parquet."
                    )
                elif value.startswith("<r>"):  # XlsxWriter would take this for markup, and not escape it.
                    sheet.write_rich_string(row, at, "<", plain, value[1:])
                else:
                    sheet.write_string(row, at, value)
    draft.child("part-00000.xlsx").write_bytes(content.getvalue())


def _as_cell(value: Any) -> Any:
    """Returns the value itself if Excel can hold it, and otherwise its text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(Decimal(value))
    if isinstance(value, int | Decimal) and len(str(abs(value)).replace(".", "").strip("0")) > _MOST_DIGITS:
        return str(value)
    if isinstance(value, dt.date) and value.toordinal() < _FIRST_DAY.toordinal():
        return value.isoformat()
    return value
