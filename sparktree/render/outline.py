"""The nodes to show, in reading order. Text, pictures and the page share this."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.explain.conditions import EVERY_ROW, Condition
from sparktree.explain.view import Branch, TreeView


class Line(NamedTuple):
    """One node as it is shown."""

    node: int
    depth: int
    #: What the branch into the node asks; None at the root.
    condition: Condition | None
    #: Whether no sibling follows.
    is_last: bool
    #: Whether its children follow. A split that is not open is folded.
    is_open: bool
    #: For a node shown without children: the leaf's number, or how much is folded away.
    ending: str

    @property
    def title(self) -> str:
        """The condition in words."""
        return self.condition.text if self.condition else EVERY_ROW


def outline(view: TreeView, max_depth: int | None = None, max_nodes: int | None = None) -> Iterator[Line]:
    """Yields each node before its children. To keep within `max_nodes`, splits with few rows are folded."""
    is_open = _open_splits(view, max_depth, max_nodes)

    def line_of(node: int, condition: Condition | None, is_last: bool) -> Line:
        ending = f"leaf {node}" if view.is_leaf[node] else f"… {view.leaves_under[node]:,} leaves"
        opens = bool(is_open[node])
        return Line(node, int(view.depth[node]), condition, is_last, opens, "" if opens else ending)

    pending = [line_of(0, None, True)]
    while pending:
        yield (line := pending.pop())
        if line.is_open:
            branches = view.split(line.node).branches
            for branch in reversed(branches):
                pending.append(line_of(branch.child, _as_met(view, branch), branch is branches[-1]))


def _as_met(view: TreeView, branch: Branch) -> Condition:
    """Returns a branch's condition, without "or missing" if an earlier split took those rows away."""
    own = branch.condition
    if not own.missing or own.categories == ():
        return own
    merged = next(each for each in view.path(branch.child) if each.feature is own.feature)
    return own if merged.missing else replace(own, missing=False)


def _open_splits(view: TreeView, max_depth: int | None, max_nodes: int | None) -> Array:
    may_open = ~view.is_leaf
    if max_depth is not None:
        if not isinstance(max_depth, Integral) or max_depth < 0:
            raise SparktreeError(f"max_depth must be a whole number from 0 up, or None, not {max_depth!r}.")
        may_open &= view.depth < max_depth
    return may_open if max_nodes is None or len(view) <= max_nodes else _largest(view, may_open, max_nodes)


def _largest(view: TreeView, may_open: Array, max_nodes: int) -> Array:
    is_open = np.zeros_like(may_open)
    room, waiting = max_nodes - 1, [(0.0, 0)]
    while waiting:
        _, node = heapq.heappop(waiting)
        children = view.children(node)
        if may_open[node] and len(children) <= room:
            is_open[node] = True
            room -= len(children)
            for child in children:
                heapq.heappush(waiting, (-view.rows[child], child))
    return is_open
