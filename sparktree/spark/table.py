"""From a DataFrame to an encoded table: describe, read, profile, encode."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from sparktree.data.block import Block
from sparktree.data.copies import hold_out
from sparktree.data.describe import Description
from sparktree.data.pieces import Keyed, in_pieces
from sparktree.data.profile import Profile, profile_table
from sparktree.data.row_summary import RowSummary, check_validation_split
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.holdout import Holdout, holds_out_a_share
from sparktree.learn.in_memory import MemoryTable, encode_pieces
from sparktree.settings import Settings
from sparktree.spark.blocks import Blocks, add_up, slots_of_session
from sparktree.spark.compat import on_interrupt
from sparktree.spark.finish import collect_compressed
from sparktree.spark.passes import Partitions, Passes
from sparktree.spark.rows import SparkRows
from sparktree.spark.sources.jvm import read_through_jvm
from sparktree.spark.sources.parquet import read_parquet
from sparktree.spark.sources.schema import describe_dataframe
from sparktree.spark.sources.stores import NeedsJvm

log = logging.getLogger(__name__)

#: A table within both of these, and within the memory budget, is trained on the driver.
SMALL_ROWS, SMALL_CELLS = 100_000, 4_000_000
#: The two results of `hold_out`.
_KEPT, _HELD = range(2)


@contextmanager
def encode_dataframe(df: DataFrame, settings: Settings) -> Iterator[SparkTable | MemoryTable]:
    """The table's profile and its rows, which stay cached until the block ends."""
    with on_interrupt(), ExitStack() as resources:
        description = describe_dataframe(df, settings)
        passes = Passes(df.sparkSession, resources, settings.budget)
        yield _from_parquet(passes, df, description, settings) or _from_jvm(passes, df, description, settings)


def _from_parquet(
    passes: Passes, df: DataFrame, description: Description, settings: Settings
) -> SparkTable | MemoryTable | None:
    try:
        tables, summary = read_parquet(passes, df, description)
        log.info("Reading %s rows from Parquet files in the tasks", f"{summary.rows:,}")
        return _encode(tables, description, summary, settings)
    except NeedsJvm as reason:
        log.info("Reading the table through the JVM, since %s", reason)
        return None


def _from_jvm(
    passes: Passes, df: DataFrame, description: Description, settings: Settings
) -> SparkTable | MemoryTable:
    tables, summary = read_through_jvm(replace(passes, checksum=None), df, description)
    return _encode(tables, description, summary, settings)


def _encode(
    tables: Partitions, description: Description, summary: RowSummary, settings: Settings
) -> SparkTable | MemoryTable:
    passes = tables.passes
    if _is_small(summary, description, settings):
        pieces = list(in_pieces(tables.values("Collecting"), description))
        table = encode_pieces(pieces, description, summary, settings)
        return replace(table, slots=slots_of_session(passes.spark), run_tasks=partial(_run_tasks, passes))
    scan = tables.through(partial(in_pieces, description=description))
    blocks = Blocks.of(scan, profile_table(scan, description, summary, settings))
    draws_by_passes = settings.is_ensemble and not blocks.profile.fits_a_task(settings)
    if not (draws_by_passes or holds_out_a_share(settings)):
        return SparkTable(blocks.cached(), scan, settings)
    merged = blocks.with_copies_merged().cached()
    if not holds_out_a_share(settings):
        return SparkTable(_recounted(merged), scan, settings)
    kept, held = (
        merged.scan.through(partial(_side, settings.validationFraction, side)) for side in (_KEPT, _HELD)
    )
    blocks = _recounted(replace(merged, scan=kept))
    training = blocks.profile.totals.frequency or 0
    check_validation_split(training, merged.profile.totals.population - training, settings)
    return SparkTable(blocks, held, settings)


def _is_small(summary: RowSummary, description: Description, settings: Settings) -> bool:
    cells = summary.rows * len(description.features)
    fits = summary.rows <= SMALL_ROWS and cells <= SMALL_CELLS and max(cells, summary.size) <= settings.budget
    return fits and settings.finishSubtrees


def _side(fraction: float, side: int, blocks: Iterator[Block]) -> Iterator[Block]:
    sides = (hold_out(block, fraction)[side] for block in blocks)
    return (block for block in sides if len(block.labels))


def _recounted(blocks: Blocks) -> Blocks:
    """With the profile's totals as they are since copies were merged."""

    def count(own: Iterator[Block]) -> Keyed:
        yield (
            0,
            sum((np.array([len(block.labels), block.population]) for block in own), np.zeros(2, np.int64)),
        )

    rows, population = blocks.scan.reduce("Merging copies", count, lambda _, parts: sum(parts), 0)[0].tolist()
    return replace(blocks, profile=blocks.profile.with_rows(rows, population))


def _run_tasks(
    passes: Passes, shared: Any, work: Callable[[Any, Any], Any], tasks: Sequence[Any]
) -> list[Any]:
    def run(own: Iterator[int]) -> Keyed:
        return ((at, work(shared, tasks[at])) for at in own)

    numbers = replace(passes, checksum=None).numbered(len(tasks), lambda at: iter([at]))
    results = collect_compressed(numbers, "Growing", run)
    return [results[at] for at in range(len(tasks))]


@dataclass(frozen=True)
class SparkTable:
    blocks: Blocks
    #: The encoded rows that were held out, or else the pieces in which validation rows may be marked.
    validation: Partitions
    settings: Settings

    @property
    def profile(self) -> Profile:
        return self.blocks.profile

    @property
    def slots(self) -> int:
        return self.blocks.slots

    def rows(self, layout: Layout) -> SparkRows:
        return SparkRows(self.blocks, layout, self.settings)

    def collect(self) -> Block:
        return Block.join(self.blocks.scan.values("Collecting"))

    def add_up(self, measure: Callable[[Block], KeyedSums]) -> KeyedSums:
        return add_up(self.blocks.scan, "Adding up", partial(map, measure))

    def gather(self, task: Callable[[Block], Any]) -> list[Any]:
        return self.blocks.scan.through(partial(map, task)).values("Sampling")

    def gather_marked(self, task: Callable[[Block], Any]) -> list[Any]:
        marked = self.validation.through(self.profile.encode_marked)
        return marked.through(partial(map, task)).values("Sampling")

    def with_copies_merged(self) -> SparkTable:
        return replace(self, blocks=_recounted(self.blocks.with_copies_merged().cached()))

    def count_validation(self, holdout: Holdout) -> NodeCounts:
        if holds_out_a_share(self.settings):
            visits = add_up(self.validation, "Validating", partial(map, holdout.count_block))
        else:
            visits = add_up(
                self.validation, "Validating", partial(holdout.count_marked, profile=self.profile)
            )
        return NodeCounts.of(visits, len(holdout.nodes))

    def run_tasks(self, shared: Any, work: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> list[Any]:
        return _run_tasks(self.blocks.scan.passes, shared, work, tasks)
