"""Turns a model into trees that each give one number, for the exporters that write every split out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.fitted import FittedModel, FittedTree
from sparktree.core.nodes import GROUPS, LEAF
from sparktree.explain.view import TreeView

#: PostgreSQL raises an error when a product underflows, and deep smoothing leaves probabilities that would.
_NEGLIGIBLE = 1e-200


def summands(model: FittedModel, column: int) -> list[TreeView]:
    """Returns trees whose answers add up to the sum of one column of the model's `answers`.

    A split that cannot change this column is left out, and so is a tree that only adds zero. With many
    classes, that is most of them.
    """
    values, varies = _collapsed(model, column)
    nodes = replace(model.nodes.copy(), stats=np.where(np.abs(values) < _NEGLIGIBLE, 0, values)[:, None])
    nodes.make_leaves(np.flatnonzero(~varies))
    roots = [root for root in range(model.num_trees) if varies[root] or values[root]] or [0]
    trees = (nodes.subtrees(np.array([root])) for root in roots)
    return [TreeView(FittedTree(model.spec, tree, adjusted=tree.stats)) for tree in trees]


def count_written(model: FittedModel, columns: Sequence[int] | None = None) -> int:
    """Counts the nodes in the `summands` of these columns or, with None, in the whole model.

    Ten categories in a list count as one node, since they cost an engine about as much.
    """
    nodes = model.nodes
    grouped = np.flatnonzero(nodes.kind == GROUPS)
    sizes = nodes.child_count.astype(np.float64)
    sizes[grouped] += np.bincount(nodes.lookups(grouped)[0], minlength=len(grouped)) / 10
    copies = 1 if columns is None else sum(_collapsed(model, column)[1].astype(int) for column in columns)
    return model.num_trees + int((sizes * copies).sum())


def _collapsed(model: FittedModel, column: int) -> tuple[Array, Array]:
    """Returns each node's value, and whether rows below it can get different ones. Both have shape (nodes,).

    A split below which all rows get the same value holds that value in place of its own.
    """
    nodes, own = model.nodes, model.answers[:, column]
    low, high, can_stay = own.copy(), own.copy(), _can_stay(model)
    for splits in reversed(nodes.split_levels(nodes.roots())):
        children, starts = nodes.children(splits), starts_of(nodes.child_count[splits])
        for bound, extreme in ((low, np.minimum), (high, np.maximum)):
            below = extreme.reduceat(bound[children], starts)
            bound[splits] = np.where(can_stay[splits], extreme(below, own[splits]), below)
    varies = (low < high) & (nodes.kind != LEAF)
    return np.where(varies, own, low), varies


def _can_stay(model: FittedModel) -> Array:
    """Marks the splits at which a row ends if its category, though known, has no branch."""
    nodes = model.nodes
    blending = np.flatnonzero((nodes.kind == GROUPS) & nodes.blends())
    known = np.array([len(feature.values) for feature in model.spec.features], int)[nodes.feature[blending]]
    can_stay = np.zeros(len(nodes), bool)
    can_stay[blending] = np.bincount(nodes.lookups(blending)[0], minlength=len(blending)) < known
    return can_stay
