"""Sums over labelled rows from which every figure of a regression model follows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Label
from sparktree.metrics.labels import LabelCounts
from sparktree.metrics.report import RegressionReport
from sparktree.metrics.result import tidy
from sparktree.metrics.scan import Outcomes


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
    """Adds up how a regression model did. The sums stay small, and merge with those of other rows."""

    def __init__(self, label: Label) -> None:
        self.labels, self.spread = LabelCounts(label), _Spread()
        #: The weighted sums of the squared and the absolute errors.
        self.losses = np.zeros(2)

    def add_coded(self, model: FittedModel, codes: Array, outcomes: Outcomes) -> None:
        """Scores rows from their codes, of shape (used features, rows), and adds them."""
        self.add(outcomes, model.answer(codes)[:, 0])

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, outcomes: Outcomes, predicted: Array) -> None:
        """Adds scored rows. `predicted` has shape (rows,)."""
        is_judged, actual = self.labels.add(outcomes)
        if len(actual):
            errors, weights = actual - predicted[is_judged], outcomes.weights[is_judged]
            self.spread.merge(_Spread.of(actual, weights))
            self.losses += [(weights * each).sum() for each in (errors**2, np.abs(errors))]

    def merge(self, other: NumberTotals) -> None:
        """Adds the sums of other rows to these."""
        self.labels.merge(other.labels)
        self.spread.merge(other.spread)
        self.losses += other.losses

    def report(self, column: str, **about: Any) -> RegressionReport:
        """Works out the figures. `column` held the labels, and `about` has the report's other fields."""
        self.labels.check(column)
        (mse, mae), variance = (
            (self.losses / self.spread.weight).tolist(),
            self.spread.squares / self.spread.weight,
        )
        if not math.isfinite(mse + variance):
            raise SparktreeError(
                f"The label column {column!r} holds a value that is infinite, or too large to square."
            )
        return RegressionReport(
            label=column,
            rows=tidy(self.labels.labelled),
            unlabelled_rows=tidy(self.labels.unlabelled),
            **about,
            rmse=math.sqrt(mse),
            mae=mae,
            r2=1 - mse / variance if variance else None,
            baseline_rmse=math.sqrt(variance),
        )
