"""Sums over labelled rows from which every figure of a regression model follows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.fitted import FittedModel
from sparktree.core.losses import deviances, pinball_losses
from sparktree.core.ranks import ScoreSums
from sparktree.core.spec import Label
from sparktree.metrics.curves import means_by_band
from sparktree.metrics.labels import LabelCounts
from sparktree.metrics.report import Band, RegressionReport
from sparktree.metrics.result import tidy
from sparktree.metrics.scan import Outcomes

#: The bands are cut between this many distinct predictions at most.
_MOST_PREDICTIONS = 2**13


@dataclass
class _Spread:
    """The weighted mean of some labels, and the sum of their squared distances from it."""

    weight: float = 0.0
    #: The labels are measured from the first of them, so that those near 1e9 keep their small differences.
    origin: float = 0.0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, actual: Array, weights: Array) -> _Spread:
        offsets = actual - actual[0]
        mean = np.average(offsets, weights=weights)
        return cls(*map(float, (weights.sum(), actual[0], mean, (weights * (offsets - mean) ** 2).sum())))

    def merge(self, other: _Spread) -> None:
        if not other.weight:
            return
        if not self.weight:
            self.origin = other.origin
        gap = (other.origin - self.origin) + (other.mean - self.mean)
        share = other.weight / (self.weight + other.weight)
        self.squares += other.squares + gap * gap * self.weight * share
        self.mean += gap * share
        self.weight += other.weight


class NumberTotals:
    """Adds up how a regression model did. The sums stay small, and merge with those of other rows.

    The pinball loss is added up only at a given `quantile`, and the deviance only at a given `power`.
    """

    def __init__(self, label: Label, quantile: float | None = None, power: float | None = None) -> None:
        if quantile is not None and not (isinstance(quantile, Real) and 0 < quantile < 1):
            raise SparktreeError(f"quantile must be a number between 0 and 1, not {quantile!r}.")
        if power is not None and not (isinstance(power, Real) and 1 <= power < 2):
            raise SparktreeError(f"tweediePower must be at least 1 and less than 2, not {power!r}.")
        self.labels, self.spread = LabelCounts(label), _Spread()
        self.quantile, self.power = quantile and float(quantile), power and float(power)
        #: The weighted sums of the squared error, the pinball loss and the deviance.
        self.losses = np.zeros(3)
        #: By prediction: the weight, and then the weighted sum of each figure of a `Band`.
        self.by_prediction = ScoreSums(_MOST_PREDICTIONS, columns=5)

    def add_coded(self, model: FittedModel, codes: Array, outcomes: Outcomes) -> None:
        """Scores rows from their codes, of shape (used features, rows), and adds them."""
        self.add(outcomes, model.answer(codes)[:, 0])

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, outcomes: Outcomes, predicted: Array) -> None:
        """Adds scored rows. `predicted` has shape (rows,)."""
        is_judged, actual = self.labels.add(outcomes)
        if not len(actual):
            return
        predicted, weights = predicted[is_judged].astype(np.float64), outcomes.weights[is_judged]
        errors = actual - predicted
        self.spread.merge(_Spread.of(actual, weights))
        self.losses[0] += (weights * errors**2).sum()
        if self.quantile:
            self.losses[1] += (weights * pinball_losses(actual, predicted, self.quantile)).sum()
        if self.power:
            has_negative = actual.min() < 0
            self.losses[2] += (
                np.nan if has_negative else (weights * deviances(actual, predicted, self.power)).sum()
            )
        figures = np.stack([np.ones(len(actual)), predicted, actual, np.abs(errors), errors <= 0])
        self.by_prediction.add_sums(predicted, figures * weights)

    def merge(self, other: NumberTotals) -> None:
        """Adds the sums of other rows to these."""
        self.labels.merge(other.labels)
        self.spread.merge(other.spread)
        self.losses += other.losses
        self.by_prediction.merge(other.by_prediction)

    def report(self, column: str, **about: Any) -> RegressionReport:
        """Works out the figures. `column` held the labels, and `about` has the report's other fields."""
        self.labels.check(column)
        mse, pinball_loss, deviance = (self.losses / self.spread.weight).tolist()
        variance = self.spread.squares / self.spread.weight
        if not math.isfinite(mse + variance):
            raise SparktreeError(
                f"The label column {column!r} holds a value that is infinite, or too large to square."
            )
        if math.isnan(deviance):
            warn(f"There is no deviance, because {column!r} holds a negative value.")
        weight, predicted, actual, absolute_errors, covered = self.by_prediction.sums.sum(axis=0).tolist()
        return RegressionReport(
            label=column,
            rows=tidy(self.labels.labelled),
            unlabelled_rows=tidy(self.labels.unlabelled),
            **about,
            rmse=math.sqrt(mse),
            mae=absolute_errors / weight,
            r2=1 - mse / variance if variance else None,
            baseline_rmse=math.sqrt(variance),
            actual_total=actual,
            predicted_total=predicted,
            tweedie_power=self.power,
            deviance=deviance if self.power and not math.isnan(deviance) else None,
            quantile=self.quantile,
            pinball_loss=pinball_loss if self.quantile else None,
            coverage=covered / weight if self.quantile else None,
            bands=[Band(*each) for each in means_by_band(self.by_prediction.sums.T)],
        )
