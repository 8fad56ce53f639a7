"""Encoded training rows, and what every holder of them needs to know."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.routing import Entries, join_weights
from sparktree.core.target import Addends, Target

DEFAULT_BUDGET = 64 * 2**20


class Block(NamedTuple):
    #: One row of codes per feature, one column per training row.
    codes: Array
    #: Class indices, or the numbers to predict.
    labels: Array
    weights: Array | None = None

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        codes, labels, weights = zip(*blocks, strict=True)
        return cls(np.concatenate(codes, axis=1), np.concatenate(labels), join_weights(weights, labels))

    def take(self, rows: Array) -> Block:
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.codes.take(rows, axis=1), self.labels[rows], weights)

    def entries(self, target: Target) -> Entries:
        return Entries.at_root(len(self.labels), target.weigh(self.labels, self.weights))

    def addends(self, entries: Entries, target: Target) -> Addends:
        return target.addends(self.labels[entries.row], entries.weight)


@dataclass(frozen=True)
class Layout:
    #: How many codes each feature has, the one for missing included.
    widths: Array
    categorical: Array
    target: Target
    #: The bytes that one pass's counts, or one finishing task's rows, may take.
    budget: int = DEFAULT_BUDGET

    @property
    def cell_bytes(self) -> int:
        return 8 * (self.target.width + 1)

    def node_bytes(self, sizes: Array) -> Array:
        """For each node with so many rows, the most that its counts can take. Only filled cells are kept."""
        return _capped_sums(self.widths, sizes) * self.cell_bytes

    def feature_bytes(self, sizes: Array) -> Array:
        """The same counts, for each feature over all those nodes."""
        return _capped_sums(sizes, self.widths) * self.cell_bytes

    def alike_features(self) -> Iterator[Array]:
        """The features in sets of one kind and about one width, which can be counted together."""
        sorts = np.ceil(np.log2(self.widths)) * 2 + self.categorical
        return (np.flatnonzero(sorts == each) for each in np.unique(sorts))


def _capped_sums(values: Array, caps: Array) -> Array:
    """For each cap, the sum of min(value, cap)."""
    values = np.sort(values)
    below = np.searchsorted(values, caps)
    return np.concatenate([[0], np.cumsum(values)])[below] + (len(values) - below) * caps
