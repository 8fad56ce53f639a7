"""A tree's shape, stored flat: one array per attribute, one element per node.

Tests compare codes, not values. Code 0 is a missing value, and a feature's values count up from 1.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields

import numpy as np

from sparktree.core.arrays import Array, ranges, starts_of
from sparktree.core.errors import SparktreeError

LEAF, CUT, GROUPS, IS_MISSING = range(4)

MISSING = 0
UNSEEN = 2**31 - 1

MAX_NODES = 10_000_000
MAX_NODE_STATS = 200_000_000

_SPLIT_FIELDS = ("kind", "feature", "cut", "gap", "table", "default", "first_child", "child_count")
_NODE_FIELDS = ("weight", "stats", "depth", "rows", "key", *_SPLIT_FIELDS)


def pair(high: Array, low: Array | int) -> Array:
    """Two numbers as one key that sorts by the first, then the second."""
    return (high.astype(np.int64, copy=False) << 32) | low


def unpair(keys: Array) -> tuple[Array, Array]:
    return keys >> 32, keys & 0xFFFFFFFF


@dataclass
class Nodes:
    """One tree or several. A node's children are consecutive."""

    weight: Array
    #: One row per node: its class weights, or its sums of the label.
    stats: Array
    depth: Array
    #: How many training rows reach the node. `weight` is how much they matter.
    rows: Array
    #: While a forest grows, a hash of the node's tree and path, from which it draws its features.
    key: Array
    kind: Array
    feature: Array
    #: Codes up to `cut` take the first branch, and higher codes the second.
    cut: Array
    #: In training, the pair of neighbouring codes that the cut was chosen between.
    gap: Array
    #: For a GROUPS test, which of the lookup tables sends its codes to branches.
    table: Array
    #: The branch, counted from 1, for a code that the test does not place. With 0 such a row blends or stays.
    default: Array
    first_child: Array
    child_count: Array
    #: All the lookup tables: ascending (table, code) pairs, and the branch that each takes.
    table_keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    table_branches: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def leaves(cls, weight: Array, stats: Array, depth: Array, rows: Array | None = None) -> Nodes:
        rows = weight.copy() if rows is None else rows
        key = np.zeros(len(weight), np.uint64)
        return cls(weight, stats, depth, rows, key, *(np.zeros(len(weight), np.int64) for _ in _SPLIT_FIELDS))

    def __len__(self) -> int:
        return len(self.weight)

    def __setstate__(self, state: dict[str, Array]) -> None:
        """A pickle of format version 1 lacks the later fields."""
        vars(self).update(vars(Nodes.leaves(state["weight"], state["stats"], state["depth"])) | state)

    def roots(self) -> Array:
        return np.flatnonzero(self.depth == 0)

    def blends(self) -> Array:
        """Marks the tests that send a missing value down every branch."""
        return ((self.kind == CUT) | (self.kind == GROUPS)) & (self.default == 0)

    def copy(self) -> Nodes:
        return Nodes(*(getattr(self, each.name).copy() for each in fields(self)))

    def children(self, parents: Array) -> Array:
        return ranges(self.first_child[parents], self.child_count[parents])

    def sum_children(self, parents: Array, values: Array) -> Array:
        """For each of `parents`, which must all have children, the sum of `values` over them."""
        return np.add.reduceat(values[self.children(parents)], starts_of(self.child_count[parents]))

    def levels(self, roots: Array | None = None) -> list[Array]:
        """The nodes at and under `roots` (by default the first node), level by level."""
        levels = [np.zeros(1, np.int64) if roots is None else roots]
        while len(below := self.children(levels[-1])):
            levels.append(below)
        return levels

    def split_levels(self, roots: Array | None = None) -> list[Array]:
        """Like `levels`, without the leaves."""
        return [level[self.kind[level] != LEAF] for level in self.levels(roots)[:-1]]

    def trees_of(self, levels: list[Array]) -> Array:
        """For the nodes of `levels`, end to end, returns the position of each one's root among the roots."""
        trees = [np.arange(len(levels[0]))]
        for level in levels[:-1]:
            trees.append(np.repeat(trees[-1], self.child_count[level]))
        return np.concatenate(trees)

    def parents(self) -> Array:
        """Each node's parent, or -1."""
        parents = np.full(len(self), -1)
        everyone = np.arange(len(self))
        parents[self.children(everyone)] = np.repeat(everyone, self.child_count)
        return parents

    def roots_of(self, nodes: Array) -> Array:
        parents = self.parents()
        while ((above := parents[nodes]) >= 0).any():
            nodes = np.where(above >= 0, above, nodes)
        return nodes

    def over_leaves(self, values: Array, roots: Array | None = None) -> Array:
        """For each node under `roots`, the sum of `values` over its leaves."""
        sums = values.copy()
        for tests in reversed(self.split_levels(roots)):
            sums[tests] = self.sum_children(tests, sums)
        return sums

    def lookups(self, tests: Array) -> tuple[Array, Array, Array]:
        """The tables of some GROUPS tests, as rows of (position in `tests`, code, branch)."""
        starts, stops = (np.searchsorted(self.table_keys, pair(self.table[tests] + up, 0)) for up in (0, 1))
        rows = ranges(starts, stops - starts)
        owners = np.repeat(np.arange(len(tests)), stops - starts)
        return owners, unpair(self.table_keys[rows])[1], self.table_branches[rows]

    def set_lookups(self, tests: Array, owners: Array, codes: Array, branches: Array) -> None:
        """Gives each of `tests` a new table: the reverse of `lookups`, with rows in any order."""
        free = int(self.table_keys[-1] >> 32) + 1 if len(self.table_keys) else 0
        self.table[tests] = free + np.arange(len(tests))
        keys = pair(free + owners, codes)
        order = np.argsort(keys, kind="stable")
        self.table_keys = np.concatenate([self.table_keys, keys[order]])
        self.table_branches = np.concatenate([self.table_branches, branches[order]])

    def make_leaves(self, nodes: Array) -> None:
        for name in _SPLIT_FIELDS:
            getattr(self, name)[nodes] = 0

    def take_splits(self, nodes: Array, donors: Array) -> None:
        """Moves each donor's test, and with it the donor's children, to a node."""
        for name in _SPLIT_FIELDS:
            getattr(self, name)[nodes] = getattr(self, name)[donors]
        self.make_leaves(donors)

    def append(self, *others: Nodes) -> Array:
        """Adds the nodes of `others`, with their links kept, and returns where each one's nodes begin."""
        sizes = np.array([len(self), *map(len, others)])
        if sizes.sum() > min(MAX_NODES, MAX_NODE_STATS // self.stats.shape[1]):
            raise SparktreeError(
                f"The tree passed the limit of {MAX_NODES:,} nodes, or {MAX_NODE_STATS:,} nodes × classes. "
                "Set maxDepth or minInstancesPerNode."
            )
        offsets = starts_of(sizes)
        for name in _NODE_FIELDS:
            setattr(self, name, np.concatenate([getattr(part, name) for part in (self, *others)]))
        for other, offset in zip(others, offsets[1:], strict=True):
            self.first_child[offset : offset + len(other)] += offset
            if len(grouped := np.flatnonzero(other.kind == GROUPS)):
                self.set_lookups(grouped + offset, *other.lookups(grouped))
        return offsets[1:]

    def graft(self, *cuttings: tuple[Array, Nodes]) -> None:
        """Replaces what hangs from some nodes with trees whose roots come first, in the same order."""
        offsets = self.append(*(trees for _, trees in cuttings))
        for (nodes, _), offset in zip(cuttings, offsets, strict=True):
            self.take_splits(nodes, offset + np.arange(len(nodes)))

    def compact(self) -> None:
        """Drops the nodes that pruning has cut off, and numbers the rest level by level."""
        vars(self).update(vars(self.subtrees()))

    def subtrees(self, roots: Array | None = None) -> Nodes:
        """A copy of what hangs from `roots`, numbered level by level: equal trees come out equal."""
        levels = self.levels(roots)
        order = np.concatenate(levels)
        kept = Nodes(*(getattr(self, name)[order] for name in _NODE_FIELDS))
        kept.set_lookups(np.flatnonzero(kept.kind == GROUPS), *self.lookups(order[kept.kind == GROUPS]))
        kept.first_child = len(levels[0]) + starts_of(kept.child_count)
        for tests in kept.split_levels(np.arange(len(levels[0]))):
            kept.depth[kept.children(tests)] = np.repeat(kept.depth[tests] + 1, kept.child_count[tests])
        return kept
