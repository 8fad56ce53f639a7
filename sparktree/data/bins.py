"""Chooses the edges of the bins of a column that has too many values to try each one as a cut.

A tree can only cut at an edge. Most edges give bins of equal size. Some make the bins finer towards both ends
of the column, and some mark the places where the label changes sharply, however thin a band they enclose.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from sparktree.core.arrays import Array, is_first, runs
from sparktree.data.rounding import roundest

#: How far from each end of a column the finer edges lie, in ordinary bins. The most useful come first.
_TAIL_EDGES = np.array([1 / 2, 1 / 4, 1 / 8, 1 / 16, 3 / 2, 3 / 4, 3 / 8, 3 / 16, 1 / 32, 1 / 64, 1 / 256])
#: One edge at each end, and one sharp change, is allowed for every so many bins.
_BINS_PER_EXTRA = 20
#: A change is sought by comparing the labels of this many sampled rows with those of the next so many.
_WINDOW = 40
#: The windows move on by this many rows at a time.
_STRIDE = 8
_MOST_LABEL_GROUPS = 8
#: A number to predict is put in a group by the share of the labels that lie below it.
_GROUP_EDGES = np.array([0.01, 0.25, 0.5, 0.75, 0.99])


def bin_edges(values: Array, counts: Array, changes: list[tuple[Any, Any]], bins: int, family: str) -> Array:
    """Returns up to `bins` − 1 ascending edges. A bin holds the values up to and including its edge.

    `values` are a column's distinct values in ascending order, and `counts` says how many rows have each.
    `changes` comes from `sharp_changes`.
    """
    if len(values) < 2:
        return values
    at_changes = _edges_beside(np.array(changes, values.dtype), family) if changes else values[:0]
    in_tails = _tail_positions(counts, _TAIL_EDGES[: bins // _BINS_PER_EXTRA] * counts.sum() / bins)
    last = np.union1d(in_tails, _even_positions(counts, bins - len(at_changes) - len(in_tails)))
    # An edge may move by a small part of its bins, to reach a rounder number.
    room = np.diff(last, prepend=-1, append=len(values) - 1)
    slack = np.minimum(room[:-1], room[1:]) // 8
    return np.union1d(at_changes, roundest(values[last - slack], values[last + 1 + slack], family))


def _even_positions(counts: Array, bins: int) -> Array:
    """Returns the position of the last value in each bin but the last, for bins of about equal size."""
    if len(counts) <= bins:
        return np.arange(len(counts) - 1)
    # A value that fills a bin alone counts as one bin, which leaves the others for the remaining values.
    descending = np.sort(counts)[::-1][:bins]
    shares = (counts.sum() - np.cumsum(descending) + descending) / np.arange(bins, 0, -1)
    share = shares[np.argmax(descending <= shares)]
    filled = np.cumsum(np.minimum(counts / share, 1.0))
    starts, _ = runs(np.ceil(filled - 1e-9))
    return starts[1:bins] - 1


def _tail_positions(counts: Array, rows: Array) -> Array:
    """Returns the positions of the cuts that leave about so many `rows` below them, or above them."""
    from_below = np.searchsorted(np.cumsum(counts), rows)
    from_above = len(counts) - 2 - np.searchsorted(np.cumsum(counts[::-1]), rows)
    return np.unique(np.concatenate([from_below, from_above]).clip(0, len(counts) - 2))


def _edges_beside(pairs: Array, family: str) -> Array:
    """Returns an edge close to each value of each pair, since the change may lie anywhere between the two."""
    low, high = pairs.T
    near = (
        np.maximum(high // 16 - low // 16, 1)
        if low.dtype.kind == "i"
        else np.nan_to_num(high / 16 - low / 16, posinf=0)
    )
    return roundest(np.append(low, high - near), np.append(low + near, high), family)


def label_groups(labels: Array, regression: bool) -> Array:
    """Puts each sampled row in one of a few groups, numbered from 0: by its class, or by its label's rank."""
    if regression:
        labels = np.searchsorted(_GROUP_EDGES, rank_shares(labels))
    return np.unique(labels, return_inverse=True)[1] % _MOST_LABEL_GROUPS


def rank_shares(values: Array) -> Array:
    """Returns the share of the values that lie below each one, with those that equal it counted by half."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[position]


def sharp_changes(values: Array, groups: Array, bins: int) -> list[tuple[Any, Any]]:
    """Finds the sharpest places where the label changes by more than chance allows, as many as suit `bins`.

    `values` are a column's sampled values in ascending order, and `groups` holds their rows' label groups.
    Each place is given as the pair of values on either side of it.
    """
    if len(values) < 2 * _WINDOW:
        return []
    below = _running_counts(groups, _STRIDE)
    middle, reach = np.arange(1, below.shape[1] - 1), _WINDOW // _STRIDE
    first, last = (below.take(middle + step, axis=1, mode="clip") for step in (-reach, reach))
    contrast = _chi_squared(below[:, middle] - first, last - below[:, middle])
    # Chance passes this about once in 10,000 comparisons, for any number of groups.
    significant = 12 + 2 * len(below)
    most = bins // _BINS_PER_EXTRA
    changes: list[tuple[Any, Any]] = []
    for _ in range(2 * most):
        if contrast[peak := int(np.argmax(contrast))] < significant:
            break
        contrast[max(peak - reach // 2, 0) : peak + reach // 2 + 1] = 0
        window = slice(max(middle[peak] * _STRIDE - _WINDOW, 0), middle[peak] * _STRIDE + _WINDOW)
        changes += _best_cut(values[window], groups[window])
    return list(dict.fromkeys(changes))[:most]


def _best_cut(values: Array, groups: Array) -> list[tuple[Any, Any]]:
    """Returns the two neighbouring values between which the groups differ most, if any values differ."""
    if not len(cuts := np.flatnonzero(is_first(values))[1:]):
        return []
    below = _running_counts(groups, 1)
    best = cuts[np.argmax(_chi_squared(below[:, cuts], below[:, -1:] - below[:, cuts]))]
    return [(values[best - 1].item(), values[best].item())]


def _running_counts(groups: Array, stride: int) -> Array:
    """Counts each group's rows before every `stride`-th row and before the end.

    The shape is (groups, places).
    """
    place = np.arange(len(groups)) // stride + 1
    shape = groups.max() + 1, place[-1] + 1
    return np.bincount(groups * shape[1] + place, minlength=shape[0] * shape[1]).reshape(shape).cumsum(axis=1)


def _chi_squared(left: Array, right: Array) -> Array:
    """Returns Pearson's statistic for each pair of columns of counts.

    It needs no logarithm, whose last bits would differ between machines.
    """
    left_rows, right_rows = left.sum(axis=0), right.sum(axis=0)
    apart = (left * right_rows - right * left_rows) ** 2 / np.maximum(left + right, 1)
    return apart.sum(axis=0) / (left_rows * right_rows)
