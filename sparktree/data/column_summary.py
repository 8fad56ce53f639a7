"""The pass that finds each feature's values: all of them where they are few, and else a sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, is_first, mix, runs
from sparktree.core.cores import on_all_cores
from sparktree.core.dtypes import TIMES
from sparktree.core.spec import Feature
from sparktree.core.values import check_years, to_numbers
from sparktree.data import limits
from sparktree.data.bins import label_groups, sharp_changes
from sparktree.data.describe import Description
from sparktree.data.pieces import Keyed, TablePiece, is_known
from sparktree.data.sample import Sample, SampledRows, bits_of, strata_of_numbers
from sparktree.data.usable import give_label_away, mirrors_label
from sparktree.data.vocabulary import Distinct, DistinctTotal
from sparktree.settings import Settings

_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 2_000, 2_000_000
#: This many rows show whether a column gives the label away.
_FEW_ROWS = 600
#: Copies are common if this share of the distinct rows has some. One cloned class of two gives about half.
_MANY_COPIED = 0.25


class ColumnSummary(NamedTuple):
    """What the training rows hold in one column."""

    #: In ascending order, with numbers and times as int64 or float64. None if there are too many categories.
    distinct: Distinct | None
    #: Whether these are all the values. If not, they are a sample's, and count only the copies of its rows.
    is_complete: bool
    #: How many rows of the table each of the values stands for.
    rows: Array
    #: How many rows have no value.
    missing: float
    #: Whether the label is this column, indexed.
    is_label: bool
    #: Whether the label follows almost wholly from this column alone.
    gives_label_away: bool
    #: For a column that needs bins, the pairs of values between which the label changes sharply.
    changes: list[tuple[Any, Any]]


@dataclass(frozen=True)
class ColumnScan:
    """One pass over the rows: run `scan` on each share of them, `merge` for each key, and then `summaries`.

    The keys are the columns' positions. One more holds the counts of missing values, and the last the sample.
    """

    description: Description
    #: The most bins for a numeric column, or 0 if every value is to be tried as a cut.
    bins: int
    #: A guess at the number of distinct rows, or 0. A good guess lets each task send fewer sampled rows.
    #: It never changes the result, but after one that is over twice too high, `is_enough` is false.
    least_rows: int = 0

    @classmethod
    def for_settings(cls, description: Description, settings: Settings) -> ColumnScan:
        """Returns a scan that can run before the rows are counted, and that suits any large table."""
        return cls(description, limits.DEFAULT_BINS if settings.maxBins is None else settings.maxBins)

    def start(self) -> ScanProgress:
        """Returns what one task adds its pieces to."""
        return ScanProgress(
            self, [DistinctTotal(self._limit(at)) for at in range(len(self.columns))], self._new_sample()
        )

    def scan(self, pieces: Iterator[TablePiece]) -> Keyed:
        """Summarises one task's share of the rows."""
        progress = self.start()
        for piece in pieces:
            progress.add(piece)
        return progress.results()

    def merge(self, key: int, parts: Iterable[Any]) -> Any:
        """Joins what several tasks found under one key. The result can be merged again."""
        if key < len(self.columns):
            return DistinctTotal(self._limit(key), parts).result()
        if key == len(self.columns):
            return sum(parts)
        sample = self._new_sample()
        for part in parts:
            sample.add(part.rows)
        return sample

    def is_enough(self, merged: Mapping[int, Any]) -> bool:
        """Tells whether the merged results can be used, although the scan only guessed the number of rows.

        They can if no column needs bins, or if the sample is full.
        """
        return not self._columns_to_bin(merged) or merged[len(self.columns) + 1].is_full

    def summaries(self, merged: Mapping[int, Any], population: int) -> list[ColumnSummary]:
        """Returns a summary of each feature, and then for regression one of the label."""
        (missing, unlike_label), sample = merged[len(self.columns)], merged[len(self.columns) + 1]
        is_label = (unlike_label == 0) & (missing < population)
        sampled, gives_away = self._read_sample(sample, merged), self._give_label_away(sample)
        summaries = []
        for at in range(len(self.columns)):
            distinct, rows, changes = sampled.get(at, (None, np.zeros(0), []))
            if is_complete := merged[at] is not None:
                distinct = merged[at].sorted()
                rows = distinct.counts
            summaries.append(
                ColumnSummary(distinct, is_complete, rows, missing[at], is_label[at], gives_away[at], changes)
            )
        return summaries

    def has_many_copies(self, merged: Mapping[int, Any]) -> bool:
        """Tells whether many of the distinct rows occur more than once, with equal regard to each stratum."""
        # Only the rows that the strata keep for themselves are the same whatever `least_rows` guessed.
        few = Sample(len(self.columns), _FEW_ROWS, share=0.0)
        few.add(merged[len(self.columns) + 1].rows)
        return bool(np.count_nonzero(few.rows.copies > 1) > _MANY_COPIED * len(few.rows.copies))

    def _read_sample(self, sample: Sample, merged: Mapping[int, Any]) -> dict[int, Any]:
        """Finds the sampled values, their rows and the sharp changes of each column that needs bins."""
        rows, weights, regression = sample.rows, sample.weights(), self.description.regression
        groups = label_groups(self._labels(rows), regression)

        def read(at: int) -> tuple[Distinct, Array, list[tuple[Any, Any]]]:
            known, values = rows.column(at, self.columns[at].family in {"integer", *TIMES})
            order = np.argsort(values)
            if not is_first(values[order]).all():  # The quicker sort orders equal values by the processor.
                order = np.argsort(values, kind="stable")
            known, values = known[order], values[order]
            starts, _ = runs(values)
            copies, stood_for = (np.add.reduceat(each[known], starts) for each in (rows.copies, weights))
            changes = sharp_changes(values, groups[known], self.bins)
            return Distinct(pa.array(values[starts]), copies), stood_for, changes

        columns = self._columns_to_bin(merged)
        return dict(zip(columns, on_all_cores(read, columns), strict=True))

    def _columns_to_bin(self, merged: Mapping[int, Any]) -> list[int]:
        return [at for at in self.numeric if merged[at] is None or 0 < self.bins < len(merged[at].values)]

    def _give_label_away(self, sample: Sample) -> Array:
        few = Sample(len(self.columns), _FEW_ROWS)
        few.add(sample.rows)
        # The rows that a stratum keeps for itself have the highest hashes, so another order is needed.
        rows = few.rows.take(np.argsort(mix(few.rows.hashes)))
        return give_label_away(rows.bits, self._labels(rows), rows.copies, self.description.regression)

    def _labels(self, rows: SampledRows) -> Array:
        return rows.bits[-1].view(np.float64) if self.description.regression else rows.strata

    @cached_property
    def columns(self) -> list[Feature]:
        """The features, and then for regression the label."""
        label = Feature(self.description.label.name, "double", False)
        return [*self.description.features, *[label] * self.description.regression]

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns that hold numbers or times."""
        return [at for at, column in enumerate(self.columns) if not column.categorical]

    @property
    def _sample_rows(self) -> int:
        affordable = _SAMPLE_CELLS // len(self.columns)
        return max(min(_SAMPLE_ROWS, affordable), _FEWEST_SAMPLE_ROWS, 8 * self.bins)

    def _new_sample(self) -> Sample:
        if not (self.bins and self.numeric):
            return Sample(len(self.columns), _FEW_ROWS)
        share = min(1.0, 2 * self._sample_rows / max(self.least_rows, 1))
        return Sample(len(self.columns), self._sample_rows, share)

    def _limit(self, at: int) -> int:
        """Returns the most distinct values that a column can have and still have each of them counted."""
        if self.columns[at].categorical:
            return limits.MAX_CATEGORIES
        if self.bins:
            return max(self.bins, self._sample_rows // 5)
        return limits.MAX_EXACT_VALUES // len(self.numeric)


@dataclass
class ScanProgress:
    """What one task has found so far."""

    scan: ColumnScan
    totals: list[DistinctTotal]
    sample: Sample
    #: For each piece, an array (2, columns): the missing rows, and whether the column is unlike the label.
    counts: list[Array] = field(default_factory=list)

    def add(self, piece: TablePiece) -> None:
        """Takes in the training rows of one piece."""
        if not len(piece := piece.training()):
            return
        features, frequencies = (
            zip(piece.features(), self.scan.columns, strict=False),
            piece.numbers("frequency"),
        )
        columns = [_comparable(column, feature) for column, feature in features]
        labels = piece.numbers("label") if piece.description.regression else None
        columns += [] if labels is None else [pa.array(labels)]
        for total, column in zip(self.totals, columns, strict=True):
            total.count(column, frequencies)
        unlike_label = [not mirrors_label(column, piece) for column in columns]
        self.counts.append(np.array([[_missing(column, frequencies) for column in columns], unlike_label]))
        self.sample.draw(
            columns, bits_of(piece.label) if labels is None else strata_of_numbers(labels), frequencies
        )

    def results(self) -> Keyed:
        """Returns each finding under the key that it is merged by, or nothing if no row was added."""
        if not self.counts:
            return []
        return enumerate(
            [*(total.result() for total in self.totals), np.sum(self.counts, axis=0), self.sample]
        )


def _comparable(column: pa.Array, feature: Feature) -> pa.Array:
    """Returns categories as they are, and numbers and times as int64 or float64."""
    check_years(feature.name, column)
    if feature.categorical or column.type in (pa.int64(), pa.float64()):
        return column
    return pa.array(to_numbers(column), mask=~is_known(column) if column.null_count else None)


def _missing(column: pa.Array, frequencies: Array | None) -> float:
    if frequencies is None or not column.null_count:
        return float(column.null_count)
    return frequencies[~is_known(column)].sum()
