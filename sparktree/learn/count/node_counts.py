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

# A key is event × nodes + node. The events are: an instance arrives at the node, is blended by the node's
# split, or finds no branch there for its code. The last has a number for each code, from `_FIRST_STRAY` up.
_DIRECT, _BLENDED, _FIRST_STRAY = range(3)


def count_visits(nodes: Nodes, block: Block, instances: Instances, objective: Objective) -> KeyedSums:
    """Sends instances down a tree, and adds up their statistics for each event at each node.

    The results for several blocks can be added, and `NodeCounts.of` reads their total. Below the objective's
    statistics there is one more line, which counts the instances.
    """
    # Most instances go straight to a leaf. They are counted only where they stop, and the sums are passed up.
    router, size = Router.for_codes(nodes, block.codes), len(nodes)
    stopped = instances._replace(node=router.slide(block.codes, instances))
    at_stops = _sum_by_key(block, stopped, stopped.node, objective)
    sums = np.zeros((size, len(at_stops.stats)))
    sums[at_stops.keys] = at_stops.stats.T
    starts = np.flatnonzero(np.bincount(instances.node, minlength=size))
    for splits in reversed(nodes.split_levels(starts)):
        sums[splits] += nodes.sum_children(splits, sums)
    reached = np.flatnonzero(sums[:, -1])
    total = RunningSum([KeyedSums(reached, np.ascontiguousarray(sums[reached].T))])

    # The others stopped at a split that blends them or has no branch for them. They go on a level at a time.
    stuck = stopped.where(nodes.kind.take(stopped.node) != LEAF)
    for visitors, child, code in router.walk(block.codes, stuck, objective.step):
        if nodes.kind[visitors.node[0]] != LEAF:
            event = np.where(child == STAY, code.astype(np.int64) + _FIRST_STRAY, _BLENDED)
            keys = np.where(child > STAY, child, event * size + visitors.node)
            total.add(_sum_by_key(block, visitors, keys, objective))
    return total.result()


def _sum_by_key(block: Block, instances: Instances, keys: Array, objective: Objective) -> KeyedSums:
    """Returns the statistics and the number of the instances that have each key."""
    if keys.max(initial=0) < 4 * len(keys) + 10_000:  # A table of all the keys is then quicker than sorting.
        is_seen = np.bincount(keys) > 0
        seen, cell = np.flatnonzero(is_seen), (np.cumsum(is_seen) - 1)[keys]
    else:
        seen, cell = np.unique(keys, return_inverse=True)
    stats = objective.addends(block, instances).cell_stats(cell, len(seen))
    return KeyedSums(seen, np.vstack([stats, np.bincount(cell, minlength=len(seen))]))


class NodeCounts(NamedTuple):
    """Statistics with a column for each node, or for each stray category. The last line counts instances."""

    #: Rows that came to the node by a known value, or started there.
    direct: Array
    #: Rows that the node's split sent down every branch.
    blended: Array
    #: Rows whose category has no branch at a node.
    stray_nodes: Array
    stray_codes: Array
    strays: Array

    @classmethod
    def of(cls, visits: KeyedSums, size: int) -> "NodeCounts":
        """Reads the total of `count_visits` over all the blocks, for a tree of `size` nodes."""
        event, node = np.divmod(visits.keys, size)
        direct, blended = np.zeros((2, len(visits.stats), size))
        direct[:, node[event == _DIRECT]] = visits.stats[:, event == _DIRECT]
        blended[:, node[event == _BLENDED]] = visits.stats[:, event == _BLENDED]
        stray = event >= _FIRST_STRAY
        return cls(direct, blended, node[stray], event[stray] - _FIRST_STRAY, visits.stats[:, stray])

    def arrived(self, nodes: Nodes) -> Array:
        """Returns the statistics of all that reaches each node, with shape (sums, nodes)."""
        parents = nodes.parents()
        shares = np.where(parents < 0, 0, nodes.weight / nodes.weight[parents])
        return self.direct[:-1] + self.blended[:-1, parents] * shares

    def sizes(self, nodes: Nodes) -> Array:
        """Returns how many rows reach each node, whole or in part."""
        parents = nodes.parents()
        return (self.direct[-1] + np.where(parents < 0, 0, self.blended[-1, parents])).astype(np.int64)
