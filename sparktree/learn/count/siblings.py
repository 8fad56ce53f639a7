"""Spares the larger of two siblings its counting: its histogram is its parent's less its sibling's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, is_first, ranges
from sparktree.core.nodes import MISSING, Nodes, pair, unpair
from sparktree.learn.count.histogram import Histogram, positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.rows import Batch

#: Subtracting a cell takes as long as counting about this many rows.
_ROWS_PER_CELL = 30


class Parents(NamedTuple):
    """The histograms of a batch that has been split."""

    nodes: Array
    histogram: Histogram

    @classmethod
    def of(cls, nodes: Array, pieces: list[Histogram]) -> "Parents":
        joined = Histogram.join(pieces)
        return cls(nodes, joined.take(np.argsort(joined.keys, kind="stable")))

    def cells(self, features: Array, slots: Array, codes: tuple[int, int]) -> tuple[Array, Array]:
        """Where each (feature, slot) has its cells for a range of codes: the starts, and the lengths."""
        segments = features * len(self.nodes) + slots
        starts, stops = (np.searchsorted(self.histogram.keys, pair(segments, code)) for code in codes)
        return starts, stops - starts


def is_worth_subtracting(rows: Array, layout: Layout) -> Array:
    """For nodes with so many rows. Nodes that draw their features share too few with their parent."""
    return (rows > _ROWS_PER_CELL * layout.widths.mean()) & (not layout.features_per_node)


def is_worth_keeping(rows: Array, layout: Layout) -> bool:
    """Whether the histograms of a batch of nodes with so many rows will spare their children enough."""
    is_large = is_worth_subtracting(rows, layout)
    pays = is_large.any() and is_worth_subtracting(2 * (rows * is_large).mean(), layout)
    return bool(pays and layout.node_bytes(rows).sum() <= 2 * layout.budget)


def histograms_of(batch: Batch, nodes: Nodes, parents: Parents | None, layout: Layout) -> Iterator[Histogram]:
    """What counting every node of the batch would give, in pieces."""
    if parents and len((pairs := _pairs(batch.nodes, nodes, parents, layout))[0]):
        return _count_and_subtract(batch, parents, *pairs, layout)
    return iter(batch.counts(batch.nodes))


def _count_and_subtract(
    batch: Batch, parents: Parents, parent_slots: Array, small: Array, large: Array, layout: Layout
) -> Iterator[Histogram]:
    slots = len(batch.nodes)
    counted = np.delete(np.arange(slots), large)
    larger_sibling = np.full(slots, -1)
    larger_sibling[small] = large
    for piece in batch.counts(batch.nodes[counted]):
        segment, code = unpair(piece.keys)
        feature, position = np.divmod(segment, len(counted))
        slot = counted.take(position)
        yield Histogram(pair(feature * slots + slot, code), piece.stats)

        features = feature[is_first(feature)][:, None]
        starts, lengths = parents.cells(features, parent_slots, (0, 2**32 - 1))
        keys, stats = parents.histogram.take(ranges(starts.ravel(), lengths.ravel()))
        keys = pair(np.repeat(features * slots + large, lengths.ravel()), unpair(keys)[1])
        sibling = larger_sibling.take(slot)
        own = np.flatnonzero(sibling >= 0)
        at = np.searchsorted(keys, pair(feature * slots + sibling, code).take(own))
        for line, subtracted in zip(stats, piece.stats, strict=True):
            line[at] -= subtracted.take(own)
        yield Histogram(keys, stats).take(np.flatnonzero(layout.objective.weight(stats)))


def _pairs(batch: Array, nodes: Nodes, parents: Parents, layout: Layout) -> tuple[Array, Array, Array]:
    """For each pair of siblings that is worth it, slots: the parent's, the smaller's and the larger's."""
    slots = np.flatnonzero(nodes.child_count[parents.nodes] == 2)
    tests = parents.nodes[slots]
    first = nodes.first_child[tests]
    second_is_larger = nodes.rows[first + 1] > nodes.rows[first]
    small, large = first + ~second_is_larger, first + second_is_larger
    # A blended row's shares are rounded, so they need not add up to the row.
    _, missing_cells = parents.cells(nodes.feature[tests], slots, (MISSING, MISSING + 1))
    is_exact = ~(nodes.blends()[tests] & (missing_cells > 0))
    is_worth_it = is_worth_subtracting(nodes.rows[large], layout)
    small, large = positions_in(batch, small), positions_in(batch, large)
    chosen = np.flatnonzero(is_exact & is_worth_it & (small >= 0) & (large >= 0))
    return slots[chosen], small[chosen], large[chosen]
