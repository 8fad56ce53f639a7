"""The builder: grows one tree or many level by level, seeing the data only as histograms.

The same code runs on the driver, over histograms merged by Spark, and inside a task that finishes subtrees.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.rows import Batch, Rows
from sparktree.learn.count.siblings import Parents, histograms_of, is_worth_keeping
from sparktree.learn.draws import ALL_FEATURES
from sparktree.learn.objective import Objective
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.choose import choose_splits
from sparktree.learn.search.cuts import NEARLY
from sparktree.learn.search.split import split
from sparktree.progress import progress


class Pending(NamedTuple):
    """A batch of nodes, with the histograms that can spare some counting."""

    batch: Batch
    #: The histograms of the level above, where they can spare some counting.
    parents: Parents | None


#: Looks at the nodes after each level, and marks those that may go on growing. None stands for all.
Promising = Callable[[Nodes], Array | None]


def grow(
    nodes: Nodes,
    roots: Array,
    rows: Rows,
    recipe: Recipe,
    promising: Promising | None = None,
    after: Pending | None = None,
) -> None:
    """Grows subtrees from the leaves `roots`, in place. With `promising`, the leaves compete for a budget.

    If the caller has split the parents of `roots` itself, `after` holds their batch and its histograms.
    """
    layout, small = rows.layout, [roots[:0]]

    def plan(above: Rows | Batch, leaves: Array, parents: Parents | None) -> list[Pending]:
        """Sets the small leaves aside for `finish`, and puts the others that may split into batches."""
        frontier = leaves[_may_split(nodes, leaves, recipe, layout.objective)]
        if not promising:  # A task could not know which of its leaves are among the best.
            is_small = rows.are_small(nodes, frontier)
            small.append(frontier[is_small])
            frontier = frontier[~is_small]
        return [Pending(batch, parents) for batch in above.batches(nodes, frontier)]

    pending = plan(after.batch, roots, after.parents) if after else plan(rows, roots, None)
    with progress("Growing", "nodes") as show:
        while pending:
            show(len(nodes), None)
            # Depth first holds the least, but leaves that compete for a budget go level by level.
            taken = [pending.pop() for _ in range(len(pending) if promising else 1)]
            grown = [_grow_batch(nodes, each, recipe, layout) for each in taken]
            is_promising = promising(nodes) if promising else None
            for (batch, _), (leaves, parents) in zip(taken, grown, strict=True):
                pending += plan(
                    batch, leaves if is_promising is None else leaves[is_promising[leaves]], parents
                )
    if len(left_over := np.concatenate(small)):
        rows.finish(nodes, left_over, partial(grow, recipe=recipe))


def _grow_batch(
    nodes: Nodes, pending: Pending, recipe: Recipe, layout: Layout
) -> tuple[Array, Parents | None]:
    """Splits a batch's nodes. Returns the leaves to go on with, and histograms worth keeping."""
    batch = pending.batch.nodes
    histograms = histograms_of(pending.batch, nodes, pending.parents, layout)
    kept = list(histograms) if is_worth_keeping(nodes.rows[batch], layout) else None

    is_mixed = layout.objective.is_mixed(nodes.stats[batch].T)
    chosen = choose_splits(kept or histograms, is_mixed & recipe.splits_without_gain, recipe, layout)
    split(nodes, batch, list(chosen), recipe, layout.objective)

    splits = batch[nodes.kind[batch] != LEAF]
    if recipe.goes_on:
        splits = splits[recipe.goes_on(nodes, splits, layout.objective)]
    leaves = nodes.children(splits)
    if layout.features_per_node:  # A node that drew no feature to split on looks at them all.
        unlucky = batch[(nodes.kind[batch] == LEAF) & is_mixed & (nodes.key[batch] & ALL_FEATURES == 0)]
        nodes.key[unlucky] |= ALL_FEATURES
        leaves = np.concatenate([unlucky, leaves])
    return leaves, Parents.of(batch, kept) if kept else None


def _may_split(nodes: Nodes, leaves: Array, recipe: Recipe, objective: Objective) -> Array:
    is_large = nodes.rows[leaves] >= 2 * recipe.min_rows * NEARLY
    return is_large & objective.may_gain(nodes.stats[leaves].T) & (nodes.depth[leaves] < recipe.max_depth)
