"""Reads the labels of the rows that a model is judged on, and counts those that it cannot use."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.coding import Coder
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.nodes import UNSEEN
from sparktree.core.spec import Label, name_some
from sparktree.core.values import check_years, to_numbers, to_python
from sparktree.explain.display import counted
from sparktree.metrics.scan import Outcomes, label_feature

#: This many labels that the model does not know are counted by name. The rest are counted together.
MOST_UNSEEN_LABELS = 20


class LabelCounts:
    """Counts the rows that have a label, that have none, and whose label is not a class of the model."""

    def __init__(self, label: Label) -> None:
        self.label = label
        self.labelled = self.unlabelled = self.unknown = self.weight = 0.0
        #: The lowest of the unknown labels are kept, since those are the same in any order of rows.
        self.examples: list[Any] = []

    def add(self, outcomes: Outcomes) -> tuple[Array, Array]:
        """Counts some rows, and returns a mask of those to judge and the label of each of those.

        A row is judged if it has a label and some weight. Its label is returned as a number or as the index
        of its class, which is -1 for a class that the model does not know.
        """
        labelled = outcomes.is_labelled()
        self.labelled += float(outcomes.frequencies[labelled].sum())
        self.unlabelled += float(outcomes.frequencies[~labelled].sum())
        is_judged = labelled & (outcomes.weights > 0)
        judged = outcomes.where(is_judged)
        self.weight += float(judged.weights.sum())
        if not self.label.classes:
            return is_judged, to_numbers(judged.labels).astype(np.float64)
        codes = Coder(label_feature(self.label, self.label.name))(judged.labels)
        if (is_unknown := codes == UNSEEN).any():
            strangers = judged.where(is_unknown)
            check_years(self.label.name, strangers.labels)
            self._add_unknown(float(strangers.frequencies.sum()), to_python(strangers.labels.unique()))
        return is_judged, np.where(is_unknown, -1, codes - 1)

    def _add_unknown(self, rows: float, labels: list[Any]) -> None:
        self.unknown += rows
        self.examples = sorted({*self.examples, *labels})[:MOST_UNSEEN_LABELS]

    def merge(self, other: LabelCounts) -> None:
        """Adds the counts of other rows to these."""
        self.labelled += other.labelled
        self.unlabelled += other.unlabelled
        self.weight += other.weight
        self._add_unknown(other.unknown, other.examples)

    def check(self, column: str, counted_as: str = "wrong") -> None:
        """Raises an error if no row can be judged, and warns of rows whose label is null or unknown.

        `column` is where the labels came from, and `counted_as` tells the user what became of unknown ones.
        """
        if not self.labelled:
            cause = f"{column!r} is null in every row" if self.unlabelled else "the table has no rows"
            raise SparktreeError(f"There is nothing to evaluate: {cause}.")
        if not self.weight:
            raise SparktreeError("There is nothing to evaluate: every labelled row has the weight 0.")
        examples = name_some(self.examples, 5)
        if self.unknown >= self.labelled * (1 - 1e-12):
            raise SparktreeError(
                f"No value of {column!r} is a class of the model. The column holds {examples}, "
                f"and the classes are {name_some(self.label.classes, 5)}."
            )
        if self.unlabelled:
            warn(f"Left out {counted(self.unlabelled, 'row')} where {column!r} is null.")
        if self.unknown:
            rows = counted(self.unknown, "row")
            warn(f"Counted as {counted_as} {rows} whose {column!r} was not seen in training: {examples}.")
