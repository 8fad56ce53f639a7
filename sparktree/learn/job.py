"""All that is settled before a tree or a forest grows, and the way from grown nodes to a fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.decision import class_index, cost_matrix, default_positive
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import Nodes
from sparktree.learn.adjust.monotone import constrain
from sparktree.learn.adjust.tails import credible_means
from sparktree.learn.count.layout import Layout
from sparktree.learn.objective import LabelMoments
from sparktree.learn.recipe import Recipe, recipe_for
from sparktree.learn.table import EncodedTable, start_at_root
from sparktree.learn.thresholds import with_thresholds, without_unused_values
from sparktree.learn.weighting import class_factors
from sparktree.settings import Settings


@dataclass(frozen=True)
class Job:
    table: EncodedTable
    settings: Settings
    layout: Layout
    recipe: Recipe
    #: The model as one leaf that holds every row, with the statistics of training.
    stump: FittedModel

    @classmethod
    def of(cls, table: EncodedTable, settings: Settings) -> Job:
        """Settings that misfit the table fail here, before the long work."""
        spec = constrain(table.profile.spec, settings.monotoneConstraints or {})
        costs = cost_matrix(spec.label, settings.costMatrix)
        root, layout = start_at_root(table, settings)
        class_factors(spec.label, root.stats[0, : len(spec.label.classes)], settings.classWeights)
        training = settings.summary() | {"rows": table.profile.totals.population}
        stump = FittedModel(
            spec, root, 0.0, costs, training, _positive(table, root, settings), settings.threshold
        )

        recipe = recipe_for(settings, layout.objective, float(root.rows[0]))
        if (signs := np.array([feature.monotone for feature in spec.features])).any():
            recipe = replace(recipe, monotone=signs, positive=stump.positive or 0)
        return cls(table, settings, layout, recipe, stump)

    @property
    def root(self) -> Nodes:
        return self.stump.nodes

    def fitted(self, nodes: Nodes, figures: Mapping[str, Any]) -> FittedModel:
        """`nodes` must be numbered level by level. `figures` go into the model's `training`."""
        profile = replace(self.table.profile, spec=self.stump.spec)
        spec, coded = without_unused_values(*with_thresholds(nodes, profile, self.recipe))
        coded.stats, training = self._fitted_stats(nodes), {**self.stump.training, **figures}
        return replace(self.stump, spec=spec, nodes=coded, training=training)

    def _fitted_stats(self, nodes: Nodes) -> Array:
        objective = self.layout.objective
        if not isinstance(objective, LabelMoments):
            return objective.sums(nodes.stats.T).T.copy()
        if objective.scale.body:
            return credible_means(nodes, self.table, self.layout, self.settings.criterion)[:, None]
        return objective.scale.restore(objective.means(nodes.stats.T)).T


def _positive(table: EncodedTable, root: Nodes, settings: Settings) -> int | None:
    label, counted = table.profile.spec.label, table.profile.class_weights
    if settings.positiveClass is not None:
        return class_index(label, settings.positiveClass, "positiveClass")
    # Class weights can make the rarer class the heavier.
    class_rows = root.stats[0, : len(label.classes)] if counted is None else counted
    positive = default_positive(label, class_rows)
    for name in ("threshold", "monotoneConstraints"):
        if label.classes and positive is None and getattr(settings, name) not in (None, {}):
            raise SparktreeError(
                f"{name} speaks of one class, and {label.name!r} has {len(label.classes)}. "
                "Name it in positiveClass."
            )
    return positive
