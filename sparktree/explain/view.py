"""The one view of a fitted tree that rules, reasons, pictures and exports read.

It alone knows how nodes are stored and what each kind of split means. Nodes are numbered level by level.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel, FittedTree
from sparktree.core.nodes import LEAF
from sparktree.core.spec import Feature
from sparktree.core.splits import Cut, Groups, SplitRule
from sparktree.explain.conditions import Condition, Path, extended

Operator = Literal["<=", ">", "in", "is missing", "is not missing"]
Folded = TypeVar("Folded")

#: A blended row's leaf is the node with the largest share × (1 - HANDICAP × node). So of equal shares the
#: first wins, however an engine rounds them.
HANDICAP = 2.0**-34


class Branch(NamedTuple):
    """One way out of a split, which leads to the node `child`."""

    child: int
    #: Its share of the split's training weight. A row that blends goes down each branch by this share.
    share: float
    #: What it asks for by name: a comparison with a threshold or with a list of categories, or with nothing.
    operator: Operator
    value: Any
    #: All the values that take it. A default branch takes more values than it asks for.
    condition: Condition


class Split(NamedTuple):
    """The question that a node asks about a feature, with a branch for each answer."""

    node: int
    feature: Feature
    branches: list[Branch]
    #: The branch that takes every row that no other asks for. Without one, a missing or unseen value blends.
    otherwise: Branch | None

    @property
    def blends(self) -> bool:
        """Whether a missing or unseen value goes down every branch."""
        return self.otherwise is None

    @property
    def asked(self) -> list[Branch]:
        """The branches other than `otherwise`."""
        return [branch for branch in self.branches if branch is not self.otherwise]

    @property
    def asks_missing(self) -> bool:
        """Whether the question is only whether the value is missing."""
        return self.branches[0].operator == "is missing"

    @property
    def can_stay(self) -> bool:
        """Whether a category seen in training has no branch, so that its rows end here."""
        if not (self.blends and self.feature.categorical):
            return False
        return sum(len(branch.value) for branch in self.branches) < len(self.feature.values)


def one_tree(model: FittedModel) -> FittedTree:
    """Returns the model if it is a single tree, and raises an error that says what to do if it is not."""
    if not isinstance(model, FittedTree):
        raise SparktreeError(
            f"Leaves, rules and pictures are those of one tree, and this is a {model.kind} of "
            f"{model.num_trees:,}. sparktree.distil(model, rows) gives one small tree that follows it."
        )
    return model


class TreeView:
    """Reads a tree by its splits, branches and paths. Its arrays have shape (nodes,)."""

    def __init__(self, model: FittedModel) -> None:
        self.tree = tree = one_tree(model)
        self.label = tree.spec.label
        self._nodes = nodes = tree.nodes
        #: `class_weights` has shape (nodes, classes).
        self.rows, self.weight, self.class_weights = nodes.rows, nodes.weight, nodes.stats
        self.depth, self.is_leaf = nodes.depth, nodes.kind == LEAF
        self.children = tree.children
        self._splits: dict[int, Split] = {}
        self._paths: dict[int, Path] = {0: ()}

    def __len__(self) -> int:
        return len(self.is_leaf)

    @cached_property
    def parents(self) -> list[int]:
        """Each node's parent, which is -1 for the root."""
        return self._nodes.parents().tolist()

    @cached_property
    def leaves_under(self) -> Array:
        """The number of leaves at or below each node."""
        return self._nodes.over_leaves(self.is_leaf.astype(np.int64))

    def split(self, node: int) -> Split:
        """Returns the split of a node, which must not be a leaf."""
        if node not in self._splits:
            rule = self.tree.split_at(node)
            assert rule is not None
            asks, otherwise = _branches_of(rule)
            branches = [
                Branch(child, float(self.weight[child] / self.weight[node]), *asked)
                for child, asked in zip(self.children(node), asks, strict=True)
            ]
            self._splits[node] = Split(
                node, rule.feature, branches, None if otherwise is None else branches[otherwise]
            )
        return self._splits[node]

    def splits(self) -> Iterator[Split]:
        """Yields every split, with parents before their children."""
        return map(self.split, np.flatnonzero(~self.is_leaf).tolist())

    def fold(
        self, of_leaf: Callable[[int], Folded], of_split: Callable[[Split, dict[int, Folded]], Folded]
    ) -> Folded:
        """Builds the root's result from the leaves up. `of_split` is given the results of its children."""
        below: dict[int, Folded] = {}
        for node in reversed(range(len(self))):
            if self.is_leaf[node]:
                below[node] = of_leaf(node)
            else:
                children = {child: below.pop(child) for child in self.children(node)}
                below[node] = of_split(self.split(node), children)
        return below[0]

    def path(self, node: int) -> Path:
        """Returns the merged conditions that lead to a node.

        Paths are made on demand and share conditions, so a deep tree costs no more than a wide one.
        """
        ancestors = [node]
        while ancestors[-1] not in self._paths:
            ancestors.append(self.parents[ancestors[-1]])
        for parent in reversed(ancestors[1:]):
            for branch in self.split(parent).branches:
                self._paths[branch.child] = extended(self._paths[parent], branch.condition)
        return self._paths[node]

    @cached_property
    def decisions(self) -> Array:
        """The index of the class that each node predicts."""
        return self.tree.decide(self.tree.answers)


def _branches_of(rule: SplitRule) -> tuple[list[tuple[Operator, Any, Condition]], int | None]:
    """Returns each branch's operator, value and condition, and the branch that takes the remaining rows."""
    match rule:
        case Cut(feature, threshold, default):
            low = Condition(feature, at_most=threshold, missing=default == 0)
            high = Condition(feature, above=threshold, missing=default == 1)
            return [("<=", threshold, low), (">", threshold, high)], default
        case Groups(feature, groups, default):
            conditions = [Condition(feature, categories=tuple(group)) for group in groups]
            if default is not None:
                others = sorted(each for at, group in enumerate(groups) if at != default for each in group)
                conditions[default] = Condition(feature, excluded=tuple(others), missing=True)
            return [("in", *each) for each in zip(groups, conditions, strict=True)], default
    only_missing = Condition(rule.feature, categories=(), missing=True)
    return [("is missing", None, only_missing), ("is not missing", None, Condition(rule.feature))], 1
