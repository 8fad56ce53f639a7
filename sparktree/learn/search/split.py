"""Writes the chosen splits into the tree, and adds their children."""

import numpy as np

from sparktree.core.arrays import Array, runs, starts_of, sum_by
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, MISSING, Nodes, pair
from sparktree.learn.draws import child_keys
from sparktree.learn.objective import Objective
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.cells import Branches
from sparktree.learn.search.choose import Splits


def split(nodes: Nodes, batch: Array, chosen: list[Splits], recipe: Recipe, objective: Objective) -> None:
    """Gives the nodes of a batch their chosen splits, and appends the children as leaves."""
    if not chosen:
        return
    child_stats = [_write_splits(nodes, batch[each.position], each, recipe, objective) for each in chosen]
    counts = nodes.child_count[batch]
    first, born = len(nodes), int(counts.sum())
    nodes.first_child[batch] = first + starts_of(counts)
    stats = np.empty((objective.width, born))
    parents = batch[np.concatenate([each.position for each in chosen])]
    stats[:, nodes.children(parents) - first] = np.hstack(child_stats)
    children = objective.leaves(stats, np.repeat(nodes.depth[batch] + 1, counts))
    branch = np.arange(born) - np.repeat(starts_of(counts), counts)
    children.key = child_keys(np.repeat(nodes.key[batch], counts), branch)
    nodes.append(children)


def _write_splits(
    nodes: Nodes, parents: Array, splits: Splits, recipe: Recipe, objective: Objective
) -> Array:
    """Returns the statistics of the children to be, missing rows included."""
    branches = splits.branches
    counts = np.maximum.reduceat(branches.branch, runs(branches.split)[0]) + 1
    first = starts_of(counts)
    stats = sum_by(first[branches.split] + branches.branch, branches.stats, counts.sum())
    nodes.kind[parents], nodes.feature[parents], nodes.child_count[parents] = (
        splits.kind,
        splits.feature,
        counts,
    )
    if splits.kind == IS_MISSING:
        return stats
    if not recipe.blends:
        default = np.where(branches.default, branches.default, _heaviest(objective.weight(stats), counts) + 1)
        nodes.default[parents] = default
        stats[:, first + default - 1] += branches.missing
    if splits.kind == CUT:
        below, above = branches.code[::2], branches.code[1::2]
        nodes.cut[parents], nodes.gap[parents] = below, pair(below, above)
    else:
        _set_groups(nodes, parents, branches)
    return with_missing(stats, branches.missing, counts, objective) if recipe.blends else stats


def _set_groups(nodes: Nodes, parents: Array, branches: Branches) -> None:
    """Records which branch each category takes at these splits.

    A missing value that was grouped like a category is in the first group, perhaps alone.
    """
    is_listed = branches.code != MISSING
    nodes.default[parents[branches.split[~is_listed]]] = 1
    listed_first = np.bincount(branches.split, is_listed & (branches.branch == 0))
    alone = parents[listed_first == 0]
    nodes.kind[alone], nodes.default[alone] = IS_MISSING, 0
    is_listed &= nodes.kind[parents[branches.split]] == GROUPS
    grouped, owners = np.unique(branches.split[is_listed], return_inverse=True)
    nodes.set_lookups(parents[grouped], owners, branches.code[is_listed], branches.branch[is_listed])


def _heaviest(weight: Array, counts: Array) -> Array:
    """Returns each split's heaviest branch, and among equals the first."""
    first = starts_of(counts)
    heaviest = np.flatnonzero(weight == np.repeat(np.maximum.reduceat(weight, first), counts))
    return heaviest[np.searchsorted(heaviest, first)] - first


def with_missing(known: Array, missing: Array, child_counts: Array, objective: Objective) -> Array:
    """Returns children's statistics: their `known` ones, and a share of their parent's `missing` ones."""
    weight = objective.weight(known)
    shares = weight / np.repeat(np.add.reduceat(weight, starts_of(child_counts)), child_counts)
    return known + objective.share_out(np.repeat(missing, child_counts, axis=1), shares)
