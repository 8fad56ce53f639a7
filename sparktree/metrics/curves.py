"""How a class's probability ranks the rows: AUC, KS, and the tables of gains, calibration and thresholds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array, sum_by
from sparktree.core.ranks import Ranks, area_under_curve

_DECILES = np.arange(1, 11) / 10
_MOST_THRESHOLDS = 200
#: A model takes probabilities that agree to so many decimals for equal, when it compares with a threshold.
_MOST_DECIMALS = 12


@dataclass(frozen=True)
class Decile:
    """A tenth of the rows, with its rate of the positive class, and that rate over the rate of all rows."""

    #: From 1, for the tenth of the rows with the highest probabilities. Tied rows are shared out evenly.
    decile: int
    rate: float
    lift: float
    #: The share of all positives that lie in this decile or an earlier one.
    capture: float


@dataclass(frozen=True)
class CalibrationBin:
    """A share of the rows, whose probabilities lie together."""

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
    """Holds the rows by falling probability of one class. Its arrays have one element per probability."""

    def __init__(self, ranks: Ranks) -> None:
        self._probabilities = ranks.scores[::-1]
        # These are shares of all the weight.
        self._negatives, self._positives = ranks.sums[::-1].T / ranks.sums.sum()
        self._rows = self._negatives + self._positives
        self._share = np.cumsum(self._rows)
        self._precision = np.cumsum(self._positives) / self._share
        found, false_alarms = np.cumsum(self._positives), np.cumsum(self._negatives)
        self._recall, self._fallout = found / found[-1], false_alarms / false_alarms[-1]

    @classmethod
    def of(cls, ranks: Ranks) -> Curve | None:
        """Returns the curve, or None unless there are rows both in the class and out of it."""
        return cls(ranks) if ranks.sums.sum(axis=0).all() else None

    def auc(self) -> float | None:
        """Returns the chance that a row of the class outranks another row."""
        return area_under_curve(self._negatives[::-1], self._positives[::-1])

    def average_precision(self) -> float:
        """Returns the mean, over the rows of the class, of the precision at their own probability."""
        return float(self._positives @ self._precision / self._positives.sum())

    def ks(self) -> float:
        """Returns the widest gap between the recall and the false positive rate at any threshold."""
        return float(np.abs(self._recall - self._fallout).max())

    def gains(self) -> list[Decile]:
        """Returns the ten deciles, with the highest probabilities first."""
        capture = np.interp(_DECILES, np.append(0, self._share), np.append(0, self._recall))
        lifts = np.diff(capture, prepend=0) * len(_DECILES)
        columns = np.column_stack([lifts * self._positives.sum(), lifts, capture])
        return [Decile(at, *row) for at, row in enumerate(columns.tolist(), 1)]

    def calibration(self) -> list[CalibrationBin]:
        """Returns up to ten bins of about equal weight, by rising probability."""
        sums = np.stack([self._rows, self._rows * self._probabilities, self._positives])
        return [CalibrationBin(*each) for each in means_by_band(sums)[::-1]]

    def operating_points(self, also_at_share: float = 0.0) -> list[OperatingPoint]:
        """Returns a point at every probability or, if there are many, points spread along the ROC curve.

        One of them is the point that flags `also_at_share` of the rows.
        """
        chosen = np.arange(len(self._rows))
        if len(chosen) > _MOST_THRESHOLDS:
            along = self._recall + self._fallout
            spread = np.searchsorted(along, np.linspace(0, along[-1], _MOST_THRESHOLDS))
            chosen = np.union1d(spread, [np.abs(self._share - also_at_share).argmin()])
        return list(map(self._point, chosen.tolist()))

    def at_recall(self, recall: float) -> OperatingPoint:
        """Returns the point with the highest threshold whose recall is at least this."""
        return self._point(int(np.searchsorted(self._recall, recall - 1e-12)))

    def spell(self, threshold: float) -> str:
        """Spells one of the thresholds so that, typed in as it is printed, it flags the very same rows."""
        lower = self._probabilities[self._probabilities < threshold].max(initial=-1)
        for places in range(4, _MOST_DECIMALS + 1):
            rounded_down = np.floor(threshold * 10.0**places + 1e-9) / 10.0**places
            if rounded_down > lower:
                break
        return f"{rounded_down:.{places}f}"

    def _point(self, at: int) -> OperatingPoint:
        columns = self._probabilities, self._share, self._precision, self._recall, self._fallout
        return OperatingPoint(*(float(each[at]) for each in columns))


def means_by_band(sums: Array) -> list[list[float]]:
    """Joins neighbouring scores into up to ten bands of about equal weight. Tied rows stay together.

    `sums` has shape (figures, scores): the weight at each score first, and then weighted sums. Each band is
    returned as its share of the weight, followed by the mean of each other figure.
    """
    shares = sums[0] / sums[0].sum()
    bands = np.searchsorted(_DECILES[:-1], np.cumsum(shares) - shares / 2)
    totals = sum_by(bands, sums, len(_DECILES))
    weights, others = totals[0, totals[0] > 0], totals[1:, totals[0] > 0]
    return np.vstack([weights / weights.sum(), others / weights]).T.tolist()
