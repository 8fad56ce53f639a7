"""The training rows of a table, or of some subtrees, that are held in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.nodes import LEAF, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import BLEND, Instances, descend
from sparktree.data.block import Block
from sparktree.learn.count.arrivals import LEAST_BATCH_INSTANCES, at_nodes, at_root
from sparktree.learn.count.histogram import Histogram, HistogramBuilder, positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts, count_visits
from sparktree.learn.count.rows import Batch, Work


class MemoryRows:
    def __init__(self, block: Block, layout: Layout, instances: Instances | None = None) -> None:
        self.block, self.layout = block, layout
        self._instances = at_root(block) if instances is None else instances

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        sizes = np.bincount(self._instances.node, minlength=len(nodes))[frontier]
        return self.pack(nodes, frontier, sizes, lambda batch: at_nodes(self._instances, batch))

    def pack(
        self, nodes: Nodes, frontier: Array, sizes: Array, instances_at: Callable[[Array], Instances]
    ) -> list[Batch]:
        keys = nodes.key[frontier]
        most = max(LEAST_BATCH_INSTANCES, len(self._instances.row))
        load = np.maximum(sizes / most, self.layout.node_bytes(sizes) / self.layout.budget)
        return [_MemoryBatch(self, frontier[part], keys[part], instances_at) for part in pack(load, 1.0)]

    def tally(self, nodes: Nodes) -> NodeCounts:
        return NodeCounts.of(
            count_visits(nodes, self.block, self._instances, self.layout.objective), len(nodes)
        )

    def are_small(self, nodes: Nodes, candidates: Array) -> Array:
        return np.zeros(len(candidates), bool)

    def finish(self, nodes: Nodes, roots: Array, work: Work) -> None:
        work(nodes, roots, self)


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
        builder = HistogramBuilder(self._rows.block, self._instances, some, layout, keys)
        for features in layout.alike_features(len(some)):
            yield from builder.count(features)

    def batches(self, nodes: Nodes, frontier: Array) -> list[Batch]:
        if not len(frontier):
            return []
        codes, layout, here = self._rows.block.codes, self._rows.layout, self._instances
        router = Router(nodes, layout.widths, self.nodes)
        moved = here._replace(node=router.step(codes, here))
        sizes = np.bincount(moved.node, minlength=len(nodes))
        tests = self.nodes[nodes.kind[self.nodes] != LEAF]
        if not sizes[tests].any():
            return self._rows.pack(nodes, frontier, sizes[frontier], partial(_among, moved, sizes))

        visit = router.visit(codes, at_nodes(moved, tests))
        blended = np.bincount(visit.instances.node[visit.child == BLEND], minlength=len(nodes))
        sizes += np.bincount(visit.child[visit.child >= 0], minlength=len(nodes))
        sizes[nodes.children(tests)] += np.repeat(blended[tests], nodes.child_count[tests])

        def instances_at(batch: Array) -> Instances:
            pieces = chain([moved], descend(nodes, visit, layout.objective.step))
            return Instances.join([at_nodes(piece, batch) for piece in pieces])

        return self._rows.pack(nodes, frontier, sizes[frontier], instances_at)


def _among(instances: Instances, sizes: Array, batch: Array) -> Instances:
    """Like `at_nodes`, but a few instances at other nodes may stay, since dropping them costs more."""
    return instances if sizes[batch].sum() > 0.8 * len(instances.row) else at_nodes(instances, batch)
