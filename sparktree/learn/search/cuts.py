"""Tests with two sides: a cut through ordered values, and whether the value is missing."""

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


def merit_of(left: Array, right: Array, least: Array | float, recipe: Recipe, objective: Objective) -> Array:
    """The criterion's merit of each pair of sides, or -inf where one has fewer rows than `least`."""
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
    """`placed` are the statistics of the rows that the test sends down one branch."""
    return (
        merit + recipe.criterion.baseline(objective.sums(placed), objective.weight(placed))
    ) / cells.weight


def charged(gain: Array, bits: Array | float, cells: Cells, recipe: Recipe, objective: Objective) -> Array:
    """The gain less the cost of `bits`, or -inf where nothing is left."""
    noisy = cells.known if recipe.blends else cells.known + cells.missing
    gain = gain - bits * recipe.criterion.bit(noisy, objective) / cells.weight
    return np.where(gain >= recipe.tolerance * recipe.criterion.scale(gain), gain, -np.inf)


def sides_of_cuts(stats: Array, cells: Cells, objective: Objective) -> tuple[Array, Array]:
    """For a cut after each cell, the sums of the searched statistics up to it and beyond it."""
    known, steps = cells.known[: objective.searched], objective.searched_steps
    # Statistics are whole numbers of steps, and NumPy accumulates integers ten times as fast as doubles.
    whole = (stats[: objective.searched] * (1 / steps)).astype(np.int64)
    whole[:, cells.starts[1:]] -= (known[:, :-1] / steps).astype(np.int64)  # Restarts at each segment.
    up_to = np.cumsum(whole, axis=1, out=whole) * steps
    beyond = cells.spread(known)
    beyond -= up_to
    return up_to, beyond


def propose_cuts(cells: Cells, recipe: Recipe, objective: Objective) -> Candidates:
    left, right = sides_of_cuts(cells.stats, cells, objective)
    least = _least_rows(cells, recipe, objective)
    signs = None if recipe.monotone is None else cells.spread(recipe.monotone[cells.feature])

    def judge(left: Array, right: Array) -> Array:
        merit = merit_of(left, right, least, recipe, objective)
        if signs is not None:
            rise = objective.means(right)[recipe.positive] - objective.means(left)[recipe.positive]
            merit[rise * signs < 0] = -np.inf
        return merit

    places_missing = not recipe.blends and cells.missing.any()
    if places_missing:
        missing = cells.spread(cells.missing[: objective.searched])
        if_left, if_right = judge(left + missing, right), judge(left, right + missing)
        merit = np.maximum(if_left, if_right)
        merit[cells.starts + cells.lengths - 1] = -np.inf  # No known value lies beyond the last.
    else:
        merit = judge(left, right)
    last = first_best(merit, cells.starts, cells.lengths, recipe, unit=cells.weight)

    default = np.zeros(len(last), np.int64)
    if places_missing:
        margin = recipe.tolerance * recipe.criterion.scale(merit[last] / cells.weight) * cells.weight
        default += (if_left[last] > if_right[last] + margin) + 2 * (if_right[last] > if_left[last] + margin)
    below = np.vstack([left.take(last, axis=1), _sum_up_to(last, cells.stats[objective.searched :], cells)])
    above, unplaced = cells.known - below, cells.missing
    placed = cells.known if recipe.blends else cells.known + unplaced

    gain = gain_of(merit[last], placed, cells, recipe, objective)
    if recipe.charges_choice:
        valid_cuts = np.add.reduceat(np.isfinite(merit), cells.starts, dtype=np.int64)
        gain = charged(gain, np.log2(np.maximum(valid_cuts, 1)) + (default > 0), cells, recipe, objective)
    codes = cells.code.take(last[:, None] + np.arange(2), mode="clip")
    left_weight = objective.weight(below + unplaced * (default == 1))
    info = cells.two_way_info(left_weight, objective.weight(placed) - left_weight)

    def branches(won: Array) -> Branches:
        return Branches.in_two(codes[won], below[:, won], above[:, won], unplaced[:, won], default[won])

    return Candidates(CUT, cells.feature, cells.slot, gain, info, branches)


def _least_rows(cells: Cells, recipe: Recipe, objective: Objective) -> Array | float:
    if not recipe.balances_cuts:
        return recipe.min_rows
    tenth_of_a_class = 0.1 * objective.rows(cells.known, cells.known_weight) / objective.outputs
    return cells.spread(np.maximum(recipe.min_rows, np.minimum(tenth_of_a_class, 25)))


def _sum_up_to(last: Array, stats: Array, cells: Cells) -> Array:
    """For each segment, the sum of its cells up to and including `last`."""
    if not len(stats):
        return stats[:, last]
    bounds = np.stack([cells.starts, last + 1], axis=1).reshape(-1)
    return np.add.reduceat(stats, bounds[bounds < stats.shape[1]], axis=1)[:, ::2]


def propose_is_missing(cells: Cells, recipe: Recipe, objective: Objective) -> Candidates:
    missing, known = cells.missing, cells.known
    merit = merit_of(missing, known, recipe.min_rows, recipe, objective)
    gain = gain_of(merit, known + missing, cells, recipe, objective)
    if recipe.charges_choice:
        gain = charged(gain, 1.0, cells, recipe, objective)

    def branches(won: Array) -> Branches:
        codes, nothing = np.zeros((len(won), 2), np.int64), np.zeros_like(known[:, won])
        return Branches.in_two(codes, missing[:, won], known[:, won], nothing, codes[:, 0])

    info = cells.two_way_info(objective.weight(missing), cells.known_weight)
    return Candidates(IS_MISSING, cells.feature, cells.slot, gain, info, branches)
