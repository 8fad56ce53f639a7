"""Adds up the values that rows get from a model's trees, in the way that is quickest for the trees' shape."""

from collections.abc import Iterator
from dataclasses import replace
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
#: The top of a larger tree has so many levels of splits, which gives masks of 32 bits if they split in two.
_TOP_LEVELS = 5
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
        self._depth = int(nodes.depth.max())

    def sum_of_trees(self, codes: Array) -> Array:
        """Turns codes of shape (features, rows) into sums of values, of shape (rows, outputs)."""
        if self._blends:
            add = self._add_blended
        else:
            add = self._add_by_masks if self._masks and self._are_small else self._add_by_walking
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
        starts = self._below_the_tops(codes) if self._masks else self._at_roots(len(sums))
        levels_left = self._depth - (_TOP_LEVELS if self._masks else 0)
        for instances in starts:
            for leaves in self.router.slide(codes, instances, levels_left).reshape(-1, len(sums)):
                sums += self._values.take(leaves, axis=0, mode="wrap")

    def _add_by_masks(self, codes: Array, sums: Array) -> None:
        for masks, values_by_output in zip(self._masks, self._leaf_values, strict=True):
            for rows in row_ranges(len(sums), self._rows_at_once):
                leaves = masks.find(codes[:, rows])
                for output, values in enumerate(values_by_output):
                    sums[rows, output] += values.take(leaves, mode="wrap").sum(axis=1)

    def _below_the_tops(self, codes: Array) -> Iterator[Instances]:
        """Yields the same instances as `_at_roots`, once masks have taken them through the trees' tops."""
        rows = codes.shape[1]
        for masks in self._masks:
            reached = np.empty((masks.trees, rows), np.int32)
            for some in row_ranges(rows, self._rows_at_once):
                reached[:, some] = masks.leaves.take(masks.find(codes[:, some]), mode="wrap").T
            for trees in row_ranges(masks.trees, max(1, _INSTANCES_AT_ONCE // rows)):
                own = reached[trees]
                yield Instances(np.tile(np.arange(rows), len(own)), own.reshape(-1).astype(np.int64))

    @property
    def _rows_at_once(self) -> int:
        return _MASKS_AT_ONCE // min(len(self._roots), _TREES_PER_TABLE)

    @cached_property
    def _are_small(self) -> bool:
        """Whether a mask has a bit for every leaf of any of the trees."""
        return _most_leaves(self._nodes, self._roots) <= MOST_LEAVES

    @cached_property
    def _masks(self) -> list[LeafMasks]:
        """Sets of tables for the whole trees if they are small, and else for their tops.

        The list is empty if walking is quicker.
        """
        if len(self._roots) == 1:
            return []
        nodes = self._nodes if self._are_small else _tops(self._nodes)
        if not self._masks_are_quicker(nodes):
            return []
        router = self.router if self._are_small else Router(nodes, self._widths)
        groups = (self._roots[some] for some in row_ranges(len(self._roots), _TREES_PER_TABLE))
        return [LeafMasks(router, self._widths, roots) for roots in groups]

    @cached_property
    def _leaf_values(self) -> list[Array]:
        """For each set of tables, the values of its leaves, with shape (outputs, leaves)."""
        return [np.ascontiguousarray(self._values[masks.leaves].T) for masks in self._masks]

    def _masks_are_quicker(self, nodes: Nodes) -> bool:
        """Tells whether masks find the leaves of these trees more quickly than walking does.

        Masks cost more with every feature and every leaf, and walking with every level.
        """
        trees, members = len(self._roots), np.concatenate(nodes.levels(self._roots))
        is_leaf, most_leaves = nodes.kind[members] == LEAF, _most_leaves(nodes, self._roots)
        if most_leaves > MOST_LEAVES:
            return False
        features = np.unique(nodes.feature[members[~is_leaf]])
        bytes_per_code = trees * mask_type(most_leaves).itemsize
        # Walking takes one more step than a leaf is deep, to see that the row has stopped.
        steps = trees * (nodes.depth[members[is_leaf]].mean() + 1)
        lookups = min(len(features), np.count_nonzero(~is_leaf) * _TREES_PER_TABLE / trees)
        is_quicker = lookups * (_LOOKUP_COST + bytes_per_code * _BYTE_COST) < steps * _STEP_COST
        return bool(is_quicker and self._widths[features].sum() * bytes_per_code <= _MOST_TABLE_BYTES)


def _most_leaves(nodes: Nodes, roots: Array) -> int:
    return int(nodes.over_leaves((nodes.kind == LEAF).astype(np.int64), roots)[roots].max())


def _tops(nodes: Nodes) -> Nodes:
    """Returns the same nodes, with those below the first few levels of splits made into leaves."""
    is_kept = nodes.depth < _TOP_LEVELS
    return replace(nodes, kind=np.where(is_kept, nodes.kind, LEAF), child_count=nodes.child_count * is_kept)
