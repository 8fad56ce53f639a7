"""Finds groups of rows that a model is wrong about in one direction, by more than chance explains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from sparktree.core.arrays import Array, sum_by
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.explain.display import show
from sparktree.interpret.dependence import group_rows
from sparktree.interpret.sample import Sample

#: Hundreds of groups are tried, so a gap must be this many standard errors wide before it is believed.
_STANDARD_ERRORS = 4
_MOST_SPOTS = 8


@dataclass(frozen=True)
class BlindSpot:
    """Rows with one category, or in one band of a number, whose outcome is not what the model expects."""

    condition: str
    rows: int
    expected: float
    actual: float


def blind_spots(
    model: FittedModel, sample: Sample, features: Sequence[Feature], quantile: float | None
) -> list[BlindSpot]:
    """Returns the surest blind spots among the features' values. Each row of the sample needs a label."""
    expected, actual = _expected_and_actual(model, sample, quantile)
    weights, errors = sample.weights / sample.weights.sum(), actual - expected
    # In a whole table, a row's frequency counts real copies. In a sample, it says only how rare the draw was.
    squared_weights = weights**2 / (sample.frequencies if sample.is_whole else 1)
    # A group in which a rare outcome happens not to occur has tiny errors, so no group is taken to be
    # steadier than the whole table.
    variances = [squared_weights * errors**2, squared_weights * (weights @ errors**2)]
    addends = np.stack([sample.frequencies, weights, weights * expected, weights * actual, *variances])
    found = []
    for feature in features:
        values, groups = group_rows(feature, sample)
        rows, weight, due, got, *spreads = sum_by(groups, addends, len(values) + 1)[:, :-1]
        sureness = np.abs(got - due) / np.sqrt(np.max(spreads, axis=0) + 1e-300)
        for at in np.flatnonzero((sureness > _STANDARD_ERRORS) & ~np.isclose(got, due, 1e-12, 0)).tolist():
            condition = _condition(feature, sample, groups == at)
            spot = BlindSpot(
                condition, round(rows[at]), float(due[at] / weight[at]), float(got[at] / weight[at])
            )
            found.append((sureness[at], spot))
    return [spot for _, spot in sorted(found, key=lambda pair: -pair[0])[:_MOST_SPOTS]]


def _expected_and_actual(model: FittedModel, sample: Sample, quantile: float | None) -> tuple[Array, Array]:
    """Returns two arrays of shape (rows,), whose means agree in any group if the model is right.

    For a quantile they are about being covered, and for many classes about the likeliest class being right.
    """
    answers = model.answer(sample.codes(model))
    if quantile is not None:
        return np.full(len(sample), quantile), 1.0 * (sample.labels <= answers[:, 0])
    if not model.classes:
        return answers[:, 0], sample.labels
    subjects = answers.argmax(axis=1) if model.positive_index is None else model.positive_index
    return answers[np.arange(len(sample)), subjects], 1.0 * (sample.labels == subjects)


def _condition(feature: Feature, sample: Sample, in_group: Array) -> str:
    values = sample.values[feature.name].take(np.flatnonzero(in_group))
    name, ends = show(feature.name), pc.min_max(values).as_py()
    if ends["min"] is None:
        return f"{name} is missing"
    low, high = (show(ends[end], feature.family) for end in ("min", "max"))
    return f"{name} = {low}" if low == high else f"{low} <= {name} <= {high}"
