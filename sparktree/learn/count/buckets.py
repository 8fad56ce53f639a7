"""Adds instances into the buckets of a histogram, and keeps the buckets that were filled.

A segment is one (feature, node) pair, and a bucket is `segment << bits | code`. Where the instances are many
for the buckets, they are added into a full table. Where they are few, they are sorted by bucket.
"""

from functools import partial

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import pair
from sparktree.learn.count.sums import KeyedSums
from sparktree.learn.objective import Addends

#: Up to this many buckets per instance, a full table is quicker than sorting.
_SPARSITY = 6


def suits_a_table(segments: int, bits: int, instances: int, addends: Addends) -> bool:
    """Tells whether so many instances, over all the segments, are best added into a full table."""
    return (segments * addends.lines << bits) <= _SPARSITY * instances


def first_buckets(segment: Array, segments: int, bits: int, addends: Addends) -> Array:
    """Turns each instance's segment into its bucket for code 0, in place.

    A full table holds all the buckets once for each class, one class after the other.
    """
    if addends.line is not None and suits_a_table(segments, bits, segment.size, addends):
        segment += addends.line * segments
    segment <<= bits
    return segment


def count_buckets(buckets: Array, segments: Array, bits: int, addends: Addends) -> KeyedSums:
    """Returns the histogram of instances whose buckets are `first_buckets` plus their codes.

    `buckets` has a column for each instance, and a row for each feature that all of them are counted in.
    `segments` has the number that each segment goes by in the histogram's keys.
    """
    if suits_a_table(len(segments), bits, buckets.size, addends):
        return filled_cells(addends.add_up(buckets, len(segments) << bits), segments, bits, addends)
    cells, stats = _count_by_sorting(buckets, len(segments) << bits, addends)
    return KeyedSums(_keys(cells, segments, bits), stats)


def filled_cells(table: Array, segments: Array, bits: int, addends: Addends) -> KeyedSums:
    """Returns the histogram in a full table of sums, which has a column for each bucket."""
    cells = np.flatnonzero(table[0] != 0 if addends.lines == 1 else table[: addends.lines].any(axis=0))
    return KeyedSums(_keys(cells, segments, bits), addends.statistics(table.take(cells, axis=1, mode="wrap")))


def _keys(cells: Array, segments: Array, bits: int) -> Array:
    # Each segment's keys lie at a fixed distance from its buckets.
    distances = pair(segments, 0) - (np.arange(len(segments)) << bits)
    return cells + distances.take(cells >> bits, mode="wrap")


def _count_by_sorting(buckets: Array, size: int, addends: Addends) -> tuple[Array, Array]:
    """Returns the filled buckets in ascending order, out of `size` in all, and their statistics.

    Sorting plain numbers is several times as quick as `argsort`. So each instance's bucket is shifted up, and
    the freed bits carry what is needed after the sort. If an instance only adds 1 to its class, they carry
    the class. Otherwise they carry the instance's position, by which its amounts are then looked up.
    """
    only_class = addends.line if addends.amounts[0] is None and len(addends.amounts) == 1 else None
    carried = np.arange(buckets.shape[1]) if only_class is None else only_class
    bits = (buckets.shape[1] if only_class is None else addends.lines).bit_length()
    buckets <<= bits
    buckets |= carried
    packed: Array = buckets.reshape(-1).astype(np.int32 if size << bits < 2**31 else np.int64, copy=False)
    packed.sort()

    cells, carried = packed >> bits, (packed & ((1 << bits) - 1)).astype(np.int64, copy=False)
    if only_class is None:
        addends = addends.select(partial(np.take, indices=carried))
    else:
        addends = addends._replace(line=carried)
    starts, lengths = runs(cells)
    stats = addends.cell_stats(np.arange(len(starts)).repeat(lengths), len(starts))
    return cells.take(starts).astype(np.int64), stats
