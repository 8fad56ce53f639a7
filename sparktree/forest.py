"""The public Forest: a fitted random forest with everything that can be done with it in plain Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sparktree.core.fitted import FittedForest
from sparktree.ensemble import Ensemble
from sparktree.explain.display import counted
from sparktree.predictor import lists_settings
from sparktree.settings import SETTINGS
from sparktree.tree import Tree


class Forest(Ensemble, FittedForest):
    """A random forest that needs no Spark and no Java. It is also a sequence of Trees."""

    @classmethod
    @lists_settings("forest")
    def fit(
        cls, rows: Any, columns: Sequence[str] | None = None, *, task: str = "classification", **settings: Any
    ) -> Forest:
        """Trains a random forest on a table in memory, using all the cores."""
        return cls._fit(rows, columns, task, settings)

    @property
    def out_of_bag(self) -> dict[str, Any]:
        """Figures such as the AUC, from training rows that were each scored by the trees that left it out.

        Accuracy is absent from a copy with another threshold or other costs, for which it was not measured.
        """
        figures = self.training.items()
        return {name.removeprefix("oob_"): value for name, value in figures if name.startswith("oob_")}

    @property
    def trees(self) -> list[Tree]:
        """All the trees, each as a model of its own."""
        return self[:]

    def member(self, index: int) -> Tree:
        """Returns one of the trees, counted from 0, as a model of its own."""
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no tree {index}: the forest has {counted(len(self), 'tree')}.")
        of_forest = {
            name for name, setting in SETTINGS.items() if not setting.applies(self.is_regression, "tree")
        }
        of_forest |= {f"oob_{name}" for name in self.out_of_bag}
        training = {name: value for name, value in self.training.items() if name not in of_forest}
        return Tree.of(replace(super().member(index % len(self)), training=training))

    def _deciding(self, **changes: Any) -> Forest:
        copy = super()._deciding(**changes)
        if _decision_of(copy) == _decision_of(self):
            return copy
        training = {name: value for name, value in self.training.items() if name != "oob_accuracy"}
        return super()._deciding(**changes, training=training)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self.member(at) for at in range(len(self))[index]]
        return self.member(index)

    def __len__(self) -> int:
        return self.num_trees


def _decision_of(forest: Forest) -> Any:
    """Returns all that decides which class a row's probabilities stand for."""
    if forest.threshold is not None:
        return forest.threshold, forest.positive_index
    return None if forest.costs is None else forest.costs.tolist()
