"""The seam between the builder and the data, and its in-memory side. The other side is `spark.rows`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.block import Block, Layout
from sparktree.core.counts import Counter, Counts, slots_of
from sparktree.core.nodes import Nodes
from sparktree.core.routing import BLEND, Entries, Visit, apply_tests, descend, ends
from sparktree.core.tally import Tally, count_visits
from sparktree.core.target import Target

#: Changes the subtrees under some roots, given their rows.
Work = Callable[[Nodes, Array, "Rows"], None]

#: Rows with missing values multiply on their way down. Batches go depth first, so this bounds what is held.
_BATCH_ENTRIES = 500_000


class Batch(Protocol):
    """Leaves that are counted together."""

    @property
    def nodes(self) -> Array: ...

    def counts(self) -> Iterable[Counts]:
        """The counts of these nodes, each piece for a few whole features of one kind."""

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Batches within the budget for `frontier`, which are children of these nodes."""


class Rows(Protocol):
    """The training rows."""

    @property
    def layout(self) -> Layout: ...

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Batches within the budget for `frontier`, where the rows start."""

    def tally(self, nodes: Nodes) -> Tally:
        """Sends every row down `nodes`."""

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Which of the candidates are better left to `finish`."""

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        """Does `work` on small subtrees, each where all its rows can be held."""


class MemoryRows:
    def __init__(self, block: Block, layout: Layout, entries: Entries | None = None) -> None:
        self.block, self.layout = block, layout
        self._entries = block.entries(layout.target) if entries is None else entries

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        sizes = np.bincount(self._entries.node, minlength=len(nodes))[frontier]
        return self.pack(frontier, sizes, lambda batch: at_nodes(self._entries, batch))

    def pack(self, frontier: Array, sizes: Array, entries_at: Callable[[Array], Entries]) -> list[Batch]:
        load = np.maximum(sizes / _BATCH_ENTRIES, self.layout.node_bytes(sizes) / self.layout.budget)
        return [_MemoryBatch(self, frontier[part], entries_at) for part in pack(load, 1.0)]

    def tally(self, nodes: Nodes) -> Tally:
        return Tally.of(count_visits(nodes, self.block, self._entries, self.layout.target), len(nodes))

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        return np.zeros(len(candidates), bool)

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        work(nodes, roots, self)


class _MemoryBatch:
    """Finds its entries only when it is counted, so batches that wait take no room."""

    def __init__(self, rows: MemoryRows, nodes: Array, entries_at: Callable[[Array], Entries]) -> None:
        self._rows, self.nodes, self._entries_at = rows, nodes, entries_at

    @cached_property
    def _entries(self) -> Entries:
        return self._entries_at(self.nodes)

    def counts(self) -> Iterator[Counts]:
        counter = Counter(self._rows.block, self._entries, self.nodes, self._rows.layout)
        for features in self._rows.layout.alike_features():
            yield from counter.count(features)

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        if not len(frontier):
            return []
        split = self.nodes[nodes.child_count[self.nodes] > 0]
        visit = apply_tests(nodes, self._rows.block.codes, at_nodes(self._entries, split))
        parent_slot = np.searchsorted(nodes.first_child[split], frontier, "right") - 1
        blended = slots_of(split, visit.entries.node[visit.child == BLEND])
        sizes = np.bincount(slots_of(frontier, visit.child) + 1, minlength=len(frontier) + 1)[1:]
        sizes += np.bincount(blended, minlength=len(split))[parent_slot]
        return self._rows.pack(
            frontier, sizes, partial(_step_down, nodes, visit, self._rows.layout.target.step)
        )


def at_nodes(entries: Entries, batch: Array) -> Entries:
    return entries.where(slots_of(batch, entries.node) >= 0)


def arrivals(nodes: Nodes, block: Block, leaves: Array, target: Target) -> Iterator[Entries]:
    """A block's entries at some leaves, in pieces that are neither empty nor much larger than the block."""
    held: list[Entries] = []
    for ended in ends(nodes, block.codes, block.entries(target), target.step):
        if len((found := at_nodes(ended, leaves)).row):
            held.append(found)
        if sum(len(each.row) for each in held) > 4 * len(block.labels):
            yield Entries.join(held)
            held = []
    if held:
        yield Entries.join(held)


def _step_down(nodes: Nodes, visit: Visit, step: float, batch: Array) -> Entries:
    return Entries.join([at_nodes(piece, batch) for piece in descend(nodes, visit, step)])
