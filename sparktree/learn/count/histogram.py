"""Statistics per (feature, node, code), kept only for the cells that hold rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter

import numpy as np

from sparktree.core.arrays import Array, ranges, runs, starts_of
from sparktree.core.cores import free_cores, on_all_cores, row_ranges
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count.buckets import count_buckets, filled_cells, first_buckets, suits_a_table
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.draws import draw_features

#: Arrays of about this length stay in the processor's cache.
_CHUNK = 65_536
#: From so many instances up, each feature is worth NumPy calls of its own.
_MANY_INSTANCES = 4_096
#: The features that are counted together fill a table of at most about so many sums.
_MOST_TABLE_SUMS = 2**20
#: Counting so many codes takes long enough to be worth starting threads.
_WORTH_THREADS = 2_000_000
#: A node's instances are copied as one slice, and not by their indices, if they average more than so many.
_LONG_STRETCH = 200
#: `np.add.at` is half as quick again as `np.bincount` from this version on, and far slower before it.
_HAS_QUICK_ADD_AT = np.lib.NumpyVersion(np.__version__) >= "1.25.0"


#: Sums whose keys are pair(feature × nodes in the batch + the node's position in the batch, code).
Histogram = KeyedSums


def positions_in(batch: Array, nodes: Array) -> Array:
    """Returns the position of each of `nodes` in `batch`, or -1 for one that is not there."""
    positions = np.full(batch.max() + 2, -1)
    positions[batch] = np.arange(len(batch))
    return positions.take(nodes, mode="clip")


class HistogramBuilder:
    """Counts those of a block's instances that are at the nodes of `batch`.

    `keys` has the key of each of those nodes, from which a forest's node draws its features.
    """

    def __init__(self, block: Block, instances: Instances, batch: Array, layout: Layout, keys: Array) -> None:
        self._codes, self._widths, self._nodes = block.codes, layout.widths, len(batch)
        self._drawn = None
        position = positions_in(batch, instances.node)
        if layout.features_per_node:
            self._drawn = draw_features(keys, len(layout.widths), layout.features_per_node)
            sizes = np.bincount(position + 1, minlength=len(batch) + 1)
            by_node = np.argsort((position + 1).astype(np.min_scalar_type(len(batch))), kind="stable")
            instances, self._sizes = instances.take(by_node[sizes[0] :]), sizes[1:]
        elif position.min(initial=0) < 0:
            kept = (position >= 0).nonzero()[0]
            instances, position = instances.take(kept), position.take(kept, mode="wrap")
        self._rows, self._position = instances.row, position
        self._addends = layout.objective.addends(block, instances)

    def count(self, features: Array) -> Iterator[Histogram]:
        """Yields the histograms of these features, a few features at a time, in ascending order.

        The features must be of one kind and about one width, as `Layout.alike_features` gives them.
        """
        bits, instances = int(self._widths[features].max() - 1).bit_length(), len(self._rows)
        if self._drawn is not None:
            yield from self._count_drawn(features, self._drawn[features] & (self._sizes > 0), bits)
        elif instances >= _MANY_INSTANCES and suits_a_table(self._nodes, bits, instances, self._addends):
            threads = free_cores() if instances * len(features) >= _WORTH_THREADS else 1
            sums = len(self._addends.amounts) * self._addends.lines * self._nodes << bits
            together = max(1, min(_MOST_TABLE_SUMS // sums, math.ceil(len(features) / threads)))
            pieces = [features[some] for some in row_ranges(len(features), together)]
            for wave in row_ranges(len(pieces), threads):
                yield from on_all_cores(partial(self._count_many, bits=bits), pieces[wave])
        else:
            for some in row_ranges(len(features), max(1, _CHUNK // max(1, instances))):
                yield self._count_few(features[some], bits)

    def _segments(self, features: Array) -> Array:
        return (features[:, None] * self._nodes + np.arange(self._nodes)).reshape(-1)

    def _count_many(self, features: Array, bits: int) -> Histogram:
        """Counts a chunk of the instances at a time, which stays in the cache while each feature reads it."""
        addends, cells = self._addends, self._nodes << bits
        tables = np.zeros((len(addends.amounts), addends.lines, len(features), cells))
        buckets, codes = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, self._codes.dtype)
        for chunk in row_ranges(len(self._rows), _CHUNK):
            rows, own = self._rows[chunk], addends.select(itemgetter(chunk))
            first = self._position[chunk] << bits
            if own.line is not None:
                first += own.line * (len(features) * cells)
            for at, feature in enumerate(features.tolist()):
                self._codes[feature].take(rows, out=codes[: len(rows)], mode="wrap")
                np.add(first, codes[: len(rows)], out=buckets[: len(rows)])
                for table, amount in zip(tables, own.amounts, strict=True):
                    _add_at(table.reshape(-1)[at * cells :], buckets[: len(rows)], amount)
        sums = addends.stack(tables.reshape(len(tables), addends.lines, -1))
        return filled_cells(sums, self._segments(features), bits, addends)

    def _count_few(self, features: Array, bits: int) -> Histogram:
        """Counts several features by the same NumPy calls, whose fixed cost would otherwise dominate."""
        segments = self._segments(features)
        segment = np.arange(len(features))[:, None] * self._nodes + self._position
        buckets = first_buckets(segment, len(segments), bits, self._addends)
        for own, feature in zip(buckets, features.tolist(), strict=True):
            own += self._codes[feature].take(self._rows, mode="wrap")
        return count_buckets(buckets, segments, bits, self._addends)

    def _count_drawn(self, features: Array, drawn: Array, bits: int) -> Iterator[Histogram]:
        """Counts each feature only at the nodes that drew it, as marked by `drawn` (features, nodes)."""
        together = max(1, _CHUNK * len(features) // max(1, int(drawn.sum(axis=0) @ self._sizes)))
        for some in row_ranges(len(features), together):
            at, positions = np.nonzero(drawn[some])
            yield self._count_pairs(features[some][at], positions, bits)

    def _count_pairs(self, features: Array, positions: Array, bits: int) -> Histogram:
        """Counts `features[i]` at the node `positions[i]`, for every i.

        The instances must be sorted by node.
        """
        sizes = self._sizes[positions]
        gather = _gatherer(starts_of(self._sizes)[positions], sizes)
        rows, addends = gather(self._rows), self._addends.select(gather)
        buckets = first_buckets(np.repeat(np.arange(len(sizes)), sizes), len(sizes), bits, addends)
        bounds = np.append(starts_of(sizes), len(rows))
        for start, length in zip(*runs(features), strict=True):
            own = slice(bounds[start], bounds[start + length])
            buckets[own] += self._codes[features[start]].take(rows[own], mode="wrap")
        return count_buckets(buckets[None], features * self._nodes + positions, bits, addends)


def _add_at(table: Array, buckets: Array, amounts: Array | None) -> None:
    """Adds each amount, or else 1, to its bucket of the table."""
    if _HAS_QUICK_ADD_AT:
        # `np.add.at` is 40 times as slow unless the amounts have NumPy's own float64 type. An array that was
        # unpickled, as every block in a Spark task is, has only a copy of that type until it is viewed.
        doubles = 1.0 if amounts is None else amounts.astype(np.float64, copy=False).view(np.float64)
        np.add.at(table, buckets, doubles)
    else:
        sums = np.bincount(buckets, amounts)
        table[: len(sums)] += sums


def _gatherer(starts: Array, sizes: Array) -> Callable[[Array], Array]:
    """Returns a function that joins these stretches of an array."""
    if sizes.sum() <= _LONG_STRETCH * len(sizes):
        return partial(np.take, indices=ranges(starts, sizes), mode="wrap")
    stretches = [
        slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
    ]
    return lambda array: np.concatenate([array[each] for each in stretches])
