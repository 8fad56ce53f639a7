"""Sums over labelled rows from which every figure of a classifier follows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.fitted import FittedModel
from sparktree.core.losses import log_losses
from sparktree.core.ranks import Ranks
from sparktree.core.spec import Label
from sparktree.core.values import to_python
from sparktree.metrics.class_report import ClassificationReport, ClassScores
from sparktree.metrics.curves import Curve
from sparktree.metrics.labels import LabelCounts
from sparktree.metrics.result import ratio, tidy
from sparktree.metrics.scan import Outcomes

#: The curves keep this many distinct probabilities over all classes, but no fewer than this for each.
_SCORES_IN_ALL, _SCORES_PER_CLASS = 2**17, 1024


class ClassTotals:
    """Adds up how a classifier did. The sums stay small for any table, and merge with those of other rows."""

    def __init__(self, label: Label, positive: int | None) -> None:
        classes = len(label.classes)
        self.labels, self.positive = LabelCounts(label), positive
        self.loss = 0.0
        #: The squared errors of each class's probability, with shape (classes,).
        self.squared_errors = np.zeros(classes)
        #: The weight of the rows, by [actual class, predicted class].
        self.confusion = np.zeros((classes, classes))
        #: More rows of that matrix, for labels that the model does not know. The key None holds all those
        #: that are not counted by name.
        self.unseen: dict[Any, Array] = {}
        self.ranks = [Ranks(max(_SCORES_IN_ALL // classes, _SCORES_PER_CLASS)) for _ in range(classes)]

    def add_coded(self, model: FittedModel, codes: Array, outcomes: Outcomes) -> None:
        """Scores rows from their codes, of shape (used features, rows), and adds them."""
        probabilities = model.answer(codes)
        self.add(outcomes, probabilities, model.decide(probabilities))

    def add(self, outcomes: Outcomes, probabilities: Array, predicted: Array) -> None:
        """Adds scored rows: `probabilities` of shape (rows, classes), and the predicted class indices."""
        is_judged, actual = self.labels.add(outcomes)
        if not is_judged.all():
            outcomes = outcomes.where(is_judged)
            probabilities, predicted = probabilities[is_judged], predicted[is_judged]
        weights, known, classes = outcomes.weights, actual >= 0, len(self.confusion)
        cells = (actual * classes + predicted)[known]
        self.confusion += np.bincount(cells, weights[known], classes**2).reshape(classes, classes)
        if not known.all():
            self._add_unseen(outcomes.labels.filter(pa.array(~known)), predicted[~known], weights[~known])
        self.loss += float((weights * log_losses(actual, probabilities)).sum())
        for index, ranks in enumerate(self.ranks):
            own, in_class = probabilities[:, index], actual == index
            ranks.add(own, weights, in_class)
            self.squared_errors[index] += (weights * (own - in_class) ** 2).sum()

    def _add_unseen(self, labels: pa.Array, predicted: Array, weights: Array) -> None:
        encoded = labels.dictionary_encode()
        counts = np.zeros((len(encoded.dictionary), len(self.confusion)))
        np.add.at(counts, (encoded.indices.to_numpy(), predicted), weights)
        self._merge_unseen(dict(zip(to_python(encoded.dictionary), counts, strict=True)))

    def merge(self, other: ClassTotals) -> None:
        """Adds the sums of other rows to these."""
        self.labels.merge(other.labels)
        self.loss += other.loss
        self.squared_errors += other.squared_errors
        self.confusion += other.confusion
        self._merge_unseen(other.unseen)
        for mine, theirs in zip(self.ranks, other.ranks, strict=True):
            mine.merge(theirs)

    def _merge_unseen(self, more: dict[Any, Array]) -> None:
        merged: dict[Any, Any] = dict.fromkeys(self.labels.examples, 0)
        for name, counts in (*self.unseen.items(), *more.items()):
            key = name if name in merged else None
            merged[key] = merged.get(key, 0) + counts
        self.unseen = merged

    def report(self, column: str, **about: Any) -> ClassificationReport:
        """Works out the figures. `column` held the labels, and `about` has the report's other fields."""
        self.labels.check(column)
        matrix, positive = np.vstack([self.confusion, *self.unseen.values()]), self.positive
        weight, curves = float(matrix.sum()), [Curve.of(ranks) for ranks in self.ranks]
        scores = [
            _class_scores(each, matrix, at, curves[at]) for at, each in enumerate(self.labels.label.classes)
        ]
        unseen = [ClassScores(each, False, tidy(row.sum())) for each, row in self.unseen.items()]
        majority = max(scores, key=lambda each: each.rows)
        # The figures are those of the positive class or, if there is none, means over all the classes.
        averaged, curve = (scores, None) if positive is None else ([scores[positive]], curves[positive])
        has_two = len(scores) == 2
        return ClassificationReport(
            label=column,
            rows=tidy(self.labels.labelled),
            unlabelled_rows=tidy(self.labels.unlabelled),
            **about,
            accuracy=float(matrix.trace()) / weight,
            baseline_accuracy=majority.rows / weight,
            majority_class=majority.label,
            auc=_mean(each.auc for each in (averaged if has_two else scores)),
            log_loss=self.loss / weight,
            brier=float(self.squared_errors[positive] if has_two else self.squared_errors.sum()) / weight,
            positive_class=None if positive is None else scores[positive].label,
            pr_auc=_mean(each.pr_auc for each in averaged),
            ks=_mean(each.ks for each in averaged),
            # In a mean, a class that has rows but is never predicted counts as a precision of 0.
            precision=_mean(each.precision or 0.0 for each in scores if each.f1 is not None)
            if positive is None
            else scores[positive].precision,
            recall=_mean(each.recall for each in averaged),
            f1=_mean(each.f1 for each in averaged),
            classes=scores + unseen,
            confusion_matrix=[list(map(tidy, row)) for row in matrix.tolist()],
            gains=curve.gains() if curve else [],
            calibration=curve.calibration() if curve else [],
            thresholds=curve.operating_points() if curve else [],
            _curves={at: each for at, each in enumerate(curves) if each and positive in (None, at)},
        )


def _class_scores(label: Any, matrix: Array, at: int, curve: Curve | None) -> ClassScores:
    right, actual, predicted = float(matrix[at, at]), float(matrix[at].sum()), float(matrix[:, at].sum())
    precision, recall, f1 = (
        ratio(right, predicted),
        ratio(right, actual),
        ratio(2 * right, actual + predicted),
    )
    ranking = (curve.auc(), curve.average_precision(), curve.ks()) if curve else ()
    return ClassScores(label, True, tidy(actual), precision, recall, f1, *ranking)


def _mean(figures: Iterable[float | None]) -> float | None:
    defined = [each for each in figures if each is not None]
    return ratio(sum(defined), len(defined))
