"""The counting passes: each task adds up its own rows, and a DataFrame aggregation merges the sums."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from pyspark.sql import DataFrame

from sparktree.core.arrays import Array, pack
from sparktree.core.block import Block, Layout
from sparktree.core.counts import Counter, Counts, Total
from sparktree.core.nodes import Nodes
from sparktree.core.rows import arrivals
from sparktree.core.tally import count_visits
from sparktree.core.target import Target
from sparktree.spark.blocks import Blocks
from sparktree.spark.parcels import Keyed, merge_parcels

#: Counts are merged in pieces of about this size, so that many executors share the merging.
_PIECE_BYTES = 2 * 2**20


def count_nodes(blocks: Blocks, nodes: Nodes, batch: Array, sizes: Array, layout: Layout) -> Iterator[Counts]:
    """One pass, or several over different features if a single node's counts pass the budget."""
    feature_bytes = layout.feature_bytes(sizes)
    pieces = [
        features[part]
        for features in layout.alike_features()
        for part in pack(feature_bytes[features], min(_PIECE_BYTES, layout.budget))
    ]
    for part in pack(np.array([feature_bytes[piece].sum() for piece in pieces]), layout.budget):
        merged = merge_counts(blocks.map(partial(_count_partition, nodes, batch, pieces[part], layout)))
        yield from (merged.pop(key) for key in sorted(merged))


def _count_partition(
    nodes: Nodes, batch: Array, pieces: list[Array], layout: Layout, blocks: Iterator[Block]
) -> Keyed:
    totals: dict[int, Total] = defaultdict(Total)
    for block in blocks:
        for entries in arrivals(nodes, block, batch, layout.target):
            counter = Counter(block, entries, batch, layout)
            for key, features in enumerate(pieces):
                totals[key].add(Counts.join(list(counter.count(features))))
    return ((key, total.result()) for key, total in totals.items())


def count_all_visits(blocks: Blocks, nodes: Nodes, target: Target) -> Counts:
    def task(own: Iterator[Block]) -> Keyed:
        return summed(count_visits(nodes, block, block.entries(target), target) for block in own)

    return merge_counts(blocks.map(task))[0]


def summed(parts: Iterator[Counts]) -> Keyed:
    """A task's one parcel of counts, or none if it had no rows."""
    total = Total(parts)
    return [(0, total.result())] if total else []


def merge_counts(parcels: DataFrame) -> dict[int, Counts]:
    return merge_parcels(parcels, lambda _, parts: Total(parts).result())
