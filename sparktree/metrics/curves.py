"""How a class's probability ranks the rows: AUC, KS, and the tables of gains, calibration and thresholds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import sum_by
from sparktree.core.ranks import Ranks, area_under_curve

_DECILES = np.arange(1, 11) / 10
_MOST_THRESHOLDS = 200


@dataclass(frozen=True)
class Decile:
    #: From 1, for the tenth of the rows with the highest probabilities. Tied rows are shared out evenly.
    decile: int
    rate: float
    lift: float
    #: The share of all positives that lie in this decile or an earlier one.
    capture: float


@dataclass(frozen=True)
class CalibrationBin:
    share: float
    #: The mean probability of the bin's rows, and the share of them that are positive.
    predicted: float
    observed: float


@dataclass(frozen=True)
class OperatingPoint:
    """What follows from predicting the positive class from a threshold up."""

    threshold: float
    #: The share of the rows that are predicted positive.
    share: float
    precision: float
    recall: float
    false_positive_rate: float


class Curve:
    """The rows by falling probability. It needs rows both in the class and out of it."""

    def __init__(self, ranks: Ranks) -> None:
        self._probabilities = ranks.scores[::-1]
        # As shares of all the weight.
        self._negatives, self._positives = ranks.sums[::-1].T / ranks.sums.sum()
        self._rows = self._negatives + self._positives
        self._share = np.cumsum(self._rows)
        self._precision = np.cumsum(self._positives) / self._share
        self._recall, self._fallout = (
            (running := np.cumsum(each)) / running[-1] for each in (self._positives, self._negatives)
        )

    @classmethod
    def of(cls, ranks: Ranks) -> Curve | None:
        return cls(ranks) if ranks.sums.sum(axis=0).all() else None

    def auc(self) -> float | None:
        """The chance that a row of the class outranks another row."""
        return area_under_curve(self._negatives[::-1], self._positives[::-1])

    def average_precision(self) -> float:
        return float(self._positives @ self._precision / self._positives.sum())

    def ks(self) -> float:
        return float(np.abs(self._recall - self._fallout).max())

    def gains(self) -> list[Decile]:
        capture = np.interp(_DECILES, np.append(0, self._share), np.append(0, self._recall))
        lifts = np.diff(capture, prepend=0) * len(_DECILES)
        columns = np.column_stack([lifts * self._positives.sum(), lifts, capture])
        return [Decile(at, *row) for at, row in enumerate(columns.tolist(), 1)]

    def calibration(self) -> list[CalibrationBin]:
        """Up to ten bins of about equal weight, by rising probability. Tied rows stay together."""
        bins = np.searchsorted(_DECILES[:-1], self._share - self._rows / 2)
        parts = np.stack([self._rows, self._rows * self._probabilities, self._positives])
        sums = sum_by(bins, parts, len(_DECILES)).T[::-1].tolist()
        return [CalibrationBin(rows, expected / rows, found / rows) for rows, expected, found in sums if rows]

    def operating_points(self) -> list[OperatingPoint]:
        """At every probability or, where there are many, at points spread along the ROC curve."""
        chosen = np.arange(len(self._rows))
        if len(chosen) > _MOST_THRESHOLDS:
            along = self._recall + self._fallout
            chosen = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _MOST_THRESHOLDS)))
        columns = [self._probabilities, self._share, self._precision, self._recall, self._fallout]
        return [OperatingPoint(*row) for row in np.column_stack(columns)[chosen].tolist()]
