"""What each node answers: its own rows' probabilities or mean, leaning on its parent's answer."""

import numpy as np

from sparktree.core.arrays import Array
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
