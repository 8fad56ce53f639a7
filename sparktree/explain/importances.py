"""How much of a model's work each feature does."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF
from sparktree.learn.prune.savings import impurity_falls


def feature_importances(model: FittedModel) -> dict[str, float]:
    """Returns each feature's share of the model's work, by name, largest first.

    Forests and boosters measure it in training, on rows that the trees did not learn from. For a model with
    no such measure, it is the share of the fall in impurity on the training rows.
    """
    totals = _impurity_by_feature(model) if model.importances is None else model.importances
    shares = totals / (totals.sum() or 1.0)
    return dict(sorted(zip(model.features, shares.tolist(), strict=True), key=lambda pair: -pair[1]))


def _impurity_by_feature(model: FittedModel) -> Array:
    """Returns each feature's share of the impurity that a tree removes, summed over the trees.

    Every tree counts alike, however much impurity it removes.
    """
    nodes = model.nodes
    splits = np.flatnonzero(nodes.kind != LEAF)
    falls, tree = impurity_falls(model)[splits], nodes.trees_of(nodes.levels(nodes.roots()))[splits]
    of_tree = np.bincount(tree, falls)[tree]
    return np.bincount(nodes.feature[splits], falls / np.where(of_tree, of_tree, 1), len(model.features))
