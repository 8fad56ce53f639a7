"""The shape of the histograms, and what they cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array
from sparktree.learn.bags import Bagging
from sparktree.learn.objective import Objective

DEFAULT_BUDGET = 64 * 2**20
#: A feature's table may hold about so many sums before its size matters.
_FREE_BUCKETS = 16_384


@dataclass(frozen=True)
class Layout:
    """What is counted, for which features, and within how much memory."""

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
    #: How many instances are counted for each of a node's rows, which is fewer than 1 in a sample.
    instances_per_row: float = 1.0

    @property
    def cell_bytes(self) -> int:
        """The size of one cell of a histogram: its key and its sums."""
        return 8 * (self.objective.width + 1)

    def node_bytes(self, sizes: Array) -> Array:
        """Returns the most bytes that the histograms of each node can take, given each node's rows."""
        return _capped_sums(self.widths, sizes) * self.cell_bytes * self._drawn_share

    def feature_bytes(self, sizes: Array) -> Array:
        """Returns the most bytes that each feature's histograms can take, over nodes with so many rows."""
        return _capped_sums(sizes, self.widths) * self.cell_bytes * self._drawn_share

    @property
    def _drawn_share(self) -> float:
        return (self.features_per_node or len(self.widths)) / len(self.widths)

    def alike_features(self, nodes: int) -> Iterator[Array]:
        """Yields the features in sets of one kind and about one width, to be counted together at some nodes.

        Where the nodes are few, narrow features join wider ones, since empty buckets cost less than calls.
        """
        widths = np.maximum(self.widths, _FREE_BUCKETS // (nodes * self.objective.width))
        sorts = np.ceil(np.log2(widths)) * 2 + self.categorical
        return ((sorts == each).nonzero()[0] for each in sorted(set(sorts.tolist())))


def _capped_sums(values: Array, caps: Array) -> Array:
    """Returns, for each cap, the sum of min(value, cap). A node fills no more cells than it has rows."""
    values = np.sort(values)
    below = np.searchsorted(values, caps)
    return np.concatenate([[0], np.cumsum(values)])[below] + (len(values) - below) * caps
