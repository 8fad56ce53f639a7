"""Makes a forest's predictions on its training rows add up to the labels' total, or to each class's count.

Each tree keeps the total of its own bag. But a few huge labels or a rare class are drawn more or less often
by luck, and the rows that a tree left out land in leaves that were cut to fit others.
"""

from dataclasses import replace

import numpy as np

from sparktree.core.fitted import FittedForest
from sparktree.learn.adjust.totals import TOLERANCE, class_factors_for, weighted_total
from sparktree.learn.forest.out_of_bag import OutOfBag


def with_totals_kept(forest: FittedForest, judge: OutOfBag, unit: float) -> FittedForest:
    """Returns the forest with its answers scaled just enough. `unit` is that of `judge.actual`."""
    row, node, _ = ends = judge.votes.all_ends
    mass = np.bincount(node, ends.weights() * judge.weights.take(row), len(forest.nodes)) / forest.num_trees
    reached = np.flatnonzero(mass)
    mass, answers = mass[reached], forest.answers[reached] / unit

    predicted, actual = weighted_total(mass, answers), weighted_total(judge.weights, judge.actual)
    # Where the rows are only a sample of the table, a gap within two standard errors says nothing.
    variance = weighted_total(judge.weights**2 * (1 - judge.chances), judge.errors(forest.answers) ** 2)
    slack = TOLERANCE * np.abs(actual) + 2 * np.sqrt(variance)
    wanted = predicted.clip(actual - slack, actual + slack)
    if np.array_equal(wanted, predicted):
        return forest
    if not forest.is_regression:
        return replace(forest, class_factors=class_factors_for(mass, answers, actual - slack, actual + slack))

    means = forest.nodes.stats
    if predicted[0] and (means.min() >= 0 or means.max() <= 0):  # Scaling keeps a mean of zero at zero.
        means = means * np.float32(wanted[0] / predicted[0])
    else:
        means = means + float(np.float32((wanted[0] - predicted[0]) / mass.sum())) * unit
    return replace(forest, nodes=replace(forest.nodes, stats=means))
