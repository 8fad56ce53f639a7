"""Makes a tree's predictions on its training rows add up to the labels' total, or to each class's count.

Shrinking moves a small leaf further than its large sibling, and damping leaves out part of large labels.
"""

import numpy as np

from sparktree.core.answers import own_answers, reweighted
from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import LEAF

#: A total that is off by no more than this share is left alone, so that exact answers stay exact.
TOLERANCE = 0.005
#: The classes' factors are found in so many steps, each of which changes their logarithms by at most so much.
_STEPS, _LONGEST_STEP = 10, 0.4


def with_totals_kept(tree: FittedTree, answers: Array) -> Array:
    """Returns `answers`, of shape (nodes, outputs), with those of the leaves scaled just enough.

    Every other node answers with the weighted mean of its leaves, so that any pruning keeps the totals too.
    """
    nodes, actual = tree.nodes, own_answers(tree.nodes, tree.is_regression)[0]
    leaves = np.flatnonzero(nodes.kind == LEAF)
    mass, own = nodes.weight[leaves] / nodes.weight[0], answers[leaves]
    if not tree.is_regression:
        own = reweighted(
            own, class_factors_for(mass, own, actual * (1 - TOLERANCE), actual * (1 + TOLERANCE))
        )
    elif not np.isclose(
        predicted := weighted_total(mass, own), actual, rtol=0, atol=1e-9 * np.abs(own).max()
    ):
        # Scaling keeps a mean of zero at zero. It would magnify the differences of means far from zero.
        are_amounts = own.min() >= 0 < min(predicted[0], actual[0]) and own.max() > 2 * own.min()
        own = own * (actual / predicted) if are_amounts else own + (actual - predicted)
    sums = np.zeros_like(answers)
    sums[leaves] = own * mass[:, None]
    answers = nodes.over_leaves(sums) / nodes.over_leaves(nodes.weight / nodes.weight[0])[:, None]
    answers[leaves] = own
    return answers


def class_factors_for(mass: Array, answers: Array, least: Array, most: Array) -> Array:
    """Finds factors for the classes under which each one's total is within its bounds, by Newton's method.

    `answers` holds probabilities of shape (leaves, classes), and `mass` the weight of each leaf.
    """
    factors = np.ones(answers.shape[1])
    for _ in range(_STEPS):
        moved = reweighted(answers, factors)
        totals, slopes = weighted_total(mass, moved), weighted_total(mass, moved * (1 - moved))
        if not (gaps := totals.clip(least, most) - totals).any():
            break
        # When all the classes move at once, each pulls on the others, so a full step could overshoot.
        factors *= np.exp((0.7 * gaps / np.maximum(slopes, 1e-300)).clip(-_LONGEST_STEP, _LONGEST_STEP))
    return np.round(factors, 6)


def weighted_total(weights: Array, values: Array) -> Array:
    """Sums `values` of shape (rows, outputs) over the rows, without the threads of a matrix product."""
    return np.einsum("r,rc->c", weights, values)
