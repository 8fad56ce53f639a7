"""All that is settled before a model grows, and the way from grown nodes to a fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.decision import class_index, cost_matrix, require_clear_positive
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import Nodes
from sparktree.learn.adjust.monotone import constrain
from sparktree.learn.count.layout import Layout
from sparktree.learn.objective import LabelMoments, Objective
from sparktree.learn.recipe import Recipe, recipe_for
from sparktree.learn.table import EncodedTable, start_at_root
from sparktree.learn.thresholds import with_thresholds, without_unused_values
from sparktree.learn.weighting import class_factors
from sparktree.settings import Settings


@dataclass(frozen=True)
class Job:
    """One fit: a table, the user's settings, and what follows from the two."""

    table: EncodedTable
    settings: Settings
    layout: Layout
    recipe: Recipe
    #: The model as one leaf that holds every row, with the statistics of training.
    stump: FittedModel

    @classmethod
    def of(cls, table: EncodedTable, settings: Settings) -> Job:
        """Sets a fit up. Settings that do not suit the table are refused here, before the long work."""
        spec = constrain(table.profile.spec, settings.monotoneConstraints or {})
        costs = cost_matrix(spec.label, settings.costMatrix)
        root, layout = start_at_root(table, settings)
        training = settings.summary() | {"rows": table.profile.totals.population}
        stump = FittedModel(spec, root, costs=costs, training=training, threshold=settings.threshold)
        if spec.label.classes:
            stump = _with_classes(stump, layout.objective, settings)

        recipe = recipe_for(settings, layout.objective, float(root.rows[0]))
        if (signs := np.array([feature.monotone for feature in spec.features])).any():
            recipe = replace(recipe, monotone=signs, positive=stump.positive_index or 0)
        return cls(table, settings, layout, recipe, stump)

    @property
    def root(self) -> Nodes:
        """One leaf with the statistics of all the training rows."""
        return self.stump.nodes

    def fitted(self, nodes: Nodes, figures: Mapping[str, Any]) -> FittedModel:
        """Like `model_of`, for nodes that hold the objective's sums. Those become class weights or means."""
        return self.model_of(replace(nodes, stats=self._fitted_stats(nodes)), figures)

    def model_of(self, nodes: Nodes, figures: Mapping[str, Any]) -> FittedModel:
        """Turns nodes that split on the table's codes into a model that splits on values.

        The nodes must be numbered level by level. `figures` go into the model's `training`.
        """
        profile = replace(self.table.profile, spec=self.stump.spec)
        spec, coded = without_unused_values(*with_thresholds(nodes, profile, self.recipe))
        return replace(self.stump, spec=spec, nodes=coded, training={**self.stump.training, **figures})

    def _fitted_stats(self, nodes: Nodes) -> Array:
        objective = self.layout.objective
        if not isinstance(objective, LabelMoments):
            return objective.sums(nodes.stats.T).T.copy()
        return objective.scale.restore(objective.means(nodes.stats.T)).T


def _with_classes(stump: FittedModel, objective: Objective, settings: Settings) -> FittedModel:
    """Adds each class's total in the table, and the positive class if the user named one."""
    label = stump.spec.label
    totals = objective.sums(stump.nodes.stats.T)[:, 0]
    if objective.factors is not None:  # Class weights can make the rarer class the heavier.
        # Single precision drops what rounding the weights left over, so that equal classes stay equal.
        totals = (totals / objective.factors).astype(np.float32).astype(np.float64)
    class_factors(label, totals, settings.classWeights)  # Refuses weights for classes that are not there.
    if settings.positiveClass is not None:
        positive = class_index(label, settings.positiveClass, "positiveClass")
        return replace(stump, class_totals=totals, positive=positive)
    if settings.threshold is not None:
        require_clear_positive(label, totals / totals.sum(), "threshold")
    if settings.is_monotone:
        require_clear_positive(label, totals / totals.sum(), "monotoneConstraints")
    return replace(stump, class_totals=totals)
