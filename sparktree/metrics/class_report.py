"""The result of `evaluate` for a model that predicts a class."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from sparktree.core.errors import SparktreeError
from sparktree.explain.display import count, percent, show
from sparktree.metrics.curves import CalibrationBin, Curve, Decile, OperatingPoint
from sparktree.metrics.report import HOW_GOOD, THRESHOLD, WHERE_IT_ERRS, Report, figure, overall
from sparktree.render.charts import against_diagonal, as_percent
from sparktree.render.sections import Cell, Section

#: With more classes than this, only the commonest mistakes are listed, and no matrix.
_WIDEST_MATRIX = 20
_MISTAKES_SHOWN = 10
#: A mistake is marked as large if it befalls this share of a class's rows.
_LARGE_MISTAKE = 0.1
#: Text lists every threshold if there are no more than this, and otherwise one for each 5% of recall.
_MOST_THRESHOLDS, _RECALLS = 40, np.arange(1, 21) / 20


@dataclass(frozen=True)
class ClassScores:
    """How well the model found one class."""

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
    """How well a model predicted a class."""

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
    #: By a class's index, the curve of the positive class or, if there is none, those of all the classes.
    _curves: dict[int, Curve] = field(compare=False)

    def at_recall(self, recall: float) -> OperatingPoint:
        """Returns the highest threshold that finds this share of the positive class, and what it flags."""
        if not self.thresholds:
            raise SparktreeError("A recall needs a positiveClass, and rows both in that class and out of it.")
        if not 0 <= recall <= 1:
            raise SparktreeError(f"A recall is a share from 0 to 1, not {recall!r}.")
        (curve,) = self._curves.values()
        return curve.at_recall(recall)

    def threshold_stops(self) -> list[dict[str, Any]]:
        """Returns the sliders of the largest classes that have a curve. Each stop is an operating point."""
        matrix, names = np.array(self.confusion_matrix), self._names()
        largest_first = sorted(self._curves, key=lambda at: -self.classes[at].rows)
        sliders = []
        for at in largest_first[:_WIDEST_MATRIX]:
            inside, flagged = matrix[at].sum(), matrix[:, at].sum() / matrix.sum()
            curve = self._curves[at]
            points = curve.operating_points(also_at_share=flagged)
            sliders.append(
                {
                    "name": f"{show(self.label)} = {names[at]}",
                    "inside": float(inside),
                    "outside": float(matrix.sum() - inside),
                    "flagged": float(flagged),
                    "stops": [[curve.spell(each.threshold), *astuple(each)[1:]] for each in points],
                }
            )
        return sliders

    def _own_chapters(self) -> dict[str, list[Section]]:
        good, errs = [self._overall()], [self._by_class(), *self._confusion()]
        if not self.thresholds:
            note = "Each class is judged against all the others. Set positiveClass for its curves and tables."
            return {HOW_GOOD: good, WHERE_IT_ERRS: errs, THRESHOLD: [Section(note, is_page_only=True)]}
        outcome = f"{show(self.label)} = {show(self.positive_class)}"
        return {
            HOW_GOOD: good + self._ranking(outcome),
            WHERE_IT_ERRS: errs + self._calibration(outcome),
            THRESHOLD: self._thresholds(outcome),
        }

    def _names(self) -> list[str]:
        return ["(other labels)" if each.label is None else show(each.label) for each in self.classes]

    def _overall(self) -> Section:
        baseline = f"always predicting {show(self.majority_class)} gives {self.baseline_accuracy:.4f}"
        of = "a class" if self.positive_class is None else f"class {show(self.positive_class)}"
        of_auc = of if len(self.confusion_matrix[0]) == 2 else "a class"
        return overall(
            [
                ["accuracy", figure(self.accuracy), f"share predicted rightly; {baseline}"],
                ["AUC", figure(self.auc), f"chance that a row of {of_auc} outranks another; 0.5 is guessing"],
                ["PR-AUC", figure(self.pr_auc), f"mean precision for {of} over all recalls; 1 is perfect"],
                ["KS", figure(self.ks), f"widest gap between the shares flagged of {of} and of the rest"],
                ["log loss", figure(self.log_loss), "penalty for confident mistakes; 0 is perfect"],
                ["Brier", figure(self.brier), "mean squared error of the probabilities; 0 is perfect"],
            ]
        )

    def _by_class(self) -> Section:
        rows = [["class", "weight" if self.weighted_by else "rows", "precision", "recall", "AUC"]]
        for name, each in zip(self._names(), self.classes, strict=True):
            figures = map(figure, (each.precision, each.recall, each.auc))
            rows.append(
                [name + " (not in training)" * (not each.seen_in_training), count(each.rows), *figures]
            )
        note = (
            "Precision is the share of the rows predicted as a class that are in it. "
            "Recall is the share of a class's rows that are predicted as it."
        )
        return Section("Classes", rows, "<>>>>", note)

    def _confusion(self) -> list[Section]:
        matrix, names = np.array(self.confusion_matrix), self._names()
        classes, sections = matrix.shape[1], []
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
        is_right = np.eye(len(matrix), classes) > 0
        if classes > 2 and (mistakes := np.where(is_right, 0, matrix)).any():
            commonest = np.argsort(-mistakes, axis=None, kind="stable")[: np.count_nonzero(mistakes)]
            listed = [["actual", "predicted", "rows", "of the class"]]
            for cell in (divmod(each, classes) for each in commonest[:_MISTAKES_SHOWN].tolist()):
                listed.append([names[cell[0]], names[cell[1]], count(matrix[cell]), percent(shares[cell])])
            sections.append(Section("Commonest mistakes", listed, "<<>>"))
        if classes <= _WIDEST_MATRIX:
            styles = np.where(is_right, "right", np.where(shares >= _LARGE_MISTAKE, "wrong", "")).tolist()
            rows: list[list[Any]] = [["actual \\ predicted", *names[:classes]]]
            for actual, name in enumerate(names):
                cells = zip(matrix[actual], styles[actual], shares[actual], strict=True)
                rows.append([name, *(_matrix_cell(*each) for each in cells)])
            note = f"Green is right. Red is a mistake on {percent(_LARGE_MISTAKE)} of a class or more."
            style = "matrix wide" if classes > 3 else "matrix"
            sections.append(Section("Confusion matrix", rows, "<" + ">" * classes, note, style=style))
        return sections

    def _ranking(self, outcome: str) -> list[Section]:
        roc = [(0.0, 0.0), *((each.false_positive_rate, each.recall) for each in self.thresholds)]
        gains = [(0.0, 0.0), *((each.share, each.recall) for each in self.thresholds)]
        deciles = [
            [str(each.decile), percent(each.rate), f"{each.lift:.2f}", percent(each.capture)]
            for each in self.gains
        ]
        return [
            Section(
                f"ROC curve for {outcome}",
                note="Each point is a threshold. The dashed line is guessing.",
                chart=against_diagonal("other rows flagged", "recall", roc, ["line"], as_percent),
            ),
            Section(
                f"Gains for {outcome}",
                note="How much of the class is found among the rows with the highest probabilities.",
                chart=against_diagonal("rows flagged", "recall", gains, ["line"], as_percent),
            ),
            Section(
                f"Rate of {outcome} by decile",
                [["decile", "rate", "lift", "capture"], *deciles],
                ">>>>",
                "Highest probabilities first. Lift compares with all rows, and capture is the recall so far.",
            ),
        ]

    def _calibration(self, outcome: str) -> list[Section]:
        points = [(each.predicted, each.observed) for each in self.calibration]
        rows = [list(map(percent, (each.predicted, each.observed, each.share))) for each in self.calibration]
        chart = against_diagonal(
            "predicted probability", "observed rate", points, ["line", "dot"], as_percent
        )
        header = ["predicted", "observed", "share"]
        note = "Each dot is a band of the rows. On the dashed line, a probability means what it says."
        return [
            Section(f"Calibration for {outcome}", note=note, chart=chart),
            Section(f"Probability of {outcome} by band", [header, *rows], ">>>", style="folded"),
        ]

    def _thresholds(self, outcome: str) -> list[Section]:
        (curve,) = self._curves.values()
        title, points = f"Thresholds for {outcome}", self.thresholds
        if len(points) > _MOST_THRESHOLDS:
            title += ", at each 5% of recall"
            points = list(dict.fromkeys(map(self.at_recall, _RECALLS)))
        rows = [
            [curve.spell(each.threshold), *map(percent, (each.share, each.precision, each.recall))]
            for each in points
        ]
        note = "A row is flagged if its probability is at or above the threshold."
        return [Section(title, [["threshold", "flagged", "precision", "recall"], *rows], ">>>>", note)]


def _matrix_cell(rows: float, style: str, share_of_class: float) -> Cell:
    short = f"{share_of_class:.0%}" if share_of_class >= 0.01 else "<1%" if rows else "0"
    return Cell(count(rows), style=style, short=short)
