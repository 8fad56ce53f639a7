"""A read-only way for users to walk a tree, one node at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sparktree.core.splits import SplitRule
from sparktree.explain.conditions import EVERY_ROW, path_text
from sparktree.explain.view import TreeView


@dataclass(frozen=True, repr=False)
class Node:
    """One node of a tree. Start from `tree.root`, `tree.walk()` or `tree.node(id)`."""

    _view: TreeView
    #: The node's number, as `tree.leaves` and `leafCol` give it. The root is 0.
    id: int

    @property
    def depth(self) -> int:
        """How many splits lie above the node."""
        return int(self._view.depth[self.id])

    @property
    def is_leaf(self) -> bool:
        """Whether the node has no split, and so no children."""
        return bool(self._view.is_leaf[self.id])

    @property
    def parent(self) -> Node | None:
        """The node above this one, or None for the root."""
        return Node(self._view, self._view.parents[self.id]) if self.id else None

    @property
    def children(self) -> list[Node]:
        """The nodes below this one, in the order of its split's branches."""
        return [Node(self._view, child) for child in self._view.children(self.id)]

    @property
    def split(self) -> SplitRule | None:
        """What the node asks of a row: a `Cut`, a `Groups` or an `IsMissing`. None for a leaf."""
        return self._view.tree.split_at(self.id)

    @property
    def condition(self) -> str:
        """What the branch from the parent asks of a row, in words, such as "age <= 30"."""
        if self.parent is None:
            return EVERY_ROW
        branches = self._view.split(self.parent.id).branches
        return next(branch.condition.text for branch in branches if branch.child == self.id)

    @property
    def rule(self) -> str:
        """All the conditions from the root down to this node, merged into one sentence."""
        return path_text(self._view.path(self.id))

    @property
    def rows(self) -> float:
        """How many training rows reached the node. Rows that were blended count in part."""
        return float(self._view.rows[self.id])

    @property
    def weight(self) -> float:
        """The total weight of those rows."""
        return float(self._view.weight[self.id])

    @property
    def prediction(self) -> Any:
        """The class or the number that the tree predicts for a row that ends here."""
        tree = self._view.tree
        return tree.predictions(tree.answers[[self.id]])[0]

    @property
    def probabilities(self) -> dict[Any, float]:
        """The tree's probability of each class for a row that ends here. Empty for regression."""
        tree = self._view.tree
        return dict(zip(tree.classes, tree.answers[self.id].tolist(), strict=False))

    def walk(self) -> Iterator[Node]:
        """Yields this node and all below it, each before its children, in the order of `to_text`."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def __repr__(self) -> str:
        return f"Node(id={self.id}, condition={self.condition!r}, prediction={self.prediction!r})"
