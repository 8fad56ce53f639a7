"""Statistics per (feature, node, code), kept only for the cells that hold rows."""

import numpy as np

from sparktree.core.arrays import Array
from sparktree.learn.count.sums import KeyedSums

#: Sums whose keys are pair(feature × nodes in the batch + the node's position in the batch, code).
Histogram = KeyedSums


def positions_in(batch: Array, nodes: Array) -> Array:
    """Returns the position of each of `nodes` in `batch`, or -1 for one that is not there."""
    positions = np.full(batch.max() + 2, -1)
    positions[batch] = np.arange(len(batch))
    return positions.take(nodes, mode="clip")
