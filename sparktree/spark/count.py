"""The counting passes: each task adds up its own rows, and a DataFrame aggregation merges the sums."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.nodes import Nodes
from sparktree.data.block import Block
from sparktree.data.pieces import Keyed
from sparktree.learn.count.arrivals import arrivals
from sparktree.learn.count.counters import counter_for
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.sums import RunningSum
from sparktree.spark.blocks import merge_histograms
from sparktree.spark.passes import Partitions

#: Histograms are merged in pieces of about this size, so that many executors share the merging.
_PIECE_BYTES = 2 * 2**20


def count_nodes(
    blocks: Partitions, nodes: Nodes, batch: Array, sizes: Array, layout: Layout
) -> Iterator[Histogram]:
    """Yields the histograms of a batch of nodes, which hold at most `sizes` rows each.

    That takes one pass, or several over different features if a single node's counts pass the budget.
    """
    feature_bytes = layout.feature_bytes(sizes)
    pieces = [
        features[part]
        for features in layout.alike_features(len(batch))
        for part in pack(feature_bytes[features], min(_PIECE_BYTES, layout.budget))
    ]
    piece_bytes = np.array([feature_bytes[piece].sum() for piece in pieces])
    for part in pack(piece_bytes, layout.budget):
        task = partial(_count_partition, nodes, batch, pieces[part], layout)
        merged = blocks.reduce(
            f"Level {nodes.depth[batch[0]]}", task, merge_histograms, piece_bytes[part].sum()
        )
        yield from (merged.pop(key) for key in sorted(merged))


def _count_partition(
    nodes: Nodes, batch: Array, pieces: list[Array], layout: Layout, blocks: Iterator[Block]
) -> Keyed:
    totals: dict[int, RunningSum] = defaultdict(RunningSum)
    for block in blocks:
        for instances in arrivals(nodes, block, batch, layout):
            counter = counter_for(block, instances, batch, layout, nodes.key[batch])
            for key, features in enumerate(pieces):
                if counted := list(counter.count(features)):
                    totals[key].add(Histogram.join(counted))
    return ((key, total.result()) for key, total in totals.items())
