"""How much evidence stands behind a split of a forest, which decides its trust and whether growth goes on."""

from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.nodes import LEAF, Nodes
from sparktree.learn.criteria import ENTROPY, Criterion, x_log_x
from sparktree.learn.objective import ClassCounts, Objective

#: Chance seldom saves this many bits. A split that does counts for twice its rows, and more from there on.
_CONVINCING_BITS = 20


@dataclass(frozen=True)
class SizeLimit:
    """Bounds the nodes of a tree without bounding the rows in a branch, so that thin segments are found.

    A split's children may be split in turn if it has many rows, or if it saves many bits. Only so many splits
    can do either.
    """

    rows: float
    bits: float
    criterion: Criterion

    def __call__(self, nodes: Nodes, splits: Array, objective: Objective) -> Array:
        """Marks those of `splits` whose children may be split."""
        is_large = nodes.rows[splits] >= self.rows
        return is_large | (bits_saved(nodes, splits, objective, self.criterion) >= self.bits)


def bits_saved(nodes: Nodes, splits: Array, objective: Objective, criterion: Criterion) -> Array:
    """Returns how many bits each of `splits` saves in describing the labels of its rows."""
    criterion = ENTROPY if isinstance(objective, ClassCounts) else criterion
    children, fan_out, stats = nodes.children(splits), nodes.child_count[splits], nodes.stats[splits].T
    means, parent_means = objective.means(nodes.stats[children].T), objective.means(stats)
    divergence = criterion.divergence(means, parent_means.repeat(fan_out, axis=1))
    saved = np.add.reduceat(nodes.weight[children] * divergence, starts_of(fan_out))
    bit = criterion.bit(stats, objective)
    # However far off a lone label lies, a split cannot tell more than which rows take which branch.
    most = x_log_x(nodes.rows[splits]) - np.add.reduceat(x_log_x(nodes.rows[children]), starts_of(fan_out))
    return np.minimum(np.divide(saved, bit, out=np.zeros_like(saved), where=bit > 0), most)


def strengths(nodes: Nodes, objective: Objective, criterion: Criterion) -> Array:
    """Returns how many rows speak for the difference between each node's branches, and 0 for a leaf.

    For two branches of a and b rows that is ab / (a + b), which is multiplied if the split is convincing.
    """
    splits, strength = np.flatnonzero(nodes.kind != LEAF), np.zeros(len(nodes))
    rows = objective.evidence(nodes.stats.T)
    total, squares = nodes.sum_children(splits, rows), nodes.sum_children(splits, rows**2)
    conviction = 1 + (bits_saved(nodes, splits, objective, criterion) / _CONVINCING_BITS) ** 2
    strength[splits] = conviction * (total - squares / total) / (2 * nodes.child_count[splits] - 2)
    return strength
