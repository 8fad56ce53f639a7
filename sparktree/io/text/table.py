"""Reads a table of text in two passes: the first summarises every cell, and the second converts them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from io import StringIO
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from sparktree.core.dtypes import is_usable
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import find_column, name_some, require_column
from sparktree.io.options import ReadOptions, spell, spell_options
from sparktree.io.output.cells import IS_JSON
from sparktree.io.request import Copies, Request, TypedTable
from sparktree.io.text import cells, times
from sparktree.io.text.csv_parser import CsvParser
from sparktree.io.text.json_parser import AS_JSON, JsonParser, spans_lines
from sparktree.io.text.kinds import CellType, ColumnJudge, usual_decimal_mark
from sparktree.io.text.layout import CsvLayout, find_layout, is_number
from sparktree.io.text.nested import nested_values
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


class _Conversion(NamedTuple):
    """Makes one column of the result from the cells of the column `source`."""

    source: str
    convert: Callable[[pa.Array], pa.Array] = lambda column: column

    def field(self, name: str) -> pa.Field:
        about = {IS_JSON: "true"} if self.source.startswith(AS_JSON) else None
        return pa.field(name, self.convert(pa.nulls(1, pa.string())).type, metadata=about)


class _Reader(NamedTuple):
    """The work of the two passes on one part. It holds no session, so Spark can send it to its tasks."""

    parser: CsvParser | JsonParser
    format: str
    reading: ReadOptions

    def summarise(
        self, is_wanted: Callable[[str], bool], for_copies: bool, parts: Iterator[Part]
    ) -> Findings:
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
        self, conversions: list[_Conversion], schema: pa.Schema, part: Part
    ) -> Iterator[pa.RecordBatch]:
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
            head = "".join(islice(StringIO(text.read(HEAD_CHARACTERS), ""), HEAD_LINES)).removeprefix(
                "\ufeff"
            )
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
        self._warnings: list[str] = []
        self._conventions: dict[str, dict[str, str]] = {}

    def check_header(self) -> None:
        """Refuses a header that lacks a column which the job needs."""
        if self.layout:
            self._request.check([*self.layout.names, *self._files.partitions.names])

    def read(self) -> TypedTable:
        """Returns the columns that the job uses or copies, each with the type that all its cells allow."""
        self.check_header()
        self._found, request, partitions = self._summarise(), self._request, self._files.partitions
        every = self.layout.names if self.layout else sorted(self._found.names)
        if len({name.lower() for name in every}) < len(every):
            raise SparktreeError(f"Some of these fields differ only in letter case: {name_some(every)}.")
        own = [name for name in every if not find_column(name, partitions.names)]
        names = [*own, *partitions.names]
        request.check(names)
        self._prepare_to_judge(own)

        unnamed = self.layout.unnamed if self.layout else []
        conversions = {name: self._used(name) for name in own if request.uses(name) and name not in unnamed}
        copies = {name: name for name in request.copied(names)}
        for at, name in enumerate(copies):
            if request.copies and name not in partitions.names:
                copies[name] = f"_sparktree_copy{at}"
                conversions[copies[name]] = self._copy(name, request.copies)
        # A table needs at least one column to have rows.
        conversions = conversions or {"_sparktree_row": _Conversion("")}
        schema = pa.schema([*(each.field(name) for name, each in conversions.items()), *partitions])
        rows = self._files.rows(partial(self._reader.convert, list(conversions.values()), schema), schema)
        for each in self._warnings:
            warn(each)
        by_column = {"columns": self._conventions} if self._conventions else {}
        return TypedTable(rows, names, copies, self._reading.to_remember() | by_column)

    @property
    def _types_copies(self) -> bool:
        """Whether copied columns need types. CSV holds any cell as it is, and JSON holds JSON's own."""
        copies = self._request.copies
        return copies is not None and copies.format not in ("csv", None if self.layout else "json")

    def _summarise(self) -> Findings:
        uses, copies, types_copies = self._request.uses, self._request.copies, self._types_copies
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

    def _prepare_to_judge(self, names: list[str]) -> None:
        """Matches the model's columns and the user's `types` with the table's own names."""
        request, is_csv = self._request, self._reader.format == "csv"
        self._usual_mark = usual_decimal_mark(self._found.columns.values()) if is_csv else "."
        self._known = {name: each for each in request.known or () if (name := find_column(each.name, names))}
        remembered = request.remembered.get("types", {})
        self._forced = {
            found: kind for name, kind in remembered.items() if (found := find_column(name, names))
        }
        for name, kind in self._reading.types.items():
            if kind != "category" or find_column(name, names):  # A category may be a field of a column.
                self._forced[require_column(name, [*names, *self._files.partitions.names], "such")] = kind
        if self.layout:
            self._review_layout(self.layout)

    def _review_layout(self, layout: CsvLayout) -> None:
        """Warns of the rows and columns that were left out, and refuses rows that cannot be data."""
        found, first_column = self._found, layout.names[0]
        if layout.titles:
            title = " ".join(layout.titles[0]).strip()
            self._warnings.append(
                f"Skipped {len(layout.titles)} row(s) above the header, from {title!r:.60}."
            )
        if found.repeated_headers:
            self._warnings.append(f"Skipped {found.repeated_headers:,} row(s) that repeat the header.")
        decimals = [cell for row in layout.header for cell in row if is_number(cell) and "." in cell]
        if decimals and "header" not in self._reading.options:
            advice = spell_options("header=false")
            self._warnings.append(f"The header holds {decimals[0]!r}. If it is data, pass {advice}.")
        if self._request.known is not None:
            return
        if any(found.columns[name].counts for name in layout.unnamed):
            self._warnings.append("Left out the column(s) with no name in the header.")
        # A sum of all the rows would be learned as if it were one more row.
        if found.columns[first_column].counts["total"] == 1 and first_column not in self._forced:
            raise SparktreeError(
                f"Column {first_column!r} holds one {found.columns[first_column].example(['total'])!r}, "
                f"which looks like a row of totals. Delete that row, or pass "
                f"{spell('types', {first_column: 'text'})} if it is data."
            )

    def _used(self, name: str) -> _Conversion:
        """Decides how to read a column that the job uses."""
        if nested := self._nested(name):
            return nested
        judge, known = self._judge(name), self._known.get(name)
        try:
            kind = judge.kind(self._forced.get(name), known.dtype if known else None)
        except SparktreeError:
            self._refuse_second_header(name)
            raise
        self._warnings += judge.warnings
        if conventions := kind.conventions():
            self._conventions[name] = conventions
        # A model that was trained on Parquet may know categories with padding, and must still find them.
        categories = [each for each in getattr(known, "values", ()) if isinstance(each, str)]
        return self._converted(name, replace(kind, verbatim=cells.untidy(categories)))

    def _refuse_second_header(self, name: str) -> None:
        """Names the likelier cause, if a column's only word stands in a row that looks like a header."""
        row = self.layout.second_header if self.layout else []
        if row and self._found.columns[name].counts["text"] == 1:
            raise FileFault(
                f"seems to have two header rows, of which the second is {name_some(row, 5)}. Pass "
                f"{spell_options('headerRows=2')}, or {spell_options('skipRows=1')} if the second row holds "
                f"the names. If it is data, pass {spell('types', {name: 'number'})}"
            ) from None

    def _copy(self, name: str, wanted: Copies) -> _Conversion:
        """Decides how to hand an input column to the output, so that its cells keep their meaning."""
        if wanted.format == "json" and not self.layout and not find_column(name, wanted.partitions):
            return _Conversion(AS_JSON + name)
        if not self._types_copies:
            return _Conversion(name)
        kind = self._kind_of_copy(name, wanted)
        return self._nested(name) or (
            _Conversion(name) if kind.dtype == "string" else self._converted(name, kind)
        )

    def _kind_of_copy(self, name: str, wanted: Copies) -> CellType:
        """A copy takes the type that the output already has. Failing that, it stays text if in any doubt."""
        seen, in_output = self._found.columns[name], wanted.dtypes.get(find_column(name, wanted.dtypes) or "")
        if in_output:
            stays_text = in_output == "string" or not is_usable(in_output)
        else:
            stays_text = seen.is_more_than_a_number or find_column(name, wanted.partitions) is not None
        expected = in_output or (self._known[name].dtype if name in self._known else None)
        if expected == "date" and any("clock" in shape for shape in seen.counts):
            expected = None
        try:
            kind = CellType() if stays_text else self._judge(name).kind(self._forced.get(name), expected)
        except SparktreeError:
            if in_output:
                raise
            return CellType()
        if kind.dtype == "bigint" and expected in ("float", "double"):
            return replace(kind, dtype="double")
        return CellType() if kind.unit and not expected else kind

    def _judge(self, name: str) -> ColumnJudge:
        remembered = self._request.remembered
        by_column, options = remembered.get("columns", {}), remembered.get("options", {})
        in_training = {"decimal": options.get("decimal"), "order": options.get("dateorder")}
        in_training |= by_column.get(find_column(name, by_column), {})
        separator = self.layout.dialect.separator if self.layout else ","
        return ColumnJudge(
            name, self._found.columns[name], self._reading, separator, self._usual_mark, in_training
        )

    def _nested(self, name: str) -> _Conversion | None:
        example = self._found.examples.get(name)
        return (
            _Conversion(name, partial(nested_values, example)) if isinstance(example, dict | list) else None
        )

    def _converted(self, name: str, kind: CellType) -> _Conversion:
        return _Conversion(name, partial(kind.convert, self._reading, self._files.zone))
