"""The Spark side of the builder's view of the data: which nodes share a pass, and which are left to tasks."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.nodes import LEAF, Nodes
from sparktree.data.block import Block
from sparktree.explain.display import counted
from sparktree.learn.count.arrivals import arrivals, at_root
from sparktree.learn.count.histogram import Histogram, positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts, count_visits
from sparktree.learn.count.rows import Batch, Work
from sparktree.learn.count.workers import share_out
from sparktree.settings import Settings
from sparktree.spark.blocks import Blocks, add_up
from sparktree.spark.count import count_nodes
from sparktree.spark.finish import finish_subtrees

log = logging.getLogger(__name__)

#: Fewer cells than this take less time in one task than another pass takes.
_WORTH_SHARING = 5_000_000
#: A node that still holds most of the rows at this depth will not be evened out by more passes.
_PATIENCE = 6
#: So few leaves add little to a pass that is made anyway.
_FEW_LEAVES = 64
#: A row reaches a node of each tree of a forest. One shuffle moves it at most so many times, on average.
_SHUFFLED_COPIES = 16


class SparkRows:
    """The `Rows` of a table on the executors. Large nodes are counted by passes, and small ones in tasks."""

    def __init__(self, blocks: Blocks, layout: Layout, settings: Settings) -> None:
        self._scan, self.layout, self._finishes = blocks.scan, layout, settings.finishSubtrees
        totals = blocks.profile.totals
        self._rows, self._population = totals.rows, totals.population
        #: The most rows that a task can hold, and the most that still let all the slots share the work.
        self._task_rows = max(1, layout.budget // blocks.row_bytes)
        self.fit_one_task = self._finishes and self._rows <= self._task_rows
        all_trees_rows = self._rows * (settings.numTrees if settings.is_ensemble else 1)
        fair_share = max(all_trees_rows // (2 * blocks.slots), _WORTH_SHARING // len(layout.widths))
        self._fair_rows = min(self._task_rows, fair_share)
        #: Blended rows are stored whole but count in part, and a row with a frequency counts many times.
        self._blends = settings.blends and blocks.profile.has_missing
        self._sizes_need_a_pass = self._blends or totals.population > 2 * totals.rows
        self._measured_sizes: dict[int, float] = {}

    @property
    def suit_the_driver(self) -> bool:
        """Whether the rows are better collected. Blended ones multiply, and need the executors' room."""
        return self.fit_one_task and not self._blends

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Divides the frontier into batches whose counts each fit the budget of one pass."""
        sizes = self._most_rows(nodes, frontier)
        if len(frontier) > 1 and self.layout.node_bytes(sizes).sum() > self.layout.budget:
            sizes = self._measure_rows(nodes, frontier)
        parts = pack(self.layout.node_bytes(sizes), self.layout.budget)
        return [_Pass(self, nodes, frontier[part], sizes[part]) for part in parts]

    def count(self, nodes: Nodes, batch: Array, sizes: Array) -> Iterator[Histogram]:
        """Counts the rows at a batch of nodes, which hold at most `sizes` rows each."""
        log.info("Level %d: counting %s", nodes.depth[batch[0]], counted(len(batch), "node"))
        return count_nodes(self._scan, nodes, batch, sizes, self.layout)

    def tally(self, nodes: Nodes) -> NodeCounts:
        """Sends every row down the tree, and adds up what reaches each node."""
        log.info("Weighing the rows at each node")
        objective = self.layout.objective

        def visits(blocks: Iterator[Block]) -> Iterator[Histogram]:
            return (count_visits(nodes, block, at_root(block), objective) for block in blocks)

        found = add_up(self._scan, "Weighing", visits, 3 * len(nodes) * self.layout.cell_bytes)
        return NodeCounts.of(found, len(nodes))

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Marks the candidates whose rows fit one task, and leave the other slots a fair share."""
        none = np.zeros(len(candidates), bool)
        if not self._finishes:
            return none
        look_small = self._look_small(nodes, candidates)
        if not look_small.any() or self._can_ride_along(nodes, candidates, look_small):
            return none
        return look_small & (self._measure_rows(nodes, candidates) <= self._task_rows)

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        """Brings the rows under each root to one task, which does `work` on the subtree."""
        sizes = self._most_rows(nodes, roots)
        for shuffle in pack(sizes, max(_SHUFFLED_COPIES * self._rows, self._task_rows)):
            tasks = share_out(roots[shuffle], sizes[shuffle], self._fair_rows)
            log.info(
                "Finishing %s in %s", counted(len(roots[shuffle]), "subtree"), counted(len(tasks), "task")
            )
            finish_subtrees(self._scan, nodes, tasks, work, self.layout)

    def _look_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Marks the candidates that seem small by their share of the training rows. That needs no pass."""
        limit = np.where(nodes.depth[candidates] < _PATIENCE, self._fair_rows, self._task_rows)
        return nodes.rows[candidates] * (self._rows / self._population) <= limit

    def _can_ride_along(self, nodes: Nodes, candidates: Array, look_small: Array) -> bool:
        """Tells whether counting the small leaves with the large ones is cheaper than measuring them."""
        are_few_leaves = len(candidates) <= _FEW_LEAVES and (nodes.kind[candidates] == LEAF).all()
        return self._sizes_need_a_pass and are_few_leaves and not look_small.all()

    def _most_rows(self, nodes: Nodes, some: Array) -> Array:
        """Returns an upper bound on the stored rows that reach each node. It takes no pass."""
        bounds = np.full(len(some), self._rows) if self._blends else np.minimum(nodes.rows[some], self._rows)
        known = map(self._measured_sizes.get, some.tolist(), np.ceil(bounds).tolist())
        return np.array(list(known), np.int64)

    def _measure_rows(self, nodes: Nodes, some: Array) -> Array:
        """Returns the same bound as `_most_rows`, after a pass to tighten it where it would be far off."""
        if self._sizes_need_a_pass and nodes.depth[some].any():
            are_leaves = (nodes.kind[some] == LEAF).all()
            sizes = self._count_arrivals(nodes, some) if are_leaves else self.tally(nodes).sizes(nodes)[some]
            self._measured_sizes.update(zip(some.tolist(), sizes.tolist(), strict=True))
        return self._most_rows(nodes, some)

    def _count_arrivals(self, nodes: Nodes, leaves: Array) -> Array:
        """Counts the rows that reach each leaf, of one tree or of many. This is cheaper than a tally."""
        layout = self.layout

        def sizes(blocks: Iterator[Block]) -> Iterator[Histogram]:
            for block in blocks:
                found = np.zeros((1, len(leaves)))
                for instances in arrivals(nodes, block, leaves, layout):
                    found += np.bincount(positions_in(leaves, instances.node), minlength=len(leaves))
                yield Histogram(np.arange(len(leaves)), found)

        return add_up(self._scan, "Measuring", sizes, 16 * len(leaves)).stats[0]


@dataclass(frozen=True)
class _Pass:
    """A `Batch` of nodes that one pass counts."""

    rows: SparkRows
    tree: Nodes
    nodes: Array
    sizes: Array

    def counts(self, some: Array) -> Iterator[Histogram]:
        return self.rows.count(self.tree, some, self.sizes[positions_in(self.nodes, some)])

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        return self.rows.batches(nodes, frontier)
