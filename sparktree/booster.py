"""The public Booster: fitted boosted trees, with everything that can be done with them in plain Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from sparktree.core.fitted import FittedBooster
from sparktree.ensemble import Ensemble
from sparktree.explain.scorecard import scorecard
from sparktree.predictor import lists_settings


class Booster(Ensemble, FittedBooster):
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
