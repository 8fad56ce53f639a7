"""Gives a regression tree that was grown on compressed labels its answers in the labels' own size."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import Nodes
from sparktree.data.block import Block
from sparktree.learn.count.arrivals import at_root
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.node_counts import NodeCounts, count_visits
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.learn.labels import LabelScale
from sparktree.learn.objective import LabelMoments, Objective
from sparktree.learn.table import EncodedTable


def undamped_means(nodes: Nodes, table: EncodedTable, layout: Layout, criterion: str) -> tuple[Array, Array]:
    """Returns each node's true mean label and its credible mean, from one pass. Both have shape (nodes, 1).

    In the credible mean, labels beyond the fences count in full if many agree, and a lone one hardly at all.
    """
    assert isinstance(layout.objective, LabelMoments)
    body, (low, high) = layout.objective.scale.body, table.profile.totals.label_range
    assert body is not None
    lowest, highest = body.fences(criterion)
    fences = max(low, lowest), min(high, highest)
    # Each kind of label has its own scale, since the outliers may dwarf the others.
    ordinary, outlying = (
        replace(layout.objective, scale=LabelScale.of(ends, centred=False), precise=True)
        for ends in (fences, (low, high))
    )
    counted = table.add_up(partial(_count_apart, nodes, fences, ordinary, outlying))
    within, beyond = (
        NodeCounts.of(KeyedSums(counted.keys, stats), len(nodes)).arrived(nodes)
        for stats in np.split(counted.stats, 2)
    )

    unit, weight = outlying.scale.unit, within[0] + beyond[0]
    inner_mean, outer_mean = ordinary.scale.restore(ordinary.means(within)[0]), outlying.means(beyond)[0]
    gap = outer_mean - inner_mean / unit
    excess = beyond[0] * gap / weight
    # James and Stein's rule: the mean excess keeps the part of its square that is not its own variance.
    spread = (outlying.squared_error(beyond) + beyond[0] * gap**2) / weight - excess**2
    variance = spread / np.maximum(nodes.rows - 1, 1)
    credibility = 1 - np.divide(variance, excess**2, out=np.ones_like(excess), where=excess**2 > 0)
    credibility[(credibility < 1e-9) | (outlying.rows(beyond) <= 1)] = 0
    # A label just past a fence should not drop out at once, so it fades with its distance.
    to_fence = (np.where(gap > 0, fences[1], fences[0]) - inner_mean) / unit
    credibility = np.maximum(
        credibility, np.divide(to_fence, gap, out=np.zeros_like(gap), where=gap != 0) ** 2
    )
    true, credible = (
        np.where(within[0] > 0, inner_mean + excess * share * unit, outer_mean * unit)
        for share in (1, credibility)
    )
    return true[:, None], credible[:, None]


def _count_apart(
    nodes: Nodes, fences: tuple[float, float], ordinary: Objective, outlying: Objective, block: Block
) -> KeyedSums:
    """Counts the visits of the rows within the fences and of the rows beyond them, apart.

    The first half of the result's lines is for the rows within, and the second half for the others.
    """
    is_within = (block.labels >= fences[0]) & (block.labels <= fences[1])
    within, beyond = (
        count_visits(nodes, block, at_root(block).where(rows), objective)
        for rows, objective in ((is_within, ordinary), (~is_within, outlying))
    )
    return RunningSum(
        [
            within._replace(stats=np.vstack([within.stats, np.zeros_like(within.stats)])),
            beyond._replace(stats=np.vstack([np.zeros_like(beyond.stats), beyond.stats])),
        ]
    ).result()
