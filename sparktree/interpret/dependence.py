"""Partial dependence: a model's mean prediction when one feature is set to each of its values in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, sum_by
from sparktree.core.coding import Coder
from sparktree.core.decision import class_index
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature, require_column
from sparktree.core.values import to_numbers
from sparktree.explain.display import count, number, percent, show
from sparktree.interpret.sample import Sample, sample_rows
from sparktree.loading import predictor_and_rows
from sparktree.metrics.result import Result, plain_rows
from sparktree.render.effects import Effect, draw_effect
from sparktree.render.sections import Section

#: A number is shown in up to so many bands of about equal size, and a category by its commonest values.
_BANDS, _CATEGORIES = 20, 30
#: The effect of setting the feature is averaged over at most about so many rows.
_BACKGROUND_ROWS = 2_000


@dataclass(frozen=True, repr=False)
class Dependence(Result):
    """How a model's prediction moves with one feature, beside what the rows with each value really did."""

    feature: Feature
    #: The classes whose probability is shown. Empty for regression.
    classes: list[Any]
    #: The values that the feature was set to. A null, at the end, stands for a missing value.
    values: pa.Array
    #: The mean prediction at each value, with shape (values, classes or 1).
    predictions: Array
    #: How many rows have each value or, for a number, lie in the band around it.
    rows: Array
    #: Those rows' share of each class, or their mean label, shaped as `predictions`. None without labels.
    actuals: Array | None
    #: Whether `rows` and `actuals` come from every row, and not from a sample.
    is_exact: bool

    def to_table(self) -> pa.Table:
        """Returns an Arrow table with the columns value, prediction, rows and, given labels, actual.

        If several classes are shown, each value has a row for each, and a column `class` names it.
        """
        values, outputs = self.predictions.shape
        value_at = np.repeat(np.arange(values), outputs)
        columns = {"value": self.values.take(value_at)}
        if outputs > 1:
            columns["class"] = self.classes * values
        columns |= {"prediction": self.predictions.ravel(), "rows": self.rows[value_at]}
        if self.actuals is not None:
            columns["actual"] = pa.array(self.actuals.ravel(), from_pandas=True)
        return pa.table(columns)

    def to_dict(self) -> dict[str, Any]:
        """Returns the feature's name and the rows of `to_table()`, in values that JSON can hold."""
        return {
            "feature": self.feature.name,
            "is_exact": self.is_exact,
            "values": plain_rows(self.to_table()),
        }

    def plot(self, title: str) -> Section:
        """Returns the figures as a drawing under this title."""
        names = list(map(show, self.classes))
        effect = Effect(
            self.feature, self.values.to_pylist(), names, self.predictions, self.actuals, self.rows
        )
        return draw_effect(title, effect)

    def sections(self) -> list[Section]:
        """Returns the drawing, and the table of its figures."""
        return [self.plot(self._title()), Section(self._title(), *self._cells(), style="folded")]

    def _title(self) -> str:
        what = f"Probability of {show(self.classes[0])}" if len(self.classes) == 1 else "Prediction"
        return f"{what} by {show(self.feature.name)}" + ("" if self.is_exact else ", from a sample")

    def _cells(self) -> tuple[list[list[str]], str]:
        figure = percent if self.classes else number
        spell = {
            "value": lambda value: show(value, self.feature.family),
            "class": show,
            "prediction": figure,
            "rows": count,
            "actual": figure,
        }
        found = self.to_table()
        body = [
            [
                ("(missing)" if name == "value" else "") if cell is None else spell[name](cell)
                for name, cell in row.items()
            ]
            for row in found.to_pylist()
        ]
        return [found.column_names, *body], "<" + ">" * (found.num_columns - 1)


def dependence(
    model: Any,
    rows: Any,
    feature: str,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    for_class: Any = None,
    columns: Sequence[str] | None = None,
) -> Dependence:
    """Shows how a model's prediction moves with one feature, when all the others stay as they are.

    For each of the feature's values, every row is given that value, and the predictions are averaged. With
    classes, the prediction is the probability of `for_class`: by default the positive class, or each class
    if there is none. The other arguments are those of `evaluate`, but the rows need no labels.
    """
    model, rows = predictor_and_rows(model, rows)
    chosen = model.spec.features[model.features.index(require_column(feature, model.features, "feature"))]
    shown = _shown_outputs(model, for_class)
    sample = sample_rows(model, rows, labelCol, weightCol, frequencyCol, columns=columns, also=[chosen])
    if not sample.weights.any():
        raise SparktreeError(f"Every row has a weight of 0 in {weightCol!r}.")

    values, groups = group_rows(chosen, sample)
    actuals = _actuals(model, sample, groups, len(values), shown)
    return Dependence(
        chosen,
        [model.classes[at] for at in shown] if model.classes else [],
        values,
        _mean_predictions(model, sample, chosen, values)[:, shown],
        np.rint(np.bincount(groups, sample.frequencies, len(values))[: len(values)]).astype(np.int64),
        actuals,
        sample.is_whole,
    )


def _shown_outputs(model: FittedModel, for_class: Any) -> list[int]:
    """Returns which columns of the model's answers are shown."""
    if for_class is not None:
        if not model.classes:
            raise SparktreeError("A regression model has no classes, so for_class does not apply.")
        return [class_index(model.spec.label, for_class, "for_class")]
    return list(range(len(model.classes) or 1)) if model.positive_index is None else [model.positive_index]


def group_rows(feature: Feature, sample: Sample) -> tuple[pa.Array, Array]:
    """Returns the values to show, and for each row the position of the value that it counts under.

    A row whose category is too rare to be shown gets the position just past the last value.
    """
    column = sample.values[feature.name]
    is_known = column.is_valid().to_numpy(zero_copy_only=False)
    values, groups = column[:0], np.zeros(len(column), np.int64)
    if is_known.any():
        group = _commonest_categories if feature.categorical else _bands
        values, groups[is_known] = group(column.drop_null(), sample.frequencies[is_known])
    if is_known.all():
        return values, groups
    groups[groups == len(values)] += 1
    groups[~is_known] = len(values)
    return pa.concat_arrays([values, pa.nulls(1, values.type)]), groups


def _commonest_categories(column: pa.Array, frequencies: Array) -> tuple[pa.Array, Array]:
    encoded = column.dictionary_encode()
    categories = encoded.indices.to_numpy()
    commonest = np.argsort(-np.bincount(categories, frequencies), kind="stable")
    places = np.minimum(np.argsort(commonest), _CATEGORIES)
    return encoded.dictionary.take(commonest[:_CATEGORIES]), places[categories]


def _bands(column: pa.Array, frequencies: Array) -> tuple[pa.Array, Array]:
    """Cuts numbers or dates into bands, each shown by its median. Equal values share a band."""
    _, first_rows, distinct = np.unique(to_numbers(column), return_index=True, return_inverse=True)
    if len(first_rows) <= _BANDS:
        return column.take(first_rows), distinct
    rows = np.bincount(distinct, frequencies)
    rows_up_to = np.cumsum(rows)
    middles = (rows_up_to - rows / 2) / rows_up_to[-1]
    _, band = np.unique((middles * _BANDS).astype(np.int64), return_inverse=True)
    band_rows = np.bincount(band, rows)
    medians = np.searchsorted(rows_up_to, np.cumsum(band_rows) - band_rows / 2)
    return column.take(first_rows[medians]), band[distinct]


def _mean_predictions(model: FittedModel, sample: Sample, feature: Feature, values: pa.Array) -> Array:
    """Returns shape (values, outputs): the rows' mean answer when the feature is set to each value."""
    codes = sample.codes(model)
    answers = model.answer(codes)
    if feature not in model.used_features:
        return np.tile(np.average(answers, axis=0, weights=sample.weights), (len(values), 1))

    background, shares = _background(answers[:, -1], sample.weights)
    # Values that no split tells apart have one code, and are scored once.
    distinct_codes, code_at = np.unique(Coder(feature)(values), return_inverse=True)
    changed = np.tile(codes.take(background, axis=1), len(distinct_codes))
    changed[model.used_features.index(feature)] = np.repeat(distinct_codes, len(background))
    by_code = model.answer(changed).reshape(len(distinct_codes), len(background), -1)
    return (shares @ by_code)[code_at]


def _background(predictions: Array, weights: Array) -> tuple[Array, Array]:
    """Picks rows in proportion to their weights. Returns their positions, and shares that add up to 1.

    The rows are evenly spaced in the order of their predictions, which makes a mean over them far steadier
    than one over as many random rows.
    """
    if len(weights) <= _BACKGROUND_ROWS:
        return np.arange(len(weights)), weights / weights.sum()
    order = np.argsort(predictions, kind="stable")
    evenly_spaced = (np.arange(_BACKGROUND_ROWS) + 0.5) * (weights.sum() / _BACKGROUND_ROWS)
    picked, times = np.unique(np.searchsorted(np.cumsum(weights[order]), evenly_spaced), return_counts=True)
    return order[picked], times / _BACKGROUND_ROWS


def _actuals(model: FittedModel, sample: Sample, groups: Array, size: int, shown: list[int]) -> Array | None:
    """Returns shape (groups, shown): the weighted mean outcome of each group's labelled rows, or NaN."""
    rows = np.flatnonzero(~np.isnan(sample.labels) & (groups < size))
    if not len(rows):
        return None
    labels, weights = sample.labels[rows], sample.weights[rows]
    outcomes = labels == np.array(shown)[:, None] if model.classes else labels[None]
    totals = np.bincount(groups[rows], weights, size)
    return (sum_by(groups[rows], outcomes * weights, size) / np.where(totals > 0, totals, np.nan)).T
