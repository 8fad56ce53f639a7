"""The bounded sample of a table's rows that importances, dependence and distilling work from.

One pass counts the rows of each class, and a second draws from each class at a rate of its own, so that a
rare class keeps its rows. A drawn row is weighted by the rows that it stands for. The draw hashes a row's
content, so the sample is the same in any order or partitioning of the table.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.any_table import AnyTable, Batches
from sparktree.core.arrays import Array, mix, runs
from sparktree.core.coding import Coder
from sparktree.core.dtypes import dtype_of, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Feature, Label, find_column, name_some
from sparktree.core.values import plain, to_numbers
from sparktree.data.copies import absorb, uniform
from sparktree.metrics.scan import OutcomeColumns, Outcomes, label_feature

#: A sample has about this many rows at most, and fewer where they would pass this many cells.
MOST_ROWS, MOST_CELLS = 50_000, 10_000_000


@dataclass(frozen=True)
class Sample:
    """Distinct rows of a table, in the order of their hashes. Every array has one element per row."""

    #: Each feature's values, by the feature's name.
    values: dict[str, pa.Array]
    #: The index of the row's class, or its number. NaN where the label is absent or is no known class.
    labels: Array
    #: How many of the table's rows this one stands for.
    frequencies: Array
    #: How much those rows matter together.
    weights: Array
    hashes: Array
    #: Whether it holds every row of the table, so that counts and rates are exact.
    is_whole: bool = True

    def __len__(self) -> int:
        return len(self.hashes)

    def codes(self, model: FittedModel) -> Array:
        """Returns the rows as the model's codes, with shape (used features, rows)."""
        return model.encode([self.values[feature.name] for feature in model.used_features], len(self))

    def take(self, rows: Array) -> Sample:
        """Returns the rows at these positions."""
        values = {name: column.take(rows) for name, column in self.values.items()}
        return Sample(
            values,
            self.labels[rows],
            self.frequencies[rows],
            self.weights[rows],
            self.hashes[rows],
            self.is_whole,
        )

    def scaled(self, factors: Array) -> Sample:
        """Returns the same rows, each standing for so many times as much."""
        return replace(self, frequencies=self.frequencies * factors, weights=self.weights * factors)

    @classmethod
    def join(cls, parts: Iterable[Sample]) -> Sample:
        """Puts samples together, and merges the copies of a row into one. Parts with no rows are skipped."""
        parts = [part for part in parts if len(part)]
        if not parts:
            return cls({}, np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, np.uint64))
        values = {name: pa.concat_arrays([part.values[name] for part in parts]) for name in parts[0].values}
        arrays = zip(
            *((each.labels, each.frequencies, each.weights, each.hashes) for each in parts), strict=True
        )
        joined = cls(values, *map(np.concatenate, arrays))  # type: ignore[arg-type]
        order = np.argsort(joined.hashes)
        starts, copies = runs(joined.hashes[order])
        # A row's hash covers its weight and its frequency, so all its copies have the same.
        return joined.take(order[starts]).scaled(copies)


def sample_rows(
    model: FittedModel,
    rows: Any,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    also: Sequence[Feature] = (),
) -> Sample:
    """Draws the sample, with the features that the model uses and those in `also`.

    A Sample that is passed as `rows` is returned as it is, which lets several explanations share one draw.
    The table needs no label unless `labelCol` names one.
    """
    if isinstance(rows, Sample):
        return rows
    table, label = AnyTable(rows, columns), model.spec.label
    outcomes = OutcomeColumns(labelCol, frequencyCol, weightCol).or_label(
        find_column(label.name, table.names)
    )
    own = outcomes.features(label, table.names, table.dtype)
    features = list({feature.name: feature for feature in (*model.used_features, *also)}.values())

    stored, totals = table.reduce(own, partial(_count_strata, outcomes, label), partial(reduce, np.add))
    if not totals.any():
        raise SparktreeError("The table has no rows.")
    size = min(MOST_ROWS, MOST_CELLS // max(1, len(features)))
    is_whole = bool(stored.sum() <= size)
    quota = size / np.count_nonzero(totals)
    rates = np.where(is_whole | (stored <= quota), np.inf, quota / np.where(totals > 0, totals, 1))

    draw = _Draw(outcomes, label, features, rates)
    sample = table.reduce([*own, *features], draw.run, Sample.join)
    if not _represents(sample, label, totals, rates):
        sample = table.reduce([*own, *features], replace(draw, parts_copies=True).run, Sample.join)
    if is_whole:
        return sample
    strata = _strata(sample.labels, label)
    drawn = np.bincount(strata, sample.frequencies, len(totals))
    return replace(sample.scaled(totals[strata] / drawn[strata]), is_whole=False)


def require_labels(sample: Sample, label: Label, purpose: str) -> Sample:
    """Returns the rows that have a label and some weight, or says why there are none."""
    labelled = sample.take(np.flatnonzero(~np.isnan(sample.labels) & (sample.weights > 0)))
    if not len(labelled):
        wanted = f"one of {name_some(label.classes)}" if label.classes else "a number"
        raise SparktreeError(
            f"{purpose} needs labels, and no row with any weight has {wanted} in {label.name!r}. "
            "If the labels are in another column, name it in labelCol."
        )
    return labelled


def _labels(outcomes: Outcomes, label: Label) -> Array:
    if label.classes:
        codes = Coder(label_feature(label, label.name))(outcomes.labels)
        return np.where((codes == MISSING) | (codes == UNSEEN), np.nan, codes - 1.0)
    numbers = to_numbers(outcomes.labels)
    return np.where(outcomes.is_labelled() & np.isfinite(numbers), numbers, np.nan)


def _strata(labels: Array, label: Label) -> Array:
    """Returns each row's stratum.

    Rows without a label are stratum 0. Each class has its own after that, and all numbers share one.
    """
    return np.where(np.isnan(labels), 0, labels + 1 if label.classes else 1).astype(np.int64)


def _count_strata(outcome_columns: OutcomeColumns, label: Label, batches: Batches) -> Array:
    """Returns shape (2, strata): the rows that are stored, and the rows that they stand for."""
    counts = np.zeros((2, len(label.classes) + 2))
    for columns, rows in batches:
        outcomes, _ = outcome_columns.split(columns, rows)
        strata = _strata(_labels(outcomes, label), label)
        counts[0] += np.bincount(strata, minlength=counts.shape[1])
        counts[1] += np.bincount(strata, outcomes.frequencies, counts.shape[1])
    return counts


def _represents(sample: Sample, label: Label, totals: Array, rates: Array) -> bool:
    """Copies of a row are drawn together or not at all, which can leave a repetitive table's sample lopsided.

    The sample is sound if, in each stratum, it adds up to about the table's rows and no few rows rule it.
    """
    strata = _strata(sample.labels, label)
    drawn, squares = (np.bincount(strata, sample.frequencies**power, len(totals)) for power in (1, 2))
    at = np.isfinite(rates)
    expected_rows = rates[at] * totals[at]
    adds_up = np.abs(drawn[at] / totals[at] - 1) < 5 / np.sqrt(expected_rows)
    return bool((adds_up & (drawn[at] ** 2 >= squares[at] * expected_rows / 4)).all())


@dataclass(frozen=True)
class _Draw:
    outcome_columns: OutcomeColumns
    label: Label
    features: list[Feature]
    #: For each stratum, the chance of a row that stands for one row.
    rates: Array
    #: Whether each copy of a row gets a chance of its own. The sample then depends on the table's order.
    parts_copies: bool = False

    def run(self, batches: Batches) -> Sample:
        return Sample.join(self._from_batch(*batch) for batch in batches)

    def _from_batch(self, columns: Sequence[Any], rows: int) -> Sample:
        outcomes, rest = self.outcome_columns.split(columns, rows)
        labels, values = _labels(outcomes, self.label), [plain(column) for column in rest]
        amounts = (np.nan_to_num(labels, nan=-1e300), outcomes.frequencies, outcomes.weights)
        bits = [*(each.view(np.uint64) for each in amounts), *map(_bits, values)]
        hashes = mix(absorb(np.zeros(rows, np.uint64), bits))

        lots = mix(hashes + np.arange(rows, dtype=np.uint64)) + hashes.sum() if self.parts_copies else hashes
        counts = outcomes.frequencies > 0
        chances = np.minimum(
            1, self.rates[_strata(labels, self.label)] * np.where(counts, outcomes.frequencies, 1)
        )
        drawn = np.flatnonzero(counts & (uniform(lots, 0) < chances))
        named = {feature.name: column for feature, column in zip(self.features, values, strict=True)}
        batch = Sample(named, labels, outcomes.frequencies, outcomes.weights, hashes)
        return batch.take(drawn).scaled(1 / chances[drawn])


def _bits(column: pa.Array) -> Array:
    """Returns 64 bits for each value. Equal values get equal bits, in whichever batch they are."""
    if family_of(dtype_of(column.type)) in ("string", "null"):
        encoded = column.cast(pa.large_binary()).dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        of_texts = np.array([zlib.crc32(text) << 32 | zlib.adler32(text) for text in texts] + [0], np.uint64)
        return of_texts.take(encoded.indices.fill_null(len(texts)).to_numpy())
    is_missing = column.is_null().to_numpy(zero_copy_only=False)
    return np.where(is_missing, np.uint64(2**63), to_numbers(column).view(np.uint64))
