"""Turns the cuts that the builder chose between two codes into thresholds in the feature's own values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import CUT, GROUPS, LEAF, Nodes, unpair
from sparktree.core.spec import Feature, Spec
from sparktree.core.values import to_values
from sparktree.data.encode import Codebook
from sparktree.data.profile import Profile
from sparktree.data.rounding import midpoint, roundest
from sparktree.learn.recipe import Recipe


def place_cuts(nodes: Nodes, profile: Profile, recipe: Recipe) -> None:
    """Moves each cut to the code of its threshold, for rows that were not at the node when it was chosen."""
    for _, splits, _, cut in _cuts(nodes, profile, recipe):
        nodes.cut[splits] = cut


def with_thresholds(nodes: Nodes, profile: Profile, recipe: Recipe) -> tuple[Spec, Nodes]:
    """Returns a spec that lists the thresholds in use, and a copy of the nodes that is coded by that spec.

    A cut through an ordered categorical becomes a split into two groups, which every scorer knows.
    """
    features = [
        replace(each, categorical=True, values=tuple(sorted(each.values))) if _is_ordered(each) else each
        for each in profile.spec.features
    ]
    coded = nodes.copy()
    for index, splits, thresholds, cuts in _cuts(nodes, profile, recipe):
        if _is_ordered(feature := profile.spec.features[index]):
            _cuts_to_groups(coded, splits, cuts, feature.values)
            continue
        used = sorted(set(thresholds))
        code = {threshold: at for at, threshold in enumerate(used, 1)}
        coded.cut[splits], coded.gap[splits] = [code[threshold] for threshold in thresholds], 0
        features[index] = replace(feature, values=tuple(to_values(used, feature.dtype)))
    return Spec(tuple(features), profile.spec.label), coded


def _is_ordered(feature: Feature) -> bool:
    return feature.dtype == "string" and not feature.categorical


def _cuts_to_groups(nodes: Nodes, splits: Array, cuts: Array, order: tuple[str, ...]) -> None:
    """Rewrites cuts through an ordered categorical as splits into two groups.

    The model lists categories by their text, so each one's place in `order` has to be looked up.
    """
    place = np.array(sorted(range(len(order)), key=order.__getitem__))
    owners, codes = np.divmod(np.arange(len(splits) * len(order)), len(order))
    nodes.kind[splits], nodes.cut[splits], nodes.gap[splits] = GROUPS, 0, 0
    nodes.set_lookups(splits, owners, codes + 1, (place[codes] >= cuts[owners]).astype(np.int64))


def without_unused_values(spec: Spec, nodes: Nodes) -> tuple[Spec, Nodes]:
    """Drops unused thresholds, and the categories of features that no split uses, which may be private."""
    used_features, recoded = set(nodes.feature[nodes.kind != LEAF].tolist()), nodes.copy()
    features = [
        each if each.categorical and at in used_features else _without_values(each, at in used_features)
        for at, each in enumerate(spec.features)
    ]
    for index, splits in _cuts_by_feature(nodes):
        used, position = np.unique(nodes.cut[splits], return_inverse=True)
        thresholds = spec.features[index].values
        features[index] = replace(
            features[index], values=tuple(thresholds[code - 1] for code in used.tolist())
        )
        recoded.cut[splits] = position + 1
    return replace(spec, features=tuple(features)), recoded


def _without_values(feature: Feature, is_used: bool) -> Feature:
    slot = feature.slot if is_used or not feature.slot else replace(feature.slot, names=())
    return replace(feature, values=(), slot=slot)


def _cuts(nodes: Nodes, profile: Profile, recipe: Recipe) -> Iterator[tuple[int, Array, list[Any], Array]]:
    """Yields each feature's index, the nodes that cut it, their thresholds, and the last code within each."""
    for index, splits in _cuts_by_feature(nodes):
        gaps, position = np.unique(nodes.gap[splits], return_inverse=True)
        thresholds, cuts = thresholds_of(gaps, profile.spec.features[index], profile.codebooks[index], recipe)
        yield index, splits, [thresholds[at] for at in position.tolist()], cuts[position]


def _cuts_by_feature(nodes: Nodes) -> Iterator[tuple[int, Array]]:
    splits = np.flatnonzero(nodes.kind == CUT)
    splits = splits[np.argsort(nodes.feature[splits], kind="stable")]
    for start, length in zip(*runs(nodes.feature[splits]), strict=True):
        yield int(nodes.feature[splits[start]]), splits[start : start + length]


def thresholds_of(
    gaps: Array, feature: Feature, codebook: Codebook, recipe: Recipe
) -> tuple[list[Any], Array]:
    """Returns the threshold for each gap between two codes, and the last code within each threshold."""
    low, high = unpair(gaps)
    edges = np.array(feature.values, object) if codebook.edges is None else codebook.edges
    if codebook.edges is None or not codebook.exact:  # Only an edge keeps every bin whole.
        cut = (low + high - 1) // 2
        return edges[cut - 1].tolist(), cut
    if recipe.threshold == "roundest":
        # The values of other nodes' rows may lie in the gap. The threshold keeps to the middle half of them.
        quarter = (high - low) // 4
        middles = roundest(edges[low + quarter - 1], edges[high - quarter - 1], feature.family).tolist()
    else:
        neighbours = zip(edges[low - 1].tolist(), edges[high - 1].tolist(), strict=True)
        middles = [midpoint(below, above, feature.family) for below, above in neighbours]
    whole = [math.floor(middle) for middle in middles] if edges.dtype.kind == "i" else middles
    cut = np.searchsorted(edges, np.array(whole, edges.dtype), "right")
    return (edges[cut - 1].tolist() if recipe.threshold == "value" else middles), cut
