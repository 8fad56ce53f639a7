"""Statistics per (feature, node, value), kept only for the cells that hold rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sparktree.core.arrays import Array, ranges, runs, starts_of
from sparktree.core.nodes import pair
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.draws import draw_features
from sparktree.learn.objective import Addends

#: Arrays of about this length stay in the processor's cache.
_CHUNK = 65_536
#: Up to this many empty buckets per instance, a full table is quicker than sorting.
_SPARSITY = 6
_LONG_STRETCH = 200


#: Sums whose keys are pair(feature × nodes in the batch + the node's position in the batch, code).
Histogram = KeyedSums


def positions_in(batch: Array, nodes: Array) -> Array:
    """The position of each of `nodes` in `batch`, or -1."""
    slots = np.full(batch.max() + 2, -1)
    slots[batch] = np.arange(len(batch))
    return slots.take(nodes, mode="clip")


class HistogramBuilder:
    """Counts those of a block's instances that are at the nodes of `batch`, whose keys are `keys`."""

    def __init__(self, block: Block, instances: Instances, batch: Array, layout: Layout, keys: Array) -> None:
        self._codes, self._widths, self._slots = block.codes, layout.widths, len(batch)
        self._drawn = None
        slot = positions_in(batch, instances.node)
        if layout.features_per_node:
            self._drawn = draw_features(keys, len(layout.widths), layout.features_per_node)
            sizes = np.bincount(slot + 1, minlength=len(batch) + 1)
            by_node = np.argsort((slot + 1).astype(np.min_scalar_type(len(batch))), kind="stable")
            instances, self._sizes = instances.take(by_node[sizes[0] :]), sizes[1:]
        elif slot.min(initial=0) < 0:
            instances, slot = instances.take(kept := np.flatnonzero(slot >= 0)), slot.take(kept)
        self._rows, self._slot = instances.row, slot
        self._addends = layout.objective.addends(block, instances)
        self._bases: dict[tuple[int, int], Array] = {}
        self._buckets = slot[:0]

    def count(self, features: Array) -> Iterator[Histogram]:
        """The histograms of some alike features, a few features at a time, in ascending order."""
        bits = int(self._widths[features].max() - 1).bit_length()
        if self._drawn is None:
            together = max(1, _CHUNK // max(1, len(self._rows)))
            for start in range(0, len(features), together):
                yield self._count_everywhere(features[start : start + together], bits)
            return
        drawn = self._drawn[features] & (self._sizes > 0)
        together = max(1, _CHUNK * len(features) // max(1, int(drawn.sum(axis=0) @ self._sizes)))
        for start in range(0, len(features), together):
            at, slots = np.nonzero(drawn[start : start + together])
            yield self._count_where_drawn(features[start + at], slots, bits)

    def _count_everywhere(self, features: Array, bits: int) -> Histogram:
        codes = np.empty((len(features), len(self._rows)), self._codes.dtype)
        for row, feature in zip(codes, features, strict=True):
            self._codes[feature].take(self._rows, out=row, mode="clip")
        segments = (features[:, None] * self._slots + np.arange(self._slots)).reshape(-1)
        shape = len(features), bits
        if shape not in self._bases:
            segment = np.arange(len(features))[:, None] * self._slots + self._slot
            self._bases = {shape: _first_buckets(segment, len(segments), bits, self._addends)}
            self._buckets = np.empty_like(self._bases[shape])  # Fresh memory costs as much as counting.
        return _count(np.add(self._bases[shape], codes, out=self._buckets), segments, bits, self._addends)

    def _count_where_drawn(self, features: Array, slots: Array, bits: int) -> Histogram:
        """Counts the pairs (feature, slot). The instances are in the order of their slots."""
        sizes = self._sizes[slots]
        gather = _gatherer(starts_of(self._sizes)[slots], sizes)
        rows, addends = gather(self._rows), self._addends.select(gather)
        buckets = _first_buckets(np.repeat(np.arange(len(slots)), sizes), len(slots), bits, addends)
        bounds = np.append(starts_of(sizes), len(rows))
        for start, length in zip(*runs(features), strict=True):
            own = slice(bounds[start], bounds[start + length])
            buckets[own] += self._codes[features[start]].take(rows[own], mode="clip")
        return _count(buckets[None], features * self._slots + slots, bits, addends)


def _gatherer(starts: Array, sizes: Array) -> Callable[[Array], Array]:
    """What joins these stretches of an array. Long ones are copied whole, which is quicker than by index."""
    if sizes.sum() <= _LONG_STRETCH * len(sizes):
        return partial(np.take, indices=ranges(starts, sizes))
    stretches = [
        slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
    ]
    return lambda array: np.concatenate([array[each] for each in stretches])


def _is_dense(segments: int, bits: int, instances: int, addends: Addends) -> bool:
    return (segments * addends.lines << bits) <= _SPARSITY * instances


def _first_buckets(segment: Array, segments: int, bits: int, addends: Addends) -> Array:
    """Each instance's bucket for code 0. A dense table has a stretch of buckets for each class."""
    if addends.line is not None and _is_dense(segments, bits, segment.size, addends):
        segment += addends.line * segments
    segment <<= bits
    return segment


def _count(buckets: Array, segments: Array, bits: int, addends: Addends) -> Histogram:
    """`buckets` has one column per instance, and a row for each feature that all of them are counted in."""
    if _is_dense(len(segments), bits, buckets.size, addends):
        table = addends.add_up(buckets, len(segments) << bits)
        cells = np.flatnonzero(table[: addends.lines].any(axis=0))
        stats = addends.statistics(table.take(cells, axis=1))
    else:
        cells, stats = _count_by_sorting(buckets, len(segments) << bits, addends)
    return Histogram(pair(segments.take(cells >> bits), cells & ((1 << bits) - 1)), stats)


def _count_by_sorting(buckets: Array, size: int, addends: Addends) -> tuple[Array, Array]:
    # Sorting plain numbers is several times quicker than argsort, so each carries what it needs in its last
    # bits: its class if that is all that it adds, and else its instance.
    line = addends.line if addends.amounts[0] is None and len(addends.amounts) == 1 else None
    carried = np.arange(buckets.shape[1]) if line is None else line
    bits = (buckets.shape[1] if line is None else addends.lines).bit_length()
    buckets <<= bits
    buckets |= carried
    packed: Array = buckets.reshape(-1).astype(np.int32 if size << bits < 2**31 else np.int64, copy=False)
    packed.sort()
    cells, carried = packed >> bits, (packed & ((1 << bits) - 1)).astype(np.int64, copy=False)
    starts, lengths = runs(cells)
    addends = (
        addends.select(partial(np.take, indices=carried)) if line is None else addends._replace(line=carried)
    )
    stats = addends.cell_stats(np.repeat(np.arange(len(starts)), lengths), len(starts))
    return cells.take(starts).astype(np.int64), stats
