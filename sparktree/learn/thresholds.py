"""Turns the cuts that the builder chose between two codes into values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import CUT, LEAF, Nodes, unpair
from sparktree.core.spec import Feature, Spec
from sparktree.core.values import to_values
from sparktree.data.encode import Codebook
from sparktree.data.profile import Profile
from sparktree.data.rounding import midpoint
from sparktree.learn.recipe import Recipe


def place_cuts(nodes: Nodes, profile: Profile, recipe: Recipe) -> None:
    """Moves each cut to the code of its threshold, for rows that were not at the node when it was chosen."""
    for _, tests, _, cut in _cuts(nodes, profile, recipe):
        nodes.cut[tests] = cut


def with_thresholds(nodes: Nodes, profile: Profile, recipe: Recipe) -> tuple[Spec, Nodes]:
    """A spec that lists the thresholds in use, and the same nodes with their cuts coded by it."""
    features, coded = list(profile.spec.features), nodes.copy()
    for index, tests, thresholds, _ in _cuts(nodes, profile, recipe):
        used = sorted(set(thresholds))
        code = {threshold: at for at, threshold in enumerate(used, 1)}
        coded.cut[tests], coded.gap[tests] = [code[threshold] for threshold in thresholds], 0
        features[index] = replace(features[index], values=tuple(to_values(used, features[index].dtype)))
    return Spec(tuple(features), profile.spec.label), coded


def without_unused_values(spec: Spec, nodes: Nodes) -> tuple[Spec, Nodes]:
    """Drops the categories of features that no node tests, which may be private, and unused thresholds."""
    tested, recoded = set(nodes.feature[nodes.kind != LEAF].tolist()), nodes.copy()
    features = [
        each if each.categorical and at in tested else _without_values(each, at in tested)
        for at, each in enumerate(spec.features)
    ]
    for index, tests in _cuts_by_feature(nodes):
        used, position = np.unique(nodes.cut[tests], return_inverse=True)
        thresholds = spec.features[index].values
        features[index] = replace(
            features[index], values=tuple(thresholds[code - 1] for code in used.tolist())
        )
        recoded.cut[tests] = position + 1
    return replace(spec, features=tuple(features)), recoded


def _without_values(feature: Feature, is_tested: bool) -> Feature:
    slot = feature.slot if is_tested or not feature.slot else replace(feature.slot, names=())
    return replace(feature, values=(), slot=slot)


def _cuts(nodes: Nodes, profile: Profile, recipe: Recipe) -> Iterator[tuple[int, Array, list[Any], Array]]:
    """For each feature: its index, its tests, their thresholds, and the last code within each."""
    for index, tests in _cuts_by_feature(nodes):
        gaps, position = np.unique(nodes.gap[tests], return_inverse=True)
        thresholds, cuts = thresholds_of(gaps, profile.spec.features[index], profile.codebooks[index], recipe)
        yield index, tests, [thresholds[at] for at in position.tolist()], cuts[position]


def _cuts_by_feature(nodes: Nodes) -> Iterator[tuple[int, Array]]:
    tests = np.flatnonzero(nodes.kind == CUT)
    tests = tests[np.argsort(nodes.feature[tests], kind="stable")]
    for start, length in zip(*runs(nodes.feature[tests]), strict=True):
        yield int(nodes.feature[tests[start]]), tests[start : start + length]


def thresholds_of(
    gaps: Array, feature: Feature, codebook: Codebook, recipe: Recipe
) -> tuple[list[Any], Array]:
    """The threshold for each gap between two codes, and the last code within it."""
    low, high = unpair(gaps)
    edges = codebook.edges
    assert edges is not None
    if not codebook.exact:  # Only an edge keeps every bin whole.
        cut = (low + high - 1) // 2
        return edges[cut - 1].tolist(), cut
    neighbours = zip(edges[low - 1].tolist(), edges[high - 1].tolist(), strict=True)
    middles = [midpoint(below, above, feature.family) for below, above in neighbours]
    whole = [math.floor(middle) for middle in middles] if edges.dtype.kind == "i" else middles
    cut = np.searchsorted(edges, np.array(whole, edges.dtype), "right")
    return (middles if recipe.threshold == "midpoint" else edges[cut - 1].tolist()), cut
