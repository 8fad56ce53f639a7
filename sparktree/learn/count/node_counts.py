"""What happens to rows in a given tree: the statistics behind validation, raising and sizing tasks."""

from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.nodes import LEAF, Nodes
from sparktree.core.router import Router
from sparktree.core.routing import STAY, Instances
from sparktree.data.block import Block
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.learn.objective import Objective

# A key is event × nodes + node. Instances come by a known value, are blended, or find no branch for a code.
_DIRECT, _BLENDED, _FIRST_STRAY = range(3)


def count_visits(nodes: Nodes, block: Block, instances: Instances, objective: Objective) -> KeyedSums:
    """A tally in the form that can be merged. Its last statistic is the number of instances."""

    def count(visitors: Instances, events: Array) -> KeyedSums:
        if events.max(initial=0) < 4 * len(events) + 10_000:
            filled = np.bincount(events) > 0
            seen, cell = np.flatnonzero(filled), (np.cumsum(filled) - 1)[events]
        else:
            seen, cell = np.unique(events, return_inverse=True)
        stats = objective.addends(block, visitors).cell_stats(cell, len(seen))
        return KeyedSums(seen, np.vstack([stats, np.bincount(cell, minlength=len(seen))]))

    # Most instances go straight to a leaf. They are counted there, and the sums are passed up.
    router = Router.for_codes(nodes, block.codes)
    stopped = instances._replace(node=router.slide(block.codes, instances))
    size, at_stops = len(nodes), count(stopped, stopped.node)
    sums = np.zeros((size, len(at_stops.stats)))
    sums[at_stops.keys] = at_stops.stats.T
    for tests in reversed(nodes.split_levels(np.flatnonzero(np.bincount(instances.node, minlength=size)))):
        sums[tests] += nodes.sum_children(tests, sums)
    reached = np.flatnonzero(sums[:, -1])
    total = RunningSum([KeyedSums(reached, np.ascontiguousarray(sums[reached].T))])

    stuck = stopped.where(nodes.kind.take(stopped.node) != LEAF)
    for visitors, child, code in router.walk(block.codes, stuck, objective.step):
        if nodes.kind[visitors.node[0]] != LEAF:
            event = np.where(child == STAY, code.astype(np.int64) + _FIRST_STRAY, _BLENDED)
            total.add(count(visitors, np.where(child > STAY, child, event * size + visitors.node)))
    return total.result()


class NodeCounts(NamedTuple):
    """Statistics with one column per node, or per stray. The last row counts instances."""

    #: Rows that came to the node by a known value, or started there.
    direct: Array
    #: Rows that the node's test sent down every branch.
    blended: Array
    #: Rows whose category has no branch at a node.
    stray_nodes: Array
    stray_codes: Array
    strays: Array

    @classmethod
    def of(cls, visits: KeyedSums, size: int) -> "NodeCounts":
        event, node = np.divmod(visits.keys, size)
        direct, blended = np.zeros((2, len(visits.stats), size))
        direct[:, node[event == _DIRECT]] = visits.stats[:, event == _DIRECT]
        blended[:, node[event == _BLENDED]] = visits.stats[:, event == _BLENDED]
        stray = event >= _FIRST_STRAY
        return cls(direct, blended, node[stray], event[stray] - _FIRST_STRAY, visits.stats[:, stray])

    def arrived(self, nodes: Nodes) -> Array:
        """The statistics of all that reaches each node."""
        parents = nodes.parents()
        shares = np.where(parents < 0, 0, nodes.weight / nodes.weight[parents])
        return self.direct[:-1] + self.blended[:-1, parents] * shares

    def sizes(self, nodes: Nodes) -> Array:
        """How many rows reach each node, whole or in part."""
        parents = nodes.parents()
        return (self.direct[-1] + np.where(parents < 0, 0, self.blended[-1, parents])).astype(np.int64)
