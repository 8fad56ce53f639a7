"""Splits with two sides: a cut through ordered values, and whether the value is missing."""

from collections.abc import Callable

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, IS_MISSING
from sparktree.learn.criteria import Poisson
from sparktree.learn.objective import Objective
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.cells import Branches, Candidates, Cells
from sparktree.learn.search.ties import first_best

#: Limits on rows are met within rounding.
NEARLY = 1 - 5e-7
#: `balances_cuts` never asks more rows than this of each side of a cut.
_MOST_ROWS_ASKED = 25
#: Neighbouring cuts gain alike, so `auto` charges only this share of the bits that naming one would take.
_CUT_CHARGE = 0.85


def merit_of(left: Array, right: Array, least: Array | float, recipe: Recipe, objective: Objective) -> Array:
    """Returns the criterion's merit of each pair of sides, or -inf where one has fewer rows than `least`.

    `left` and `right` are statistics of shape (sums, splits). Merit differs from the impurity saved only by a
    term that is the same for all of a node's splits, and is cheaper to work out.
    """
    left_weight, right_weight = objective.weight(left), objective.weight(right)
    left_sums, right_sums = objective.sums(left), objective.sums(right)
    invalid = (
        np.minimum(objective.rows(left, left_weight), objective.rows(right, right_weight)) < least * NEARLY
    )
    if isinstance(recipe.criterion, Poisson) and not recipe.adapts:  # Unsmoothed, such a side would answer 0.
        invalid |= np.minimum(left_sums[0], right_sums[0]) <= 0
    merit = recipe.criterion.merit(left_sums, left_weight, right_sums, right_weight)
    np.putmask(merit, invalid, -np.inf)
    return merit


def gain_of(merit: Array, placed: Array, cells: Cells, recipe: Recipe, objective: Objective) -> Array:
    """Turns each segment's best merit into the impurity that it saves, per unit of the node's weight.

    `placed` are the statistics of the rows that the split sends down one branch, and does not blend.
    """
    return (
        merit + recipe.criterion.baseline(objective.sums(placed), objective.weight(placed))
    ) / cells.weight


def gain_of_a_bit(cells: Cells, recipe: Recipe, objective: Objective) -> Array:
    """Returns, for each segment, the gain that is as much evidence as one bit."""
    placed = cells.known if recipe.blends else cells.known + cells.missing
    return recipe.clones * recipe.criterion.bit(placed, objective) / cells.weight


def charged(gain: Array, bits: Array | float, cells: Cells, recipe: Recipe, objective: Objective) -> Array:
    """Returns the gain less the cost of so many `bits`, or -inf where nothing is left."""
    gain = gain - bits * gain_of_a_bit(cells, recipe, objective)
    return np.where(gain >= recipe.tolerance * recipe.criterion.scale(gain), gain, -np.inf)


def sides_of_cuts(stats: Array, cells: Cells, objective: Objective) -> tuple[Array, Array]:
    """Returns the searched statistics on either side of a cut after each cell. Both are (sums, cells)."""
    known, steps = cells.known[: objective.searched], objective.searched_steps
    # Statistics are whole numbers of steps, and NumPy accumulates integers ten times as fast as doubles.
    whole = (stats[: objective.searched] * (1 / steps)).astype(np.int64)
    whole[:, cells.starts[1:]] -= (known[:, :-1] / steps).astype(np.int64)  # Restarts at each segment.
    up_to = np.cumsum(whole, axis=1, out=whole) * steps
    beyond = cells.spread(known)
    beyond -= up_to
    return up_to, beyond


def propose_cuts(cells: Cells, recipe: Recipe, objective: Objective) -> Candidates:
    """Finds the best cut in each segment, that is, of each numeric feature at each node.

    A cut after every cell is judged at once, from running sums. Unless missing values blend, each cut is
    judged twice, with those rows on its left and on its right, and the better side becomes its default.
    """
    left, right = sides_of_cuts(cells.stats, cells, objective)
    judge = _judge_of_cuts(cells, recipe, objective)
    places_missing = not recipe.blends and cells.missing.any()
    if places_missing:
        missing = cells.spread(cells.missing[: objective.searched])
        if_left, if_right = judge(left + missing, right), judge(left, right + missing)
        merit = np.maximum(if_left, if_right)
        merit[cells.starts + cells.lengths - 1] = -np.inf  # No known value lies beyond the last.
    else:
        merit = judge(left, right)
    # From here on there is one cut per segment, and `last` is the last cell on its left.
    last = first_best(merit, cells.starts, cells.lengths, recipe, unit=cells.weight)

    # Missing values go left (1) or right (2) if that is clearly better, and else (0) with most rows.
    default = np.zeros(len(last), np.int64)
    if places_missing:
        margin = recipe.tolerance * recipe.criterion.scale(merit[last] / cells.weight) * cells.weight
        default += (if_left[last] > if_right[last] + margin) + 2 * (if_right[last] > if_left[last] + margin)

    # The children also need the statistics that the search did without, such as sums of squares.
    below = np.vstack([left.take(last, axis=1), _sum_up_to(last, cells.stats[objective.searched :], cells)])
    above, unplaced = cells.known - below, cells.missing
    placed = cells.known if recipe.blends else cells.known + unplaced

    gain = gain_of(merit[last], placed, cells, recipe, objective)
    codes = cells.code.take(last[:, None] + np.arange(2), mode="clip")
    if recipe.charges_choice:  # The best of many cuts gains something by chance alone.
        bits = np.log2(np.maximum(np.add.reduceat(np.isfinite(merit), cells.starts, dtype=np.int64), 1))
        if recipe.weighs_evidence:
            bits = np.maximum(_CUT_CHARGE * bits - np.log2(_relative_gaps(codes, cells)), 0)
        gain = charged(gain, bits + (default > 0), cells, recipe, objective)
    left_weight = objective.weight(below + unplaced * (default == 1))
    info = cells.two_way_info(left_weight, objective.weight(placed) - left_weight)

    def branches(won: Array) -> Branches:
        return Branches.in_two(codes[won], below[:, won], above[:, won], unplaced[:, won], default[won])

    return Candidates(CUT, cells.feature, cells.position, gain, info, branches)


def _relative_gaps(codes: Array, cells: Cells) -> Array:
    """Returns the gap between the codes on either side of each cut, over its segment's average gap.

    A cut in a wide gap is less likely to be luck, since it is still the best cut after a small shift.
    """
    span = cells.code[cells.starts + cells.lengths - 1] - cells.code[cells.starts]
    return np.maximum((codes[:, 1] - codes[:, 0]) * (cells.lengths - 1), 1) / np.maximum(span, 1)


def _judge_of_cuts(cells: Cells, recipe: Recipe, objective: Objective) -> Callable[[Array, Array], Array]:
    """Returns `merit_of` for the cuts after these cells, with -inf also where a constraint forbids one."""
    least: Array | float = recipe.min_rows
    if recipe.balances_cuts:
        average_class = objective.rows(cells.known, cells.known_weight) / objective.outputs
        asked = np.minimum(recipe.side_share * average_class, _MOST_ROWS_ASKED * recipe.clones)
        least = cells.spread(np.maximum(recipe.min_rows, asked))
    signs = None if recipe.monotone is None else cells.spread(recipe.monotone[cells.feature])

    def judge(left: Array, right: Array) -> Array:
        merit = merit_of(left, right, least, recipe, objective)
        if signs is not None:
            rise = objective.means(right)[recipe.positive] - objective.means(left)[recipe.positive]
            merit[rise * signs < 0] = -np.inf
        return merit

    return judge


def _sum_up_to(last: Array, stats: Array, cells: Cells) -> Array:
    """Returns, for each segment, the sum of its cells up to and including `last`."""
    if not len(stats):
        return stats[:, last]
    bounds = np.stack([cells.starts, last + 1], axis=1).reshape(-1)
    return np.add.reduceat(stats, bounds[bounds < stats.shape[1]], axis=1)[:, ::2]


def propose_is_missing(cells: Cells, recipe: Recipe, objective: Objective) -> Candidates:
    """Judges, for each segment, the split between the rows that lack a value and those that have one."""
    missing, known = cells.missing, cells.known
    merit = merit_of(missing, known, recipe.min_rows, recipe, objective)
    gain = gain_of(merit, known + missing, cells, recipe, objective)
    if recipe.charges_choice:
        gain = charged(gain, 1.0, cells, recipe, objective)

    def branches(won: Array) -> Branches:
        codes, nothing = np.zeros((len(won), 2), np.int64), np.zeros_like(known[:, won])
        return Branches.in_two(codes, missing[:, won], known[:, won], nothing, codes[:, 0])

    info = cells.two_way_info(objective.weight(missing), cells.known_weight)
    return Candidates(IS_MISSING, cells.feature, cells.position, gain, info, branches)
