"""What the builder asks of the training rows. `count.memory` answers in memory, and `spark.rows` on Spark."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Protocol

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts

#: Changes the subtrees under some roots, given their rows.
Work = Callable[[Nodes, Array, "Rows"], None]


class Batch(Protocol):
    """Leaves that are counted together."""

    @property
    def nodes(self) -> Array:
        """The numbers of the leaves. Their order here is their position in a histogram's keys."""

    def counts(self, some: Array) -> Iterable[Histogram]:
        """Yields the histograms of some of these nodes, each piece for a few whole features of one kind."""

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Divides `frontier`, which lies among these nodes and their children, into the next batches."""


class Rows(Protocol):
    """The training rows, which the builder sees only as histograms and counts."""

    @property
    def layout(self) -> Layout:
        """What is counted, for which features, and within how much memory."""

    @property
    def fit_one_task(self) -> bool:
        """Whether the driver, or any one task, can hold all the rows."""

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Divides `frontier`, the leaves at which the rows start, into batches within the budget."""

    def tally(self, nodes: Nodes) -> NodeCounts:
        """Sends every row down `nodes`, and returns what reaches each of them."""

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Marks the candidates whose subtrees are better left to `finish`."""

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        """Does `work` on the subtrees under `roots`, side by side, each where all its rows are at hand."""
