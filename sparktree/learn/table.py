"""What a fit asks of a table, and the roots that it starts from."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.data.block import Block
from sparktree.data.profile import Profile
from sparktree.learn.count.arrivals import at_root
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.count.rows import Rows
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.count.workers import Workers
from sparktree.learn.holdout import Holdout
from sparktree.learn.objective import Objective
from sparktree.learn.weighting import objective_for
from sparktree.settings import Settings

ROOT = np.zeros(1, np.int64)


class EncodedTable(Protocol):
    """A table that has been profiled and encoded, in memory or on Spark."""

    @property
    def profile(self) -> Profile:
        """The table's features, their codes, and its totals."""

    @property
    def workers(self) -> Workers:
        """Where tasks run side by side."""

    def rows(self, layout: Layout) -> Rows:
        """Returns the training rows as the builder sees them."""

    def collect(self) -> Block:
        """Brings the training rows to the driver, in any order. It is only asked of rows that fit there."""

    def count_validation(self, holdout: Holdout) -> NodeCounts:
        """Sends the validation rows down a tree, and counts them at each node."""

    def add_up(self, measure: Callable[[Block], KeyedSums]) -> KeyedSums:
        """Returns the sum of a measure over the blocks of training rows."""

    def gather(self, task: Callable[[Block], Any]) -> list[Any]:
        """Returns what `task` makes of each block of training rows, in any order."""

    def gather_marked(self, task: Callable[[Block], Any]) -> list[Any]:
        """Does the same for the rows that the validation indicator marks."""

    def with_copies_merged(self) -> "EncodedTable":
        """Returns the same table with each distinct row once, and its copies as its frequency."""


def start_at_root(table: EncodedTable, settings: Settings) -> tuple[Nodes, Layout]:
    """Returns a tree of one leaf that holds every training row, and the layout of its histograms."""
    profile = table.profile
    widths = np.array([codebook.width for codebook in profile.codebooks])
    categorical = np.array([feature.categorical for feature in profile.spec.features])

    def add_up(objective: Objective) -> Array:
        return table.add_up(partial(_statistics_of, objective)).stats[:, 0]

    objective, stats = objective_for(profile, settings, add_up)
    layout = Layout(widths, categorical, objective, settings.budget)
    return objective.leaves(stats[:, None], ROOT.copy()), layout


def _statistics_of(objective: Objective, block: Block) -> KeyedSums:
    """Returns the statistics of all of a block's rows, under one key."""
    instances = at_root(block)
    return KeyedSums(ROOT, objective.addends(block, instances).cell_stats(instances.node, 1))
