"""The first look at the rows: how many there are, their classes, and whether labels and weights are sound."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.data.describe import Description
from sparktree.data.limits import MAX_CLASSES, MAX_MAGNITUDE, MAX_POPULATION
from sparktree.data.pieces import TablePiece, is_known
from sparktree.data.stray_labels import extreme_labels, range_without_strays
from sparktree.data.usable import nearly_all_distinct
from sparktree.data.vocabulary import Distinct, DistinctTotal
from sparktree.settings import Settings

Range = tuple[float, float]
_NO_RANGE = (math.inf, -math.inf)
_SUMMED = ("rows", "labelled", "usable", "training", "usable_frequency", "training_frequency", "size")


class Totals(NamedTuple):
    """Figures about the labelled rows that have weight."""

    #: The training rows as they are stored, whatever their frequencies.
    rows: int
    #: How many rows the training and validation rows stand for together.
    all_rows: int
    #: The lightest and the heaviest row.
    weight_range: Range = (1.0, 1.0)
    #: For regression, the lowest and the highest label. A stray label is moved into this range.
    label_range: Range = (0.0, 0.0)
    #: The sum of the training rows' frequencies, if they have any.
    frequency: int | None = None

    @property
    def population(self) -> int:
        """How many rows the training rows stand for."""
        return self.frequency or self.rows


@dataclass
class RowSummary:
    """Counts of a table's rows, its classes, and the ranges of its labels and weights.

    It needs only the columns that have a role, and none of the features. Summaries of parts can be joined.
    """

    rows: int = 0
    labelled: int = 0
    #: The labelled rows whose weight and frequency are above 0.
    usable: int = 0
    #: The usable rows that are not marked for validation.
    training: int = 0
    #: The sums of the usable and of the training rows' frequencies.
    usable_frequency: float = 0.0
    training_frequency: float = 0.0
    #: The bytes that the columns which were read take in memory.
    size: int = 0
    weight_range: Range = _NO_RANGE
    #: For regression, the result of `extreme_labels` for the usable rows.
    label_ends: tuple[Array, Array] = (np.zeros(0), np.zeros(0))
    classes: DistinctTotal = field(default_factory=lambda: DistinctTotal(MAX_CLASSES))

    @classmethod
    def of(cls, pieces: Iterable[TablePiece]) -> RowSummary:
        """Summarises some pieces. A row with an unsound label, weight or frequency raises an error."""
        return cls.join(map(_summarise_rows, pieces))

    @classmethod
    def join(cls, parts: Iterable[RowSummary]) -> RowSummary:
        """Returns the summary of all the parts' rows together."""
        total = cls()
        for part in parts:
            for name in _SUMMED:
                setattr(total, name, getattr(total, name) + getattr(part, name))
            total.weight_range = _span(total.weight_range, part.weight_range)
            if len(part.label_ends[0]):
                both = map(np.concatenate, zip(total.label_ends, part.label_ends, strict=True))
                total.label_ends = extreme_labels(*both)
            if part.training:
                total.classes.add(part.classes.result())
        return total

    def totals(self, description: Description, settings: Settings) -> Totals:
        """Returns the figures that training needs, or raises an error if the table cannot be trained on."""
        self._check_rows(description, settings)
        if not description.regression:
            self._check_classes(description)
        return Totals(
            self.training,
            int(self.usable_frequency),
            self.weight_range if "weight" in description.roles else (1.0, 1.0),
            self._label_range(description, settings) if description.regression else (0.0, 0.0),
            int(self.training_frequency) if "frequency" in description.roles else None,
        )

    def _label_range(self, description: Description, settings: Settings) -> Range:
        if settings.method.adapts:
            return range_without_strays(description.label.name, *self.label_ends, self.usable_frequency)
        return _range_of(self.label_ends[0])

    def _check_rows(self, description: Description, settings: Settings) -> None:
        roles = description.roles
        amounts = " or ".join(
            f"{role} column {roles[role].name!r}" for role in ("weight", "frequency") if role in roles
        )
        for count, fault in (
            (self.rows, "The table has no rows."),
            (self.labelled, f"The label {description.label.name!r} is null in every row."),
            (self.usable, f"The {amounts} is zero in every row."),
        ):
            if not count:
                raise SparktreeError(fault)
        if self.usable_frequency > MAX_POPULATION:
            raise SparktreeError(
                f"The frequency column {roles['frequency'].name!r} adds up to over {MAX_POPULATION:,} rows."
            )
        if "validation indicator" in roles:
            check_validation_split(self.training, self.usable - self.training, settings)

    def _check_classes(self, description: Description) -> None:
        found = self.classes.result()
        if found is None:
            raise _too_many_classes(description)
        if nearly_all_distinct(found) and "weight" not in description.roles:
            raise _not_classes(description, "a different value in nearly every row")


def check_validation_split(training: float, validation: float, settings: Settings) -> None:
    """Raises an error if no rows are left to train on, or if validation needs rows and has none."""
    if not training:
        raise SparktreeError("Every row is a validation row, so no rows are left to train on.")
    if settings.needs_validation and not validation:
        raise SparktreeError(
            f"Pruning by {settings.pruning_kind!r} needs validation rows, and there are none. "
            "Mark some with validationIndicatorCol, or raise validationFraction."
        )


def _summarise_rows(piece: TablePiece) -> RowSummary:
    _check_numbers(piece)
    usable, training = piece.is_usable, piece.is_usable & ~piece.is_held_out
    frequencies, weights = piece.numbers("frequency"), piece.numbers("weight")
    summary = RowSummary(
        rows=len(piece),
        labelled=len(piece) - piece.label.null_count,
        usable=int(usable.sum()),
        training=int(training.sum()),
        usable_frequency=(usable if frequencies is None else frequencies[usable]).sum(),
        training_frequency=(training if frequencies is None else frequencies[training]).sum(),
        size=piece.table.nbytes,
        weight_range=_NO_RANGE if weights is None else _range_of(weights[usable]),
    )
    if piece.description.regression and (numbers := piece.numbers("label")) is not None:
        summary.label_ends = extreme_labels(
            numbers[usable], None if frequencies is None else frequencies[usable]
        )
    elif summary.training:
        labels = piece.label.filter(pa.array(training))
        classes = Distinct.of(labels, None if frequencies is None else frequencies[training])
        if classes.exceeds(MAX_CLASSES):  # At once, so that the rest of a long table is not read.
            raise _too_many_classes(piece.description)
        summary.classes.add(classes)
    return summary


def _check_numbers(piece: TablePiece) -> None:
    """Refuses a frequency, a weight or a regression label that is out of range.

    A row without a label is left out, and so needs no sound weight or frequency.
    """
    labelled = is_known(piece.label)

    def require(role: str, faulty: Array, wanted: str) -> None:
        if len(faulty):
            name, example = (
                piece.description.roles[role].name,
                "a null" if np.isnan(faulty[0]) else f"{faulty[0]:g}",
            )
            raise SparktreeError(f"The {role} column {name!r} must hold {wanted}, but holds {example}.")

    if (counts := piece.numbers("frequency")) is not None:
        sound = (counts >= 0) & (counts <= MAX_POPULATION) & (counts == np.floor(counts))
        require("frequency", counts[labelled & ~sound], "whole numbers from 0 (weightCol takes fractions)")
    if (weights := piece.numbers("weight")) is not None:
        sound = (weights >= 0) & (weights <= MAX_MAGNITUDE)
        require("weight", weights[labelled & ~sound], "finite numbers, none negative or missing")
    if piece.description.regression and (labels := piece.numbers("label")) is not None:
        huge = piece.is_usable & (abs(labels) > MAX_MAGNITUDE)
        require("label", labels[huge], f"numbers within ±{MAX_MAGNITUDE}")


def _range_of(numbers: Array) -> Range:
    return float(numbers.min(initial=math.inf)), float(numbers.max(initial=-math.inf))


def _span(one: Range, other: Range) -> Range:
    return min(one[0], other[0]), max(one[1], other[1])


def _too_many_classes(description: Description) -> SparktreeError:
    return _not_classes(
        description, f"more than {MAX_CLASSES:,} different values, which is the limit for classes"
    )


def _not_classes(description: Description, fault: str) -> SparktreeError:
    return SparktreeError(
        f"The label {description.label.name!r} has {fault}. To predict a number, use regression: "
        'TreeRegressor, or task="regression".'
    )
