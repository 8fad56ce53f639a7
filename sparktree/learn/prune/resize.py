"""The best tree within a number of leaves."""

from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.adjust.monotone import make_monotone
from sparktree.learn.objective import Objective
from sparktree.learn.prune.complexity import critical_alphas, strongest_first
from sparktree.learn.prune.savings import impurity_falls, impurity_savings
from sparktree.learn.recipe import Recipe
from sparktree.learn.thresholds import without_unused_values


class PruningStep(NamedTuple):
    """One size that a tree can be pruned to."""

    leaves: int
    #: The share that a tree of this size keeps of the impurity that the whole tree removes.
    kept: float


def pruning_path(tree: FittedTree) -> list[PruningStep]:
    """Returns the sizes that cutting the weakest link goes through, from one leaf up."""
    nodes, falls = tree.nodes, impurity_falls(tree)
    splits, starts, lengths = strongest_first(nodes, critical_alphas(nodes, _worth(tree)))
    last = starts + lengths - 1
    leaves = 1 + np.cumsum(nodes.child_count[splits] - 1)[last]
    kept = np.cumsum(falls[splits])[last] / (falls.sum() or 1.0)
    return [PruningStep(1, 0.0), *map(PruningStep, leaves.tolist(), np.minimum(kept, 1).tolist())]


def prune_to(tree: FittedTree, max_leaves: int) -> FittedTree:
    """Returns the pruning with at most so many leaves whose splits are worth the most."""
    if not isinstance(max_leaves, Integral) or isinstance(max_leaves, bool) or max_leaves < 1:
        raise SparktreeError(f"max_leaves must be a whole number from 1, not {max_leaves!r}.")
    if tree.num_leaves <= max_leaves:
        return tree
    nodes = tree.nodes.copy()
    keep_best(nodes, _worth(tree), int(max_leaves))
    adjusted = None if tree.adjusted is None else tree.adjusted[np.concatenate(nodes.levels())]
    spec, nodes = without_unused_values(tree.spec, nodes.subtrees())
    training = {**tree.training, "maxLeaves": int(max_leaves)}
    return make_monotone(replace(tree, spec=spec, nodes=nodes, adjusted=adjusted, training=training))


def _worth(tree: FittedTree) -> Array:
    """Returns the impurity that each split removes.

    To rank two classes, `auto` also favours splits of many rows.
    """
    ranks = tree.training.get("algorithm") == "auto" and len(tree.classes) == 2
    return impurity_falls(tree) * (tree.nodes.weight**0.25 if ranks else 1)


def keep_best(nodes: Nodes, savings: Array, max_leaves: int, root: int = 0) -> None:
    """Prunes to the splits that save the most together, by dynamic programming from the leaves up."""
    # best[node][n] is the most that a node's subtree saves with n + 1 leaves.
    best: dict[int, Array] = {}
    shares: dict[int, list[Array]] = {}
    for split in np.concatenate(
        [np.zeros(0, np.int64), *reversed(nodes.split_levels(np.array([root])))]
    ).tolist():
        together, shares[split] = np.zeros(1), []
        for child in _children(nodes, split):
            together, share = _combine(together, best.pop(child, np.zeros(1)), max_leaves)
            shares[split].append(share)
        too_few = np.full(nodes.child_count[split] - 2, -np.inf)
        best[split] = np.concatenate([[0.0], too_few, together + savings[split]])[:max_leaves]

    pending = [(root, int(np.argmax(best[root])))] if best else []
    while pending:
        node, extra = pending.pop()
        if not extra:
            nodes.make_leaves(np.array([node]))
            continue
        extra -= nodes.child_count[node] - 1
        for child, share in zip(reversed(_children(nodes, node)), reversed(shares[node]), strict=True):
            pending.append((child, int(share[extra])))
            extra -= share[extra]


def _children(nodes: Nodes, split: int) -> range:
    return range(nodes.first_child[split], nodes.first_child[split] + nodes.child_count[split])


def _combine(earlier: Array, child: Array, most: int) -> tuple[Array, Array]:
    """Returns, for each number of extra leaves, the most that two parts save, and the child's share."""
    size = min(len(earlier) + len(child) - 1, most)
    best, first_share = np.full(size, -np.inf), np.zeros(size, np.int64)
    short, long = (child, earlier) if len(child) <= len(earlier) else (earlier, child)
    for extra, saving in enumerate(short[:size].tolist()):
        together = saving + long[: size - extra]
        better = extra + np.flatnonzero(together > best[extra : extra + len(together)])
        best[better], first_share[better] = together[better - extra], extra
    return best, first_share if short is child else np.arange(size) - first_share


def promising_leaves(nodes: Nodes, recipe: Recipe, objective: Objective) -> Array | None:
    """Marks the nodes whose parent may yet be among the splits that `max_leaves` keeps. None marks all."""
    room = 2 * (recipe.max_leaves or 0) + 4
    if not recipe.max_leaves or np.count_nonzero(nodes.kind != LEAF) <= room:
        return None
    savings = impurity_savings(nodes, objective.means(nodes.stats.T), recipe.criterion)
    alphas = critical_alphas(nodes, savings)
    return alphas[nodes.parents()] >= np.sort(alphas)[-room]
