"""One pass over a table, on Spark or in memory. Each batch is coded once, for both metrics and drift."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.dtypes import NUMBERS, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature, Label, check_column_name, require_column
from sparktree.core.values import plain, to_numbers
from sparktree.data.limits import MAX_MAGNITUDE
from sparktree.metrics.drift import Watch


class Outcomes(NamedTuple):
    """What is known of some rows apart from their features."""

    #: These are all null for a table without labels.
    labels: pa.Array
    #: How many rows each stands for.
    frequencies: Array
    #: How much each matters, times its frequency.
    weights: Array

    def where(self, mask: Array) -> Outcomes:
        """Returns the rows that a mask of shape (rows,) marks."""
        if mask.all():
            return self
        return Outcomes(self.labels.filter(pa.array(mask)), self.frequencies[mask], self.weights[mask])

    def is_labelled(self) -> Array:
        """Marks the rows that have a label."""
        return self.labels.is_valid().to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class OutcomeColumns:
    """The columns that Outcomes are read from. Each may be absent."""

    label: str | None = None
    frequency: str | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        for role, given in vars(self).items():
            if given is not None:
                check_column_name(given, role)

    def or_label(self, default: str | None) -> OutcomeColumns:
        """Returns the same columns, with this one as the label if none was named."""
        return replace(self, label=self.label or default)

    def features(self, label: Label, names: list[str], dtype_of: Callable[[str], str]) -> list[Feature]:
        """Finds the columns among `names`, and describes them as features, so that they are read alike."""
        features = []
        for role, given in vars(self).items():
            if not given:
                continue
            name = require_column(given, names, role)
            if role == "label" and label.classes:
                features.append(label_feature(label, name))
                continue
            if family_of(dtype := dtype_of(name)) not in {*NUMBERS, "void", "null"}:
                user = "regression" if role == "label" else f"{role}Col"
                raise SparktreeError(f"The {role} {name!r} holds {dtype} values, and {user} needs numbers.")
            features.append(Feature(name, dtype if family_of(dtype) in NUMBERS else "double", False))
        return features

    def split(self, columns: Sequence[Any], rows: int) -> tuple[Outcomes, list[Any]]:
        """Takes its own columns from the front of a batch, and gives back the rest."""
        rest = iter(columns)
        labels = plain(next(rest)) if self.label else pa.nulls(rows)
        # As in training, a row whose label is null needs no weight.
        excused = labels.is_null().to_numpy(zero_copy_only=False) & bool(self.label)
        frequencies, weights = (
            _amounts(name, next(rest), excused) if name else np.ones(rows)
            for name in (self.frequency, self.weight)
        )
        return Outcomes(labels, frequencies, weights * frequencies), list(rest)


def label_feature(label: Label, column: str) -> Feature:
    """Describes a column of classes as a categorical feature, so that it can be coded as one."""
    return Feature(column, label.dtype, True, label.classes)


def _amounts(name: str, column: Any, excused: Array) -> Array:
    column = plain(column)
    amounts = np.where(column.is_null().to_numpy(zero_copy_only=False), np.nan, to_numbers(column))
    usable = (amounts >= 0) & (amounts <= MAX_MAGNITUDE)
    if len(faulty := amounts[~usable & ~excused]):
        example = "a missing value" if np.isnan(faulty[0]) else f"{faulty[0]:g}"
        raise SparktreeError(f"Column {name!r} must hold finite numbers of 0 or more, but holds {example}.")
    return np.where(usable, amounts, 1.0)


class Accumulator(Protocol):
    """Sums that stay small for any table, and that merge with those of other rows."""

    def add_coded(self, model: Any, codes: Array, outcomes: Outcomes) -> None:
        """Scores rows from their codes, of shape (used features, rows), and adds them."""

    def merge(self, other: Any) -> None:
        """Adds the sums of other rows to these."""


@dataclass
class Scan:
    """What a pass found in some of a table's rows."""

    #: An Accumulator, or None if only drift was asked for.
    totals: Any
    #: What `Watch.count` gives, added up.
    traffic: Array

    def merge(self, other: Scan) -> None:
        """Adds what was found in other rows to this."""
        if self.totals is not None:
            self.totals.merge(other.totals)
        self.traffic += other.traffic


def scan(
    model: FittedModel,
    outcome_columns: OutcomeColumns,
    new_totals: Callable[[], Accumulator] | None,
    batches: Iterable[tuple[Sequence[Any], int]],
) -> Scan:
    """Adds up batches of rows. Each is a list of columns and its number of rows.

    The columns are those of `outcome_columns`, and then the model's used features.
    """
    watch, totals = Watch(model), new_totals() if new_totals else None
    traffic = watch.nothing()
    for columns, rows in batches:
        outcomes, features = outcome_columns.split(columns, rows)
        codes = model.encode(features, rows)
        traffic += watch.count(codes, outcomes.frequencies if outcome_columns.frequency else None)
        if totals:
            totals.add_coded(model, codes, outcomes)
    return Scan(totals, traffic)


def merged(parts: Iterator[Any]) -> Any:
    """Merges Scans or Accumulators into the first of them, and returns that."""
    total = next(parts)
    for part in parts:
        total.merge(part)
    return total
