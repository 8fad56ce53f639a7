"""An encoded table that stays on the executors. It does by passes what `MemoryTable` does in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sparktree.data.block import Block
from sparktree.data.copies import find_clone_limit, hold_out
from sparktree.data.pieces import Keyed
from sparktree.data.profile import Profile
from sparktree.data.row_summary import check_validation_split
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.count.rows import Rows
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.count.workers import Workers
from sparktree.learn.holdout import Holdout, holds_out_a_share
from sparktree.settings import Settings
from sparktree.spark.blocks import Blocks, add_up, slots_of_session
from sparktree.spark.finish import collect_compressed
from sparktree.spark.passes import Partitions, Passes
from sparktree.spark.rows import SparkRows

#: The two results of `hold_out`.
_KEPT, _HELD = range(2)


@dataclass(frozen=True)
class SparkTable:
    """The `EncodedTable` of a DataFrame that is too large to collect."""

    blocks: Blocks
    #: The encoded rows that were held out, or else the pieces in which validation rows may be marked.
    validation: Partitions
    settings: Settings

    @property
    def profile(self) -> Profile:
        """The table's features, their codes, and its totals."""
        return self.blocks.profile

    @property
    def workers(self) -> Workers:
        """The executors."""
        return executors(self.blocks.scan.passes)

    def rows(self, layout: Layout) -> Rows:
        """Returns the training rows as the builder sees them.

        If the driver can hold their codes, it counts the first levels itself, sooner than a job would start.
        """
        rows = SparkRows(self.blocks, layout, self.settings)
        return MemoryRows(self.collect(), layout, workers=self.workers) if rows.suit_the_driver else rows

    def collect(self) -> Block:
        """Brings all the training rows to the driver, in any order."""
        return self.blocks.collected

    def add_up(self, measure: Callable[[Block], KeyedSums]) -> KeyedSums:
        """Returns the sum of a measure over the blocks of training rows."""
        return add_up(self.blocks.scan, "Adding up", partial(map, measure))

    def gather(self, task: Callable[[Block], Any]) -> list[Any]:
        """Returns what `task` makes of each block of training rows, in any order."""
        return self.blocks.scan.through(partial(map, task)).values("Sampling")

    def gather_marked(self, task: Callable[[Block], Any]) -> list[Any]:
        """Returns what `task` makes of each block of the rows that the validation indicator marks."""
        marked = self.validation.through(self.profile.encode_marked)
        return marked.through(partial(map, task)).values("Sampling")

    def count_validation(self, holdout: Holdout) -> NodeCounts:
        """Sends the validation rows down a tree, and counts them at each node."""
        if holds_out_a_share(self.settings):
            visits = add_up(self.validation, "Validating", partial(map, holdout.count_block))
        else:
            visits = add_up(
                self.validation, "Validating", partial(holdout.count_marked, profile=self.profile)
            )
        return NodeCounts.of(visits, len(holdout.nodes))

    def with_copies_merged(self) -> SparkTable:
        """Returns the same table with each distinct row once, and its copies as its frequency."""
        return replace(self, blocks=self.blocks.with_copies_merged().cached().recounted())

    def with_a_share_held_out(self) -> SparkTable:
        """Returns the table with `validationFraction` of its rows set aside as validation rows."""
        merged, fraction = self.blocks.with_copies_merged().cached(), self.settings.validationFraction
        gather, profile = replace(self, blocks=merged).gather, self.profile
        limit = find_clone_limit(gather, profile.codebooks, profile.totals.population)
        kept, held = (merged.scan.through(partial(_side, fraction, limit, side)) for side in (_KEPT, _HELD))
        blocks = replace(merged, scan=kept).recounted()
        training = blocks.profile.totals.frequency or 0
        check_validation_split(training, merged.profile.totals.population - training, self.settings)
        return replace(self, blocks=blocks, validation=held)


def executors(passes: Passes) -> Workers:
    """Returns workers that run each task as a Spark task."""
    return Workers(slots_of_session(passes.spark), partial(_run_tasks, passes))


def _run_tasks(
    passes: Passes, shared: Any, work: Callable[[Any, Any], Any], tasks: Sequence[Any]
) -> list[Any]:
    def run(own: Iterator[int]) -> Keyed:
        return ((at, work(shared, tasks[at])) for at in own)

    numbers = replace(passes, checksum=None).numbered(len(tasks), lambda at: iter([at]))
    results = collect_compressed(numbers, "Growing", run)
    return [results[at] for at in range(len(tasks))]


def _side(fraction: float, clone_limit: float, side: int, blocks: Iterator[Block]) -> Iterator[Block]:
    sides = (hold_out(block, fraction, clone_limit)[side] for block in blocks)
    return (block for block in sides if len(block.labels))
