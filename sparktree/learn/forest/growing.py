"""Grows a forest's trees: side by side where their rows fit a task, and else all together by passes."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, mix, round_to
from sparktree.core.nodes import Nodes
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.copies import row_hashes
from sparktree.learn.count.arrivals import starts_of_trees
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.count.node_counts import NodeCounts, count_visits
from sparktree.learn.count.rows import Rows
from sparktree.learn.forest.evidence import strengths
from sparktree.learn.forest.plan import nodes_per_tree
from sparktree.learn.forest.samples import DistinctRows
from sparktree.learn.grow import grow
from sparktree.learn.job import Job
from sparktree.learn.objective import ClassCounts
from sparktree.learn.prune.resize import keep_best
from sparktree.learn.prune.savings import impurity_savings
from sparktree.learn.recipe import Recipe

#: A task grows as many trees at once as make about so many instances, or nodes × classes.
_INSTANCES_AT_ONCE, _STATS_AT_ONCE = 250_000, 2_000_000
#: The search for a split costs as much again for every class. So among more classes than this, each tree
#: deals them at random into a few groups, and learns to tell the groups apart.
_MOST_CLASSES, _GROUPS = 32, 16
#: Weights are rounded to this step, so that their sums are exact.
_WEIGHT_STEP = 2.0**-8


class Grown(NamedTuple):
    """Some trees, numbered level by level, and `evidence.strengths` of their nodes."""

    nodes: Nodes
    strengths: Array


def grow_by_passes(job: Job) -> Grown:
    """Grows all the trees together on the job's table, with one pass for each of their first levels."""
    trees = np.arange(job.settings.numTrees)
    drawn = np.sum(job.table.gather(partial(_count_bags, job.layout, trees)), axis=0)
    return _Grower.of(job).grow(job.table.rows(job.layout), trees, drawn)


def grow_side_by_side(job: Job, pool: DistinctRows) -> Grown:
    """Sends the pool to the tasks, each of which grows some whole trees."""
    bagging, slots, trees = job.layout.bagging, job.table.workers.slots, job.settings.numTrees
    assert bagging is not None
    rows = pool.distinct_drawn(bagging.rates).sum()
    stats = min(rows, nodes_per_tree(job)) * job.layout.objective.width
    tasks_per_slot = math.ceil(trees * max(rows / _INSTANCES_AT_ONCE, stats / _STATS_AT_ONCE) / slots)
    tasks = np.array_split(np.arange(trees), min(tasks_per_slot * slots, trees))

    shares = pool.shares * bagging.rates
    weights = round_to(shares.max() / shares, _WEIGHT_STEP)
    grower = _Grower.of(job)
    if job.settings.subsamplingRate is None and job.recipe.monotone is None:
        grower = replace(grower, groups_classes=job.layout.objective.outputs > _MOST_CLASSES)
    block = pool.block()
    parts = job.table.workers.run((block, row_hashes(block)), partial(_grow_in_task, grower, weights), tasks)

    nodes = parts[0].nodes
    offsets = [0, *nodes.append(*(part.nodes for part in parts[1:]))]
    roots = np.concatenate([at + np.arange(len(own)) for at, own in zip(offsets, tasks, strict=True)])
    of_nodes = np.concatenate([part.strengths for part in parts])
    return Grown(nodes.subtrees(roots), of_nodes[np.concatenate(nodes.levels(roots))])


@dataclass(frozen=True)
class _Grower:
    """The parts of a job that a task needs."""

    layout: Layout
    recipe: Recipe
    #: The statistics of the whole table, with shape (sums, 1). A tree that drew no row answers by them.
    whole: Array
    max_leaves: int | None
    groups_classes: bool = False

    @classmethod
    def of(cls, job: Job) -> "_Grower":
        """Takes those parts from a job."""
        return cls(job.layout, job.recipe, job.root.stats.T, job.settings.maxLeaves)

    def grow(self, rows: Rows, trees: Array, drawn: Array) -> Grown:
        """Grows some trees. `drawn` holds the statistics of their bags, with shape (sums, trees)."""
        objective, roots, has_rows = rows.layout.objective, np.arange(len(trees)), drawn.any(axis=0)
        assert self.layout.bagging is not None
        stats = drawn if has_rows.all() else np.where(has_rows, drawn, self.whole)
        nodes = objective.leaves(stats, np.zeros(len(trees), np.int64))
        nodes.key = self.layout.bagging.keys[trees]
        grow(nodes, roots[has_rows], rows, self.recipe)
        if self.max_leaves:
            savings = impurity_savings(nodes, objective.means(nodes.stats.T), self.recipe.criterion)
            for root in roots.tolist():
                keep_best(nodes, savings, self.max_leaves, root)
        nodes = nodes.subtrees(roots)
        return Grown(nodes, strengths(nodes, objective, self.recipe.criterion))


def _count_bags(layout: Layout, trees: Array, block: Block) -> Array:
    bags = starts_of_trees(block, layout, trees)
    stats = [layout.objective.addends(block, bag).cell_stats(np.zeros_like(bag.node), 1) for bag in bags]
    return np.hstack(stats)


def _grow_in_task(grower: _Grower, weights: Array, pool: tuple[Block, Array], trees: Array) -> Grown:
    """Draws the bags of some trees from the pool, and grows those trees.

    `weights` says how many of the table's rows a drawn row of each stratum stands for. `pool` holds the rows
    and their hashes.
    """
    block, hashes = pool
    layout = grower.layout
    assert layout.bagging is not None
    bags = Instances.join(list(layout.bagging.draw(block, trees, hashes)))
    # A copy of the drawn rows lets each tree have labels of its own, and is read in order, which is quick.
    block, bags = block.take(bags.row), bags._replace(row=np.arange(len(bags.row)))
    seen_block, seen_layout = block, layout
    if grower.groups_classes:
        seen_block, seen_layout = _with_grouped_classes(block, layout, trees[bags.node])
    drawn = seen_layout.objective.addends(seen_block, bags).cell_stats(bags.node, len(trees))
    grown = grower.grow(MemoryRows(seen_block, seen_layout, bags), trees, drawn)

    if not grower.groups_classes and weights.max() == 1:
        return grown

    # The splits were chosen with rare labels too common, or classes in groups. The answers must not be.
    nodes, objective = grown.nodes, layout.objective
    if isinstance(objective, ClassCounts) and not (objective.weighted or grower.groups_classes):
        stats = nodes.stats.T * weights[:, None]  # Each line of the statistics is one stratum.
    else:
        bags = bags._replace(weight=bags.weights() * weights[layout.bagging.strata.of(block.labels)])
        stats = NodeCounts.of(count_visits(nodes, block, bags, objective), len(nodes)).arrived(nodes)
    nodes.weight, nodes.stats = objective.weight(stats), stats.T.copy()
    return grown


def _with_grouped_classes(block: Block, layout: Layout, tree: Array) -> tuple[Block, Layout]:
    """Replaces each row's class by the group that it is in for the row's `tree`."""
    objective = layout.objective
    assert layout.bagging is not None and isinstance(objective, ClassCounts)
    trees, position = np.unique(tree, return_inverse=True)
    lots = mix(layout.bagging.keys[trees, None] + np.arange(objective.classes, dtype=np.uint64))
    groups = lots.argsort(axis=1) % _GROUPS
    factors = None if objective.factors is None else objective.factors[:_GROUPS]
    grouped = replace(objective, classes=_GROUPS, factors=factors)
    return block._replace(labels=groups[position, block.labels]), replace(layout, objective=grouped)
