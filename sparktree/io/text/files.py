"""Text files as Spark lists and splits them: the pass that surveys their cells, and their rows."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame

from sparktree.core.errors import SparktreeError
from sparktree.data.pieces import Keyed
from sparktree.io.filesystem.hadoop import escape_glob
from sparktree.io.hold_out import DRAW, FIRST_IS_HELD, draw
from sparktree.io.options import ReadOptions, spell_options
from sparktree.io.text import times
from sparktree.io.text.cells import is_more_than_a_number
from sparktree.io.text.csv_parser import CsvParser
from sparktree.io.text.json_parser import JsonParser, spans_lines
from sparktree.io.text.layout import find_layout, find_line_end
from sparktree.io.text.lines import SparkLines, runs_here
from sparktree.io.text.pieces import FileFault, NeedsWholeFile
from sparktree.io.text.survey import Survey
from sparktree.spark.compat import ship_package
from sparktree.spark.exchange import collect_pickles, held_back, wrap_rows

Parser = CsvParser | JsonParser


class Conversion(NamedTuple):
    """Makes one column of the result from one column of cells."""

    source: str
    dtype: str
    convert: Callable[[pa.Array], pa.Array]


@dataclass
class Findings:
    surveys: defaultdict[str, Survey] = field(default_factory=lambda: defaultdict(Survey))
    names: set[str] = field(default_factory=set)
    nested: set[str] = field(default_factory=set)
    repeated_headers: int = 0
    #: Where a task had to stop, and why.
    faults: list[tuple[str, int, Exception]] = field(default_factory=list)

    def add(self, other: Findings) -> None:
        for name, survey in other.surveys.items():
            self.surveys[name].add(survey)
        self.names |= other.names
        self.nested |= other.nested
        self.repeated_headers += other.repeated_headers
        self.faults += other.faults


class TextFiles:
    def __init__(
        self, lines: SparkLines, format: str, source: str, reading: ReadOptions, keeps_empty: bool
    ) -> None:
        self.lines, self.reading, options = lines, reading, reading.options
        self.encoding = options.get("encoding", options.get("charset", "UTF-8"))
        start, first_file = lines.head()
        head = _decoded_head(start, self.encoding, source)
        self.line_end = find_line_end(head, options)
        self.partitions = lines.all.columns[1:]
        self._may_split = True
        self.parser: Parser = (
            CsvParser(find_layout(head, options, source), first_file, keeps_empty)
            if format == "csv"
            else JsonParser(spans_lines(head) or options.get("multiline", "").lower() == "true")
        )

    def survey(self, is_wanted: Callable[[str], bool], for_copies: bool) -> Findings:
        parser, encoding, line_end = self.parser, self.encoding, self.line_end
        tasks, pieces = self.lines.work(line_end, self._may_split)
        markers, spellings = self.reading.markers, times.patterns(self.reading.options)

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Findings]]:
            found, own = Findings(), copy.deepcopy(parser)
            for piece in pieces(batches):
                try:
                    for _, columns in own.columns(piece.decoded(encoding, line_end), is_wanted):
                        for name, cells in columns.items():
                            found.surveys[name].look_at(cells, markers, spellings)
                            found.surveys[name].is_more_than_a_number |= for_copies and is_more_than_a_number(
                                cells
                            )
                except (FileFault, NeedsWholeFile) as fault:
                    found.faults.append((piece.file, piece.start, fault))
                    break
            if isinstance(own, JsonParser):
                found.names, found.nested = own.names, own.nested
            else:
                found.repeated_headers = own.repeated_headers
            yield _task(), found

        findings = Findings()
        for _, found in sorted(collect_pickles(wrap_rows(tasks, task)).items()):
            findings.add(found)
        if not findings.faults:
            return findings
        file, _, fault = min(findings.faults, key=lambda each: each[:2])
        if isinstance(fault, NeedsWholeFile):
            self._may_split = False
            return self.survey(is_wanted, for_copies)
        problem, *options = fault.args
        advice = f" Mend it, or pass {spell_options(*options)}." if options else ""
        raise SparktreeError(f"{file} {problem}.{advice}")

    def rows(
        self, conversions: Sequence[Conversion], scratch: Path | None, test_fraction: float | None
    ) -> DataFrame:
        """A column for each conversion, named c0, c1 and so on, and then partition0, partition1 and so on.

        With a `test_fraction`, the columns of `DRAW` come too. If the tasks share `scratch`, the rows are
        converted now, and kept there as Parquet.
        """
        parser, encoding, line_end = self.parser, self.encoding, self.line_end
        tasks, pieces = self.lines.work(line_end, self._may_split)
        wanted = {each.source for each in conversions}
        dtypes = {f"c{at}": each.dtype for at, each in enumerate(conversions)}
        dtypes |= {f"partition{at}": dtype for at, (_, dtype) in enumerate(self.lines.all.dtypes[1:])}
        dtypes["row"] = "boolean"  # This counts the rows where there is no other column.
        dtypes |= DRAW if test_fraction else {}
        sources = [each.source for each in conversions] + self.partitions
        by_name = sorted(range(len(sources)), key=lambda at: sources[at].lower())
        schema = ", ".join(map(" ".join, dtypes.items()))

        def convert(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for piece in pieces(batches):
                for count, columns in parser.columns(piece.decoded(encoding, line_end), wanted.__contains__):
                    absent = pa.nulls(count, pa.string())
                    arrays = [each.convert(columns.get(each.source, absent)) for each in conversions]
                    arrays += [pa.repeat(value, count) for value in piece.partition]
                    drawn = (
                        draw([arrays[at] for at in by_name], count, test_fraction) if test_fraction else []
                    )
                    yield pa.record_batch([*arrays, pa.nulls(count, pa.bool_()), *drawn], list(dtypes))

        if scratch and runs_here(tasks):
            collect_pickles(wrap_rows(tasks, lambda batches: _spill(convert(batches), scratch)))
            return (
                tasks.sparkSession.read.schema(schema)
                .parquet(f"file:{escape_glob(str(scratch))}")
                .drop("row")
            )
        ship_package(tasks.sparkSession)
        return tasks.mapInArrow(lambda batches: held_back(convert(batches)), schema).drop("row")


def _spill(batches: Iterator[pa.RecordBatch], folder: Path) -> Keyed:
    files: dict[Path, pq.ParquetWriter] = {}
    with ExitStack() as open_files:
        for batch in batches:
            for side, rows in _sides(pa.Table.from_batches([batch])).items():
                if (path := folder / side / f"{_task()}.parquet") not in files:
                    path.parent.mkdir(exist_ok=True)
                    text = [each.name for each in rows.schema if pa.types.is_string(each.type)]
                    writer = pq.ParquetWriter(path, rows.schema, compression="none", use_dictionary=text)
                    files[path] = open_files.enter_context(writer)
                files[path].write_table(rows)
    return ()


def _sides(rows: pa.Table) -> dict[str, pa.Table]:
    """By the name of their folder."""
    if FIRST_IS_HELD not in rows.column_names:
        return {"": rows}
    held, rows = rows[FIRST_IS_HELD], rows.drop([FIRST_IS_HELD])
    return {f"{FIRST_IS_HELD}={side}": rows.filter(pc.equal(held, side)) for side in (0, 1)}


def _task() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _decoded_head(content: bytes, encoding: str, source: str) -> str:
    try:
        head = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    except LookupError:
        raise SparktreeError(f"There is no encoding {encoding!r}.") from None
    if not head.strip():
        raise SparktreeError(f"{source} is empty.")
    if "\0" in head[:4] or "\ufffd" in head[:2]:
        advice = spell_options("encoding=UTF-16", "encoding=windows-1252")
        raise SparktreeError(f"{source} is not {encoding} text: it starts with {head[:12]!r}. Pass {advice}.")
    return head
