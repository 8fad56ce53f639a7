"""A tree's shape, stored flat: one array per attribute, one element per node.

Splits compare codes, not values. Code 0 is a missing value, and a feature's values count up from 1.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, fields

import numpy as np

from sparktree.core.arrays import Array, ranges, starts_of
from sparktree.core.errors import SparktreeError

#: The kinds of node: a leaf, and the three kinds of split that `core.splits` describes.
LEAF, CUT, GROUPS, IS_MISSING = range(4)

MISSING = 0
#: The code of a category that training never saw.
UNSEEN = 2**31 - 1

MAX_NODES = 10_000_000
MAX_NODE_STATS = 200_000_000

_SPLIT_FIELDS = ("kind", "feature", "cut", "gap", "table", "default", "first_child", "child_count")
_NODE_FIELDS = ("weight", "stats", "depth", "rows", "key", *_SPLIT_FIELDS)

# A pickle of format version 1 holds arrays, and names their modules as the NumPy that wrote it did. It
# imports this module before it reaches them, so here NumPy 1 can learn the names that NumPy 2 uses.
if np.__version__.startswith("1."):
    for _module in ("multiarray", "numeric"):
        sys.modules.setdefault(f"numpy._core.{_module}", sys.modules[f"numpy.core.{_module}"])


def pair(high: Array, low: Array | int) -> Array:
    """Packs two numbers of 32 bits into one key, which sorts by the first and then by the second."""
    return (high.astype(np.int64, copy=False) << 32) | low


def unpair(keys: Array) -> tuple[Array, Array]:
    """Returns the two numbers that `pair` packed into each key."""
    return keys >> 32, keys & 0xFFFFFFFF


@dataclass
class Nodes:
    """The nodes of one tree or several. A node is a position in these arrays, and siblings are adjacent."""

    #: The total weight of the training rows that reach the node.
    weight: Array
    #: The objective's sums over those rows, such as each class's weight, with shape (nodes, sums).
    stats: Array
    depth: Array
    #: How many training rows reach the node, whatever their weights.
    rows: Array
    #: While a forest grows, a hash of the node's tree and path, from which it draws its features.
    key: Array
    kind: Array
    feature: Array
    #: Codes up to `cut` take the first branch, and higher codes the second.
    cut: Array
    #: In training, the pair of neighbouring codes that the cut was chosen between.
    gap: Array
    #: For a GROUPS split, which of the lookup tables sends its codes to branches.
    table: Array
    #: The branch, counted from 1, for a code that the split does not place. 0 means that there is none: a
    #: missing or unseen value then follows every branch, and a known category ends at this node.
    default: Array
    first_child: Array
    child_count: Array
    #: All the lookup tables: ascending (table, code) pairs, and the branch that each takes.
    table_keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    table_branches: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def leaves(cls, weight: Array, stats: Array, depth: Array, rows: Array | None = None) -> Nodes:
        """Makes one leaf for each element of the arrays."""
        rows = weight.copy() if rows is None else rows
        key = np.zeros(len(weight), np.uint64)
        return cls(weight, stats, depth, rows, key, *(np.zeros(len(weight), np.int64) for _ in _SPLIT_FIELDS))

    def __len__(self) -> int:
        return len(self.weight)

    def __setstate__(self, state: dict[str, Array]) -> None:
        """Restores a pickle, and fills in the fields that one of format version 1 lacks."""
        vars(self).update(vars(Nodes.leaves(state["weight"], state["stats"], state["depth"])) | state)

    def roots(self) -> Array:
        """Returns the root of each tree."""
        return np.flatnonzero(self.depth == 0)

    def blends(self) -> Array:
        """Marks the splits that send a missing value down every branch."""
        return ((self.kind == CUT) | (self.kind == GROUPS)) & (self.default == 0)

    def copy(self) -> Nodes:
        """Returns a copy that shares no array with this one."""
        return Nodes(*(getattr(self, each.name).copy() for each in fields(self)))

    def children(self, parents: Array) -> Array:
        """Returns the children of the first parent, then those of the second, and so on."""
        return ranges(self.first_child[parents], self.child_count[parents])

    def sum_children(self, parents: Array, values: Array) -> Array:
        """Adds up `values`, one row per node, over each parent's children. No parent may be a leaf."""
        return np.add.reduceat(values[self.children(parents)], starts_of(self.child_count[parents]))

    def levels(self, roots: Array | None = None) -> list[Array]:
        """Lists the nodes at and under `roots`, one array per level. The default root is the first node."""
        levels = [np.zeros(1, np.int64) if roots is None else roots]
        while len(below := self.children(levels[-1])):
            levels.append(below)
        return levels

    def split_levels(self, roots: Array | None = None) -> list[Array]:
        """Lists the same nodes as `levels`, without the leaves."""
        return [level[self.kind[level] != LEAF] for level in self.levels(roots)[:-1]]

    def trees_of(self, levels: list[Array]) -> Array:
        """For the nodes of `levels`, end to end, returns the position of each one's root among the roots."""
        trees = [np.arange(len(levels[0]))]
        for level in levels[:-1]:
            trees.append(np.repeat(trees[-1], self.child_count[level]))
        return np.concatenate(trees)

    def parents(self) -> Array:
        """Returns each node's parent, or -1 for a root."""
        parents = np.full(len(self), -1)
        everyone = np.arange(len(self))
        parents[self.children(everyone)] = np.repeat(everyone, self.child_count)
        return parents

    def roots_of(self, nodes: Array) -> Array:
        """Returns the root above each of these nodes."""
        parents = self.parents()
        while ((above := parents[nodes]) >= 0).any():
            nodes = np.where(above >= 0, above, nodes)
        return nodes

    def over_leaves(self, values: Array, roots: Array | None = None) -> Array:
        """Returns a copy of `values` in which each split under `roots` holds the sum over its leaves."""
        sums = values.copy()
        for splits in reversed(self.split_levels(roots)):
            sums[splits] = self.sum_children(splits, sums)
        return sums

    def lookups(self, splits: Array) -> tuple[Array, Array, Array]:
        """Returns where some GROUPS splits send each category, as three arrays of equal length.

        They hold the split's position in `splits`, the category's code, and the branch that it takes.
        """
        starts, stops = (np.searchsorted(self.table_keys, pair(self.table[splits] + up, 0)) for up in (0, 1))
        rows = ranges(starts, stops - starts)
        owners = np.repeat(np.arange(len(splits)), stops - starts)
        return owners, unpair(self.table_keys[rows])[1], self.table_branches[rows]

    def set_lookups(self, splits: Array, owners: Array, codes: Array, branches: Array) -> None:
        """Gives each split a new lookup table, from arrays like those of `lookups`, in any order."""
        free = int(self.table_keys[-1] >> 32) + 1 if len(self.table_keys) else 0
        self.table[splits] = free + np.arange(len(splits))
        keys = pair(free + owners, codes)
        order = np.argsort(keys, kind="stable")
        self.table_keys = np.concatenate([self.table_keys, keys[order]])
        self.table_branches = np.concatenate([self.table_branches, branches[order]])

    def make_leaves(self, nodes: Array) -> None:
        """Removes these nodes' splits. Their descendants stay in the arrays until `compact`."""
        for name in _SPLIT_FIELDS:
            getattr(self, name)[nodes] = 0

    def take_splits(self, nodes: Array, donors: Array) -> None:
        """Moves each donor's split, and with it the donor's children, to a node."""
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
        """Hangs subtrees that were grown elsewhere from some of these nodes.

        A cutting is an array of nodes and as many trees. Each node takes over the split of its tree's root.
        """
        offsets = self.append(*(trees for _, trees in cuttings))
        for (nodes, _), offset in zip(cuttings, offsets, strict=True):
            self.take_splits(nodes, offset + np.arange(len(nodes)))

    def compact(self) -> None:
        """Drops the nodes that pruning has cut off, and numbers the rest level by level."""
        vars(self).update(vars(self.subtrees()))

    def subtrees(self, roots: Array | None = None) -> Nodes:
        """Copies the trees under `roots`, numbered level by level, so that equal trees give equal arrays."""
        levels = self.levels(roots)
        order = np.concatenate(levels)
        kept = Nodes(*(getattr(self, name)[order] for name in _NODE_FIELDS))
        kept.set_lookups(np.flatnonzero(kept.kind == GROUPS), *self.lookups(order[kept.kind == GROUPS]))
        kept.first_child = len(levels[0]) + starts_of(kept.child_count)
        for splits in kept.split_levels(np.arange(len(levels[0]))):
            kept.depth[kept.children(splits)] = np.repeat(kept.depth[splits] + 1, kept.child_count[splits])
        return kept
