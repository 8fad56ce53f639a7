"""How regression labels are measured while a tree grows, so that no scale and no outlier upsets the sums."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.data.profile import Profile
from sparktree.settings import Settings

#: The body of the labels leaves out this share at each end.
_TAIL_SHARE = 0.005
_FEWEST_TO_JUDGE = 20
#: How far beyond the body of the labels, in its own widths, outliers begin. Counts have long tails by nature.
_FENCE_WIDTHS = {"variance": 3.0, "poisson": 30.0}
#: On a larger table one sum is precise enough for labels whose body is at least this share of their unit.
_ALWAYS_PRECISE_ROWS, _LEAST_BODY = 100_000, 0.01


class Body(NamedTuple):
    """The range of the ordinary labels."""

    low: float
    high: float

    @classmethod
    def of(cls, labels: Array, rows: Array) -> Body | None:
        """Finds the body of ascending labels with so many rows each. None if they are too few or alike."""
        if rows.sum() < _FEWEST_TO_JUDGE or len(labels) < 3:
            return None
        # Where most labels are one value, such as 0, the others are no outliers for being rare.
        commonest = np.argmax(rows)
        rows = np.minimum(rows, max(rows.sum() - rows[commonest], 2))
        tail, below = max(_TAIL_SHARE * rows.sum(), 1.5), np.cumsum(rows)
        low, high = labels[np.searchsorted(below, [tail, below[-1] - tail + 1]).clip(0, len(labels) - 1)]
        return cls(float(low), float(high)) if low < high else None

    def fences(self, criterion: str) -> tuple[float, float]:
        """Returns the two values beyond which a label is an outlier."""
        reach = _FENCE_WIDTHS[criterion] * (self.high - self.low)
        return self.low - reach, self.high + reach

    def compress(self, labels: Array) -> Array:
        """Keeps the labels' order, but beyond the body their distance grows only with its logarithm."""
        inside, scale = labels.clip(self.low, self.high), (self.high - self.low) / 8
        beyond = labels - inside
        return inside + np.sign(beyond) * scale * (np.log(np.abs(beyond) + scale) - np.log(scale))


@dataclass(frozen=True)
class LabelScale:
    """Measures labels from a centre, in a unit that no label's distance exceeds."""

    centre: float = 0.0
    #: A power of two, so that nothing rounds.
    unit: float = 1.0
    #: If given, the tails beyond it are compressed first.
    body: Body | None = None

    @classmethod
    def of(cls, label_range: tuple[float, float], centred: bool, body: Body | None = None) -> LabelScale:
        """Returns the scale for labels within a range. Unless it is `centred`, a label of 0 measures 0."""
        ends = body.compress(np.array(label_range)).tolist() if body else label_range
        near, far = sorted(ends, key=abs)
        # A centre within a factor of 2 of every label can be taken off exactly.
        centre = near if centred and abs(far - near) <= abs(near) else 0.0
        return cls(centre, math.ldexp(1.0, math.frexp(far - centre)[1]), body)

    def measure(self, labels: Array) -> Array:
        """Returns the labels in this scale, in which they lie between -1 and 1."""
        return ((self.body.compress(labels) if self.body else labels) - self.centre) / self.unit

    def restore(self, measures: Array) -> Array:
        """Reverses `measure`, except that it does not undo the compression."""
        return measures * self.unit + self.centre


def require_amounts(profile: Profile, setting: str) -> None:
    """Refuses labels that are negative or all 0. `setting` names the choice that cannot take them."""
    low, high = profile.totals.label_range
    if low < 0 or high <= 0:
        raise SparktreeError(
            f"{setting} needs labels of 0 or more, and not all 0, but {profile.spec.label.name!r} "
            f"runs from {low:g} to {high:g}."
        )


def choose_scale(profile: Profile, settings: Settings, weighted: bool) -> tuple[LabelScale, bool]:
    """Returns the scale for a table's labels, and whether their sums need twice the usual precision."""
    totals, is_poisson = profile.totals, settings.criterion == "poisson"
    low, high = totals.label_range
    if is_poisson:
        require_amounts(profile, "impurity 'poisson'")
    body = Body.of(*profile.label_sample) if profile.label_sample else None
    lowest, highest = body.fences(settings.criterion) if body else (low, high)
    damps = settings.method.adapts and not settings.is_ensemble and (low < lowest or high > highest)
    scale = LabelScale.of((low, high), not is_poisson, body if damps else None)

    is_even = body is not None and body.high - body.low >= _LEAST_BODY * scale.unit
    is_plain = is_even and not (weighted or (settings.blends and profile.has_missing))
    return scale, max(totals.population, totals.all_rows) <= _ALWAYS_PRECISE_ROWS or not is_plain
