"""Picks the best of each segment so that near-ties go to the first."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.learn.recipe import Recipe


def first_best(
    values: Array, starts: Array, lengths: Array, recipe: Recipe, unit: Array | float = 1.0
) -> Array:
    """Returns the position of the best value in each segment.

    It is what a scan from left to right finds, if a value replaces the best so far only when it is better by
    more than the recipe's tolerance. A value of `unit` stands for a gain of 1.
    """
    best = np.maximum.reduceat(values, starts)
    tolerance = np.broadcast_to(recipe.tolerance * recipe.criterion.scale(best / unit) * unit, best.shape)
    near = np.flatnonzero(values >= np.repeat(best - 2 * tolerance, lengths))
    first = near[np.searchsorted(near, starts)]
    # Only where the first of the near-best trails by more than the tolerance can the scan's path matter.
    for segment in np.flatnonzero(values[first] < best - tolerance):
        start = starts[segment]
        first[segment] = start + _scan(values[start : start + lengths[segment]], tolerance[segment])
    return first


def _scan(values: Array, tolerance: float) -> int:
    incumbent = 0
    for record in np.flatnonzero(values == np.maximum.accumulate(values)).tolist():
        if values[record] > values[incumbent] + tolerance:
            incumbent = record
    return incumbent
