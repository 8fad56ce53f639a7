"""Spares the larger of two siblings its counting: its histogram is its parent's less its sibling's.

Here a node's position always means its position in its batch, which is how a histogram's keys name it.
"""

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
_EVERY_CODE = (0, 2**32 - 1)


class Parents(NamedTuple):
    """The histograms of a batch that has been split."""

    nodes: Array
    histogram: Histogram

    @classmethod
    def of(cls, nodes: Array, pieces: list[Histogram]) -> "Parents":
        """Joins the pieces of a batch's histograms, with their keys in ascending order."""
        joined = Histogram.join(pieces)
        return cls(nodes, joined.take(np.argsort(joined.keys, kind="stable")))

    def cells(self, features: Array, positions: Array, codes: tuple[int, int]) -> tuple[Array, Array]:
        """Returns where the cells of each (feature, node) start, and how many lie in a range of codes."""
        segments = features * len(self.nodes) + positions
        starts, stops = (np.searchsorted(self.histogram.keys, pair(segments, code)) for code in codes)
        return starts, stops - starts


class _Families(NamedTuple):
    """The positions of some parents in their batch, and of their smaller and larger children in the next."""

    parent: Array
    small: Array
    large: Array


def is_worth_subtracting(rows: Array, layout: Layout) -> Array:
    """Marks the nodes with so many rows that subtracting is quicker than counting them.

    Nodes that draw their features share too few of them with their parent.
    """
    counted_rows = rows * layout.instances_per_row
    return (counted_rows > _ROWS_PER_CELL * layout.widths.mean()) & (not layout.features_per_node)


def is_worth_keeping(rows: Array, layout: Layout) -> bool:
    """Tells whether to keep a batch's histograms for its children to subtract from.

    They must save enough counting, and fit twice the budget. `rows` has each node's number of rows.
    """
    is_large = is_worth_subtracting(rows, layout)
    pays = is_large.any() and is_worth_subtracting(2 * (rows * is_large).mean(), layout)
    return bool(pays and layout.node_bytes(rows * layout.instances_per_row).sum() <= 2 * layout.budget)


def histograms_of(batch: Batch, nodes: Nodes, parents: Parents | None, layout: Layout) -> Iterator[Histogram]:
    """Yields, in pieces, exactly what counting every node of the batch would give."""
    if parents and len((families := _families(batch.nodes, nodes, parents, layout)).parent):
        return _count_and_subtract(batch, parents, families, layout)
    return iter(batch.counts(batch.nodes))


def _count_and_subtract(
    batch: Batch, parents: Parents, families: _Families, layout: Layout
) -> Iterator[Histogram]:
    """Counts all the nodes but the larger children, and after each piece yields theirs, by subtraction."""
    size = len(batch.nodes)
    counted = np.delete(np.arange(size), families.large)
    larger_sibling = np.full(size, -1)
    larger_sibling[families.small] = families.large
    for piece in batch.counts(batch.nodes[counted]):
        # The piece's keys number only the counted nodes, and must be renumbered for the whole batch.
        segment, code = unpair(piece.keys)
        feature = segment // len(counted)
        position = counted.take(segment - feature * len(counted))
        yield Histogram(pair(feature * size + position, code), piece.stats)

        # Each larger child starts with its parent's cells. Every cell of its sibling is among those.
        larger = _inherited(parents, families, feature[is_first(feature)], size)
        sibling = larger_sibling.take(position)
        own = (sibling >= 0).nonzero()[0]
        at = np.searchsorted(larger.keys, pair(feature * size + sibling, code).take(own))
        for line, subtracted in zip(larger.stats, piece.stats, strict=True):
            line[at] -= subtracted.take(own)
        yield larger.take((layout.objective.weight(larger.stats) != 0).nonzero()[0])


def _inherited(parents: Parents, families: _Families, features: Array, batch_size: int) -> Histogram:
    """Returns a copy of the parents' cells for some features, under the keys of their larger children."""
    starts, lengths = parents.cells(features[:, None], families.parent, _EVERY_CODE)
    keys, stats = parents.histogram.take(ranges(starts.ravel(), lengths.ravel()))
    segments = features[:, None] * batch_size + families.large
    return Histogram(pair(segments.repeat(lengths.ravel()), unpair(keys)[1]), stats)


def _families(batch: Array, nodes: Nodes, parents: Parents, layout: Layout) -> _Families:
    """Finds the pairs of siblings in a batch for which subtracting is exact and worth it."""
    positions = np.flatnonzero(nodes.child_count[parents.nodes] == 2)
    splits = parents.nodes[positions]
    first = nodes.first_child[splits]
    second_is_larger = nodes.rows[first + 1] > nodes.rows[first]
    small, large = first + ~second_is_larger, first + second_is_larger
    # A blended row's shares are rounded, so they need not add up to the row.
    _, missing_cells = parents.cells(nodes.feature[splits], positions, (MISSING, MISSING + 1))
    is_exact = ~(nodes.blends()[splits] & (missing_cells > 0))
    is_worth_it = is_worth_subtracting(nodes.rows[large], layout)
    small, large = positions_in(batch, small), positions_in(batch, large)
    chosen = np.flatnonzero(is_exact & is_worth_it & (small >= 0) & (large >= 0))
    return _Families(positions[chosen], small[chosen], large[chosen])
