"""Finds a CSV file's title rows, header and column names from its first lines."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from sparktree.io.text.dialect import Dialect, find_dialect
from sparktree.io.text.parts import FileFault

#: This is Spark's own limit.
MAX_COLUMNS = 20_480
MAX_TITLE_ROWS = 50
#: Files that people save as .txt or .csv, and whose lines are not rows of cells.
_OTHER_FORMATS = {
    r"(?ims)^@relation\s.*^@attribute\s": "Weka's ARFF format, which is not read. Have Weka save it as CSV",
    r"\A\s*[-+\d.,]+(\s+(qid|\d+):[-+\d.eE]+)+\s*(#.*)?\n[-+\d.,]+(\s+(qid|\d+):[-+\d.eE]+)*\s": (
        "the LIBSVM format, which is not read. Load it with Spark's format('libsvm'), and save it as Parquet"
    ),
}

Row = list[str]


@dataclass(frozen=True)
class CsvLayout:
    """What stands at the top of a CSV file, and which columns it has."""

    dialect: Dialect
    #: The rows above the header, without the blank ones.
    titles: list[Row]
    #: The rows of the header, as they stand in the file. Most files have one, and some have none.
    header: list[Row]
    #: The name of each column. A column that the header does not name is called `_c0`, `_c1` and so on.
    names: list[str]
    #: Those of the names that stand for an empty cell of the header.
    unnamed: list[str]
    #: If the first row of data looks like more of the header, its cells above the columns of numbers.
    second_header: dict[str, str]


def find_layout(head: str, options: Mapping[str, str]) -> CsvLayout:
    """Returns the layout of the file that starts with `head`, or raises a FileFault that says why not."""
    for pattern, format in _OTHER_FORMATS.items():
        if re.search(pattern, head):
            raise FileFault(f"is in {format}")
    head = without_comments(head, options).replace("\0", " ")
    dialect = find_dialect(head.splitlines(keepends=True)[int(options.get("skiprows", 0)) :], options)
    rows = list(dialect.split(io.StringIO(dialect.standard(head), "")))
    height = 0 if options.get("header", "").lower() == "false" else int(options.get("headerrows", 1))
    start = int(options.get("skiprows", _count_titles(rows) if height else 0))
    titles, table = list(filter(_filled, rows[:start])), list(filter(_filled, rows[start:]))
    if not table:
        raise FileFault(f"has no header in its first {len(rows)} rows")
    if len(table[0]) > MAX_COLUMNS:
        raise FileFault(f"has {len(table[0]):,} columns, and the limit is {MAX_COLUMNS:,}")
    header, data = table[:height], table[height:]
    cells = _name_cells(header, data) if header else [f"_c{at}" for at in range(len(data[0]))]
    names = [cell or f"_c{at}" for at, cell in enumerate(cells)]
    counts = Counter(map(str.lower, names))
    if twice := next((name for name in names if counts[name.lower()] > 1), None):
        raise FileFault(f"has several columns named {twice!r}", "header=false", "skipRows=N", "headerRows=2")
    if len(names) == 1 and "  " in names[0] and "sep" not in options:
        raise FileFault(
            "has columns aligned with spaces, and some cells that are empty or hold spaces", "sep=,"
        )
    unnamed = [name for name, cell in zip(names, cells, strict=True) if not cell]
    return CsvLayout(
        dialect, titles, header, names, unnamed, _second_header(names, data) if height == 1 else {}
    )


def without_comments(text: str, options: Mapping[str, str]) -> str:
    """Removes the lines that start with the option `comment`."""
    comment = options.get("comment")
    return re.sub(rf"(?<![^\r\n]){re.escape(comment)}[^\r\n]*(\r\n?|\n)?", "", text) if comment else text


def is_number(cell: str) -> bool:
    """Tells whether a cell looks like a number, closely enough to tell a row of data from a row of names."""
    return re.fullmatch(r"[-+]?[\d.,]*\d", cell.strip()) is not None


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _count_titles(rows: list[Row]) -> int:
    """Counts the rows above the header, blank ones included.

    A row is a title if it fills at most half as many cells as the fullest row, or if it is short and a blank
    row comes further down. The first other row is the header, unless it looks like data. Then the row above
    it is the header if that spans the table. Failing that, a row that is at least half numbers makes the
    count 0.
    """
    lengths = Counter(len(row) for row in rows if _filled(row))
    width = max(lengths, key=lambda length: (lengths[length], length), default=0)
    fullest = max((_filled(row) for row in rows if len(row) == width), default=0)
    for at, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        lacks_only_the_first = len(row) == width > 1 and _filled(row[1:]) == width - 1
        is_sparse = 2 * _filled(row) <= fullest and not lacks_only_the_first
        is_set_apart = len(row) < width and not all(map(_filled, rows[at:MAX_TITLE_ROWS]))
        if is_sparse or is_set_apart:
            continue
        above = rows[at - 1] if at else []
        # A header that leaves most columns unnamed still names the first and the last.
        spans_the_table = len(above) >= max(width - 1, 2) and above[0].strip() and above[-1].strip()
        if spans_the_table and _is_like_rows_below(row, rows[at + 1 :]):
            return at - 1
        # It is better to find no title than to take a row of data for the header.
        return 0 if 2 * sum(map(is_number, row)) >= len(row) else at
    return 0


def _is_like_rows_below(row: Row, below: list[Row]) -> bool:
    values = {(at, cell) for other in below if other != row for at, cell in enumerate(other) if cell}
    return any(is_number(cell) or (at, cell) in values for at, cell in enumerate(row))


def _name_cells(header: list[Row], data: list[Row]) -> Row:
    """Returns each column's name, or the empty text for a column that has none."""
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in header[0]]
    if len(header) > 1 and (not all(names) or len(set(names)) < len(names)):
        # The first row names groups of columns, so it takes all the rows to name a column.
        # A name that is merged down the rows of a workbook's header counts once.
        columns = (dict.fromkeys(map(str.strip, cells)) for cells in zip(*header, strict=False))
        names = [" ".join(filter(None, words)) for words in columns]
    if {len(row) for row in data} != {len(names) + 1}:
        return names
    if not any(row[-1].strip() for row in data):  # Every row ends with a separator.
        return [*names, ""]
    return ["", *names] if _has_row_names(data) else names


def _has_row_names(data: list[Row]) -> bool:
    """Tells whether the first column holds the names of the rows, over which R and pandas write no name.

    Such names are distinct words or whole numbers. Rows that are all too long for another reason, such as
    an unquoted decimal comma, must not be shifted.
    """
    first = [row[0].strip() for row in data]
    are_numbered = first in ([str(at + origin) for at in range(len(data))] for origin in (0, 1))
    are_named = len(set(first)) == len(first) and (len(first) > 20 or not any(map(is_number, first)))
    return len(data) > 1 and (are_numbered or are_named) and _is_like_rows_below(data[0], data[1:])


def _second_header(names: list[str], data: list[Row]) -> dict[str, str]:
    """Returns the first row's cells in the columns of numbers, if none of them starts with a digit."""
    columns = zip(names, *data, strict=False) if data else ()
    tops = {
        name: top.strip() for name, top, *below in columns if 2 * sum(map(is_number, below)) > len(below) > 1
    }
    return {} if any(top[:1].isdigit() or is_number(top) for top in tops.values()) else tops
