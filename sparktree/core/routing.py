"""Rows on their way down a tree, and how a row with an unknown value is shared among branches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, pack, round_to
from sparktree.core.nodes import Nodes

#: These stand in place of a child. The row ends at this node, or it goes down every branch.
STAY, BLEND = -1, -2

_BLENDED_AT_ONCE = 1_000_000


def join_weights(weights: Sequence[Array | None], rows: Sequence[Array]) -> Array | None:
    """Returns the weights of several parts end to end. None stands for a 1 for each of a part's rows."""
    if all(each is None for each in weights):
        return None
    return np.concatenate(
        [np.ones(len(own)) if each is None else each for each, own in zip(weights, rows, strict=True)]
    )


class Instances(NamedTuple):
    """Rows at nodes. Each of the arrays has one element per instance.

    A row has several instances if it is in several trees, or if a split has shared it among its branches.
    """

    row: Array
    node: Array
    #: How many rows each instance stands for. None stands for all 1.
    weight: Array | None = None

    @classmethod
    def at_root(cls, rows: int, weight: Array | None = None) -> Instances:
        """Returns one instance for each of so many rows, at node 0."""
        return cls(np.arange(rows), np.zeros(rows, np.int64), weight)

    @classmethod
    def at_each(cls, nodes: Array, rows: int) -> Instances:
        """Returns an instance of every row at each of the nodes. They reshape to (nodes, rows)."""
        return cls(np.tile(np.arange(rows), len(nodes)), np.repeat(nodes, rows))

    @classmethod
    def join(cls, parts: Sequence[Instances]) -> Instances:
        """Returns the instances of all the parts, end to end."""
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls.at_root(0)
        rows, nodes, weights = zip(*parts, strict=True)
        return cls(np.concatenate(rows), np.concatenate(nodes), join_weights(weights, rows))

    def weights(self) -> Array:
        """Returns `weight` as an array, even where it is None."""
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def take(self, index: Array | slice) -> Instances:
        """Returns the instances at these positions."""
        gather = itemgetter(index) if isinstance(index, slice) else methodcaller("take", index)
        return Instances(
            gather(self.row), gather(self.node), None if self.weight is None else gather(self.weight)
        )

    def where(self, mask: Array) -> Instances:
        """Returns the instances that the mask marks."""
        return self if mask.all() else self.take(np.flatnonzero(mask))


class Visit(NamedTuple):
    """What the splits say to some instances."""

    instances: Instances
    #: The node that each goes to, or STAY or BLEND.
    child: Array
    #: Each one's code for the feature that its node splits on.
    code: Array


def descend(nodes: Nodes, visit: Visit, step: float = 0.0) -> Iterator[Instances]:
    """Yields the instances one level down, in pieces of bounded size.

    The parts of a blended row are rounded to multiples of `step`, if it is given, so that their sums are
    exact.
    """
    instances, child, _ = visit
    ready = [instances._replace(node=child).where(child >= 0)]
    unknown = instances.where(child == BLEND)
    for piece in pack(nodes.child_count[unknown.node], _BLENDED_AT_ONCE):
        yield Instances.join([*ready, _blend(nodes, unknown.take(piece), step)])
        ready = []
    yield from ready


def _blend(nodes: Nodes, instances: Instances, step: float) -> Instances:
    """Shares each instance among its node's children, in proportion to their training weights."""
    fan_out = nodes.child_count[instances.node]
    children = nodes.children(instances.node)
    weight = np.repeat(instances.weights() / nodes.weight[instances.node], fan_out) * nodes.weight[children]
    blended = Instances(
        np.repeat(instances.row, fan_out), children, round_to(weight, step) if step else weight
    )
    return blended.where(blended.weights() > 0)
