"""The training rows of a table, or of some subtrees, that are held in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.cores import free_cores, on_all_cores, row_ranges
from sparktree.core.nodes import LEAF, MISSING, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import BLEND, Instances, descend
from sparktree.data.block import Block
from sparktree.learn.count.arrivals import LEAST_BATCH_INSTANCES, at_nodes, at_root
from sparktree.learn.count.counters import counter_for
from sparktree.learn.count.histogram import Histogram, positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts, count_visits
from sparktree.learn.count.rows import Batch, Work
from sparktree.learn.count.workers import Workers, share_out

#: With fewer instances than this, NumPy's calls are so short that threads would only wait for each other.
_WORTH_THREADS = 200_000
#: Rows that fit in memory are too few to keep more slots busy, and each further task gets a copy of them.
_MOST_SLOTS = 16
#: One thread moves so many instances down a tree at a time.
_INSTANCES_PER_TASK = 2**18
#: Instances at other nodes are dropped from a batch only if its own are fewer than this share of them all.
_WORTH_DROPPING = 0.8


class MemoryRows:
    """The builder's `Rows`, for a block that is at hand. By default each of its rows starts at node 0."""

    fit_one_task = True

    def __init__(
        self, block: Block, layout: Layout, instances: Instances | None = None, workers: Workers | None = None
    ) -> None:
        self.block, self.layout, self._workers = block, layout, workers or Workers()
        self._instances = at_root(block) if instances is None else instances

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Divides leaves at which the instances start into batches that are within the budget."""
        sizes = np.bincount(self._instances.node, minlength=len(nodes))
        return self.pack(nodes, frontier, sizes[frontier], partial(_among, self._instances, sizes))

    def pack(
        self, nodes: Nodes, frontier: Array, sizes: Array, instances_at: Callable[[Array], Instances]
    ) -> list[Batch]:
        """Divides leaves with so many instances each into batches, which get those from `instances_at`."""
        keys = nodes.key[frontier]
        most = max(LEAST_BATCH_INSTANCES, len(self._instances.row))
        load = np.maximum(sizes / most, self.layout.node_bytes(sizes) / self.layout.budget)
        return [_MemoryBatch(self, frontier[part], keys[part], instances_at) for part in pack(load, 1.0)]

    def tally(self, nodes: Nodes) -> NodeCounts:
        """Sends every instance down `nodes`, and returns what reaches each of them."""
        visits = count_visits(nodes, self.block, self._instances, self.layout.objective)
        return NodeCounts.of(visits, len(nodes))

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        """Marks the nodes that are small enough for the workers to share their subtrees out evenly."""
        slots = self._workers.slots
        is_worth_it = slots > 1 and len(self._instances.row) >= _WORTH_THREADS
        # Blended rows would multiply on their way to those nodes, and all would be held at once.
        if not is_worth_it or (self._has_missing and nodes.blends().any()):
            return np.zeros(len(candidates), bool)
        return nodes.rows[candidates] <= self._fair_share(nodes.rows[nodes.roots()].sum())

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        """Has the workers do `work` on the subtrees under `roots`."""
        top = nodes.copy()
        top.make_leaves(roots)
        stops = _in_parts(Router(top, self.layout.widths).slide, self.block.codes, self._instances)
        stopped = self._instances._replace(node=stops.astype(np.min_scalar_type(len(nodes))))
        layout = replace(self.layout, budget=max(1, self.layout.budget // free_cores()))

        tasks = share_out(roots, nodes.rows[roots], self._fair_share(nodes.rows[roots].sum()))
        finished = self._workers.run((self.block, stopped), partial(_finish_some, nodes, layout, work), tasks)
        nodes.graft(*zip(tasks, finished, strict=True))

    def _fair_share(self, rows: float) -> float:
        """Returns how many of so many rows one task should have, so that each slot gets two tasks."""
        return rows / (2 * min(self._workers.slots, _MOST_SLOTS))

    @cached_property
    def _has_missing(self) -> bool:
        return bool(self.block.codes.min() == MISSING)


class _MemoryBatch:
    """Finds its instances only when it is counted, so batches that wait take no room."""

    def __init__(
        self, rows: MemoryRows, nodes: Array, keys: Array, instances_at: Callable[[Array], Instances]
    ) -> None:
        self._rows, self.nodes, self._keys, self._instances_at = rows, nodes, keys, instances_at

    @cached_property
    def _instances(self) -> Instances:
        return self._instances_at(self.nodes)

    def counts(self, some: Array) -> Iterator[Histogram]:
        layout, keys = self._rows.layout, self._keys[positions_in(self.nodes, some)]
        counter = counter_for(self._rows.block, self._instances, some, layout, keys)
        for features in layout.alike_features(len(some)):
            yield from counter.count(features)

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        """Moves this batch's instances one level down, and divides `frontier` into the next batches.

        Most instances have one child to go to, and move at once. One that lacks the value of a blending split
        goes to every child. Those copies are only counted here. They are made when a batch asks for its
        instances, so that the copies for all the batches are never held together.
        """
        if not len(frontier):
            return []
        codes, layout, here = self._rows.block.codes, self._rows.layout, self._instances
        router = Router(nodes, layout.widths, only=self.nodes)
        moved = here._replace(node=_in_parts(router.step, codes, here))
        sizes = np.bincount(moved.node, minlength=len(nodes))
        splits = self.nodes[nodes.kind[self.nodes] != LEAF]
        if not sizes[splits].any():
            return self._rows.pack(nodes, frontier, sizes[frontier], partial(_among, moved, sizes))

        left_behind = router.visit(codes, at_nodes(moved, splits))
        blended = np.bincount(left_behind.instances.node[left_behind.child == BLEND], minlength=len(nodes))
        sizes[nodes.children(splits)] += np.repeat(blended[splits], nodes.child_count[splits])

        def instances_at(batch: Array) -> Instances:
            pieces = chain([moved], descend(nodes, left_behind, layout.objective.step))
            return Instances.join([at_nodes(piece, batch) for piece in pieces])

        return self._rows.pack(nodes, frontier, sizes[frontier], instances_at)


def _finish_some(
    nodes: Nodes, layout: Layout, work: Work, shared: tuple[Block, Instances], roots: Array
) -> Nodes:
    """Does `work` under some roots, and returns their subtrees. The instances have stopped at the roots."""
    block, stopped = shared
    subtrees, new_roots = nodes.subtrees(roots), np.arange(len(roots))
    position = positions_in(roots, stopped.node)
    instances = stopped._replace(node=position).where(position >= 0)
    work(subtrees, new_roots, MemoryRows(block, layout, instances))
    return subtrees.subtrees(new_roots)


def _in_parts(move: Callable[[Array, Instances], Array], codes: Array, instances: Instances) -> Array:
    """Returns the nodes that one of a router's methods moves the instances to, found on all cores."""
    if free_cores() == 1 or len(instances.row) <= _INSTANCES_PER_TASK:
        return move(codes, instances)
    moved = np.empty(len(instances.row), np.int64)

    def move_part(part: slice) -> None:
        moved[part] = move(codes, instances.take(part))

    on_all_cores(move_part, row_ranges(len(moved), _INSTANCES_PER_TASK))
    return moved


def _among(instances: Instances, sizes: Array, batch: Array) -> Instances:
    """Like `at_nodes`, but a few instances at other nodes may stay, since dropping them costs more."""
    if sizes[batch].sum() > _WORTH_DROPPING * len(instances.row):
        return instances
    return at_nodes(instances, batch)
