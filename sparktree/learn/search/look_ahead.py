"""Finds a split that gains next to nothing itself, but after which another gains much.

There are two such cases. A thin band in the middle of a column needs a cut on each side. And where the label
depends on two features together, as in exclusive or, neither may say anything alone.

The search works on a sample of a leaf's rows. Labels are put in a few groups, so that no outlier misleads it.
"""

import math
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, ranges
from sparktree.data.bins import label_groups
from sparktree.data.block import Block
from sparktree.data.copies import copies_of
from sparktree.learn.criteria import ENTROPY

#: To compare pairs of features, each is cut into this many parts of about equal size.
_PARTS = 4
#: Pairs are compared on as many rows as keep rows × pairs within this, and so for up to about 100 features.
_PAIRED_CELLS, _FEWEST_PAIRED_ROWS = 1_000_000, 200
#: The ends of a band are sought among parts of about this many rows.
_ROWS_PER_PART, _FEWEST_PARTS = 4, 64
#: Chance gives a finding in about one leaf of so many, at most.
_ODDS = 20


class Opening(NamedTuple):
    """A split that opens the way for a better one. Codes up to `last_code` take its first branch."""

    feature: int
    last_code: int


def find_opening(
    sample: Block, features: Array, categorical: Array, regression: bool, min_rows: float
) -> Opening | None:
    """Returns the best opening split on any of `features`, or None if chance explains all that is found.

    `sample` holds distinct rows in random order, and `categorical` has a flag for each of its features.
    """
    rows = _Rows(label_groups(sample.labels, regression), copies_of(sample))
    codes = sample.codes[features].astype(np.int64)
    numeric = np.flatnonzero(~categorical[features]).tolist()
    findings = [_best_band(at, codes[at], rows, len(numeric)) for at in numeric] + _best_pair(codes, rows)
    best = max(findings, key=lambda each: each.bits, default=None)
    if best is None or best.bits <= 0:
        return None
    cuts = {at: _best_cut(codes[at], context, rows, min_rows) for at, context in best.options}
    at = max(cuts, key=lambda each: cuts[each][0])
    bits, last_code = cuts[at]
    return Opening(int(features[at]), last_code) if bits > 0 else None


class _Rows(NamedTuple):
    groups: Array
    copies: Array

    def by_cell(self, cell: Array, cells: int) -> Array:
        """Counts the rows of each label group in each cell, with shape (groups, cells).

        `cell` has shape (rows,), or (features, rows) to count each row once for each feature.
        """
        groups = self.groups.max() + 1
        index = self.groups * cells + cell
        copies = np.broadcast_to(self.copies, index.shape)
        return np.bincount(index.ravel(), copies.ravel(), groups * cells).reshape(groups, cells)


class _Finding(NamedTuple):
    #: How many more bits it saves than chance would.
    bits: float
    #: The features that could be cut first. Each comes with every row's part by the split that would follow.
    options: list[tuple[int, Array]]


def _equal_parts(codes: Array, copies: Array, parts: int) -> Array:
    """Numbers each row by its part, when the rows are cut by their codes into parts of about equal size."""
    counts = np.bincount(codes, copies)
    return ((np.cumsum(counts) - counts / 2) * (parts / counts.sum())).astype(np.int64)[codes]


def _best_band(feature: int, codes: Array, rows: _Rows, features: int) -> _Finding:
    """Finds the range of one feature's codes whose labels differ most from those outside it.

    It cuts the rows into parts, and tries bands of 1, 2, 4 and so on parts. Each band overlaps the one before
    by half.
    """
    part = _equal_parts(codes, rows.copies, max(len(codes) // _ROWS_PER_PART, _FEWEST_PARTS))
    part = np.cumsum(np.bincount(part) > 0)[part] - 1  # Parts without rows are left out.
    parts = int(part.max()) + 1
    below = np.cumsum(rows.by_cell(part + 1, parts + 1), axis=1)
    widths = 2 ** np.arange(parts.bit_length())
    strides = np.maximum(widths // 2, 1)
    bands = (parts - widths) // strides + 1
    starts = ranges(np.zeros_like(bands), bands) * strides.repeat(bands)
    stops = starts + widths.repeat(bands)
    inside, whole = below.take(stops, axis=1) - below.take(starts, axis=1), below[:, -1:]
    saved = _bits(whole) - _bits(inside) - _bits(whole - inside)
    best = np.argmax(saved)
    bits = saved[best] - _bits_by_chance(len(whole) - 1, len(saved) * features)
    return _Finding(bits, [(feature, (part >= stops[best]).astype(np.int64))])


def _best_pair(codes: Array, rows: _Rows) -> list[_Finding]:
    """Finds the two features whose parts together tell the most, unless there are too many features."""
    pairs = math.comb(len(codes), 2)
    if not pairs or (used := _PAIRED_CELLS // pairs) < _FEWEST_PAIRED_ROWS:
        return []
    parts = np.array([_equal_parts(each, rows.copies, _PARTS) for each in codes])
    first, second = np.triu_indices(len(codes), 1)
    cell = parts[first, :used] * _PARTS + parts[second, :used] + _PARTS**2 * np.arange(pairs)[:, None]
    counts = _Rows(rows.groups[:used], rows.copies[:used]).by_cell(cell, _PARTS**2 * pairs)
    counts = counts.reshape(len(counts), pairs, _PARTS**2)
    saved = _bits(counts.sum(axis=2)) - _bits(counts).sum(axis=1)
    freedom = (counts.any(axis=0).sum(axis=1) - 1) * (len(counts) - 1)
    best = np.argmax(bits := saved - _bits_by_chance(freedom, pairs))
    one, other = first[best], second[best]
    return [_Finding(bits[best], [(one, parts[other]), (other, parts[one])])]


def _best_cut(codes: Array, context: Array, rows: _Rows, min_rows: float) -> tuple[float, int]:
    """Returns the bits that the best cut saves, and the last code on its left.

    The cut is judged together with the split that would follow it. `context` has each row's branch of that
    split.
    """
    values, position = np.unique(codes, return_inverse=True)
    counts = rows.by_cell(context * len(values) + position, _PARTS * len(values))
    below = np.cumsum(counts.reshape(len(counts), _PARTS, len(values)), axis=2)
    above, whole = below[..., -1:] - below, below[..., -1].sum(axis=1, keepdims=True)
    saved = _bits(whole) - (_bits(below) + _bits(above)).sum(axis=0)
    is_valid = (np.minimum(below.sum(axis=(0, 1)), above.sum(axis=(0, 1))) >= min_rows) & (values > 0)
    best = np.argmax(saved * is_valid)
    return saved[best] * is_valid[best], int(values[best])


def _bits(counts: Array) -> Array:
    """Returns the bits that describe the label groups of the rows in each cell.

    Groups run along the first axis.
    """
    return ENTROPY.impurity(counts, counts.sum(axis=0))


def _bits_by_chance(freedom: Array | int, tries: int) -> Array:
    """Returns a number of bits that the best of so many tries seldom saves in pure noise.

    This is Laurent and Massart's bound on a chi-squared variable with `freedom` degrees of freedom.
    """
    surprise = math.log(tries * _ODDS)
    return (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise) / (2 * math.log(2))
