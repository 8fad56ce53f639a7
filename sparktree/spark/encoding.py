"""From a DataFrame to an encoded table: describe its columns, summarise its rows, and encode them."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from sparktree.data.column_summary import ColumnScan
from sparktree.data.describe import Description
from sparktree.data.pieces import Keyed, TablePiece, in_pieces, piece_rows
from sparktree.data.profile import Scanned, profile_table
from sparktree.data.row_summary import RowSummary
from sparktree.learn.holdout import holds_out_a_share
from sparktree.learn.in_memory import MemoryTable, encode_pieces
from sparktree.settings import Settings
from sparktree.spark.blocks import Blocks
from sparktree.spark.compat import on_interrupt, with_usual_partitions
from sparktree.spark.passes import TASK_BYTES, Partitions, Passes
from sparktree.spark.scratch import scratch_folder
from sparktree.spark.sources.choice import read_with
from sparktree.spark.sources.schema import describe_dataframe
from sparktree.spark.sources.source import Source
from sparktree.spark.table import SparkTable, executors

#: A table within both of these, and within the memory budget, is trained on the driver.
SMALL_ROWS, SMALL_CELLS = 100_000, 4_000_000
#: The keys of the first pass, beyond those of the column scan.
_ROW_SUMMARY, _PART = 2**30, 2**30 + 1


class Encoder:
    """Encodes one DataFrame for any number of settings, and does only once what they have in common."""

    def __init__(self, df: DataFrame, resources: ExitStack) -> None:
        self._df, self._resources = df, resources
        self._folder = resources.enter_context(scratch_folder(df.sparkSession))
        self._readings: list[_Reading] = []

    def encode(self, settings: Settings) -> SparkTable | MemoryTable:
        """Returns the table's profile and its encoded rows, as training with these settings needs them."""
        description = describe_dataframe(self._df, settings)
        reading = next((each for each in self._readings if each.description == description), None)
        if reading is None:
            passes = Passes(self._df.sparkSession, self._resources, settings.budget, self._folder)
            first_pass = partial(_read_and_summarise, ColumnScan.for_settings(description, settings))
            batch_rows = piece_rows(description) // 2  # The least that is not joined with the next batch.
            reading = read_with(first_pass, passes, self._df, description.columns, batch_rows)
            self._readings.append(reading)
        return reading.on_driver(settings) if reading.is_small(settings) else reading.on_executors(settings)


@contextmanager
def encoder_of(df: DataFrame) -> Iterator[Encoder]:
    """Gives an encoder whose tables last until the block ends. Their caches and files are then released."""
    with on_interrupt(), ExitStack() as resources:
        yield Encoder(df, resources)


@dataclass
class _Reading:
    """A DataFrame's described columns, after the first pass over them."""

    description: Description
    tables: Partitions
    summary: RowSummary
    scanned: Scanned
    #: The tables that have been encoded so far, each under the pickle of all that it depends on.
    encoded: dict[bytes, SparkTable] = field(default_factory=dict)

    def is_small(self, settings: Settings) -> bool:
        """Tells whether the raw rows are so few that any further job would cost more than it saves."""
        rows, size = self.summary.rows, self.summary.size
        cells = rows * len(self.description.features)
        fits = rows <= SMALL_ROWS and cells <= SMALL_CELLS and max(cells, size) <= settings.budget
        return fits and settings.finishSubtrees

    def on_driver(self, settings: Settings) -> MemoryTable:
        """Encodes the rows as a table without Spark is encoded. A forest's trees still grow in tasks."""
        table = encode_pieces(self._collected, self.description, self.summary, settings)
        return replace(table, workers=executors(self.tables.passes))

    def on_executors(self, settings: Settings) -> SparkTable:
        """Encodes the rows where they are, and caches the codes."""
        pieces = self.tables.through(partial(in_pieces, description=self.description))
        profile = profile_table(pieces, self.description, self.summary, settings, self.scanned)
        held_out = settings.validationFraction if holds_out_a_share(settings) else 0
        if (key := pickle.dumps((profile, held_out))) not in self.encoded:
            table = SparkTable(Blocks.of(pieces, profile), pieces, settings)
            if held_out:
                self.encoded[key] = table.with_a_share_held_out()
            else:
                self.encoded[key] = replace(table, blocks=table.blocks.cached())
        return replace(self.encoded[key], settings=settings)

    @cached_property
    def _collected(self) -> list[TablePiece]:
        return list(in_pieces(self.tables.values("Collecting"), self.description))


def _read_and_summarise(scan: ColumnScan, source: Source) -> _Reading:
    """Makes the first pass. What the JVM computes in it is kept, so that the query runs only once."""
    results = source.parts.map(partial(_summarise, scan, source.fetch, source.is_computed))
    if source.is_computed:
        results = replace(results, df=with_usual_partitions(results.df, results.tasks))
        results = results.cached(StorageLevel.DISK_ONLY)
        source = source._replace(parts=results.where(f"key = {_PART}"))

    def merge(key: int, parts: Iterator[Any]) -> Any:
        return RowSummary.join(parts) if key == _ROW_SUMMARY else scan.merge(key, parts)

    # Results in the scratch folder are read one at a time, so their size is no burden to the driver.
    on_driver = results.is_little(0 if results.passes.folder else TASK_BYTES)
    merged = results.where(f"key != {_PART}").collect("Reading", merge, on_driver)
    summary = merged.pop(_ROW_SUMMARY, RowSummary())
    return _Reading(scan.description, source.tables, summary, (scan, merged))


def _summarise(scan: ColumnScan, fetch: Any, keeps_parts: bool, parts: Iterator[Any]) -> Keyed:
    """Summarises one partition's rows and columns. If `keeps_parts`, it also passes on what it reads."""
    unsent: list[tuple[int, Any]] = []

    def noted(part: Any) -> Any:
        if keeps_parts:
            unsent.append((_PART, part))
        return part

    summaries, columns, parts = [], scan.start(), map(noted, parts)
    for piece in in_pieces(fetch(parts) if fetch else parts, scan.description):
        summaries.append(RowSummary.of([piece]))
        columns.add(piece)
        yield from unsent
        unsent.clear()
    yield _ROW_SUMMARY, RowSummary.join(summaries)
    yield from columns.results()
