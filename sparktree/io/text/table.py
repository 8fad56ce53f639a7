"""Reads a table of text in two passes: the first summarises every cell, and the second converts them."""

from collections.abc import Callable, Iterator
from functools import partial
from io import StringIO
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import find_column, name_some
from sparktree.io.options import ReadOptions, spell, spell_options
from sparktree.io.request import Request, TypedTable
from sparktree.io.text import cells, times
from sparktree.io.text.columns import ColumnChoices, Conversion, copies_need_types
from sparktree.io.text.csv_parser import CsvParser
from sparktree.io.text.json_parser import AS_JSON, JsonParser, spans_lines
from sparktree.io.text.layout import CsvLayout, find_layout, is_number
from sparktree.io.text.parts import (
    ENCODINGS,
    HEAD_CHARACTERS,
    HEAD_LINES,
    FileFault,
    Files,
    NeedsWholeFile,
    Part,
)
from sparktree.io.text.summary import Findings


class _Reader(NamedTuple):
    """The work of the two passes on one part. It holds no session, so Spark can send it to its tasks."""

    parser: CsvParser | JsonParser
    format: str
    reading: ReadOptions

    def summarise(
        self, is_wanted: Callable[[str], bool], for_copies: bool, parts: Iterator[Part]
    ) -> Findings:
        """Summarises the wanted columns. With `for_copies`, it notes what a number would lose of a cell."""
        found, spellings = Findings(), times.patterns(self.reading.options)
        for part in parts:
            with part.text(self.format, self.reading.options) as text:
                for _, columns in self.parser.columns(text, part, is_wanted, found):
                    for name, column in columns.items():
                        summary = found.columns[name]
                        summary.look_at(column, self.reading.markers, spellings)
                        summary.is_more_than_a_number |= for_copies and cells.is_more_than_a_number(column)
        return found

    def convert(
        self, conversions: list[Conversion], schema: pa.Schema, part: Part
    ) -> Iterator[pa.RecordBatch]:
        """Yields the part's rows: a column for each conversion, and then the partition's values."""
        sources = {each.source for each in conversions}
        with part.text(self.format, self.reading.options) as text:
            for rows, columns in self.parser.columns(text, part, sources.__contains__, Findings()):
                absent = pa.nulls(rows, pa.string())
                arrays = [each.convert(columns.get(each.source, absent)) for each in conversions]
                arrays += [pa.repeat(value, rows) for value in part.partition]
                yield pa.record_batch(arrays, schema=schema)


class TextTable:
    """A table in CSV, JSON or Excel files. Making one reads only the first lines of one file."""

    def __init__(self, files: Files, format: str, reading: ReadOptions, request: Request) -> None:
        self._files, self._reading, self._request = files, reading, request
        first, options = files.head(), reading.options
        with first.text(format, options) as text:
            lines = StringIO(text.read(HEAD_CHARACTERS).removeprefix("\ufeff"), "")
            head = "".join(islice(lines, HEAD_LINES))
            if not head.strip():
                raise FileFault("is empty")
            if "\0" in head[:4]:
                raise FileFault(f"starts with {head[:12]!r}, which is not text", *ENCODINGS)
            as_csv = {"sep": ",", "escape": '"', **options} if format == "xlsx" else options
            #: JSON has no layout, and the names of its fields are known only after the first pass.
            self.layout = None if format == "json" else find_layout(head, as_csv)
        parser = (
            CsvParser(self.layout, options, first.file, keeps_empty=request.known is not None)
            if self.layout
            else JsonParser(spans_lines(head) or options.get("multiline", "").lower() == "true")
        )
        self._reader = _Reader(parser, format, reading)

    def check_header(self) -> None:
        """Refuses a header that lacks a column which the job needs."""
        if self.layout:
            self._request.check([*self.layout.names, *self._files.partitions.names])

    def read(self) -> TypedTable:
        """Returns the columns that the job uses or copies, each with the type that all its cells allow."""
        self.check_header()
        found, files, layout, request = self._summarise(), self._files, self.layout, self._request
        every = layout.names if layout else sorted(found.names)
        if len({name.lower() for name in every}) < len(every):
            raise SparktreeError(f"Some of these fields differ only in letter case: {name_some(every)}.")
        # A folder's value wins over a column of the same name in the files, as it does in Spark.
        own = [name for name in every if not find_column(name, files.partitions.names)]
        names = [*own, *files.partitions.names]
        request.check(names)

        separator, unnamed = (layout.dialect.separator, layout.unnamed) if layout else (",", [])
        choices = ColumnChoices(
            names, found, self._reader.format, separator, files.zone, self._reading, request
        )
        if layout:
            self._review_layout(layout, found, choices)
        conversions = {name: choices.used(name) for name in own if request.uses(name) and name not in unnamed}
        copies = {name: name for name in request.copied(names)}
        for at, name in enumerate(copies):
            if request.copies and name not in files.partitions.names:
                copies[name] = f"_sparktree_copy{at}"
                conversions[copies[name]] = choices.copy(name, request.copies)
        # A table needs at least one column to have rows.
        conversions = conversions or {"_sparktree_row": Conversion("")}
        schema = pa.schema([*(each.field(name) for name, each in conversions.items()), *files.partitions])
        rows = files.rows(partial(self._reader.convert, list(conversions.values()), schema), schema)
        for each in choices.warnings:
            warn(each)
        by_column = {"columns": choices.conventions} if choices.conventions else {}
        return TypedTable(rows, names, copies, self._reading.to_remember() | by_column)

    def _summarise(self) -> Findings:
        """Makes the first pass, over the columns whose types must be judged."""
        uses, copies = self._request.uses, self._request.copies
        types_copies = copies_need_types(self._reader.format, copies)
        kept = {name.lower() for name in copies.names} if copies and copies.names is not None else None
        unnamed = self.layout.unnamed if self.layout else []

        def is_wanted(name: str) -> bool:
            is_copied = types_copies and (kept is None or name.lower() in kept)
            return not name.startswith(AS_JSON) and (uses(name) or name in unnamed or is_copied)

        found, task = Findings(), partial(self._reader.summarise, is_wanted, types_copies)
        try:
            results = self._files.collect(task)
        except NeedsWholeFile:
            self._files.may_split = False
            results = self._files.collect(task)
        for each in results:
            found.add(each)
        return found

    def _review_layout(self, layout: CsvLayout, found: Findings, choices: ColumnChoices) -> None:
        """Refuses rows that cannot be data, and adds warnings of the rows and columns that were left out."""
        # Where a column of numbers has just one word, and that is in such a row, the row is no data.
        for name, cell in layout.second_header.items():
            seen = found.columns[name]
            if seen.counts["text"] == 1 and cell in seen.samples["text"] and choices.needs_numbers(name):
                raise FileFault(
                    f"seems to have two header rows: the second has {cell!r} under {name!r}. Pass "
                    f"{spell_options('headerRows=2')}, or {spell_options('skipRows=1')} if the second row "
                    f"holds the names. If it is data, pass {spell('missing', [cell])}"
                )
        first, is_training = found.columns[layout.names[0]], self._request.known is None
        # A sum of all the rows would be learned as if it were one more row.
        if is_training and first.counts["total"] == 1 and layout.names[0] not in choices.forced:
            raise SparktreeError(
                f"Column {layout.names[0]!r} holds one {first.example(['total'])!r}, which looks like a row "
                f"of totals. Delete that row, or pass {spell('types', {layout.names[0]: 'text'})} "
                "if it is data."
            )
        notes = choices.warnings
        if layout.titles:
            title = " ".join(layout.titles[0]).strip()
            notes.append(f"Skipped {len(layout.titles)} row(s) above the header, from {title!r:.60}.")
        if found.repeated_headers:
            notes.append(f"Skipped {found.repeated_headers:,} row(s) that repeat the header.")
        decimals = [cell for row in layout.header for cell in row if is_number(cell) and "." in cell]
        if decimals and "header" not in self._reading.options:
            notes.append(
                f"The header holds {decimals[0]!r}. If it is data, pass {spell_options('header=false')}."
            )
        if is_training and any(found.columns[name].counts for name in layout.unnamed):
            notes.append("Left out the column(s) with no name in the header.")
