"""Sends rows down a tree. Training and scoring share this, so they cannot disagree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, pack, round_to
from sparktree.core.nodes import GROUPS, IS_MISSING, LEAF, MISSING, UNSEEN, Nodes, pair

#: In place of a child: the row ends at this node, or goes down every branch.
STAY, BLEND = -1, -2

_BLENDED_AT_ONCE = 1_000_000


def join_weights(weights: Sequence[Array | None], rows: Sequence[Array]) -> Array | None:
    """The weights of several parts end to end, where None stands for a 1 for each of the part's rows."""
    if all(each is None for each in weights):
        return None
    return np.concatenate(
        [np.ones(len(own)) if each is None else each for each, own in zip(weights, rows, strict=True)]
    )


class Instances(NamedTuple):
    """(row, node, weight) triples. A row with missing values can have several."""

    row: Array
    node: Array
    #: None while every weight is 1.
    weight: Array | None = None

    @classmethod
    def at_root(cls, rows: int, weight: Array | None = None) -> Instances:
        return cls(np.arange(rows), np.zeros(rows, np.int64), weight)

    @classmethod
    def join(cls, parts: Sequence[Instances]) -> Instances:
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls.at_root(0)
        rows, nodes, weights = zip(*parts, strict=True)
        return cls(np.concatenate(rows), np.concatenate(nodes), join_weights(weights, rows))

    def weights(self) -> Array:
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def take(self, index: Array | slice) -> Instances:
        return Instances(
            self.row[index], self.node[index], None if self.weight is None else self.weight[index]
        )

    def where(self, mask: Array) -> Instances:
        return self if mask.all() else self.take(np.flatnonzero(mask))


class Visit(NamedTuple):
    """Instances at their nodes, each with the child that it goes to (or STAY or BLEND) and its code."""

    instances: Instances
    child: Array
    code: Array


def apply_splits(nodes: Nodes, codes: Array, instances: Instances) -> Visit:
    """Puts each entry to its node's test. `codes` has one row per feature."""
    node = instances.node
    code = codes.reshape(-1).take(nodes.feature.take(node) * codes.shape[1] + instances.row)
    child = nodes.first_child.take(node) + (code > nodes.cut.take(node))
    kind = nodes.kind.take(node)
    if len(grouped := np.flatnonzero(kind == GROUPS)):
        tests = node[grouped]
        keys = pair(nodes.table[tests], code[grouped])
        found = np.searchsorted(nodes.table_keys[:-1], keys)
        branch = nodes.first_child[tests] + nodes.table_branches[found]
        child[grouped] = np.where(nodes.table_keys[found] == keys, branch, STAY)
    unknown = np.flatnonzero((code == MISSING) | (code == UNSEEN))
    child[unknown[kind[unknown] != IS_MISSING]] = BLEND
    unplaced = np.flatnonzero(child < 0)
    guided = unplaced[nodes.default[node[unplaced]] > 0]
    child[guided] = nodes.first_child[node[guided]] + nodes.default[node[guided]] - 1
    return Visit(instances, child, code)


def descend(nodes: Nodes, visit: Visit, step: float = 0.0) -> Iterator[Instances]:
    """The instances one level down, in pieces of bounded size. Shared weights are rounded to `step`."""
    instances, child, _ = visit
    ready = [instances._replace(node=child).where(child >= 0)]
    unknown = instances.where(child == BLEND)
    for piece in pack(nodes.child_count[unknown.node], _BLENDED_AT_ONCE):
        yield Instances.join([*ready, _blend(nodes, unknown.take(piece), step)])
        ready = []
    yield from ready


def _blend(nodes: Nodes, instances: Instances, step: float) -> Instances:
    fan_out = nodes.child_count[instances.node]
    children = nodes.children(instances.node)
    weight = np.repeat(instances.weights() / nodes.weight[instances.node], fan_out) * nodes.weight[children]
    blended = Instances(
        np.repeat(instances.row, fan_out), children, round_to(weight, step) if step else weight
    )
    return blended.where(blended.weights() > 0)


def depth_first(pending: list[Iterator[Instances]]) -> Iterator[Instances]:
    """Draws from the last of `pending`, which the caller adds to. Deep trees rule out recursion."""
    while pending:
        if (arrived := next(pending[-1], None)) is None:
            pending.pop()
        else:
            yield arrived


def walk(nodes: Nodes, codes: Array, instances: Instances, step: float = 0.0) -> Iterator[Visit]:
    """Every visit that the instances pay on their way down, leaves included."""
    pending = [iter([instances])]
    for arrived in depth_first(pending):
        at_leaf = nodes.kind.take(arrived.node) == LEAF
        if ended := np.count_nonzero(at_leaf):
            yield Visit(arrived.where(at_leaf), np.full(ended, STAY), np.full(ended, MISSING))
        if ended < len(at_leaf):
            visit = apply_splits(nodes, codes, arrived.where(~at_leaf))
            yield visit
            pending.append(descend(nodes, visit, step))
