"""Sends many rows down a tree quickly, by the same few array lookups at every kind of node."""

from collections.abc import Iterator

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.nodes import CUT, GROUPS, LEAF, UNSEEN, Nodes
from sparktree.core.routing import STAY, Instances, apply_splits, depth_first, descend

#: Added to a child's number, this marks a row that only `apply_splits` can place.
_UNPLACED = -(2**30)
_MOST_LOOKUPS = 16_000_000
#: Arrays of this length stay in the processor's cache.
_CHUNK = 16_384
_FEW = 16


class Router:
    """A row's next node is first child + (code > cut) + lookup[table + code]. A leaf leads to itself."""

    def __init__(self, nodes: Nodes, widths: Array, only: Array | None = None) -> None:
        """`widths` exceeds each feature's codes, UNSEEN aside. With `only`, other nodes act as leaves."""
        self._nodes = nodes
        kind = nodes.kind
        if only is not None:
            kind = np.full(len(nodes), LEAF)
            kind[only] = nodes.kind[only]
        is_leaf, is_grouped = kind == LEAF, kind == GROUPS
        self._first = np.where(is_leaf, np.arange(len(nodes)), nodes.first_child)
        self._cut = np.where(is_leaf | is_grouped, UNSEEN, nodes.cut).astype(np.int32)

        # Cuts share three tables, which differ in what becomes of a missing value.
        widest = int(widths.max(initial=1))
        for_cuts = np.zeros((3, widest), np.int32)
        for_cuts[:, 0] = _UNPLACED, 0, 1
        self._table = np.where(kind == CUT, nodes.default, 1) * widest

        grouped = np.flatnonzero(is_grouped)
        tabled = grouped[np.cumsum(widths[nodes.feature[grouped]]) <= _MOST_LOOKUPS]
        starts, for_groups = _group_tables(nodes, tabled, widths[nodes.feature[tabled]])
        # An index past the end reads the last item. So it is for UNSEEN, and for the tests with no table.
        self._lookup = np.concatenate([for_cuts.ravel(), for_groups, np.array([_UNPLACED], np.int32)])
        self._table[grouped] = len(self._lookup)
        self._table[tabled] = for_cuts.size + starts

    @classmethod
    def for_codes(cls, nodes: Nodes, codes: Array) -> "Router":
        known = codes if codes.itemsize < 4 else np.where(codes == UNSEEN, 0, codes)
        return cls(nodes, known.max(axis=1, initial=0).astype(np.int64) + 1)

    def step(self, codes: Array, instances: Instances) -> Array:
        """Each instance's next node. One that is at a leaf, or needs `apply_splits`, stays where it is."""
        following = np.empty(len(instances.row), np.int64)
        for start in range(0, len(following), _CHUNK):
            part = slice(start, start + _CHUNK)
            following[part] = self._step(codes, instances.row[part], instances.node[part])
        return following

    def slide(self, codes: Array, instances: Instances) -> Array:
        """The node at which `step` takes each instance no further."""
        if len(instances.row) <= _FEW:
            return self._slide_one_by_one(codes, instances)
        stops = np.empty(len(instances.row), np.int64)
        for start in range(0, len(stops), _CHUNK):
            at = np.arange(start, min(start + _CHUNK, len(stops)))
            row, node = instances.row[at], instances.node[at]
            while len(at):
                following = self._step(codes, row, node)
                moved, node = following != node, following
                if 3 * np.count_nonzero(moved) <= 2 * len(at):  # Dropping a few costs more than it saves.
                    stops[at] = node
                    moving = np.flatnonzero(moved)
                    at, row, node = at.take(moving), row.take(moving), node.take(moving)
        return stops

    def ends(self, codes: Array, instances: Instances, step: float = 0.0) -> Iterator[Instances]:
        """Where the instances end, in pieces: at leaves, or at a test with no branch for their category."""
        pending = [iter([instances])]
        for arrived in depth_first(pending):
            arrived = arrived._replace(node=self.slide(codes, arrived))
            at_leaf = self._nodes.kind.take(arrived.node) == LEAF
            if at_leaf.any():
                yield arrived.where(at_leaf)
            if not at_leaf.all():
                visit = apply_splits(self._nodes, codes, arrived.where(~at_leaf))
                if (stays := visit.child == STAY).any():
                    yield visit.instances.where(stays)
                pending.append(descend(self._nodes, visit, step))

    def leaves(self, codes: Array, instances: Instances) -> Array:
        """Each instance's leaf, where no test blends."""
        leaves = self.slide(codes, instances)
        stuck = np.flatnonzero(self._nodes.kind.take(leaves) != LEAF)
        while len(stuck):
            rows = instances.row[stuck]
            children = apply_splits(self._nodes, codes, Instances(rows, leaves[stuck])).child
            leaves[stuck] = self.slide(codes, Instances(rows, children))
            stuck = stuck[self._nodes.kind.take(leaves[stuck]) != LEAF]
        return leaves

    def _slide_one_by_one(self, codes: Array, instances: Instances) -> Array:
        """The same lookups in plain Python, which finishes a few rows before NumPy has started."""
        feature, first, cut = self._nodes.feature.data, self._first.data, self._cut.data
        table, lookup, last = self._table.data, self._lookup.data, len(self._lookup) - 1
        stops = []
        for own, node in zip(codes.T[instances.row].tolist(), instances.node.tolist(), strict=True):
            while first[node] != node:
                code = own[feature[node]]
                branch = lookup[min(table[node] + code, last)] + (code > cut[node])
                if branch < 0:
                    break
                node = first[node] + branch
            stops.append(node)
        return np.array(stops, np.int64)

    def _step(self, codes: Array, row: Array, node: Array) -> Array:
        index = self._nodes.feature.take(node, mode="clip")
        index *= codes.shape[1]
        index += row
        code = codes.reshape(-1).take(index, mode="clip")
        self._table.take(node, out=index, mode="clip")
        index += code
        branch = self._lookup.take(index, mode="clip")
        branch += code > self._cut.take(node, mode="clip")
        child = self._first.take(node, mode="clip")
        child += branch
        return np.where(branch < 0, node, child) if branch.min() < 0 else child


def _group_tables(nodes: Nodes, tests: Array, sizes: Array) -> tuple[Array, Array]:
    """Where each test's table starts, and the tables end to end: a branch for each code."""
    default = nodes.default[tests]
    tables = np.repeat(np.where(default, default - 1, _UNPLACED).astype(np.int32), sizes)
    starts, (owners, codes, branches) = starts_of(sizes), nodes.lookups(tests)
    occurs = codes < sizes[owners]
    tables[(starts[owners] + codes)[occurs]] = branches[occurs]
    return starts, tables
