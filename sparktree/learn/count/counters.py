"""Counts a block's instances into histograms, by whichever NumPy calls suit their number and their nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from sparktree.core.arrays import Array, ranges, runs, starts_of
from sparktree.core.cores import free_cores, on_all_cores, row_ranges
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count.buckets import count_buckets, filled_cells, first_buckets, suits_a_table
from sparktree.learn.count.full_tables import FullTables
from sparktree.learn.count.histogram import Histogram, positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.draws import draw_features
from sparktree.learn.objective import Addends

#: Arrays of about this length stay in the processor's cache.
_CHUNK = 32_768
#: From so many instances up, each feature is worth NumPy calls of its own.
_MANY_INSTANCES = 4_096
#: Fewer instances are counted for several features at once, up to about so many codes.
_CODES_AT_ONCE = 65_536
#: The features that are counted together fill a table of at most about so many sums.
_MOST_TABLE_SUMS = 2**20
#: The features that a batch's nodes drew are counted together only if they fill at most so many sums.
_MOST_DRAWN_SUMS = 2**22
#: Counting so many codes takes long enough to be worth starting threads.
_WORTH_THREADS = 2_000_000
#: A node's instances are copied as one slice, and not by their indices, if they average more than so many.
_LONG_STRETCH = 200

#: Returns one code for each instance in a slice of them.
CodeReader = Callable[[slice], Array]


def counter_for(block: Block, instances: Instances, batch: Array, layout: Layout, keys: Array) -> Counter:
    """Returns what counts those of a block's instances that are at the nodes of `batch`.

    `keys` has the key of each of those nodes, from which a forest's node draws its features.
    """
    placed = instances._replace(node=positions_in(batch, instances.node))
    if placed.node.min(initial=0) < 0:
        placed = placed.where(placed.node >= 0)
    if layout.features_per_node is None:
        return Counter(block, placed, len(batch), layout)
    return DrawnCounter(
        block, placed, layout, draw_features(keys, len(layout.widths), layout.features_per_node)
    )


class Counter:
    """Counts every feature at every node. An instance's `node` is its position among so many `nodes`."""

    def __init__(self, block: Block, instances: Instances, nodes: int, layout: Layout) -> None:
        self._codes, self._widths, self._nodes = block.codes, layout.widths, nodes
        self._rows, self._position = instances.row, instances.node
        self._addends = layout.objective.addends(block, instances)

    def count(self, features: Array) -> Iterator[Histogram]:
        """Yields the histograms of these features, a few features at a time, in ascending order.

        The features must be of one kind and about one width, as `Layout.alike_features` gives them.
        """
        bits, instances = _bits_for(self._widths[features]), len(self._rows)
        if self._suits_tables(bits):
            threads = free_cores() if instances * len(features) >= _WORTH_THREADS else 1
            together = min(_MOST_TABLE_SUMS // self._table_sums(bits), math.ceil(len(features) / threads))
            pieces = [features[some] for some in row_ranges(len(features), max(1, together))]
            for wave in row_ranges(len(pieces), threads):
                yield from on_all_cores(partial(self._count_many, bits=bits), pieces[wave])
        else:
            for some in row_ranges(len(features), max(1, _CODES_AT_ONCE // max(1, instances))):
                yield self._count_few(features[some], bits)

    def _suits_tables(self, bits: int) -> bool:
        instances = len(self._rows)
        return instances >= _MANY_INSTANCES and suits_a_table(self._nodes, bits, instances, self._addends)

    def _table_sums(self, bits: int) -> int:
        """Returns how many sums the full table of one feature holds."""
        return len(self._addends.amounts) * self._addends.lines * self._nodes << bits

    def _segments(self, features: Array) -> Array:
        return (features[:, None] * self._nodes + np.arange(self._nodes)).reshape(-1)

    def _count_many(self, features: Array, bits: int) -> Histogram:
        def read(column: Array, chunk: slice) -> Array:
            return column.take(self._rows[chunk], mode="wrap")

        sums = self._fill_tables([partial(read, self._codes[each]) for each in features.tolist()], bits)
        return filled_cells(sums, self._segments(features), bits, self._addends)

    def _fill_tables(self, readers: Sequence[CodeReader], bits: int) -> Array:
        """Returns the sums, with a column for each reader, node and code, in that order.

        It counts a chunk of the instances at a time, which stays in the cache while each reader has its turn.
        """
        addends, cells = self._addends, self._nodes << bits
        tables = FullTables(addends.amounts, addends.lines * len(readers) * cells)
        for chunk in row_ranges(len(self._rows), _CHUNK):
            own, first = addends.select(itemgetter(chunk)), self._position[chunk] << bits
            if own.line is not None:
                first += own.line * (len(readers) * cells)
            buckets, amounts = np.empty_like(first), tables.paired(own.amounts)
            for at, read in enumerate(readers):
                np.add(first, read(chunk), out=buckets)
                tables.add(at * cells, buckets, amounts)
        return addends.stack(each.reshape(addends.lines, -1) for each in tables.sums())

    def _count_few(self, features: Array, bits: int) -> Histogram:
        """Counts several features by the same NumPy calls, whose fixed cost would otherwise dominate."""
        segments = self._segments(features)
        segment = np.arange(len(features))[:, None] * self._nodes + self._position
        buckets = first_buckets(segment, len(segments), bits, self._addends)
        for own, feature in zip(buckets, features.tolist(), strict=True):
            own += self._codes[feature].take(self._rows, mode="wrap")
        return count_buckets(buckets, segments, bits, self._addends)


class DrawnCounter(Counter):
    """Counts each feature only at the nodes that drew it, as marked by `drawn` (features, nodes).

    Where the nodes are large, every node's first feature is counted in one sweep, then every node's second,
    and so on. Where they are small, the instances are sorted by node, and gathered for each feature.
    """

    def __init__(self, block: Block, instances: Instances, layout: Layout, drawn: Array) -> None:
        super().__init__(block, instances, drawn.shape[1], layout)
        self._drawn, self._widest_bits = drawn, _bits_for(layout.widths)
        draws = drawn.sum(axis=0)
        fits = self._table_sums(self._widest_bits) * draws.max() <= _MOST_DRAWN_SUMS
        self._sweeps = fits and draws.min() == draws.max() and self._suits_tables(self._widest_bits)

    def count(self, features: Array) -> Iterator[Histogram]:
        """Yields the histograms of these features at the nodes that drew them, in ascending order."""
        bits, drawn = _bits_for(self._widths[features]), self._drawn[features]
        if self._sweeps:
            at, positions = np.nonzero(drawn)
            sweep = (self._drawn.cumsum(axis=0) - 1)[features[at], positions]
            sums = self._swept[:, :, : 1 << bits].take(sweep * self._nodes + positions, axis=1)
            segments = features[at] * self._nodes + positions
            yield filled_cells(sums.reshape(len(sums), -1), segments, bits, self._addends)
            return
        drawn &= self._sizes > 0
        together = max(1, _CODES_AT_ONCE * len(features) // max(1, int(drawn.sum(axis=0) @ self._sizes)))
        for some in row_ranges(len(features), together):
            at, positions = np.nonzero(drawn[some])
            yield self._count_pairs(features[some][at], positions, bits)

    @cached_property
    def _swept(self) -> Array:
        """The sums of all the sweeps, with shape (sums, sweeps × nodes, codes)."""
        features = np.nonzero(self._drawn.T)[1].reshape(self._nodes, -1).T
        every_code = self._codes.reshape(-1)

        def read(column_starts: Array, chunk: slice) -> Array:
            index = column_starts.take(self._position[chunk], mode="wrap")
            index += self._rows[chunk]
            return every_code.take(index, mode="wrap")

        readers = [partial(read, each * self._codes.shape[1]) for each in features]
        sums = self._fill_tables(readers, self._widest_bits)
        return sums.reshape(len(sums), features.size, -1)

    @cached_property
    def _sizes(self) -> Array:
        return np.bincount(self._position, minlength=self._nodes)

    @cached_property
    def _by_node(self) -> tuple[Array, Addends]:
        """The instances' rows and addends, in the order of their nodes."""
        order = np.argsort(self._position.astype(np.min_scalar_type(self._nodes)), kind="stable")
        in_order = partial(np.take, indices=order, mode="wrap")
        return in_order(self._rows), self._addends.select(in_order)

    def _count_pairs(self, features: Array, positions: Array, bits: int) -> Histogram:
        """Counts `features[i]` at the node `positions[i]`, for every i."""
        sizes, (all_rows, all_addends) = self._sizes[positions], self._by_node
        gather = _gatherer(starts_of(self._sizes)[positions], sizes)
        rows, addends = gather(all_rows), all_addends.select(gather)
        buckets = first_buckets(np.repeat(np.arange(len(sizes)), sizes), len(sizes), bits, addends)
        bounds = np.append(starts_of(sizes), len(rows))
        for start, length in zip(*runs(features), strict=True):
            own = slice(bounds[start], bounds[start + length])
            buckets[own] += self._codes[features[start]].take(rows[own], mode="wrap")
        return count_buckets(buckets[None], features * self._nodes + positions, bits, addends)


def _bits_for(widths: Array) -> int:
    """Returns how many bits hold any code of features with these widths."""
    return int(widths.max() - 1).bit_length()


def _gatherer(starts: Array, sizes: Array) -> Callable[[Array], Array]:
    """Returns a function that joins these stretches of an array."""
    if sizes.sum() <= _LONG_STRETCH * len(sizes):
        return partial(np.take, indices=ranges(starts, sizes), mode="wrap")
    stretches = [
        slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
    ]
    return lambda array: np.concatenate([array[each] for each in stretches])
