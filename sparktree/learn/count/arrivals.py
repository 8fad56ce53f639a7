"""Finds the instances of a block's rows that are at given nodes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.copies import row_hashes
from sparktree.learn.count.layout import Layout

#: Blended rows multiply on their way down. Batches go depth first, so their size bounds what is held.
LEAST_BATCH_INSTANCES = 500_000


def at_root(block: Block) -> Instances:
    """Returns an instance for each row, at node 0, whose weight is the number of rows that it stands for."""
    return Instances.at_root(len(block.labels), block.frequencies)


def at_nodes(instances: Instances, batch: Array) -> Instances:
    is_wanted = np.zeros(batch.max() + 2, bool)
    is_wanted[batch] = True
    return instances.where(is_wanted.take(instances.node, mode="clip"))


def starts_of_trees(block: Block, layout: Layout, trees: Array) -> Iterator[Instances]:
    """For each of some trees, the instances at its root, which is numbered by its position in `trees`."""
    if layout.bagging is None:
        yield at_root(block)
        return
    hashes = row_hashes(block)
    for root, key in enumerate(layout.bagging.root_keys()[trees]):
        times, _ = layout.bagging.draw(hashes, block.frequencies, key)
        rows = np.flatnonzero(times > 0)
        yield Instances(rows, np.full(len(rows), root), times.take(rows))


def arrivals(nodes: Nodes, block: Block, leaves: Array, layout: Layout) -> Iterator[Instances]:
    """A block's instances at some leaves, in pieces that are neither empty nor much larger than the block."""
    router, trees = Router.for_codes(nodes, block.codes), np.unique(nodes.roots_of(leaves))
    held: list[Instances] = []
    for root, start in zip(trees, starts_of_trees(block, layout, trees), strict=True):
        start.node[:] = root
        for ended in router.ends(block.codes, start, layout.objective.step):
            if len((found := at_nodes(ended, leaves)).row):
                held.append(found)
            if sum(len(each.row) for each in held) > max(len(block.labels), LEAST_BATCH_INSTANCES):
                yield Instances.join(held)
                held = []
    if held:
        yield Instances.join(held)
