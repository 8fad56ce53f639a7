"""The pruning of `auto`, by minimum description length: a subtree must save more bits than it costs."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, GROUPS, LEAF, Nodes
from sparktree.learn.count.layout import Layout
from sparktree.learn.criteria import ENTROPY, Criterion
from sparktree.learn.objective import ClassCounts, LabelMoments, Objective
from sparktree.learn.prune.savings import impurity_savings
from sparktree.learn.recipe import Recipe

# A split's price counts each part of its description at a share of its bits. Whole bits would suit answers
# that are not shrunk. The shares were tuned on the tables of `make quality`.
_FEATURE_SHARE, _CUT_SHARE, _GROUP_SHARE, _ANSWER_SHARE = 0.57, 0.43, 0.51, 0.38
#: What a split pays on top of its answers' bits, unless its feature is relevant.
_FEE = 0.65
#: Splits of many rows do the most to rank classes, so prices fall with this power of a node's rows.
_SIZE_DISCOUNT = 0.15
#: There is no discount for a node that has a tenth of the table's rows, or this many if that is fewer.
_ORDINARY_ROWS = 400
_REGRESSION_MARKUP = 1.15
#: Some split in the tree must save this many bits more than the best of so many tries would by chance.
_BEYOND_CHANCE = 3.0


def prune_by_mdl(nodes: Nodes, layout: Layout, recipe: Recipe) -> None:
    """Makes a leaf of each subtree that costs more than it saves, and of a tree that chance explains."""
    saved = bits_saved(nodes, layout.objective, recipe)
    price = prices(nodes, layout, recipe)
    if isinstance(layout.objective, ClassCounts):
        cases = nodes.rows / recipe.clones
        price *= (min(cases[0] / 10, _ORDINARY_ROWS) / cases) ** _SIZE_DISCOUNT
    else:
        price *= _REGRESSION_MARKUP
    kept_profit = np.zeros(len(nodes))
    for splits in reversed(nodes.split_levels()):
        subtree_profit = saved[splits] - price[splits] + nodes.sum_children(splits, kept_profit)
        kept_profit[splits] = np.maximum(subtree_profit, 0)
        nodes.make_leaves(splits[subtree_profit <= 0])

    # Many weak splits can pay together even in pure noise, so at least one has to stand out alone.
    kept = np.concatenate(nodes.levels())
    cut_bits, group_bits = _choice_bits(nodes, layout, recipe)
    tries = np.log2(len(layout.widths)) + nodes.depth + cut_bits / 2 + 1.2 * group_bits
    by_chance = _BEYOND_CHANCE + tries + 1.5 * _free_answers(nodes, layout.objective)
    # A table of a few rows cannot give so many bits, so less is asked of a tree that explains most labels.
    by_chance *= min(1, 2 * unexplained_shares(nodes, layout.objective)[0])
    stands_out = (nodes.kind != LEAF) & (saved > by_chance)
    if not stands_out[kept].any():
        nodes.make_leaves(kept[:1])


def bits_saved(nodes: Nodes, objective: Objective, recipe: Recipe) -> Array:
    """Returns the bits that each node's split saves in describing the labels of its rows."""
    stats = nodes.stats.T
    criterion: Criterion = ENTROPY if isinstance(objective, ClassCounts) else recipe.criterion
    saved, bit = impurity_savings(nodes, objective.means(stats), criterion), criterion.bit(stats, objective)
    return np.divide(saved, recipe.clones * bit, out=np.zeros_like(saved), where=bit > 0)


def prices(nodes: Nodes, layout: Layout, recipe: Recipe) -> Array:
    """Returns each split's price in bits, for describing its feature, its cut or groups, and its answers.

    A feature that is known to be relevant pays less for the answers, since they are expected to differ.
    """
    cases = np.maximum(nodes.rows / recipe.clones, 1)
    answer_bits = _free_answers(nodes, layout.objective) * np.log2(cases) / 2
    doubt = 1 if recipe.relevance is None else 1 - recipe.relevance[nodes.feature]
    cut_bits, group_bits = _choice_bits(nodes, layout, recipe)
    naming = _FEATURE_SHARE * np.log2(len(layout.widths)) + _CUT_SHARE * cut_bits + _GROUP_SHARE * group_bits
    return naming + doubt * (_FEE + _ANSWER_SHARE * answer_bits)


def _free_answers(nodes: Nodes, objective: Objective) -> Array:
    """Returns how many more free numbers the answers of each node's children have than the node's own."""
    extra_leaves = np.maximum(nodes.child_count - 1, 0)
    if isinstance(objective, ClassCounts):
        return extra_leaves * (np.count_nonzero(objective.sums(nodes.stats.T), axis=0) - 1)
    return extra_leaves


def _choice_bits(nodes: Nodes, layout: Layout, recipe: Recipe) -> tuple[Array, Array]:
    """Returns the bits that name each node's cut, and those that name its groups.

    Either is 0 at other nodes.
    """
    cuts = np.minimum(nodes.rows / recipe.clones, layout.widths[nodes.feature]).clip(1)
    grouped, group_bits = np.flatnonzero(nodes.kind == GROUPS), np.zeros(len(nodes))
    categories = np.bincount(nodes.lookups(grouped)[0], minlength=len(grouped))
    group_bits[grouped] = categories - nodes.child_count[grouped]
    return np.where(nodes.kind == CUT, np.log2(cuts), 0), group_bits


def impurities(nodes: Nodes, objective: Objective) -> Array:
    """Returns the entropy of each node's classes, or the squared error of its labels, over all its rows."""
    if isinstance(objective, LabelMoments):
        return objective.squared_error(nodes.stats.T)
    return ENTROPY.impurity(objective.sums(nodes.stats.T), nodes.weight)


def unexplained_shares(nodes: Nodes, objective: Objective) -> Array:
    """Returns the share of each node's impurity that the leaves under it still have."""
    impurity = impurities(nodes, objective)
    return np.divide(nodes.over_leaves(impurity), impurity, out=np.zeros_like(impurity), where=impurity > 0)
