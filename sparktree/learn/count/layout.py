"""The shape of the histograms, and what they cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array
from sparktree.learn.draws import Bagging
from sparktree.learn.objective import Objective

DEFAULT_BUDGET = 64 * 2**20


@dataclass(frozen=True)
class Layout:
    #: How many codes each feature has, the one for missing included.
    widths: Array
    categorical: Array
    objective: Objective
    #: The bytes that one pass's counts, or one finishing task's rows, may take.
    budget: int = DEFAULT_BUDGET
    #: How many features each node of a forest draws. None if it looks at them all.
    features_per_node: int | None = None
    #: How each tree of a forest draws its rows. None if every tree has them all.
    bagging: Bagging | None = None

    @property
    def cell_bytes(self) -> int:
        return 8 * (self.objective.width + 1)

    def node_bytes(self, sizes: Array) -> Array:
        """For each node with so many rows, the most that its counts can take. Only filled cells are kept."""
        return _capped_sums(self.widths, sizes) * self.cell_bytes * self._drawn_share

    def feature_bytes(self, sizes: Array) -> Array:
        """The same counts, for each feature over all those nodes."""
        return _capped_sums(sizes, self.widths) * self.cell_bytes * self._drawn_share

    @property
    def _drawn_share(self) -> float:
        return (self.features_per_node or len(self.widths)) / len(self.widths)

    def alike_features(self) -> Iterator[Array]:
        """The features in sets of one kind and about one width, which can be counted together."""
        sorts = np.ceil(np.log2(self.widths)) * 2 + self.categorical
        return (np.flatnonzero(sorts == each) for each in np.unique(sorts))


def _capped_sums(values: Array, caps: Array) -> Array:
    """For each cap, the sum of min(value, cap)."""
    values = np.sort(values)
    below = np.searchsorted(values, caps)
    return np.concatenate([[0], np.cumsum(values)])[below] + (len(values) - below) * caps
