"""What each node answers: its own rows' probabilities or mean, leaning on its parent's answer."""

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.nodes import Nodes


def own_answers(nodes: Nodes, regression: bool) -> Array:
    """Returns each node's class shares or mean label among its training rows. Shape (nodes, outputs)."""
    return nodes.stats.copy() if regression else nodes.stats / nodes.stats.sum(axis=1)[:, None]


def lean_on_parents(nodes: Nodes, answers: Array, shares: Array) -> Array:
    """Moves each node's answer towards its parent's, from the root down, and returns the new answers.

    `shares` says for each node how far it moves: 0 keeps its own answer, and 1 takes the parent's.
    """
    answers = answers.copy()
    for parents in nodes.split_levels(nodes.roots()):
        children = nodes.children(parents)
        above = np.repeat(answers[parents], nodes.child_count[parents], axis=0)
        answers[children] += shares[children, None] * (above - answers[children])
    return answers


def smoothed_answers(nodes: Nodes, regression: bool, smoothing: float) -> Array:
    """Returns each node's answer, as if it had `smoothing` more rows that all gave its parent's answer."""
    answers = own_answers(nodes, regression)
    return lean_on_parents(nodes, answers, smoothing / (nodes.rows + smoothing)) if smoothing else answers


def trusted_answers(nodes: Nodes, regression: bool, trust: Array) -> Array:
    """Returns each node's answer when each split counts only as far as it is trusted, from 0 to 1.

    A child's answer is its parent's, plus that share of the step between their own answers. Since all the
    children of a split take the same share, the answers keep the total of the labels.
    """
    own = own_answers(nodes, regression)
    answers, (low, high) = own.copy(), (own.min(), own.max()) if regression else (0.0, 1.0)
    rounding = 1e-12 * (high - low) + 1e-300
    for splits in nodes.split_levels(nodes.roots()):
        children, fan_out = nodes.children(splits), nodes.child_count[splits]
        above = answers[splits].repeat(fan_out, axis=0)
        step = own[children] - own[splits].repeat(fan_out, axis=0)
        # A split's steps are first shortened, if one of them would carry an answer out of its range.
        room = np.where(step < 0, above - low, high - above) + rounding
        overshoot = np.maximum.reduceat((np.abs(step) / room).max(axis=1), starts_of(fan_out))
        share = trust[splits] / np.maximum(1, overshoot)
        answers[children] = (above + share.repeat(fan_out)[:, None] * step).clip(low, high)
    return answers


def reweighted(probabilities: Array, factors: Array) -> Array:
    """Multiplies each class by its factor in probabilities of shape (n, classes), which again sum to 1."""
    weighted = probabilities * factors
    return weighted / weighted.sum(axis=1, keepdims=True)
