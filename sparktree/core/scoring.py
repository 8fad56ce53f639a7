"""Adds up the values that rows get from a model's trees, in the way that is quickest for the trees' shape."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.cores import on_all_cores, row_ranges
from sparktree.core.masks import MOST_LEAVES, LeafMasks, mask_type
from sparktree.core.nodes import LEAF, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import Instances

#: One thread takes so many rows at a time.
_ROWS_PER_THREAD = 32_768
#: When there are few rows, they go down several trees together, up to this many instances.
_INSTANCES_AT_ONCE = 32_768
#: So many trees share a set of tables, and so many of their masks are worked on at a time. Both suit the
#: cache.
_TREES_PER_TABLE, _MASKS_AT_ONCE = 128, 65_536
_MOST_TABLE_BYTES = 64 * 2**20
#: Measured costs, in nanoseconds: one step of one row; one lookup of a row's masks; one byte of those masks.
_STEP_COST, _LOOKUP_COST, _BYTE_COST = 6.0, 2.0, 0.05


class Scorer:
    """Scores coded rows with some trees, whose roots are the first nodes.

    `values` has shape (nodes, outputs), and `widths` is as for `Router`. Unless a row blends, its result does
    not depend on the rows that it is scored with, even in the last bit.
    """

    def __init__(self, nodes: Nodes, values: Array, widths: Array) -> None:
        self.router = Router(nodes, widths)
        self._nodes, self._values, self._widths = nodes, values, widths
        self._roots, self._blends = nodes.roots(), bool(nodes.blends().any())

    def sum_of_trees(self, codes: Array) -> Array:
        """Turns codes of shape (features, rows) into sums of values, of shape (rows, outputs)."""
        add = (
            self._add_blended if self._blends else self._add_by_masks if self._masks else self._add_by_walking
        )
        sums = np.zeros((codes.shape[1], self._values.shape[1]))
        on_all_cores(
            lambda rows: add(np.ascontiguousarray(codes[:, rows]), sums[rows]),
            row_ranges(len(sums), _ROWS_PER_THREAD),
        )
        return sums

    def ends(self, codes: Array) -> Iterator[Instances]:
        """Yields where the rows end, in pieces. In each tree, a row's weights add up to 1."""
        codes = np.ascontiguousarray(codes)
        for instances in self._at_roots(codes.shape[1]):
            yield from self.router.ends(codes, instances)

    def _at_roots(self, rows: int) -> Iterator[Instances]:
        together = max(1, _INSTANCES_AT_ONCE // max(rows, 1))
        return (Instances.at_each(self._roots[some], rows) for some in row_ranges(len(self._roots), together))

    def _add_blended(self, codes: Array, sums: Array) -> None:
        for ended in self.ends(codes):
            values = self._values.take(ended.node, axis=0)
            if ended.weight is None and len(self._roots) == 1:
                sums[ended.row] = values
            else:
                np.add.at(sums, ended.row, values * ended.weights()[:, None])

    def _add_by_walking(self, codes: Array, sums: Array) -> None:
        for instances in self._at_roots(len(sums)):
            for leaves in self.router.slide(codes, instances).reshape(-1, len(sums)):
                sums += self._values.take(leaves, axis=0, mode="wrap")

    def _add_by_masks(self, codes: Array, sums: Array) -> None:
        rows_at_once = _MASKS_AT_ONCE // min(len(self._roots), _TREES_PER_TABLE)
        for masks, values_by_output in self._masks:
            for rows in row_ranges(len(sums), rows_at_once):
                leaves = masks.find(codes[:, rows])
                for output, values in enumerate(values_by_output):
                    sums[rows, output] += values.take(leaves, mode="wrap").sum(axis=1)

    @cached_property
    def _masks(self) -> list[tuple[LeafMasks, Array]]:
        """Sets of tables, each with values of shape (outputs, leaves). Empty if walking is quicker."""
        if not self._masks_are_quicker():
            return []
        groups = (self._roots[some] for some in row_ranges(len(self._roots), _TREES_PER_TABLE))
        tables = (LeafMasks(self.router, self._widths, roots) for roots in groups)
        return [(masks, np.ascontiguousarray(self._values[masks.leaves].T)) for masks in tables]

    def _masks_are_quicker(self) -> bool:
        """Tells whether these trees can be scored by masks, and more quickly than by walking.

        Masks cost more with every feature and every leaf, and walking with every level.
        """
        nodes, trees = self._nodes, len(self._roots)
        is_leaf = nodes.kind == LEAF
        if trees == 1 or np.count_nonzero(is_leaf) > trees * MOST_LEAVES:
            return False
        leaves = nodes.over_leaves(is_leaf.astype(np.int64), self._roots)[self._roots]
        if leaves.max() > MOST_LEAVES:
            return False
        features = np.unique(nodes.feature[~is_leaf])
        bytes_per_code = trees * mask_type(int(leaves.max())).itemsize
        # Walking takes one more step than a leaf is deep, to see that the row has stopped.
        steps = trees * (nodes.depth[is_leaf].mean() + 1)
        lookups = min(len(features), (len(nodes) - leaves.sum()) * _TREES_PER_TABLE / trees)
        is_quicker = lookups * (_LOOKUP_COST + bytes_per_code * _BYTE_COST) < steps * _STEP_COST
        return bool(is_quicker and self._widths[features].sum() * bytes_per_code <= _MOST_TABLE_BYTES)
