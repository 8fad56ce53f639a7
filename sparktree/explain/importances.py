"""How much of the tree's work each feature does."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.prune.savings import impurity_falls


def feature_importances(tree: FittedModel) -> dict[str, float]:
    """Each feature's share of the fall in impurity, largest first. A forest's is the mean of its trees'."""
    nodes = tree.nodes
    tests = np.flatnonzero(nodes.kind != LEAF)
    falls = impurity_falls(tree)[tests]
    member = _members(nodes)[tests]
    per_member = np.bincount(member, falls)[member]
    totals = np.bincount(
        nodes.feature[tests], falls / np.where(per_member, per_member, 1), len(tree.features)
    )
    shares = totals / (totals.sum() or 1.0)
    return dict(sorted(zip(tree.features, shares.tolist(), strict=True), key=lambda pair: -pair[1]))


def _members(nodes: Nodes) -> Array:
    """Which tree each node belongs to."""
    member = np.arange(len(nodes))
    for tests in nodes.split_levels(nodes.roots()):
        member[nodes.children(tests)] = np.repeat(member[tests], nodes.child_count[tests])
    return member
