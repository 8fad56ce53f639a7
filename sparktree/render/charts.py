"""Lays out charts. Every position is a share of the plot, from 0 to 1, and the templates draw from those."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparktree.explain.display import number
from sparktree.render.colours import colour_at

#: What the model says is always blue, and what really happened is always orange.
MODEL, ACTUAL, GREY = colour_at(0), "#e07b1a", "#8891a0"
_MOST_STEPS = 5


class Mark(NamedTuple):
    """A shape in a table's cell or in a legend. `start` and `end` are shares of the cell's width."""

    #: "bar", "line", "dashes", "dot" or "ring".
    shape: str
    colour: str = MODEL
    start: float = 0.0
    end: float = 1.0


class Axis(NamedTuple):
    """A linear scale from `low` to `high`, with a text at some of its values."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def around(cls, title: str, values: ArrayLike, spell: Callable[[float], str] | None = None) -> Axis:
        """Returns an axis with round ticks that holds all the values, other than NaN."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        # Values that differ only by rounding would otherwise be spread over the whole axis.
        span = high - low if high - low > 1e-13 * abs(high) else abs(high) or 1.0
        unit = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
        step = next(unit * each for each in (1, 2, 5, 10, 20) if unit * each * _MOST_STEPS >= span * 0.999)
        first = math.floor(low / step + 1e-6)
        last = max(first + 1, math.ceil(high / step - 1e-6))
        ticks = [at * step for at in range(first, last + 1)]
        return cls(
            title, ticks[0], ticks[-1], [(at, spell(at) if spell else number(at, span)) for at in ticks]
        )

    def place(self, value: Any) -> Any:
        """Returns how far along the axis a value, or each of an array, lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)


class Series(NamedTuple):
    """Points that are drawn alike, as a "line", "dashes", "dot"s, "ring"s or "bar"s. NaN is left out."""

    look: Mark
    across: ArrayLike
    up: ArrayLike


class Chart(NamedTuple):
    """Some series on two axes."""

    across: Axis
    up: Axis
    series: Sequence[Series]

    def points(self, series: Series) -> Iterable[list[float]]:
        """Returns the places of a series' points, each as a share of the plot's width and of its height."""
        axes = zip((self.across, self.up), (series.across, series.up), strict=True)
        places = np.column_stack([axis.place(np.asarray(values, float)) for axis, values in axes])
        return places[np.isfinite(places).all(axis=1)].tolist()


def as_percent(share: float) -> str:
    """Spells a tick of an axis of shares, with as many digits as it needs."""
    return f"{100 * share:.6g}%"


def against_diagonal(
    across: str, up: str, points: ArrayLike, shapes: Sequence[str], spell: Callable[[float], str] | None
) -> Chart:
    """Charts points, of shape (points, 2), on two equal axes with a dashed line where both are equal."""
    axis = Axis.around(across, points, spell)
    diagonal = Series(Mark("dashes", GREY), (axis.low, axis.high), (axis.low, axis.high))
    drawn = [Series(Mark(shape), *np.transpose(points)) for shape in shapes]
    return Chart(axis, axis._replace(title=up), [diagonal, *drawn])
