"""Sends rows down trees. Training, scoring and explaining all use this one step, so they cannot disagree.

Everywhere here, `codes` is a contiguous array of shape (features, rows).
"""

from collections.abc import Iterator

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, LEAF, MISSING, UNSEEN, Nodes, pair
from sparktree.core.routing import BLEND, STAY, Instances, Visit, descend

#: In place of a branch, this says that the lookup tables do not know where the code goes.
_NOT_IN_TABLE = -100
_MOST_LOOKUPS = 32_000_000
#: Arrays of this length stay in the processor's cache.
_CHUNK = 32_768
#: Up to this many pairs of a row and a node, one step from all of them is quicker than a step per level.
_FEW_PAIRS = 4096


class Router:
    """Moves rows from nodes to their children, by the same few array lookups at every kind of node.

    A row's next node is `first child + (code > cut) + lookup[table + code]`. At a cut, the table only moves
    missing values. At a split into groups, the cut is out of reach and the table gives the branch. A leaf is
    its own first child.
    """

    def __init__(self, nodes: Nodes, widths: Array, only: Array | None = None) -> None:
        """Builds the lookup tables.

        Each feature's codes must be less than its entry in `widths`, except for UNSEEN. If `only` lists some
        nodes, all the others act as leaves.
        """
        self.nodes = nodes
        kind = nodes.kind
        if only is not None:
            kind = np.full(len(nodes), LEAF)
            kind[only] = nodes.kind[only]
        self._is_leaf, is_grouped = kind == LEAF, kind == GROUPS
        self._first = np.where(self._is_leaf, np.arange(len(nodes)), nodes.first_child)
        self._cut = np.where(self._is_leaf | is_grouped, UNSEEN, nodes.cut).astype(np.int32)

        # Cuts share three tables. They send a missing value nowhere, to the first branch or to the second.
        entry_type = np.int8 if nodes.child_count.max() < 128 else np.int32
        widest = int(widths.max(initial=1))
        for_cuts = np.zeros((3, widest), entry_type)
        for_cuts[:, MISSING] = _NOT_IN_TABLE, 0, 1
        self._table = np.where(kind == CUT, nodes.default, 1) * widest

        # Each split into groups has a table of its own, as long as there is room.
        grouped = np.flatnonzero(is_grouped)
        tabled = grouped[np.cumsum(widths[nodes.feature[grouped]]) <= _MOST_LOOKUPS]
        starts, for_groups = _group_tables(nodes, tabled, widths[nodes.feature[tabled]], entry_type)
        # An index past the end reads the last entry. That happens for UNSEEN, and for splits with no table.
        self._lookup = np.concatenate([for_cuts.ravel(), for_groups, np.array([_NOT_IN_TABLE], entry_type)])
        self._table[grouped] = len(self._lookup)
        self._table[tabled] = for_cuts.size + starts

    @classmethod
    def for_codes(cls, nodes: Nodes, codes: Array) -> "Router":
        """Returns a router whose tables are just wide enough for these codes."""
        known = codes if codes.itemsize < 4 else np.where(codes == UNSEEN, 0, codes)
        return cls(nodes, known.max(axis=1, initial=0).astype(np.int64) + 1)

    def visit(self, codes: Array, instances: Instances) -> Visit:
        """Returns the child that each instance goes to, with its code.

        At a leaf, the child is the leaf itself.
        """
        code = self._codes_at(codes, instances.row, instances.node)
        return Visit(instances, self.children(instances.node, code), code)

    def children(self, node: Array, code: Array, stay_put: bool = False) -> Array:
        """Returns the child that each code leads to from each node. All three arrays have one shape.

        Where there is no one child, the result is STAY or BLEND or, with `stay_put`, the node itself.
        """
        # The indices are all in range, and "wrap" is NumPy's quickest mode.
        entry = self._table.take(node, mode="wrap")
        entry += code
        branch = self._lookup.take(entry, mode="clip")
        branch += code > self._cut.take(node, mode="wrap")
        child = self._first.take(node, mode="wrap")
        child += branch
        if branch.min(initial=0) < 0:
            rest = np.nonzero(branch < 0)
            found = self._children_beyond_tables(node[rest], code[rest])
            child[rest] = np.where(found < 0, node[rest], found) if stay_put else found
        return child

    def branches(self, split: int, column: Array, width: int) -> Array | None:
        """Returns the branch that each code of a column takes at one split, or None if some code blends.

        The codes must be less than `width`. One that has no branch gets a negative number.
        """
        nodes, has_missing = self.nodes, column.min() == MISSING
        if has_missing and nodes.blends()[split]:
            return None
        if nodes.kind[split] == CUT and not has_missing:
            return (column > int(nodes.cut[split])).view(np.int8)
        children = self.children(np.full(width, split), np.arange(width))
        by_code = np.where(children < 0, STAY, children - nodes.first_child[split])
        return by_code.astype(self._lookup.dtype).take(column, mode="wrap")

    def step(self, codes: Array, instances: Instances) -> Array:
        """Returns each instance's next node. One that has no single child to go to stays where it is."""
        following = np.empty(len(instances.row), np.int64)
        for start in range(0, len(following), _CHUNK):
            part = slice(start, start + _CHUNK)
            following[part] = self._step(codes, instances.row[part], instances.node[part])
        return following

    def slide(self, codes: Array, instances: Instances, most_steps: int | None = None) -> Array:
        """Repeats `step` until each instance stops, and returns the node at which it does.

        That is a leaf, a split that blends the row, or a split with no branch for the row's category.
        Knowing `most_steps` saves the last step, which would only show that all have stopped.
        """
        if codes.shape[1] * len(self.nodes) <= _FEW_PAIRS:
            return self._slide_few(codes, instances)
        stops = np.empty(len(instances.row), np.int64)
        for start in range(0, len(stops), _CHUNK):
            at = np.arange(start, min(start + _CHUNK, len(stops)))
            row, node = instances.row[at], instances.node[at]
            for _ in range(len(self.nodes) if most_steps is None else most_steps):
                following = self._step(codes, row, node)
                moved, node = following != node, following
                # Dropping the instances that have stopped only pays once they are a third of all.
                if 3 * np.count_nonzero(moved) <= 2 * len(at):
                    stops[at] = node
                    moving = np.flatnonzero(moved)
                    at, row, node = (each.take(moving, mode="wrap") for each in (at, row, node))
                if not len(at):
                    break
            stops[at] = node
        return stops

    def walk(
        self, codes: Array, instances: Instances, step: float = 0.0, slides: bool = False
    ) -> Iterator[Visit]:
        """Yields every visit that the instances pay on their way down, blending them where a split says so.

        Visits to leaves come in pieces of their own, with STAY as the child. With `slides`, the visits that
        lead to a single child are passed over, which is much quicker. The argument `step` is not the method
        of that name: the weights of a blended row's parts are rounded to multiples of it, unless it is 0.
        """
        # A stack of iterators takes the place of recursion, which a deep tree would exhaust.
        pending = [iter([instances])]
        while pending:
            if (arrived := next(pending[-1], None)) is None:
                pending.pop()
                continue
            if slides:
                arrived = arrived._replace(node=self.slide(codes, arrived))
            at_leaf = self._is_leaf.take(arrived.node)
            if ended := np.count_nonzero(at_leaf):
                yield Visit(arrived.where(at_leaf), np.full(ended, STAY), np.full(ended, MISSING))
            if ended < len(at_leaf):
                visit = self.visit(codes, arrived.where(~at_leaf))
                yield visit
                pending.append(descend(self.nodes, visit, step))

    def ends(self, codes: Array, instances: Instances, step: float = 0.0) -> Iterator[Instances]:
        """Yields the instances where they end: at leaves, or at a split with no branch for their category."""
        for visit in self.walk(codes, instances, step, slides=True):
            if (stays := visit.child == STAY).any():
                yield visit.instances.where(stays)

    def _step(self, codes: Array, row: Array, node: Array) -> Array:
        return self.children(node, self._codes_at(codes, row, node), stay_put=True)

    def _codes_at(self, codes: Array, row: Array, node: Array) -> Array:
        """Returns each row's code for the feature that its node splits on."""
        if not len(codes):  # Trees that are bare leaves use no feature.
            return np.zeros(len(row), np.uint8)
        index = self.nodes.feature.take(node, mode="wrap")
        index *= codes.shape[1]
        index += row
        return codes.reshape(-1).take(index, mode="wrap")

    def _children_beyond_tables(self, node: Array, code: Array) -> Array:
        """Places the rare codes that the lookup tables leave open, by the nodes' own records."""
        nodes = self.nodes
        first, default, kind = self._first[node], nodes.default[node], nodes.kind[node]
        is_unknown = (code == MISSING) | (code == UNSEEN)
        child = np.where(default > 0, first + default - 1, np.where(is_unknown, BLEND, STAY))
        child = np.where(kind == IS_MISSING, first + 1, child)
        if len(nodes.table_keys):
            keys = pair(nodes.table[node], code)
            found = np.searchsorted(nodes.table_keys[:-1], keys)
            is_listed = (kind == GROUPS) & (nodes.table_keys[found] == keys)
            child = np.where(is_listed, first + nodes.table_branches[found], child)
        return np.where(self._is_leaf[node], node, child)

    def _slide_few(self, codes: Array, instances: Instances) -> Array:
        """Does the work of `slide` for a few rows and nodes, in a few NumPy calls.

        It finds the next node from every node for every row. Applying that table to itself then gives the
        node two steps on, then four, and so on.
        """
        rows = codes.shape[1]
        row, node, _ = Instances.at_each(np.arange(len(self.nodes)), rows)
        target = self._step(codes, row, node) * rows + row
        for _ in range(len(self.nodes).bit_length()):
            target = target.take(target)
        return target.take(instances.node * rows + instances.row) // max(rows, 1)


def _group_tables(nodes: Nodes, splits: Array, sizes: Array, entry_type: type) -> tuple[Array, Array]:
    """Returns where each split's table starts, and the tables end to end, with a branch for each code."""
    default = nodes.default[splits]
    tables: Array = np.repeat(np.where(default, default - 1, _NOT_IN_TABLE).astype(entry_type), sizes)
    starts, (owners, codes, branches) = starts_of(sizes), nodes.lookups(splits)
    occurs = codes < sizes[owners]
    tables[(starts[owners] + codes)[occurs]] = branches[occurs]
    return starts, tables
