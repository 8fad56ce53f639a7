"""Which class to predict from class probabilities."""

import numpy as np

from sparktree.core.arrays import Array

#: Scores this close to the best are tied with it, and the first class wins.
TIE = 1e-6


def unit_costs(costs: Array) -> Array:
    """Costs in units of the cheapest error."""
    return costs / costs[costs > 0].min()


def class_scores(probabilities: Array, costs: Array | None) -> Array:
    """Higher is better: the probability, or minus the expected cost in units of the smallest cost."""
    return probabilities if costs is None else probabilities @ -unit_costs(costs)


def decide(probabilities: Array, costs: Array | None) -> Array:
    """The index of the class to predict for each row."""
    # NumPy is slow along a short last axis.
    scores = np.ascontiguousarray(class_scores(probabilities, costs).T)
    return np.argmax(scores >= scores.max(axis=0) - TIE, axis=0)
