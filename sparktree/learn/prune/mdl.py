"""The pruning of `auto`, by minimum description length: a subtree must save more bits than it costs."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, GROUPS, Nodes
from sparktree.learn.count.layout import Layout
from sparktree.learn.criteria import ENTROPY, Criterion
from sparktree.learn.objective import ClassCounts, Objective
from sparktree.learn.prune.savings import impurity_savings
from sparktree.learn.recipe import Recipe

#: The share of its description that a test must pay. The whole would suit answers that are not shrunk.
PRICE = 0.55


def prune_by_mdl(nodes: Nodes, layout: Layout, recipe: Recipe) -> None:
    profit = bits_saved(nodes, layout.objective, recipe) - prices(nodes, layout)
    kept_profit = np.zeros(len(nodes))
    for tests in reversed(nodes.split_levels()):
        subtree_profit = profit[tests] + nodes.sum_children(tests, kept_profit)
        kept_profit[tests] = np.maximum(subtree_profit, 0)
        nodes.make_leaves(tests[subtree_profit <= 0])


def bits_saved(nodes: Nodes, objective: Objective, recipe: Recipe) -> Array:
    """By each test, in describing the labels of its rows."""
    stats = nodes.stats.T
    criterion: Criterion = ENTROPY if isinstance(objective, ClassCounts) else recipe.criterion
    saved, bit = impurity_savings(nodes, objective.means(stats), criterion), criterion.bit(stats, objective)
    return np.divide(saved, bit, out=np.zeros_like(saved), where=bit > 0)


def prices(nodes: Nodes, layout: Layout) -> Array:
    """In bits, from what it takes to describe each test: its feature, its cut or groups, and its answers."""
    objective, rows = layout.objective, np.maximum(nodes.rows, 1)
    free_answers = (
        np.count_nonzero(objective.sums(nodes.stats.T), axis=0) - 1
        if isinstance(objective, ClassCounts)
        else 1
    )
    bits = np.log2(len(layout.widths)) + (nodes.child_count - 1) * free_answers * np.log2(rows) / 2
    bits += np.where(nodes.kind == CUT, np.log2(np.minimum(rows, layout.widths[nodes.feature])), 0)
    grouped = np.flatnonzero(nodes.kind == GROUPS)
    bits[grouped] += (
        np.bincount(nodes.lookups(grouped)[0], minlength=len(grouped)) - nodes.child_count[grouped]
    )
    return PRICE * bits
