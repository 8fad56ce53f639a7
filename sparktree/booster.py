"""The public Booster: fitted boosted trees, with everything that can be done with them in plain Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sparktree.core.errors import TreeOnlyError
from sparktree.core.fitted import FittedBooster
from sparktree.explain.scorecard import scorecard
from sparktree.predictor import Predictor, lists_settings
from sparktree.render.summary import forest_html, forest_text
from sparktree.tree import Tree


class Booster(Predictor, FittedBooster):
    """Gradient-boosted trees that need no Spark and no Java."""

    @classmethod
    @lists_settings("booster")
    def fit(
        cls, rows: Any, columns: Sequence[str] | None = None, *, task: str = "classification", **settings: Any
    ) -> Booster:
        """Grows trees that each correct the ones before them, until validation rows show no more gain."""
        return cls._fit(rows, columns, task, settings)

    @property
    def learning_curve(self) -> list[float]:
        """The validation loss after each round, even those that were not kept. Empty if `maxIter` was set."""
        return list(self.training.get("learning_curve", ()))

    def scorecard(self) -> pa.Table:
        """Returns a booster of stumps as a table with the columns feature, condition, points and rows.

        The first line holds the base points. A row's score is their sum with the points of the one line of
        each feature whose condition it meets. For two classes, that is the log odds of the positive class.
        """
        return scorecard(self)

    def to_text(self) -> str:
        """Describes the booster's size and its main features. A notebook also shows its learning curve."""
        return forest_text(self)

    def _repr_html_(self) -> str:
        return forest_html(self)

    def __repr__(self) -> str:
        size = f"trees={self.num_trees}, depth={self.depth}, leaves={self.num_leaves}"
        return f"Booster(label={self.spec.label.name!r}, {size})"

    if not TYPE_CHECKING:  # A type checker should still find a misspelt name.

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and hasattr(Tree, name):
                raise TreeOnlyError(name)
            return object.__getattribute__(self, name)
