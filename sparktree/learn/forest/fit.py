"""Grows a forest: whole trees side by side where the table fits a task, and else all together by passes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedForest
from sparktree.core.nodes import Nodes
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.copies import merge_copies
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.learn.adjust.priors import with_class_weights
from sparktree.learn.count.arrivals import starts_of_trees
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.count.rows import Rows
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.learn.forest.out_of_bag import OutOfBag
from sparktree.learn.forest.plan import for_forest
from sparktree.learn.grow import grow
from sparktree.learn.job import Job
from sparktree.learn.prune.resize import keep_best
from sparktree.learn.prune.savings import impurity_savings
from sparktree.learn.recipe import Recipe
from sparktree.learn.thresholds import place_cuts

#: A task grows as many trees at once as make about so many instances.
_INSTANCES_AT_ONCE = 500_000
_SMOOTHINGS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_MOST_ROWS_TO_SMOOTH = 500_000


def fit_forest(job: Job) -> FittedForest:
    job = for_forest(job)
    rows = job.table.rows(job.layout)
    fits_a_task = isinstance(rows, MemoryRows) or job.table.profile.fits_a_task(job.settings)
    block = _distinct_rows(job.table.collect()) if fits_a_task else None
    nodes = _grow_by_passes(job, rows) if block is None else _grow_side_by_side(job, block)
    trees = np.arange(job.settings.numTrees)
    if job.settings.maxLeaves:
        savings = impurity_savings(nodes, job.layout.objective.means(nodes.stats.T), job.recipe.criterion)
        for root in trees.tolist():
            keep_best(nodes, savings, job.settings.maxLeaves, root)
    nodes = nodes.subtrees(trees)
    place_cuts(nodes, job.table.profile, job.recipe)

    forest = FittedForest.of(job.fitted(nodes, {"numTrees": len(trees)}))
    judge = OutOfBag(replace(nodes, stats=forest.nodes.stats), job.layout, job.stump)
    if job.recipe.adapts:
        forest = replace(forest, smoothing=_best_smoothing(job, judge, block))
        forest = with_class_weights(forest, job.settings.classWeights)
    forest = make_monotone(forest)
    figures = judge.figures(_add_up(job, block, partial(judge.count, forest.answers)))
    return replace(forest, training={**forest.training, **figures})


def _distinct_rows(block: Block) -> Block:
    merged = merge_copies(block)
    assert merged.frequencies is not None
    return merged._replace(frequencies=None) if merged.frequencies.max() == 1 else merged


def _grow_by_passes(job: Job, rows: Rows) -> Nodes:
    trees = np.arange(job.settings.numTrees)
    drawn = job.table.add_up(partial(_count_draws, job.layout, trees)).stats
    return _grow_trees(rows, trees, drawn, job.root, job.recipe)


def _count_draws(layout: Layout, trees: Array, block: Block) -> KeyedSums:
    starts = starts_of_trees(block, layout, trees)
    stats = [layout.objective.addends(block, each).cell_stats(np.zeros_like(each.node), 1) for each in starts]
    return KeyedSums(trees, np.hstack(stats))


def _grow_side_by_side(job: Job, block: Block) -> Nodes:
    trees, slots = np.arange(job.settings.numTrees), job.table.slots
    groups = math.ceil(len(trees) * len(block.labels) / _INSTANCES_AT_ONCE / slots) * slots
    tasks = np.array_split(trees, min(groups, len(trees)))
    first, *others = job.table.run_tasks((block, job.layout, job.root, job.recipe), _grow_in_task, tasks)
    offsets = [0, *first.append(*others)]
    return first.subtrees(
        np.concatenate([at + np.arange(len(own)) for at, own in zip(offsets, tasks, strict=True)])
    )


def _grow_in_task(shared: tuple[Block, Layout, Nodes, Recipe], trees: Array) -> Nodes:
    block, layout, whole, recipe = shared
    instances = Instances.join(list(starts_of_trees(block, layout, trees)))
    drawn = layout.objective.addends(block, instances).cell_stats(instances.node, len(trees))
    nodes = _grow_trees(MemoryRows(block, layout, instances), trees, drawn, whole, recipe)
    return nodes.subtrees(np.arange(len(trees)))


def _grow_trees(rows: Rows, trees: Array, drawn: Array, whole: Nodes, recipe: Recipe) -> Nodes:
    """`drawn` has each tree's statistics. One that drew none answers as the `whole` table does."""
    objective, has_rows = rows.layout.objective, drawn.any(axis=0)
    assert rows.layout.bagging is not None
    nodes = objective.leaves(np.where(has_rows, drawn, whole.stats.T), np.zeros(len(trees), np.int64))
    nodes.key = rows.layout.bagging.root_keys()[trees]
    grow(nodes, np.flatnonzero(has_rows), rows, recipe)
    return nodes


def _best_smoothing(job: Job, judge: OutOfBag, block: Block | None) -> float:
    """Noisy labels want much, and clean ones none. The leaves of a large table are large, and need none."""
    if job.root.rows[0] > _MOST_ROWS_TO_SMOOTH:
        return 0.0
    errors = _add_up(job, block, partial(judge.squared_errors, _SMOOTHINGS)).stats[0]
    return _SMOOTHINGS[int(np.argmin(errors))]


def _add_up(job: Job, block: Block | None, measure: Callable[[Block], KeyedSums]) -> KeyedSums:
    """Over the distinct rows, which are `block` if they have been collected."""
    if block is None:
        return job.table.add_up(measure)
    bounds = np.linspace(0, len(block.labels), job.table.slots + 1).astype(int).tolist()
    return RunningSum(job.table.run_tasks((measure, block), _measure_span, list(pairwise(bounds)))).result()


def _measure_span(shared: tuple[Callable[[Block], KeyedSums], Block], span: tuple[int, int]) -> KeyedSums:
    measure, block = shared
    return measure(block.take(np.arange(*span)))
