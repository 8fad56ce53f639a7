"""From an Arrow table to a fitted model, without Spark: describe, profile, encode, fit."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from sparktree.core.cores import free_cores, on_all_cores, row_ranges
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.vectors import lengths_of
from sparktree.data.block import Block
from sparktree.data.copies import find_clone_limit, hold_out, merge_copies
from sparktree.data.describe import Description, describe
from sparktree.data.pieces import Keyed, Merge, TablePiece, in_pieces, training_pieces
from sparktree.data.profile import Profile, profile_table
from sparktree.data.row_summary import RowSummary, check_validation_split
from sparktree.data.schema import TableColumn, select_columns, table_columns
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.learn.count.workers import Workers
from sparktree.learn.fit import fit
from sparktree.learn.holdout import Holdout, holds_out_a_share
from sparktree.settings import Settings

#: Arrays of this length stay in the processor's cache.
_ROWS_PER_TASK = 2**17


def fit_table(table: pa.Table, settings: Settings) -> FittedModel:
    """Trains the kind of model that the settings name on an Arrow table."""
    return fit(encode_arrow(table, settings), settings)


@dataclass(frozen=True)
class MemoryTable:
    """The `EncodedTable` of rows that are held in this process."""

    profile: Profile
    block: Block
    #: The encoded rows that were held out, or else the pieces in which validation rows may be marked.
    validation: Block | list[TablePiece]
    workers: Workers = field(default_factory=Workers)

    def rows(self, layout: Layout) -> MemoryRows:
        """Returns the training rows as the builder sees them."""
        return MemoryRows(self.block, layout)

    def collect(self) -> Block:
        """Returns all the training rows."""
        return self.block

    def add_up(self, measure: Callable[[Block], KeyedSums]) -> KeyedSums:
        """Returns a measure of the training rows."""
        return measure(self.block)

    def gather(self, task: Callable[[Block], Any]) -> list[Any]:
        """Returns what `task` makes of each part of the training rows, using all the cores."""
        ranges = row_ranges(len(self.block.labels), _ROWS_PER_TASK)
        return on_all_cores(lambda rows: task(self.block.part(rows)), ranges)

    def gather_marked(self, task: Callable[[Block], Any]) -> list[Any]:
        """Returns what `task` makes of each block of the rows that the validation indicator marks."""
        assert isinstance(self.validation, list)
        return [task(block) for block in self.profile.encode_marked(self.validation)]

    def with_copies_merged(self) -> "MemoryTable":
        """Returns the same table with each distinct row once, and its copies as its frequency."""
        merged = merge_copies(self.block)
        return replace(
            self, profile=self.profile.with_rows(len(merged.labels), merged.population), block=merged
        )

    def count_validation(self, holdout: Holdout) -> NodeCounts:
        """Sends the validation rows down a tree, and counts them at each node."""
        if isinstance(self.validation, Block):
            visits = holdout.count_block(self.validation)
        else:
            visits = RunningSum(holdout.count_marked(self.validation, self.profile)).result()
        return NodeCounts.of(visits, len(holdout.nodes))


def encode_arrow(table: pa.Table, settings: Settings) -> MemoryTable:
    """Finds an Arrow table's features and their values, and turns its rows into codes."""
    columns = list(table_columns(table))
    description = describe(columns, settings, partial(_measure_lengths, table))
    pieces = list(in_pieces([select_columns(table, description.columns)], description))
    return encode_pieces(pieces, description, RowSummary.of(pieces), settings)


def encode_pieces(
    pieces: list[TablePiece], description: Description, summary: RowSummary, settings: Settings
) -> MemoryTable:
    """Profiles and encodes a table that has been described, and holds out validation rows if it needs any."""
    training = list(training_pieces(pieces))
    profile = profile_table(_HeldPieces(training), description, summary, settings)
    block = Block.join(on_all_cores(profile.encode, training))
    if holds_out_a_share(settings):
        limit = find_clone_limit(lambda task: [task(block)], profile.codebooks, profile.totals.population)
        kept, held = hold_out(merge_copies(block), settings.validationFraction, limit)
        check_validation_split(kept.population, held.population, settings)
        return MemoryTable(profile.with_rows(len(kept.labels), kept.population), kept, held)
    return MemoryTable(profile, block, pieces if settings.validationIndicatorCol else [])


@dataclass(frozen=True)
class _HeldPieces:
    """The `Source` of a table in memory. Each core takes a share of the pieces, as a Spark task would."""

    pieces: list[TablePiece]

    def reduce(
        self, title: str, task: Callable[[Iterator[TablePiece]], Keyed], merge: Merge
    ) -> dict[int, Any]:
        cores, parts = min(free_cores(), len(self.pieces)), defaultdict(list)
        shares = [self.pieces[core::cores] for core in range(cores)]
        for results in on_all_cores(lambda share: list(task(iter(share))), shares):
            for key, value in results:
                parts[key].append(value)
        return {key: merge(key, iter(own)) for key, own in parts.items()}


def _measure_lengths(table: pa.Table, columns: list[TableColumn]) -> list[tuple[int, int]]:
    arrays = zip(select_columns(table, columns).columns, columns, strict=True)
    lengths = (lengths_of(array) for array, _ in arrays)
    return [
        (int(known.min()), int(known.max())) if len(known := each[each >= 0]) else (0, 0) for each in lengths
    ]
