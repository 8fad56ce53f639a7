"""Class weights as a change of priors: they move every answer, and leave the tests alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from sparktree.core.answers import reweighted
from sparktree.core.fitted import FittedModel
from sparktree.learn.weighting import class_factors

Model = TypeVar("Model", bound=FittedModel)


def with_class_weights(model: Model, given: str | Mapping[Any, float] | None) -> Model:
    """Returns the model with each class's probability multiplied by its weight in `classWeights`."""
    if given is None:
        return model
    totals = model.nodes.stats[: model.num_trees].sum(axis=0)
    return replace(model, adjusted=reweighted(model.answers, class_factors(model.spec.label, totals, given)))
