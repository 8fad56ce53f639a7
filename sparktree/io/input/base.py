"""What every kind of table offers, and the rules that hold whether or not Spark reads it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import find_column
from sparktree.io.filesystem import Place
from sparktree.io.formats import FORMATS, enclosing_table, format_by_name
from sparktree.io.options import (
    CELL_OPTIONS,
    LAYOUT_OPTIONS,
    LISTING_OPTIONS,
    ReadOptions,
    refuse_unknown,
    spell,
)
from sparktree.io.request import Request, TypedTable
from sparktree.io.text.parts import FileFault, Files
from sparktree.io.text.table import TextTable

#: Options of training that apply to every later file.
_ALWAYS = ("dateformat", "timestampformat", "firstyear", "nullvalue", "comment")


class Source(ABC):
    """A table that has been found, and not yet read."""

    def __init__(self, text: str, format: str, reading: ReadOptions) -> None:
        #: The table's name as the user gave it.
        self.text = text
        #: One of FORMATS, another of Spark's formats, or "table" for a table in the catalog.
        self.format = format
        self.reading, self.is_text = reading, format in LAYOUT_OPTIONS
        if self.is_text:
            known = [*LAYOUT_OPTIONS[format], *CELL_OPTIONS, *LISTING_OPTIONS]
            refuse_unknown(reading.options, known, f"Reading {format}")
        elif given := "types" if reading.types else "missing" if reading.missing else None:
            option = spell(given, getattr(reading, given))
            raise SparktreeError(f"{option} is for CSV, JSON and Excel files. {text} has its own types.")
        elif "sheet" in reading.options:
            raise SparktreeError(f"{text} is no workbook, so it has no sheets.")

    @abstractmethod
    def places(self) -> Iterator[Place]:
        """Yields every file and folder that reading touches, so that no output is put in its place."""

    def check_header(self, request: Request) -> None:  # noqa: B027
        """Refuses a table that lacks a required column, if that can be seen without any work."""

    def read(self, request: Request | None = None) -> TypedTable:
        """Reads the rows that meet the condition `where`, with the columns that the request asks for."""
        request, where = request or Request(), (self.reading.where or "").lower()
        uses = request.uses

        def is_needed(name: str) -> bool:
            return uses(name) or bool(where and re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", where))

        request = replace(request, uses=is_needed)
        table = self._with_text(request, TextTable.read) if self.is_text else self._read_typed(request)
        return table._replace(rows=self._filter(table.rows)) if where else table

    @abstractmethod
    def _read_typed(self, request: Request) -> TypedTable:
        """Reads a table whose files have types of their own."""

    @abstractmethod
    def _text_files(self, reading: ReadOptions, request: Request) -> Files:
        """Returns the files of a table of text."""

    @abstractmethod
    def _filter(self, rows: Any) -> Any:
        """Returns the rows that meet the condition `where`."""

    def _with_text(self, request: Request, work: Callable[[TextTable], Any]) -> Any:
        """Opens a table of text with the user's options and those of training, and does some work on it.

        A new file may well be saved in another way than the training file was. So training's encoding and
        layout options are tried only if the file cannot be read without them.
        """
        before = request.remembered.get("options", {})
        missing = [*request.remembered.get("missing", ()), *self.reading.missing]

        def opened(keys: Iterable[str]) -> TextTable:
            options = {key: before[key] for key in keys if key in before} | dict(self.reading.options)
            reading = replace(self.reading, options=options, missing=missing)
            return TextTable(self._text_files(reading, request), self.format, reading, request)

        if layout := [key for key in map(str.lower, LAYOUT_OPTIONS[self.format]) if key in before]:
            with suppress(FileFault):
                plain = opened(_ALWAYS)
                if not plain.layout or any(
                    find_column(each.name, plain.layout.names) for each in request.known or ()
                ):
                    return work(plain)
        return work(opened([*_ALWAYS, *layout]))

    def _refuse_parts_of_tables(self, files: Iterable[str], place_of: Callable[[str], Place]) -> None:
        for folder in {re.sub(r"(/[^/]+(=|%3D)[^/]*)*/[^/]*$", "", uri) for uri in files}:
            if found := enclosing_table(place_of(folder or "/")):
                raise SparktreeError(
                    f"{self.text} is part of the {found[1]} table {found[0]}, which keeps deleted "
                    f"rows in its files. Read the table itself, with {spell('where', 'CONDITION')}."
                )


def find_format(data: str, place: Place | None, list_files: Callable[[], Sequence[str]]) -> str:
    """Returns the format that the table's name shows or, for a folder, that the names of its files show."""
    if not (place and place.is_folder()) and (named := format_by_name(data)):
        return named
    if not (files := list_files()):
        raise SparktreeError(f"{data} holds no data files.")
    found = set(map(format_by_name, files)) - {None} or {format_by_name(data)}
    if len(found) > 1 or None in found:
        raise SparktreeError(
            f"Cannot tell the format of {data}. Pass {spell('format', 'csv')}, "
            f"or another of {', '.join(FORMATS)}."
        )
    return str(found.pop())
