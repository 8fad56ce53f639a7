"""What each split saves, by itself: in impurity on the training rows, and in loss on validation rows."""

import numpy as np

from sparktree.core.answers import own_answers
from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.count.node_counts import NodeCounts
from sparktree.learn.criteria import CRITERIA, Criterion
from sparktree.learn.objective import Objective
from sparktree.learn.prune.pessimistic import ErrorEstimate


def _per_split(nodes: Nodes, per_child: Array) -> Array:
    splits, sums = np.flatnonzero(nodes.kind != LEAF), np.zeros(len(nodes))
    sums[splits] = nodes.sum_children(splits, per_child)
    return sums


def impurity_savings(nodes: Nodes, means: Array, criterion: Criterion) -> Array:
    """Returns the impurity that each node's split removes. `means` has shape (outputs, nodes)."""
    divergence = criterion.divergence(means, means[:, nodes.parents()])
    return np.maximum(_per_split(nodes, nodes.weight * divergence), 0)


def impurity_falls(model: FittedModel) -> Array:
    """Returns the impurity that each split of a fitted model removes, in a unit of no meaning."""
    means = own_answers(model.nodes, model.is_regression).T
    if model.is_regression:  # The squares of very large or very small labels are out of range.
        means = means / (np.abs(means).max() or 1.0)
    return impurity_savings(model.nodes, means, criterion_of(model))


def criterion_of(model: FittedModel) -> Criterion:
    """Returns the criterion that the model was grown with, or the usual one if its file does not say."""
    usual, other = ("variance", "poisson") if model.is_regression else ("entropy", "gini")
    return CRITERIA[other if model.training.get("impurity") == other else usual]


def squared_error_savings(nodes: Nodes, counts: NodeCounts, objective: Objective) -> Array:
    """Returns the squared error that each node's split saves on the counted rows.

    For classes that is Brier's score. A row whose category has no branch gets the node's answer either way,
    so it does not count.
    """
    arrived, means = counts.arrived(nodes), objective.means(nodes.stats.T)
    actual = objective.means(arrived)
    saved = ((actual - means[:, nodes.parents()]) ** 2 - (actual - means) ** 2).sum(axis=0)
    return _per_split(nodes, objective.weight(arrived) * saved)


def error_savings(nodes: Nodes, counts: NodeCounts, estimate: ErrorEstimate) -> Array:
    """Returns how many wrong predictions each node's split saves on the counted rows."""
    arrived, classes = counts.arrived(nodes).T, estimate.predictions(nodes)
    return _per_split(
        nodes, estimate.made(arrived, classes[nodes.parents()]) - estimate.made(arrived, classes)
    )
