"""Draws how a model's prediction moves with one feature: as a curve, or as a line for each category."""

from typing import Any, NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.spec import Feature
from sparktree.explain.display import clip, count, number, percent, show
from sparktree.render.charts import ACTUAL, Axis, Chart, Mark, Series, as_percent
from sparktree.render.colours import colour_at
from sparktree.render.sections import Cell, Section

#: Of many classes, only those whose probability moves most are drawn.
_MOST_CLASSES = 8
#: The bars that count the rows fill at most this share of a plot's height.
_BAR_HEIGHT = 0.18
#: An actual figure is not drawn if it has both fewer rows than this and a smaller share of the rows. It would
#: be mostly chance, and would stretch the scale.
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.02
_ACTUAL, _ROWS = Mark("ring", ACTUAL), Mark("bar", "#8891a040")


class Effect(NamedTuple):
    """The figures of a partial dependence."""

    feature: Feature
    #: The last may be None, which stands for a missing value.
    values: list[Any]
    #: The names of the classes that are shown. Empty for regression.
    classes: list[str]
    #: Both have shape (values, classes or 1). `actuals` is None if the rows had no labels.
    predictions: Array
    actuals: Array | None
    #: The number of rows at each value, with shape (values,).
    rows: Array


def draw_effect(title: str, effect: Effect) -> Section:
    """Returns a section that shows the effect. Several classes are drawn without their actual rates."""
    legend = [(Mark("dot"), "model")]
    if len(effect.classes) > 1:
        shown = np.sort(np.argsort(-np.ptp(effect.predictions, axis=0), kind="stable")[:_MOST_CLASSES])
        legend = [(Mark("dot", colour_at(at)), effect.classes[at]) for at in shown.tolist()]
        effect = effect._replace(predictions=effect.predictions[:, shown], actuals=None)
    if effect.actuals is not None:
        are_few = effect.rows < min(_FEWEST_ROWS, _LEAST_SHARE * effect.rows.sum())
        effect = effect._replace(actuals=np.where(are_few[:, None], np.nan, effect.actuals))
    colours = [look.colour for look, _ in legend]
    legend += [(_ACTUAL, "actual")] * (effect.actuals is not None)
    figures = effect.predictions if effect.actuals is None else [effect.predictions, effect.actuals]
    name, spell = ("probability", as_percent) if effect.classes else ("prediction", None)
    axis = Axis.around(name, figures, spell)
    if effect.feature.categorical:
        rows = _category_rows(effect, axis, colours)
        return Section(title, rows, "<<" + ">" * (len(rows[0]) - 2), legend=legend, is_page_only=True)
    return Section(title, chart=_curves(effect, axis, colours), legend=[*legend, (_ROWS, "rows")])


def _curves(effect: Effect, up: Axis, colours: list[str]) -> Chart:
    """Charts the predictions as lines, over bars of the rows.

    The values are evenly spaced, so that a skewed feature's rows are not squeezed into one corner.
    """
    places = np.arange(len(effect.values), dtype=float)
    known = len(places) - (effect.values[-1] is None)
    ticks = list(zip(places.tolist(), _tick_texts(effect), strict=True))
    across = Axis(clip(show(effect.feature.name), 40), -0.6, len(places) - 0.4, ticks)
    heights = up.low + (up.high - up.low) * _BAR_HEIGHT * effect.rows / max(effect.rows.max(), 1)
    series = [Series(_ROWS, places, heights)]
    if effect.actuals is not None:
        series.append(Series(_ACTUAL, places, effect.actuals[:, 0]))
    # A missing value lies nowhere in the order, so it gets a dot that the line does not reach.
    first_dot = known if len(colours) > 1 and known > 1 else 0
    for colour, predictions in zip(colours, effect.predictions.T, strict=True):
        series.append(Series(Mark("line", colour), places[:known], predictions[:known]))
        series.append(Series(Mark("dot", colour), places[first_dot:], predictions[first_dot:]))
    return Chart(across, up, series)


def _tick_texts(effect: Effect) -> list[str]:
    floats = [value for value in effect.values if isinstance(value, float)] or [0.0]

    def spell(value: Any) -> str:
        if isinstance(value, float):
            return number(value, max(floats) - min(floats))
        return "missing" if value is None else show(value, effect.feature.family)[:19]

    return list(map(spell, effect.values))


def _category_rows(effect: Effect, axis: Axis, colours: list[str]) -> list[list[str | Cell]]:
    def spell(figure: float) -> str:
        return percent(figure) if effect.classes else number(figure, axis.high - axis.low)

    has_one = len(colours) == 1
    names = ["model"] * has_one + ["actual"] * (effect.actuals is not None)
    rows: list[list[str | Cell]] = [["value", "", *names, "rows"]]
    for at in np.argsort(-effect.predictions[:, 0], kind="stable").tolist():
        value, predictions = effect.values[at], effect.predictions[at]
        if has_one:
            marks, texts = [Mark("dot", start=axis.place(predictions[0]))], [spell(predictions[0])]
        else:
            ends = np.cumsum(predictions)
            marks, texts = (
                [Mark("bar", *each) for each in zip(colours, ends - predictions, ends, strict=True)],
                [],
            )
        if effect.actuals is not None:
            is_known = not np.isnan(actual := effect.actuals[at, 0])
            marks += [_ACTUAL._replace(start=axis.place(actual))] * is_known
            texts.append(spell(actual) if is_known else "-")
        name = "(missing)" if value is None else show(value, effect.feature.family)
        rows.append([name, Cell(marks=marks), *texts, count(effect.rows[at])])
    return rows
