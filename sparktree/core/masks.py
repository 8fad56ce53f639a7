"""Finds the leaves of many small trees at once, without walking down them.

A tree's leaves are the bits of one whole number, a mask. For each feature and each of its codes, a table
holds each tree's mask of the leaves that a row with that code could still reach. The AND of a row's masks
over all the features leaves one bit in each tree, which is the row's leaf. So a feature costs one lookup and
one AND for all the trees together, whatever their depth. This is the idea of QuickScorer (Lucchese and
others, 2015).
"""

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import LEAF, UNSEEN
from sparktree.core.router import Router

MOST_LEAVES = 64
#: A double keeps its exponent above so many bits, and with this bias added.
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


def mask_type(leaves: int) -> np.dtype:
    """Returns the narrowest unsigned type with a bit for each of so many leaves."""
    return np.min_scalar_type(2**leaves - 1)


class LeafMasks:
    """Holds the tables of masks for some trees.

    Each must have at most MOST_LEAVES leaves, and blend no row.
    """

    def __init__(self, router: Router, widths: Array, roots: Array) -> None:
        nodes, self.trees = router.nodes, len(roots)
        levels = nodes.levels(roots)
        members = np.concatenate(levels)
        tree = nodes.trees_of(levels)

        # Leaves are listed tree by tree, and a leaf's bit is its position within its tree.
        is_leaf = nodes.kind[members] == LEAF
        by_tree = np.argsort(tree[is_leaf], kind="stable")
        #: The node that each result of `find` stands for.
        self.leaves = members[is_leaf][by_tree]
        starts, counts = runs(tree[is_leaf][by_tree])
        bits = np.zeros(len(nodes), mask_type(int(counts.max())))
        bits[self.leaves] = np.uint64(1) << (np.arange(len(self.leaves)) - starts.repeat(counts)).astype(
            np.uint64
        )
        leaves_under = nodes.over_leaves(bits, roots)
        self._all_leaves, self._offsets = leaves_under[roots], starts - _EXPONENT_BIAS

        splits, tree = members[~is_leaf], tree[~is_leaf]
        order = np.lexsort((tree, nodes.feature[splits]))
        splits, tree = splits[order], tree[order]
        #: For each feature that the trees use, masks of shape (codes, trees). The last code is UNSEEN.
        self._tables: dict[int, Array] = {}
        for start, length in zip(*runs(nodes.feature[splits]), strict=True):
            own, feature = slice(start, start + length), int(nodes.feature[splits[start]])
            node, code = np.meshgrid(splits[own], np.append(np.arange(widths[feature]), UNSEEN))
            # A split rules out the leaves under it, except for those under the child that the code leads to.
            allowed = ~leaves_under[splits[own]] | leaves_under[router.children(node, code)]
            firsts, _ = runs(tree[own])
            table = np.tile(self._all_leaves, (len(code), 1))
            table[:, tree[own][firsts]] &= np.bitwise_and.reduceat(allowed, firsts, axis=1)
            self._tables[feature] = table

    def find(self, codes: Array) -> Array:
        """Returns each row's leaf in each tree, as positions in `leaves`, with shape (rows, trees)."""
        masks = np.tile(self._all_leaves, (codes.shape[1], 1))
        looked_up = np.empty_like(masks)
        for feature, table in self._tables.items():
            masks &= table.take(codes[feature], axis=0, out=looked_up, mode="clip")
        # Each mask is now a power of two, so as a double it has the position of its bit as its exponent.
        found = masks.astype(np.float64).view(np.int64)
        found >>= _MANTISSA_BITS
        found += self._offsets
        return found
