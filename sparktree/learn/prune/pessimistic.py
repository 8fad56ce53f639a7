"""Pruning by C4.5's pessimistic estimate of errors."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.decision import decide, unit_costs
from sparktree.core.nodes import Nodes
from sparktree.learn.objective import EPSILON

#: A subtree must beat a leaf by this many estimated errors.
MARGIN = 0.1 + EPSILON


def extra_errors(weight: Array, errors: Array, confidence: float) -> Array:
    """Returns how many more errors than those seen each leaf may make, at the upper confidence limit."""
    if confidence > 0.5:
        return np.zeros_like(weight)
    z = NormalDist().inv_cdf(1 - confidence)
    weight = np.maximum(weight, EPSILON)
    seen = np.maximum(errors, 1.0)
    half = np.minimum(seen + 0.5, weight)
    limit = (
        weight * (half + z * z / 2 + z * np.sqrt(half * (1 - half / weight) + z * z / 4)) / (weight + z * z)
    )
    extra = np.where(seen + 0.5 >= weight, np.maximum(weight - seen, 0), limit - seen)
    with_none_seen = weight * (1 - confidence ** (1 / weight))
    return np.where(errors < 1, with_none_seen + errors * (extra - with_none_seen), extra)


@dataclass(frozen=True)
class ErrorEstimate:
    """Counts and estimates the errors of nodes, each at its cost if there is a cost matrix."""

    classes: int
    confidence: float
    costs: Array | None = None

    def predictions(self, nodes: Nodes) -> Array:
        """Returns the class that each node would predict as a leaf."""
        return decide(nodes.stats[:, : self.classes] / nodes.weight[:, None], self.costs)

    def made(self, stats: Array, predicted: Array) -> Array:
        """Returns the errors that each prediction makes. `stats` has shape (predictions, sums)."""
        weights = stats[:, : self.classes]
        if self.costs is None:
            return weights.sum(axis=1) - weights[np.arange(len(stats)), predicted]
        return (weights * unit_costs(self.costs).T[predicted]).sum(axis=1)

    def expected(self, nodes: Nodes) -> Array:
        """Returns the errors that each node, as a leaf, is estimated to make on new rows."""
        predicted = self.predictions(nodes)
        wrong = nodes.weight - nodes.stats[np.arange(len(nodes)), predicted]
        # How sure the rate of errors is depends on the rows, and what the errors matter on their weight.
        row_weight = nodes.weight / np.maximum(nodes.rows, EPSILON**2)
        extra = extra_errors(nodes.rows, wrong / row_weight, self.confidence) * row_weight
        if self.costs is not None:
            extra *= (unit_costs(self.costs).sum(axis=0) / (len(self.costs) - 1))[predicted]
        return self.made(nodes.stats, predicted) + extra


def collapse(nodes: Nodes, estimate: ErrorEstimate) -> None:
    """Undoes subtrees that remove no training errors."""
    errors = estimate.made(nodes.stats, estimate.predictions(nodes))
    nodes.make_leaves(np.flatnonzero(nodes.over_leaves(errors) >= errors - 1e-3))


def prune_by_error(nodes: Nodes, estimate: ErrorEstimate) -> None:
    """From the bottom up, makes a leaf of each subtree that is not expected to make fewer errors."""
    errors = estimate.expected(nodes)
    for splits in reversed(nodes.split_levels()):
        as_subtree = nodes.sum_children(splits, errors)
        kept = errors[splits] > as_subtree + MARGIN
        errors[splits[kept]] = as_subtree[kept]
        nodes.make_leaves(splits[~kept])
