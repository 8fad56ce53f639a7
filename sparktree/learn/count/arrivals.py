"""Finds the instances of a block's rows that are at given nodes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.core.router import Router
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count.layout import Layout

#: Blended rows multiply on their way down. Batches go depth first, so their size bounds what is held.
LEAST_BATCH_INSTANCES = 500_000


def at_root(block: Block) -> Instances:
    """Returns an instance for each row, at node 0, whose weight is the number of rows that it stands for."""
    return Instances.at_root(len(block.labels), block.frequencies)


def at_nodes(instances: Instances, batch: Array) -> Instances:
    """Returns those of the instances that are at one of the nodes of `batch`."""
    is_wanted = np.zeros(batch.max() + 2, bool)
    is_wanted[batch] = True
    return instances.where(is_wanted.take(instances.node, mode="clip"))


def starts_of_trees(block: Block, layout: Layout, trees: Array) -> Iterator[Instances]:
    """Yields the instances at the roots of some trees. A root's number is its position in `trees`."""
    return iter([at_root(block)]) if layout.bagging is None else layout.bagging.draw(block, trees)


def arrivals(nodes: Nodes, block: Block, leaves: Array, layout: Layout) -> Iterator[Instances]:
    """Yields a block's instances at some leaves, in pieces that are not empty or much larger than it."""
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
