"""Permutation importance: how much worse a model does when one feature's values are shuffled among rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.core.losses import deviances, log_losses, pinball_losses
from sparktree.explain.display import number, show
from sparktree.interpret.sample import MOST_ROWS, Sample, require_labels, sample_rows
from sparktree.loading import predictor_and_rows
from sparktree.metrics.result import Result
from sparktree.render.charts import Mark
from sparktree.render.sections import Cell, Section

#: A small table is shuffled several times, until about this many rows have been scored for each feature.
#: Past that, the error comes from which rows the table has, and more shuffles would not lower it.
_ENOUGH_ROWS, _MOST_SHUFFLES = 5_000, 5


@dataclass(frozen=True, repr=False)
class Importances(Result):
    """The loss that shuffling each feature adds, largest first. A feature that is not used adds 0."""

    features: list[str]
    importances: list[float]
    #: The standard error of each importance.
    errors: list[float]
    #: The name of the loss, and its mean on the rows as they are.
    loss_name: str
    loss: float

    def to_table(self) -> pa.Table:
        """Returns an Arrow table with the columns feature, importance and error."""
        return pa.table({"feature": self.features, "importance": self.importances, "error": self.errors})

    def sections(self) -> list[Section]:
        """Returns a table with a bar for each feature."""
        figures = list(zip(self.features, self.importances, self.errors, strict=True))
        longest = max([rise + error for _, rise, error in figures] + [1e-300])
        # Digits far below those of the largest figure are noise, and would make the columns ragged.
        places = 3 - int(np.floor(np.log10(longest)))
        spell = f"{{:,.{max(places, 0)}f}}".format if -12 < places < 9 else number
        rows: list[list[str | Cell]] = [["feature", "", "importance", "error"]]
        for name, rise, error in figures:
            low, middle, high = (max(0.0, each / longest) for each in (rise - error, rise, rise + error))
            bar = Cell(marks=[Mark("bar", end=middle), Mark("line", "inherit", low, high)])
            rows.append([show(name), bar, spell(rise), f"± {spell(error)}"])
        title = f"Rise in {self.loss_name} when a feature is shuffled, from {number(self.loss)}"
        note = "The longer the bar, the more the model relies on the feature. The line is one standard error."
        return [Section(title, rows, "<<>>", note, style="wide")]


def importances(
    model: Any,
    rows: Any,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    columns: Sequence[str] | None = None,
) -> Importances:
    """Measures how much a model relies on each feature, as the loss that shuffling the feature adds.

    The arguments are those of `evaluate`. Use rows that the model was not trained on: on its training rows,
    a feature that it merely memorised looks important too. The loss is the log loss for classes. For a
    number it is the squared error, or the loss that a booster was trained with.
    """
    model, rows = predictor_and_rows(model, rows)
    sample = sample_rows(model, rows, labelCol, weightCol, frequencyCol, columns=columns)
    sample = require_labels(sample, model.spec.label, "`importances`")
    codes, shares = sample.codes(model), sample.weights / sample.weights.sum()
    loss_name, losses = _losses(model, sample.labels, model.answer(codes))

    # Every feature is judged on the same trials, in each of which a row takes the value of a donor row.
    takers, donors = _pair_rows(sample)
    trials_of_row = np.bincount(takers)
    shuffled, labels = codes.take(takers, axis=1), sample.labels[takers]
    found = dict.fromkeys(model.features, (0.0, 0.0))
    for at, feature in enumerate(model.used_features):
        own_codes, shuffled[at] = shuffled[at].copy(), codes[at].take(donors)
        changed = np.flatnonzero(shuffled[at] != own_codes)
        _, worse = _losses(model, labels[changed], model.answer(shuffled.take(changed, axis=1)))
        shuffled[at] = own_codes
        rises = np.bincount(takers[changed], worse - losses[takers[changed]], len(sample)) / trials_of_row
        found[feature.name] = _mean_and_error(rises, shares, np.minimum(trials_of_row, sample.frequencies))

    names = sorted(found, key=lambda name: -found[name][0])
    means, errors = ([found[name][part] for name in names] for part in (0, 1))
    return Importances(names, means, errors, loss_name, float(shares @ losses))


def _pair_rows(sample: Sample) -> tuple[Array, Array]:
    """Returns two arrays of row positions: the row that each trial changes, and the one that gives the value.

    A row that stands for many takes part more often, so this is a shuffle of the table, not of the sample.
    """
    total = sample.frequencies.sum()
    shuffles = int(np.clip(_ENOUGH_ROWS // total, 1, _MOST_SHUFFLES))
    per_row = sample.frequencies * min(1, MOST_ROWS / total)
    takers = np.repeat(np.arange(len(sample)), np.maximum(1, np.rint(per_row)).astype(np.int64) * shuffles)
    evenly_spaced = (np.arange(len(takers)) + 0.5) * (total / len(takers))
    donors = np.searchsorted(np.cumsum(sample.frequencies), evenly_spaced)
    return takers, np.random.default_rng(0).permutation(donors)


def _mean_and_error(rises: Array, shares: Array, copies: Array) -> tuple[float, float]:
    """Returns the weighted mean of the rows' rises in loss, and its standard error."""
    mean = float(shares @ rises)
    return mean, float(np.sqrt(np.sum((shares * (rises - mean)) ** 2 / np.maximum(copies, 1))))


def _losses(model: FittedModel, labels: Array, answers: Array) -> tuple[str, Array]:
    """Returns the name of the loss by which the model is judged, and each row's loss."""
    if model.classes:
        return "log loss", log_losses(labels.astype(np.int64), answers)
    loss, predicted = model.training.get("loss", "squared"), answers[:, 0]
    if loss == "quantile":
        return "pinball loss", pinball_losses(labels, predicted, model.training["quantile"])
    if loss in ("poisson", "tweedie"):
        return "deviance", deviances(labels, predicted, model.training.get("tweediePower", 1.0))
    if loss == "absolute":
        return "absolute error", np.abs(labels - predicted)
    return "squared error", (labels - predicted) ** 2
