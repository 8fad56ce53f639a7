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
    def nodes(self) -> Array: ...

    def counts(self, some: Array) -> Iterable[Histogram]:
        """The histograms of some of these nodes, each piece for a few whole features of one kind."""

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Batches within the budget for `frontier`, which are among these nodes and their children."""


class Rows(Protocol):
    """The training rows."""

    @property
    def layout(self) -> Layout: ...

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Batches within the budget for `frontier`, where the rows start."""

    def tally(self, nodes: Nodes) -> NodeCounts:
        """Sends every row down `nodes`."""

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Which of the candidates are better left to `finish`."""

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        """Does `work` on small subtrees, each where all its rows can be held."""
