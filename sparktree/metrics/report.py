"""How well a model did on labelled rows: the metrics as figures, as text and as a page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparktree.explain.display import count, counted, number, percent, show, table
from sparktree.metrics.curves import CalibrationBin, Decile, OperatingPoint
from sparktree.metrics.drift import Drift
from sparktree.metrics.report_page import Chart, Section, report_fragment, report_page
from sparktree.metrics.result import Result, plain_fields

#: With more classes than this, the commonest mistakes are listed in place of the matrix.
_WIDEST_MATRIX = 20
_THRESHOLDS_SHOWN = 12
_OTHER_LABELS = "(other labels)"


@dataclass(frozen=True, repr=False)
class Report(Result):
    METRICS: ClassVar[tuple[str, ...]]

    label: str
    rows: float
    #: Rows whose label is null or NaN. They count in no metric.
    unlabelled_rows: float
    #: None where only predictions were at hand, and no model.
    drift: Drift | None

    @property
    def metrics(self) -> dict[str, float]:
        """A flat dict of the figures that are defined, ready for a tracker such as MLflow."""
        figures = {name: getattr(self, name) for name in ("rows", *self.METRICS)}
        figures["psi"] = self.drift and self.drift.psi
        return {name: float(value) for name, value in figures.items() if value is not None}

    def to_dict(self) -> dict[str, Any]:
        return plain_fields(self) | {"drift": self.drift and self.drift.to_dict()}

    def to_text(self) -> str:
        tables = [table(section.rows, section.align) for section in self._sections()]
        return "\n\n".join([self._heading(), *tables, *([self.drift.to_text()] if self.drift else [])])

    def to_html(self) -> str:
        """A page that needs no network, with the tables and the ROC, gains and calibration curves."""
        return report_page(show(self.label), self._repr_html_())

    def _repr_html_(self) -> str:
        return report_fragment(self._heading(), self.drift, self._charts(), self._sections())

    def _heading(self) -> str:
        heading = f"{counted(self.rows, 'row')} with a value of {show(self.label)}"
        if self.unlabelled_rows:
            heading += f", and {count(self.unlabelled_rows)} left out without one"
        return heading

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def _charts(self) -> list[Chart]:
        return []


@dataclass(frozen=True, repr=False)
class RegressionReport(Report):
    METRICS = ("rmse", "mae", "r2", "baseline_rmse")

    rmse: float
    mae: float
    #: None when every label is the same.
    r2: float | None
    #: The RMSE of always predicting these rows' mean.
    baseline_rmse: float

    def _sections(self) -> list[Section]:
        rows = [
            ["RMSE", number(self.rmse), f"always predicting the mean: {number(self.baseline_rmse)}"],
            ["MAE", number(self.mae), ""],
            ["R²", _figure(self.r2), ""],
        ]
        return [Section("Overall", rows, "<><", has_header=False)]


@dataclass(frozen=True)
class ClassScores:
    #: None stands for all the unseen labels that are not listed by name.
    label: Any
    seen_in_training: bool
    #: By weight, if there are weights.
    rows: float
    #: Each is None where it is undefined, as precision is for a class that is never predicted.
    precision: float | None = None
    recall: float | None = 0.0
    f1: float | None = 0.0
    auc: float | None = None
    pr_auc: float | None = None
    ks: float | None = None


@dataclass(frozen=True, repr=False)
class ClassificationReport(Report):
    METRICS = (
        *("accuracy", "baseline_accuracy", "auc", "log_loss", "brier"),
        *("pr_auc", "ks", "precision", "recall", "f1"),
    )

    accuracy: float
    #: The accuracy of always predicting `majority_class`, the model's commonest class among these rows.
    baseline_accuracy: float
    majority_class: Any
    #: With more than two classes, the mean of each class's AUC against the rest.
    auc: float | None
    log_loss: float
    #: With more than two classes, summed over them.
    brier: float
    #: The class that the next five speak of. If there is none, they are means over the classes.
    positive_class: Any
    pr_auc: float | None
    ks: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    #: The model's classes, then any other labels.
    classes: list[ClassScores]
    #: [actual][predicted], in the order of `classes`. Only the model's classes have a column.
    confusion_matrix: list[list[float]]
    #: These are empty unless the rows hold the positive class and another.
    gains: list[Decile]
    calibration: list[CalibrationBin]
    thresholds: list[OperatingPoint]

    def _sections(self) -> list[Section]:
        names = [_OTHER_LABELS if each.label is None else show(each.label) for each in self.classes]
        sections = [self._overall(), self._by_class(names), self._confusion(names)]
        return [*sections, self._gains(), self._calibration(), self._thresholds()] if self.gains else sections

    def _overall(self) -> Section:
        baseline = f"majority baseline {self.baseline_accuracy:.4f} (always {show(self.majority_class)})"
        about = "mean of the classes" if self.positive_class is None else f"of {show(self.positive_class)}"
        rows = [
            ["accuracy", _figure(self.accuracy), baseline],
            ["AUC", _figure(self.auc), ""],
            ["PR-AUC", _figure(self.pr_auc), about],
            ["KS", _figure(self.ks), ""],
            ["log loss", _figure(self.log_loss), ""],
            ["Brier", _figure(self.brier), ""],
        ]
        return Section("Overall", rows, "<><", has_header=False)

    def _by_class(self, names: list[str]) -> Section:
        rows = [["class", "rows", "precision", "recall", "AUC", ""]]
        for name, each in zip(names, self.classes, strict=True):
            figures = map(_figure, (each.precision, each.recall, each.auc))
            rows.append(
                [name, count(each.rows), *figures, "" if each.seen_in_training else "not in training"]
            )
        return Section("Classes", rows, "<>>>><")

    def _confusion(self, names: list[str]) -> Section:
        matrix = np.array(self.confusion_matrix)
        columns = matrix.shape[1]
        if columns <= _WIDEST_MATRIX:
            rows = [[name, *map(count, row)] for name, row in zip(names, matrix, strict=True)]
            return Section(
                "Confusion", [["actual \\ predicted", *names[:columns]], *rows], "<" + ">" * columns
            )
        np.fill_diagonal(matrix, 0)
        shown = min(_WIDEST_MATRIX, int(np.count_nonzero(matrix)))
        cells = (divmod(int(cell), columns) for cell in np.argsort(-matrix, axis=None, kind="stable")[:shown])
        rows = [[names[actual], names[taken], count(matrix[actual, taken])] for actual, taken in cells]
        return Section("Confusion", [["commonest mistakes: actual", "predicted", "rows"], *rows], "<<>")

    def _gains(self) -> Section:
        rows = [
            [str(each.decile), percent(each.rate), f"{each.lift:.2f}", percent(each.capture)]
            for each in self.gains
        ]
        return Section("Gains", [["decile", "rate", "lift", "capture"], *rows], ">>>>")

    def _calibration(self) -> Section:
        rows = [list(map(percent, (each.predicted, each.observed, each.share))) for each in self.calibration]
        return Section("Calibration", [["predicted", "observed", "share"], *rows], ">>>")

    def _thresholds(self) -> Section:
        spread = np.unique(np.linspace(0, len(self.thresholds) - 1, _THRESHOLDS_SHOWN).round().astype(int))
        rows = [
            [_rounded_down(each.threshold), *map(percent, (each.share, each.precision, each.recall))]
            for each in (self.thresholds[at] for at in spread)
        ]
        return Section("Thresholds", [["threshold", "flagged", "precision", "recall"], *rows], ">>>>")

    def _charts(self) -> list[Chart]:
        if not self.gains:
            return []
        positive, origin = show(self.positive_class), [(0.0, 0.0)]
        roc = origin + [(each.false_positive_rate, each.recall) for each in self.thresholds]
        gains = origin + [(each.share, each.recall) for each in self.thresholds]
        bins = [(each.predicted, each.observed) for each in self.calibration]
        return [
            Chart(f"ROC, AUC {_figure(self._positive_auc())}", "false positive rate", "recall", roc),
            Chart(f"Gains for {positive}", "rows, by falling probability", "positives captured", gains),
            Chart("Calibration", "predicted probability", "observed rate", bins, has_dots=True),
        ]

    def _positive_auc(self) -> float | None:
        return next(each.auc for each in self.classes if each.label == self.positive_class)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _rounded_down(threshold: float) -> str:
    """So that the threshold, typed in as it is printed, still takes in its own rows."""
    places = max(4, 2 - int(np.log10(threshold))) if threshold > 0 else 4
    return f"{np.floor(threshold * 10.0**places + 1e-9) / 10.0**places:.{places}f}"
