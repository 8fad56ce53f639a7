"""Monotone constraints: the answer never falls, or never rises, as a feature rises and the others stay.

The search takes only cuts that go the right way. That leaves the leaves on either side of a cut, which
may still be out of order. So every two leaves that one row can move between are found, and put in order.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, LEAF, Nodes
from sparktree.core.spec import Spec, require_column

Model = TypeVar("Model", bound=FittedModel)

MAX_PAIRS = 20_000_000
_ROUNDS = 200
# `_values_reaching` holds a set of values as the bits of a word.
_MISSING, _RANGES = np.uint64(1), 62
_EVERY_VALUE = ~np.uint64(0)


def constrain(spec: Spec, constraints: Mapping[str, int]) -> Spec:
    """Returns the spec with each constraint on its feature."""
    features = {feature.name: feature for feature in spec.features}
    for given, sign in constraints.items():
        feature = features[require_column(given, features, "feature (for monotoneConstraints)")]
        if sign and feature.categorical:
            raise SparktreeError(
                f"monotoneConstraints names {feature.name!r}, which is read as categories and has no order. "
                "A constraint needs a number, a date, a time or an ordered categorical."
            )
        features[feature.name] = replace(feature, monotone=int(sign))
    return replace(spec, features=tuple(features.values()))


def make_monotone(model: Model) -> Model:
    """Returns the model with its leaves' answers moved just enough to keep its features' constraints."""
    if not any(feature.monotone for feature in model.used_features):
        return model
    answers, column = model.answers.copy(), model.positive_index or 0
    lower, higher = _ordered_leaves(model)
    ordered = _put_in_order(answers[:, column], model.nodes.weight, lower, higher)
    if not model.is_regression:
        others = np.delete(answers, column, axis=1) + 1e-300
        others *= ((1 - ordered) / others.sum(axis=1))[:, None]
        answers = np.insert(others, column, 0, axis=1)
    answers[:, column] = ordered
    return replace(model, adjusted=answers)


def _ordered_leaves(model: FittedModel) -> tuple[Array, Array]:
    """Returns pairs of leaves, of which the first must not answer higher than the second."""
    nodes, features = model.scoring_nodes, model.used_features
    reach = _values_reaching(nodes, np.array([len(each.values) + 1 for each in features]))
    signs = np.array([each.monotone for each in features])
    # Groups of a constrained feature are those of an ordered categorical, with the lower ones first.
    cuts = np.flatnonzero(np.isin(nodes.kind, (CUT, GROUPS)) & (signs.take(nodes.feature, mode="clip") != 0))
    # Each pair is a node below a cut, a node above it, and the cut's feature. Both go down to leaves.
    pairs = np.stack([nodes.first_child[cuts], nodes.first_child[cuts] + 1, nodes.feature[cuts]])
    for side in (0, 1):
        done = []
        while pairs.size:
            at_leaf = nodes.kind[pairs[side]] == LEAF
            done.append(pairs[:, at_leaf])
            pairs = _descend(nodes, reach, pairs[:, ~at_leaf], side)
            if pairs.shape[1] + sum(each.shape[1] for each in done) > MAX_PAIRS:
                raise SparktreeError(
                    f"monotoneConstraints would order more than {MAX_PAIRS:,} pairs of leaves, which is the "
                    "limit. Set maxLeaves, maxDepth or minInstancesPerNode."
                )
        pairs = np.hstack([pairs, *done])
    below, above, feature = pairs
    lower, higher = np.where(signs[feature] > 0, [below, above], [above, below])
    return lower, higher


def _descend(nodes: Nodes, reach: Array, pairs: Array, side: int) -> Array:
    """Moves one `side` of each pair of nodes a level down, and drops the pairs that no row can move between.

    A row moves between two nodes by changing only the feature of the constrained cut that parts them.
    """
    parents = np.repeat(pairs[side], nodes.child_count[pairs[side]])
    children = nodes.children(pairs[side])
    pairs = np.repeat(pairs, nodes.child_count[pairs[side]], axis=1)
    pairs[side], asked_of = children, nodes.feature[parents]
    overlaps = reach[children, asked_of] & reach[pairs[1 - side], asked_of] > 0
    # Along the cut's own feature, only the branch next to the cut touches the other side.
    is_second = children > nodes.first_child[parents]
    faces_the_cut = is_second == ((side == 0) | (nodes.kind[parents] == IS_MISSING))
    return pairs[:, np.where(asked_of == pairs[2], faces_the_cut, overlaps)]


def _values_reaching(nodes: Nodes, codes: Array) -> Array:
    """Returns which values of each feature can reach each node, with shape (nodes, features).

    `codes` says how many codes each feature has. A set of values is held as the bits of one word: the lowest
    bit stands for a missing value, the next 62 for the codes, and the highest for unseen categories. Two
    nodes can then hold the same value if their words share a bit. A feature with more than 62 codes has
    several in one bit. That can only make more leaves look like neighbours, so no constraint is lost.
    """
    admitted, parents = _values_admitted(nodes, codes), nodes.parents()
    reach = np.full((len(nodes), len(codes)), _EVERY_VALUE)
    for level in nodes.levels(nodes.roots())[1:]:
        reach[level] = reach[parents[level]]
        reach[level, nodes.feature[parents[level]]] &= admitted[level]
    return reach


def _values_admitted(nodes: Nodes, codes: Array) -> Array:
    """Returns, for each node, a 64-bit mask of the values that its parent's split sends to it."""

    def bit_of(code: Array, feature: Array) -> Array:
        return _MISSING << (1 + (code - 1) * _RANGES // codes[feature]).astype(np.uint64)

    admitted, first = np.zeros(len(nodes), np.uint64), nodes.first_child
    cuts, grouped, asks_missing = (np.flatnonzero(nodes.kind == kind) for kind in (CUT, GROUPS, IS_MISSING))
    admitted[first[asks_missing]], admitted[first[asks_missing] + 1] = _MISSING, ~_MISSING

    # Subtracting 1 from a word of one bit sets all the bits below that one.
    last_left, first_right = (bit_of(nodes.cut[cuts] + step, nodes.feature[cuts]) for step in (0, 1))
    admitted[first[cuts]] = (last_left | (last_left - np.uint64(1))) & ~_MISSING
    admitted[first[cuts] + 1] = ~(first_right - np.uint64(1))
    admitted[first[cuts] + nodes.default[cuts] - 1] |= _MISSING

    owners, categories, branches = nodes.lookups(grouped)
    listing = grouped[owners]
    np.bitwise_or.at(admitted, first[listing] + branches, bit_of(categories, nodes.feature[listing]))
    # The default branch takes all but the categories that other branches are known to have to themselves.
    default = first[grouped] + nodes.default[grouped] - 1
    elsewhere = nodes.sum_children(grouped, admitted) - admitted[default]
    admitted[default] = np.where(codes[nodes.feature[grouped]] <= _RANGES, ~elsewhere, _EVERY_VALUE)
    return admitted


def _put_in_order(values: Array, weight: Array, lower: Array, higher: Array) -> Array:
    """Returns the values, moved so that each of `lower` is at most the one of `higher` that it goes with."""
    values = values.copy()
    # Leaves that are out of order draw together, the lighter giving way more.
    for _ in range(_ROUNDS):
        if not len(wrong := np.flatnonzero(values[lower] > values[higher])):
            return values
        low, high = lower[wrong], higher[wrong]
        times = np.bincount(np.concatenate([low, high]), minlength=len(values))
        flow = (values[low] - values[high]) / (times[low] / weight[low] + times[high] / weight[high])
        values += (np.bincount(high, flow, len(values)) - np.bincount(low, flow, len(values))) / weight
    # What little is left is settled exactly, by lifting.
    while len(wrong := np.flatnonzero(values[lower] > values[higher])):
        np.maximum.at(values, higher[wrong], values[lower[wrong]])
    return values
