"""What each feature says about the label, from the histograms of the root."""

from typing import Any, NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import CUT, pair
from sparktree.core.values import to_values
from sparktree.learn.criteria import ENTROPY, GINI
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.choose import gain_ratio, propose
from sparktree.learn.table import ROOT, EncodedTable, start_at_root
from sparktree.learn.thresholds import thresholds_of
from sparktree.settings import Settings


class RootGains(NamedTuple):
    """The figures by which the textbooks choose a first split."""

    #: The label's entropy, in bits.
    entropy: float
    # The rest have an item for each feature of the table's spec.
    gains: Array
    ratios: Array
    #: The Gini impurity left after the best split in two.
    ginis: Array
    #: For a number, the threshold that gives its gain.
    cuts: list[Any]


def root_gains(table: EncodedTable) -> RootGains:
    """Judges every feature's split of all the rows, in one pass."""
    profile, (nodes, layout) = table.profile, start_at_root(table, Settings())
    features, sums = profile.spec.features, layout.objective.sums(nodes.stats.T)
    entropy, gini = (
        float(each.impurity(sums, nodes.weight)[0] / nodes.weight[0]) for each in (ENTROPY, GINI)
    )
    by_entropy, by_gini = Recipe(multiway=True), Recipe(criterion=GINI)
    gains, ratios, gini_gains = np.zeros((3, len(features)))
    cuts: list[Any] = [None] * len(features)
    for counts in table.rows(layout).batches(nodes, ROOT)[0].counts(ROOT):
        for found in propose([counts], 1, by_gini, layout):
            gini_gains[found.feature] = np.maximum(found.gain, 0)
        for found in propose([counts], 1, by_entropy, layout):
            gains[found.feature] = np.maximum(found.gain, 0)
            ratios[found.feature] = gain_ratio(gains[found.feature], found.split_info)
            if found.kind == CUT and len(valid := np.flatnonzero(np.isfinite(found.gain))):
                codes = found.branches(valid).code
                for index, gap in zip(found.feature[valid], pair(codes[::2], codes[1::2]), strict=True):
                    threshold, _ = thresholds_of(
                        gap[None], features[index], profile.codebooks[index], by_entropy
                    )
                    (cuts[index],) = to_values(threshold, features[index].dtype)
    return RootGains(entropy, gains, ratios, gini - gini_gains, cuts)
