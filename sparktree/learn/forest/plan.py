"""Settles what a forest's trees draw, and how large they may grow."""

import math
from dataclasses import replace

import numpy as np

from sparktree.core.arrays import Array, mix
from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import MAX_NODE_STATS, MAX_NODES
from sparktree.learn.bags import Bagging
from sparktree.learn.draws import child_keys, features_to_draw
from sparktree.learn.forest.evidence import SizeLimit
from sparktree.learn.forest.samples import DistinctRows
from sparktree.learn.job import Job
from sparktree.settings import Settings

#: Unless `subsamplingRate` is set, all the trees draw from one pool of at most so many rows and cells.
_POOL_ROWS, _POOL_CELLS, _LEAST_POOL_ROWS = 2_000_000, 128_000_000, 20_000
#: A tree then draws this many rows of a table of a million, and more of a larger one, up to the most.
_TREE_ROWS, _MOST_TREE_ROWS = 100_000, 200_000
#: Fewer trees than this share the rows and nodes that so many would have.
_FEWEST_TREES = 50
#: Far numbers already dominate the squared error, so each tree takes no more than this share of them.
_FAR_SHARE = 0.02
#: By default a tree has at most about so many nodes, and a forest so many nodes, and nodes × classes.
_TREE_NODES, _DEFAULT_NODES, _DEFAULT_NODE_STATS = 20_000, 2_000_000, 15_000_000
#: A tree stays near its room if it goes on only below splits that have so many rows, or save so many bits,
#: for each of its rows per node of room.
_LARGE_SPLIT, _STRONG_SPLIT = 10, 2.5


def sample_keys(settings: Settings, count: int) -> Array:
    """Returns the keys from which the draws follow: the pool's, the judged rows', and one for each tree."""
    return child_keys(mix(np.full(count, settings.seed % 2**64, np.uint64)), np.arange(count))


def pool_rows(job: Job) -> int:
    """Returns about how many distinct rows the pool may have."""
    return max(_LEAST_POOL_ROWS, min(_POOL_ROWS, _POOL_CELLS // len(job.layout.widths)))


def tree_rows(settings: Settings, table_rows: float) -> float:
    """Returns how many distinct rows each tree may draw by default."""
    rows = np.clip(_TREE_ROWS * math.sqrt(table_rows / 1e6), _TREE_ROWS, _MOST_TREE_ROWS)
    return float(rows) * max(1, _FEWEST_TREES / settings.numTrees)


def for_forest(job: Job, rows: DistinctRows, keys: Array) -> Job:
    """Returns the job with a layout and a recipe for trees that draw from `rows`, one for each of `keys`."""
    settings = job.settings
    rates = np.full(rows.strata.size, settings.subsamplingRate or 1.0)
    if settings.subsamplingRate is None:
        wanted = tree_rows(settings, (rows.distinct_drawn(1.0) / rows.shares).sum())
        rates = rows.rates_for(wanted, _FAR_SHARE if settings.regression else None)
    bagging = Bagging(keys, rows.strata, rates, settings.bootstrap and len(keys) > 1, rows.clone_limit)
    features = _features_per_node(settings, len(job.layout.widths))
    layout = replace(job.layout, bagging=bagging, features_per_node=features)

    limit = _size_limit(job, float(rows.distinct_drawn(rates).sum()), rows.copies_drawn(rates))
    min_rows = settings.minInstancesPerNode or 1.0
    recipe = replace(job.recipe, min_rows=min_rows, max_leaves=None, goes_on=limit)
    if recipe.adapts:  # The mean of many trees undoes their noise, so only groupings pay for their choice.
        recipe = replace(
            recipe, balances_cuts=False, charges_choice=False, most_free_categories=0, by_ratio=False
        )
        recipe = replace(recipe, clones=rows.usual_clones(keys[0]))
    return replace(job, layout=layout, recipe=recipe)


def nodes_per_tree(job: Job) -> float:
    """Returns about how many nodes a tree may have by default."""
    trees = job.settings.numTrees
    of_forest = min(_TREE_NODES * max(trees, _FEWEST_TREES), _DEFAULT_NODES)
    return min(of_forest, _DEFAULT_NODE_STATS / job.layout.objective.width) / trees


def _features_per_node(settings: Settings, features: int) -> int | None:
    """Returns how many features each node draws, or None if it looks at them all."""
    strategy = str(settings.featureSubsetStrategy)
    if strategy == "auto":
        strategy = "all" if settings.numTrees == 1 else "onethird" if settings.regression else "sqrt"
    drawn = features_to_draw(strategy, features)
    return drawn if drawn < features else None


def _size_limit(job: Job, distinct: float, copies: float) -> SizeLimit | None:
    """Returns the limit for trees that draw so many rows. Refuses settings that allow too large a forest."""
    settings, room = job.settings, nodes_per_tree(job)
    full_tree = 2 ** (min(job.recipe.max_depth, 62) + 1)
    # A tree has about two nodes for each leaf, and leaves hold about twice the least rows.
    unlimited = min(full_tree, 2 * distinct, copies / max(settings.minInstancesPerNode or 1, 2))
    nodes = settings.numTrees * max(1, unlimited if settings.minInstancesPerNode else min(unlimited, room))
    if nodes > min(MAX_NODES, MAX_NODE_STATS / job.layout.objective.width):
        raise SparktreeError(
            f"The forest could grow to {nodes:,.0f} nodes, and the limit is {MAX_NODES:,} nodes, or "
            f"{MAX_NODE_STATS:,} nodes × classes. Lower numTrees or maxDepth, or raise minInstancesPerNode."
        )
    if settings.minInstancesPerNode or min(full_tree, 2 * distinct) <= room:
        return None
    # The limit sets in gradually, as a fully grown tree would pass the room that it has.
    rows_per_node = copies / room * (1 - room / (2 * distinct))
    return SizeLimit(_LARGE_SPLIT * rows_per_node, _STRONG_SPLIT * rows_per_node, job.recipe.criterion)
