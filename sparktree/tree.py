"""The public Tree: a fitted tree with everything that can be done with it in plain Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.explain.node import Node
from sparktree.explain.reasons import leaves
from sparktree.explain.view import TreeView
from sparktree.export.from_dict import from_dict
from sparktree.export.indexed import Indexed
from sparktree.export.sql.dialects import get_dialect
from sparktree.export.sql.filters import Filters
from sparktree.export.textbook import to_dict
from sparktree.learn.prune.resize import PruningStep, prune_to, pruning_path
from sparktree.predictor import Predictor, lists_settings
from sparktree.render.dot import to_dot
from sparktree.render.page.render import to_html
from sparktree.render.rules import Rules, rules
from sparktree.render.svg import to_svg
from sparktree.render.text import to_text


class Tree(Predictor, FittedTree):
    """A decision tree that needs no Spark and no Java."""

    @classmethod
    @lists_settings("tree")
    def fit(
        cls, rows: Any, columns: Sequence[str] | None = None, *, task: str = "classification", **settings: Any
    ) -> Tree:
        """Grows a tree."""
        return cls._fit(rows, columns, task, settings)

    def leaves(self, rows: Any, columns: Sequence[str] | None = None) -> Any:
        """Like `predict`, but each answer is the number of the leaf that the row reaches, as in `leafCol`."""
        return self._for_each_row(rows, columns, lambda codes: leaves(self, codes).tolist())

    @property
    def root(self) -> Node:
        """The node at the top, from which the tree can be read through each node's `children`."""
        return self.node(0)

    def node(self, id: int) -> Node:
        """Returns the node of this number, such as one that `leaves` gave."""
        if not 0 <= id < len(self.nodes):
            raise SparktreeError(f"There is no node {id}: they are numbered from 0 to {len(self.nodes) - 1}.")
        return Node(self._view, int(id))

    def walk(self) -> Iterator[Node]:
        """Yields every node, each before its children, in the order of `to_text`."""
        return self.root.walk()

    @cached_property
    def _view(self) -> TreeView:
        return TreeView(self)

    def prune(self, max_leaves: int) -> Tree:
        """Returns the best smaller tree with at most this many leaves. It needs no rows."""
        return Tree.of(prune_to(self, max_leaves))

    def pruning_path(self) -> list[PruningStep]:
        """Lists the sizes worth pruning to. Each step has its `leaves`, and the share of the gain `kept`."""
        return pruning_path(self)

    def to_text(self, max_depth: int | None = None) -> str:
        """Returns a line per node, with its answer and its rows. Levels below `max_depth` are folded."""
        return to_text(self, max_depth)

    def rules(
        self, dialect: str = "spark", order: str = "support", *, indexed: Indexed | None = None
    ) -> Rules:
        """Returns a rule per leaf, by falling "support" or "risk".

        `dialect` and `indexed` are for the rules' SQL filters, and are as in `to_sql`.
        """
        return rules(self, Filters(self, get_dialect(dialect), indexed), order)

    def to_dot(self, max_depth: int | None = None) -> str:
        """Returns the tree as text for Graphviz to draw. Levels below `max_depth` are folded."""
        return to_dot(self, max_depth)

    def to_svg(self, max_depth: int | None = None) -> str:
        """Returns a picture of the tree down to `max_depth`, or by default of as much as fits a notebook."""
        return to_svg(self, max_depth)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow:auto">{self.to_svg()}</div>'

    def to_html(
        self, max_depth: int | None = None, dialect: str = "spark", *, indexed: Indexed | None = None
    ) -> str:
        """Returns a page that needs no network, with the tree, its rules, importances and training.

        `dialect` and `indexed` are for the page's SQL filters, and are as in `to_sql`.
        """
        return to_html(self, max_depth, dialect, indexed)

    def to_dict(self) -> Any:
        """Returns the textbook form, `{feature: {branch: subtree or label}}`, or a lone leaf's label.

        A branch is a category, a tuple of categories, "<= 30" or "> 30", or "is missing" or "is not missing".
        One that also takes missing values reads "<= 30 or missing", or has None in its tuple.
        """
        return to_dict(self)

    @classmethod
    def from_dict(
        cls,
        tree: Any,
        features: Sequence[str] | None = None,
        *,
        label: str = "label",
        regression: bool = False,
    ) -> Tree:
        """Builds a tree from the form of `to_dict`. That holds no counts, so each leaf counts as one row.

        `features` is the order of values in a row given as a list: by default, as they first appear by level.
        """
        return cls.of(from_dict(tree, features, label, regression))

    def __repr__(self) -> str:
        return f"Tree(label={self.spec.label.name!r}, depth={self.depth}, leaves={self.num_leaves})"
