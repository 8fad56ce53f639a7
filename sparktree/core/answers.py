"""What each node answers: its own rows' probabilities or mean, leaning on its parent's answer."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes


def own_answers(nodes: Nodes, regression: bool) -> Array:
    return nodes.stats.copy() if regression else nodes.stats / nodes.stats.sum(axis=1)[:, None]


def lean_on_parents(nodes: Nodes, answers: Array, shares: Array) -> Array:
    """The answers after each node, from the top down, has taken its share from its parent's."""
    answers = answers.copy()
    for tests in nodes.split_levels(nodes.roots()):
        children = nodes.children(tests)
        above = np.repeat(answers[tests], nodes.child_count[tests], axis=0)
        answers[children] += shares[children, None] * (above - answers[children])
    return answers


def smoothed_answers(nodes: Nodes, regression: bool, smoothing: float) -> Array:
    """A parent's answer counts as `smoothing` more rows in each of its children."""
    answers = own_answers(nodes, regression)
    return lean_on_parents(nodes, answers, smoothing / (nodes.rows + smoothing)) if smoothing else answers
