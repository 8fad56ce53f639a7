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
#: Past so many nodes on the way to the leaves, a router's few steps are quicker than a column for each.
_MOST_NODES_BY_COLUMNS = 128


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
    router, trees = Router(nodes, layout.widths), np.unique(nodes.roots_of(leaves))
    if layout.bagging is None and (found := _by_whole_columns(router, block, leaves, layout)) is not None:
        yield from [found] if len(found.row) else []
        return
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


def _by_whole_columns(router: Router, block: Block, leaves: Array, layout: Layout) -> Instances | None:
    """Finds the rows at some leaves of one tree by asking each split above them of all the rows at once.

    Comparing a whole column costs a thirtieth of a router's step, so near the root this is far quicker. The
    result is None if there are too many splits for that, or if one of them blends a row.
    """
    nodes, parents = router.nodes, router.nodes.parents()
    on_paths, above = np.zeros(len(nodes), bool), leaves
    while len(above := above[above > 0]) and np.count_nonzero(on_paths) <= _MOST_NODES_BY_COLUMNS:
        on_paths[above], above = True, parents[above]
    if np.count_nonzero(on_paths) > _MOST_NODES_BY_COLUMNS:
        return None

    reaches = {0: np.ones(len(block.labels), bool)}
    splits = np.unique(parents[on_paths])
    for split in splits[np.argsort(nodes.depth[splits])].tolist():
        feature, is_here = nodes.feature[split], reaches.pop(split)
        if (branch := router.branches(split, block.codes[feature], layout.widths[feature])) is None:
            return None
        for child in np.flatnonzero(on_paths & (parents == split)).tolist():
            reaches[child] = is_here & (branch == child - int(nodes.first_child[split]))
    # Each row gets its leaf's place among `leaves`, counted from 1, or 0 if it reaches none of them.
    places = np.zeros(len(block.labels), np.uint8)
    for place, leaf in enumerate(leaves.tolist(), 1):
        places += reaches[leaf].view(np.uint8) * np.uint8(place)
    rows = np.flatnonzero(places > 0)
    weight = None if block.frequencies is None else block.frequencies.take(rows)
    return Instances(rows, leaves.take(places.take(rows) - 1), weight)
