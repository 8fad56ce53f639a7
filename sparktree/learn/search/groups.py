"""Splits on categories: a branch for each, or two groups."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.nodes import GROUPS
from sparktree.learn.criteria import ClassCriterion, x_log_x
from sparktree.learn.objective import Objective
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.cells import Branches, Candidates, Cells
from sparktree.learn.search.cuts import NEARLY, charged, gain_of, merit_of, sides_of_cuts
from sparktree.learn.search.ties import first_best

#: With three classes or more, every grouping is tried for up to this many categories at a node.
_MOST_TO_ENUMERATE = 8
#: Past that, the categories are ordered by their share of each of this many of the heaviest classes.
_ORDERS_TRIED = 3
_GROUPINGS_AT_ONCE = 100_000
_LARGE_TABLE = 100_000
#: Chance alone gains about half a bit per category, and often twice that, so `auto` adds this for classes.
_SURCHARGE = 0.5


def propose_multiway(cells: Cells, recipe: Recipe, objective: Objective) -> Candidates:
    """Judges, for each segment, the split with a branch for each category that is present."""
    assert isinstance(recipe.criterion, ClassCriterion)
    criterion = recipe.criterion

    def impurity(stats: Array) -> Array:
        return criterion.impurity(objective.sums(stats), objective.weight(stats))

    stats, placed, default = cells.stats, cells.known, np.zeros(len(cells.starts), np.int64)
    if not recipe.blends and cells.missing.any():
        added = impurity(stats + cells.spread(cells.missing)) - impurity(stats)
        taker = first_best(-added, cells.starts, cells.lengths, recipe, unit=cells.weight)
        stats, placed = stats.copy(), placed + cells.missing
        stats[:, taker] += cells.missing
        default = (taker - cells.starts + 1) * cells.missing.any(axis=0)

    weight = objective.weight(stats)
    saving = impurity(placed) - np.add.reduceat(impurity(stats), cells.starts)
    is_large = objective.rows(stats, weight) >= recipe.min_rows * NEARLY
    large_branches = np.add.reduceat(is_large, cells.starts, dtype=np.int64)
    gain = np.where(large_branches >= 2, saving / cells.weight, -np.inf)
    info = cells.split_info(np.add.reduceat(x_log_x(weight), cells.starts), objective.weight(placed))
    branch = np.arange(len(weight)) - cells.spread(cells.starts)
    return Candidates(GROUPS, cells.feature, cells.position, gain, info, _branches(cells, branch, default))


def propose_two_groups(cells: Cells, categories: Array, recipe: Recipe, objective: Objective) -> Candidates:
    """Finds the best division of each segment's categories into two groups, and what it gains.

    A segment is one feature at one node. `categories` says how many categories each feature has in the whole
    table. The gain is less the bits that name the grouping if the recipe charges for choices, or if the
    feature has more than `most_free_categories`.
    """
    gain, side = np.full(len(cells.starts), -np.inf), np.zeros(len(cells.code), bool)
    for segments, their_gain, their_side in _searches(cells, recipe, objective):
        better = their_gain > gain[segments] + recipe.tolerance * recipe.criterion.scale(their_gain)
        gain[segments[better]] = their_gain[better]
        side[cells.cells_of(segments[better])] = their_side[np.repeat(better, cells.lengths[segments])]
    side ^= cells.spread(side[cells.starts])  # The first category goes down the first branch.
    is_vast = categories[cells.feature] > recipe.most_free_categories
    if recipe.charges_choice or is_vast.any():
        second = np.add.reduceat(side, cells.starts, dtype=np.int64)
        bits = grouping_bits(cells.lengths, second, categories[cells.feature])
        if recipe.weighs_evidence and objective.outputs > 1:
            bits += _SURCHARGE * (cells.lengths - 2)
        paid = charged(gain, bits, cells, recipe, objective)
        # Without `charges_choice`, a split that cannot pay stays valid, as the last resort.
        gain = (
            paid if recipe.charges_choice else np.where(is_vast, np.maximum(paid, np.minimum(gain, 0)), gain)
        )
    second_weight = np.add.reduceat(objective.weight(cells.stats) * side, cells.starts)
    info = cells.two_way_info(cells.known_weight - second_weight, second_weight)
    default = np.zeros(len(cells.starts), np.int64)
    return Candidates(GROUPS, cells.feature, cells.position, gain, info, _branches(cells, side, default))


def grouping_bits(present: Array, second_group: Array, categories: Array) -> Array:
    """Returns the bits that name a grouping of the categories `present` at a node, out of all of them."""
    named = np.minimum(second_group, present - second_group)
    return present - 2 + named * np.log2(np.maximum(categories / present, 1))


def _branches(cells: Cells, branch: Array, default: Array) -> Callable[[Array], Branches]:
    def branches(won: Array) -> Branches:
        at, split = cells.cells_of(won), np.repeat(np.arange(len(won)), cells.lengths[won])
        taken = branch[at].astype(np.int64)
        return Branches(split, cells.code[at], taken, cells.stats[:, at], cells.missing[:, won], default[won])

    return branches


def _searches(cells: Cells, recipe: Recipe, objective: Objective) -> Iterator[tuple[Array, Array, Array]]:
    """Yields the best groupings that each kind of search finds, for some segments at a time.

    Each result holds the segments, their gains, and the side of each of their cells. A segment can come
    several times, and the caller keeps its best.
    """
    # Where a node has two classes, or a number, the best grouping is a cut through the categories in order
    # of their mean.
    has_three_classes = np.count_nonzero(objective.sums(cells.known), axis=0) > 2
    is_enumerated = cells.lengths <= np.where(has_three_classes, _most_to_enumerate(cells, objective), 1)
    for size in range(2, _MOST_TO_ENUMERATE + 1) if has_three_classes.any() else ():
        segments = np.flatnonzero(is_enumerated & (cells.lengths == size))
        for part in pack(np.full(len(segments), objective.searched << (size - 1)), _GROUPINGS_AT_ONCE):
            yield segments[part], *_best_of_all(cells.select(segments[part]), size, recipe, objective)
    for orders, has_so_many in ((1, ~has_three_classes), (_ORDERS_TRIED, has_three_classes)):
        if len(segments := np.flatnonzero(has_so_many & ~is_enumerated)):
            ordered = cells.select(segments)
            for score in _orders(ordered, orders, objective):
                yield segments, *_best_in_order(ordered, score, recipe, objective)


def _most_to_enumerate(cells: Cells, objective: Objective) -> Array | int:
    """Returns the most categories for which a segment tries every grouping.

    A large table has countless small nodes, so there a node tries about as many groupings as it has rows, at
    most.
    """
    if objective.population <= _LARGE_TABLE:
        return _MOST_TO_ENUMERATE
    return np.log2(2 * objective.rows(cells.known, cells.known_weight)).clip(
        _ORDERS_TRIED + 1, _MOST_TO_ENUMERATE
    )


@cache
def _groupings(size: int) -> Array:
    """Returns a column for each way to send some of `size` categories to the second side.

    The first category always stays on the first side.
    """
    return (np.arange(2, 2**size, 2) >> np.arange(size)[:, None] & 1).astype(np.float64)


def _best_of_all(cells: Cells, size: int, recipe: Recipe, objective: Objective) -> tuple[Array, Array]:
    groupings, searched = _groupings(size), objective.searched
    tried, segments = groupings.shape[1], len(cells.starts)
    right = (cells.stats[:searched].reshape(-1, size) @ groupings).reshape(searched, -1)
    left = np.repeat(cells.known[:searched], tried, axis=1)
    left -= right
    merit = merit_of(left, right, recipe.min_rows, recipe, objective)
    best = first_best(merit, np.arange(segments) * tried, np.full(segments, tried), recipe, cells.weight)
    gain = gain_of(merit[best], cells.known, cells, recipe, objective)
    return gain, groupings.T[best % tried].reshape(-1) > 0


def _orders(cells: Cells, orders: int, objective: Objective) -> Iterator[Array]:
    means = objective.means(cells.stats)
    if objective.outputs <= 2:
        yield means[0]
        return
    heaviest = np.argsort(-objective.sums(cells.known), axis=0, kind="stable")
    majority = means.argmax(axis=0) if objective.outputs > _ORDERS_TRIED else 0
    for ranked in heaviest[:orders]:
        share = means.take(cells.spread(ranked * len(cells.code)) + np.arange(len(cells.code)))
        # Categories that lack the class go by their own majority, so that like stays with like.
        yield np.where(share > 0, share, -majority)


def _best_in_order(cells: Cells, score: Array, recipe: Recipe, objective: Objective) -> tuple[Array, Array]:
    order = _sort_segments(score, cells)
    left, right = sides_of_cuts(cells.stats[: objective.searched].take(order, axis=1), cells, objective)
    merit = merit_of(left, right, recipe.min_rows, recipe, objective)
    last = first_best(merit, cells.starts, cells.lengths, recipe, unit=cells.weight)
    side = np.empty(len(order), bool)
    side[order] = np.arange(len(order)) > cells.spread(last)
    return gain_of(merit[last], cells.known, cells, recipe, objective), side


def _sort_segments(score: Array, cells: Cells) -> Array:
    """Returns the order that sorts the cells by segment, then by score, then by code."""
    # Complex numbers sort by their real part first, and one such sort is quicker than np.lexsort's two.
    keys = np.empty(len(score), np.complex128)
    keys.real, keys.imag = cells.spread(np.arange(len(cells.starts))), score
    return np.argsort(keys, kind="stable")
