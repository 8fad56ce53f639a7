"""Sets up a fit's objective: what it sums, and how its rows are weighed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.decision import class_index
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import Label
from sparktree.data.profile import Profile
from sparktree.learn.labels import choose_scale
from sparktree.learn.objective import ClassCounts, LabelMoments, Objective
from sparktree.settings import Settings

_FEWEST_TO_JUDGE = 20


def objective_for(
    profile: Profile, settings: Settings, add_up: Callable[[Objective], Array]
) -> tuple[Objective, Array]:
    """Returns the objective of a fit, and the statistics of all its rows.

    `add_up` makes a pass to find those statistics. Weights are scaled so that an average row weighs 1.
    """
    label, totals = profile.spec.label, profile.totals
    population = max(totals.population, totals.all_rows)
    objective: Objective = (
        LabelMoments(population=population)
        if settings.regression
        else ClassCounts(population=population, classes=len(label.classes))
    )
    lightest, heaviest = totals.weight_range
    if lightest < heaviest:
        objective = replace(objective, factors=np.ones(objective.outputs), heaviest=heaviest)
    if isinstance(objective, LabelMoments):
        scale, precise = choose_scale(profile, settings, objective.weighted)
        objective = replace(objective, scale=scale, precise=precise)
    is_counted = profile.class_weights is not None and not objective.weighted
    stats = np.array(profile.class_weights, np.float64) if is_counted else add_up(objective)
    if settings.weightCol:
        _check_weights(stats, objective, profile, settings)

    weights = stats[: objective.outputs]  # The weight of each class, or of all the rows.
    # `auto` and forests grow the same trees under any class weights, and apply them to their answers.
    weighs_answers = settings.method.adapts or settings.is_ensemble
    factors = class_factors(label, weights, None if weighs_answers else settings.classWeights)
    if not objective.weighted and np.ptp(factors) == 0:
        return objective, stats
    objective = replace(objective, factors=factors * objective.rows(stats) / (weights * factors).sum())
    return objective, add_up(objective)


def class_factors(label: Label, weights: Array, given: str | Mapping[Any, float] | None) -> Array:
    """Returns what `classWeights` multiplies each class by, when the classes have these weights."""
    if isinstance(given, str):
        return weights.sum() / (len(weights) * np.where(weights > 0, weights, weights.max()))
    factors = np.ones(len(weights))
    for name, factor in (given or {}).items():
        if not isinstance(factor, Real) or not 0 < float(factor) < math.inf:
            raise SparktreeError(f"classWeights must be numbers above 0, but {name!r} has {factor!r}.")
        factors[class_index(label, name, "classWeights")] = factor
    return factors


def _check_weights(stats: Array, objective: Objective, profile: Profile, settings: Settings) -> None:
    rows, heaviest = objective.rows(stats), profile.totals.weight_range[1]
    if rows >= _FEWEST_TO_JUDGE and objective.weight(stats) < 2:  # The heaviest row weighs 1 here.
        raise SparktreeError(
            f"In the weight column {settings.weightCol!r}, a weight of {heaviest:g} outweighs all the other "
            "rows together, so nothing can be learned from them. Cap the weights or, if they count rows, "
            "give the column as frequencyCol."
        )
