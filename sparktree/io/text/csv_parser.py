"""Splits a CSV file's text into cells, and refuses anything that would shift one."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparktree.core.arrays import Array
from sparktree.io.text.layout import CsvLayout, Row, is_number, without_comments
from sparktree.io.text.parts import BLOCK_CHARACTERS, FileFault, NeedsWholeFile, Part
from sparktree.io.text.summary import Findings

_LAYOUT_OPTIONS = ("sep=CHAR", "quote=CHAR", "escape=CHAR", "skipRows=N")
#: A quote that is still open after this many characters is taken never to close.
LONGEST_CELL = 64 * 2**20
#: Old programs end a file with the character Ctrl-Z.
_BLANKS = " \0\t\r\n\x1a"


@dataclass(frozen=True)
class CsvParser:
    """Reads the parts of CSV files that all have one layout."""

    layout: CsvLayout
    options: Mapping[str, str]
    #: The file in which the layout was found.
    first_file: str
    #: Whether a row of bare separators is a row in which every value is missing. If not, it is left out.
    keeps_empty: bool

    def columns(
        self, text: IO[str], part: Part, is_wanted: Callable[[str], bool], found: Findings
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Yields, for each block of rows, their number and the wanted columns of cells, by name."""
        for number, block in enumerate(self._blocks(text, part.is_whole)):
            data = self._below_header(block) if number == part.start == 0 else block
            if data and len(table := self._data_rows(data, found)):
                yield (
                    len(table),
                    {name: table[name].combine_chunks() for name in filter(is_wanted, self.layout.names)},
                )

    def _blocks(self, text: IO[str], is_whole: bool) -> Iterator[str]:
        """Yields the text in blocks of whole rows, in the standard dialect.

        A block grows for as long as it ends inside a quoted cell. Arrow's own streaming reader would take
        all that follows an unclosed quote for one cell, and so lose those rows without a word.
        """
        dialect, quote = self.layout.dialect, self.layout.dialect.quote
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            # Files that were joined end to end may each have begun with a byte-order mark.
            block = without_comments(block.removeprefix("\ufeff").replace("\n\ufeff", "\n"), self.options)
            is_open, rest = quote in block and dialect.end_in_quotes([block])[0], io.StringIO()
            while is_open:
                if not (line := text.readline()) or rest.tell() > LONGEST_CELL:
                    raise self._unclosed_quote(block, is_whole)
                rest.write(line)
                is_open = quote not in line or dialect.end_in_quotes([quote + line])[0]
            yield dialect.standard(block + rest.getvalue())

    def _unclosed_quote(self, block: str, is_whole: bool) -> FileFault:
        if not is_whole:
            return NeedsWholeFile("has line breaks inside quotes")
        lines = block.splitlines()
        opening = lines[max(np.flatnonzero(self.layout.dialect.end_in_quotes(lines)), default=0)]
        return FileFault(f"has a quote that never closes, at {opening.strip()!r:.80}", *_LAYOUT_OPTIONS)

    def _below_header(self, block: str) -> str:
        """Removes a file's titles and header from its first block, and refuses a header that differs."""
        layout, lines = self.layout, io.StringIO(block, "")
        rows = filter(any, map(_folded, layout.dialect.split(lines)))
        if not layout.header:
            list(islice(rows, len(layout.titles)))
        # The search stops at the header, so a file may have fewer titles than the first file has.
        elif _folded(layout.header[0]) in islice(rows, len(layout.titles) + 1):
            list(islice(rows, len(layout.header) - 1))
        elif block.strip(_BLANKS):
            raise FileFault(
                f"does not have the header of {self.first_file}, with the same columns in the same order",
                "pathGlobFilter=PATTERN",
            )
        return lines.read()

    def _data_rows(self, block: str, found: Findings) -> pa.Table:
        """Parses a block, without its blank rows and the titles and headers of files that were joined."""
        layout, dialect, ragged = self.layout, self.layout.dialect, list[str]()
        could_be_data = all(is_number(cell) for row in layout.header for cell in row if cell.strip())
        not_data = [] if could_be_data else list(map(_folded, layout.header + layout.titles))

        def judge_ragged(row: csv.InvalidRow) -> str:
            cells = _folded(next(dialect.split([row.text])))
            found.repeated_headers += cells in not_data
            if any(cells) and cells not in not_data:
                ragged.append(row.text.replace(dialect.delimiter, dialect.separator).strip())
            return "error" if ragged else "skip"

        content = block.encode()
        try:
            table = csv.read_csv(
                pa.BufferReader(content),
                csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=layout.names),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quote,
                    newlines_in_values=True,
                    invalid_row_handler=judge_ragged,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(layout.names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            expected = f"{len(layout.names)} cells separated by {dialect.separator!r}"
            example = ragged[0] if ragged else str(error)
            raise FileFault(
                f"has a row that does not have {expected}: {example!r:.80}", *_LAYOUT_OPTIONS
            ) from None
        is_data = np.ones(len(table), bool)
        for row in not_data:
            is_data[_rows_equal_to(table, row)] = False
        found.repeated_headers += int((~is_data).sum())
        if not self.keeps_empty or len(layout.names) == 1:
            is_data[_rows_equal_to(table, [""] * len(layout.names))] = False
        return table if is_data.all() else table.filter(pa.array(is_data))


def _folded(row: Row) -> Row:
    return [cell.strip(_BLANKS).lower() for cell in row]


def _rows_equal_to(table: pa.Table, row: Row) -> Array:
    """Returns the positions of the rows that hold these cells, apart from padding and letter case."""
    positions = np.arange(len(table) if len(row) == table.num_columns else 0)
    for at, cell in enumerate(row):
        if not len(positions):
            break
        bare = pc.utf8_trim(table[at].take(positions), _BLANKS).fill_null("")
        positions = positions[pc.equal(pc.utf8_lower(bare), cell).to_numpy()]
    return positions
