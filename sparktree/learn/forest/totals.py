"""Makes a forest's predictions on its training rows add up to the labels' total, or to each class's count.

Each tree keeps the total of its own bag. But a few huge labels or a rare class are drawn more or less often
by luck, and the rows that a tree left out land in leaves that were cut to fit others.
"""

from dataclasses import replace

import numpy as np

from sparktree.core.answers import reweighted
from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedForest
from sparktree.learn.forest.out_of_bag import OutOfBag

#: A total that is off by no more than this share is left alone, so that exact answers stay exact.
_TOLERANCE = 0.005
#: The classes' factors are found in so many steps, each of which changes their logarithms by at most so much.
_STEPS, _LONGEST_STEP = 6, 0.2


def with_totals_kept(forest: FittedForest, judge: OutOfBag, unit: float) -> FittedForest:
    """Returns the forest with its answers scaled just enough. `unit` is that of `judge.actual`."""
    row, node, _ = ends = judge.votes.all_ends
    mass = np.bincount(node, ends.weights() * judge.weights.take(row), len(forest.nodes)) / forest.num_trees
    reached = np.flatnonzero(mass)
    mass, answers = mass[reached], forest.answers[reached] / unit

    predicted, actual = _total(mass, answers), _total(judge.weights, judge.actual)
    # Where the rows are only a sample of the table, a gap within two standard errors says nothing.
    variance = _total(judge.weights**2 * (1 - judge.chances), judge.errors(forest.answers) ** 2)
    slack = _TOLERANCE * np.abs(actual) + 2 * np.sqrt(variance)
    wanted = predicted.clip(actual - slack, actual + slack)
    if np.array_equal(wanted, predicted):
        return forest
    if not forest.is_regression:
        return replace(forest, class_factors=_class_factors(mass, answers, actual - slack, actual + slack))

    means = forest.nodes.stats
    if predicted[0] and (means.min() >= 0 or means.max() <= 0):  # Scaling keeps a mean of zero at zero.
        means = means * np.float32(wanted[0] / predicted[0])
    else:
        means = means + float(np.float32((wanted[0] - predicted[0]) / mass.sum())) * unit
    return replace(forest, nodes=replace(forest.nodes, stats=means))


def _total(weights: Array, values: Array) -> Array:
    return np.einsum("r,rc->c", weights, values)


def _class_factors(mass: Array, answers: Array, least: Array, most: Array) -> Array:
    """Takes steps of Newton's method towards factors under which each class's total is within its bounds."""
    factors = np.ones(answers.shape[1])
    for _ in range(_STEPS):
        moved = reweighted(answers, factors)
        totals, slopes = _total(mass, moved), _total(mass, moved * (1 - moved))
        # When all the classes move at once, each pulls on the others, so a full step could overshoot.
        steps = 0.7 * (totals.clip(least, most) - totals) / np.maximum(slopes, 1e-300)
        factors *= np.exp(steps.clip(-_LONGEST_STEP, _LONGEST_STEP))
    return np.round(factors, 6)
