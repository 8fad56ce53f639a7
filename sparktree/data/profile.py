"""Settles the classes, and each feature's kind and codes, from summaries of the rows and the columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.dtypes import NUMBERS
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import Feature, Spec, name_some
from sparktree.core.values import check_years, to_numbers, to_python, to_values
from sparktree.data import limits
from sparktree.data.bins import bin_edges
from sparktree.data.block import Block
from sparktree.data.column_summary import ColumnScan, ColumnSummary
from sparktree.data.describe import Description
from sparktree.data.encode import Codebook, category_codes, encode_features
from sparktree.data.pieces import Source, TablePiece
from sparktree.data.row_summary import RowSummary, Totals
from sparktree.data.usable import is_row_number, is_row_time, is_text_identifier
from sparktree.settings import Settings


@dataclass(frozen=True)
class Profile:
    """All that is known about a table before a model grows: its features, their codes, and its totals."""

    spec: Spec
    codebooks: tuple[Codebook, ...]
    #: The spec's classes as Arrow holds them. None for regression.
    classes: pa.Array | None
    #: Rows per class, where that is also their weight.
    class_weights: Array | None
    totals: Totals
    #: For regression: ascending labels from the sample for bin edges, and how many rows each stands for.
    label_sample: tuple[Array, Array] | None = None
    #: Whether so many rows have copies that it is worth a pass to tell if those are clones.
    has_many_copies: bool = False

    def encode(self, piece: TablePiece) -> Block:
        """Returns the rows of a piece as codes, with their labels, weights and frequencies."""
        codes = encode_features(piece, self.codebooks)
        return Block(codes, self.labels_of(piece), piece.numbers("weight"), piece.numbers("frequency"))

    def encode_marked(self, pieces: Iterable[TablePiece]) -> Iterator[Block]:
        """Yields the rows that the validation indicator marks, less those of a class that training lacks."""
        for marked in filter(len, (piece.validation() for piece in pieces)):
            block = self.encode(marked)
            if self.classes is not None:
                block = block.take(np.flatnonzero(category_codes(marked.label, self.classes)))
            if len(block.labels):
                yield block

    def labels_of(self, piece: TablePiece) -> Array:
        """Returns each row's class as a position among the classes, or else its number to predict."""
        if self.classes is not None:
            return np.maximum(category_codes(piece.label, self.classes), 1) - 1
        numbers = piece.numbers("label")
        assert numbers is not None
        return numbers.clip(*self.totals.label_range)

    @property
    def has_missing(self) -> bool:
        """Whether any training row lacks the value of a feature."""
        return any(feature.missing_share for feature in self.spec.features)

    def with_rows(self, rows: int, frequency: int) -> Profile:
        """Returns the profile for the rows that are left once copies are merged, or some are held out."""
        class_weights = self.class_weights if frequency == self.totals.population else None
        totals = self.totals._replace(rows=rows, frequency=frequency)
        return replace(self, class_weights=class_weights, totals=totals)


#: A scan of the columns that has been run, and its merged results.
Scanned = tuple[ColumnScan, Mapping[int, Any]]


def profile_table(
    source: Source,
    description: Description,
    summary: RowSummary,
    settings: Settings,
    scanned: Scanned | None = None,
) -> Profile:
    """Profiles a table. That takes a pass over `source`, unless what was `scanned` already is enough."""
    totals = summary.totals(description, settings)
    label, classes, class_rows = description.label, None, None
    if not description.regression and (found := summary.classes.result()):
        classes, class_rows = found.sorted()
        check_years(label.name, classes)
        label = replace(label, classes=_categories(label.name, classes))

    bins = _bins(description, totals.population, len(label.classes), settings)
    scan, merged = _scan_columns(source, ColumnScan(description, bins, totals.rows), scanned)
    values = scan.summaries(merged, totals.population)
    if unlabelled := summary.rows - summary.labelled:
        warn(f"Left out {unlabelled:,} of {summary.rows:,} rows, whose label {label.name!r} is null.")
    features, codebooks = [], []
    for at in _usable(description, values):
        feature, codebook = _settle(at, description.features[at], values[at], bins, settings)
        _check_cells(feature, codebook, len(label.classes))
        features.append(replace(feature, missing_share=float(values[at].missing / totals.population)))
        codebooks.append(codebook)

    label_sample = None
    if description.regression and (labels := values[-1].distinct):
        label_sample = to_numbers(labels.values).clip(*totals.label_range), values[-1].rows
    return Profile(
        Spec(tuple(features), label),
        tuple(codebooks),
        classes,
        None if "weight" in description.roles else class_rows,
        totals,
        label_sample,
        scan.has_many_copies(merged),
    )


def _scan_columns(source: Source, scan: ColumnScan, scanned: Scanned | None) -> Scanned:
    if scanned and scanned[0].bins == scan.bins:
        scan, merged = scanned
    else:
        merged = source.reduce("Profiling", scan.scan, scan.merge)
    if not scan.is_enough(merged):  # Most rows are copies of others.
        scan = replace(scan, least_rows=0)
        merged = source.reduce("Profiling", scan.scan, scan.merge)
    return scan, merged


def _bins(description: Description, population: int, classes: int, settings: Settings) -> int:
    """Returns the most bins for a numeric column, or 0 if every distinct value is to be tried as a cut."""
    if settings.maxBins is not None:
        return settings.maxBins
    if settings.kind == "booster":  # Hundreds of small trees gain nothing from exact cuts.
        return limits.DEFAULT_BINS
    cells = population * len(description.numeric)
    is_small = population <= limits.EXACT_ROWS and cells <= limits.EXACT_CELLS
    return 0 if is_small and cells * classes <= limits.EXACT_CLASS_CELLS else limits.DEFAULT_BINS


def _usable(description: Description, values: Sequence[ColumnSummary]) -> list[int]:
    """Returns the positions of the features to keep. The others are named in a warning."""
    kept, left_out = [], defaultdict(list)
    for at, feature in enumerate(description.features):
        if reason := _reason_to_leave_out(feature, values[at], description):
            left_out[reason].append(feature.name)
        else:
            kept.append(at)
    faults = [f"{name_some(names)} ({reason})" for reason, names in left_out.items()]
    if faults and (description.listed or not kept):
        raise SparktreeError(f"{'Unusable features' if kept else 'No usable feature'}: {'; '.join(faults)}.")
    for fault in faults:
        warn(f"Left out {fault}.")
    telling = [description.features[at].name for at in kept if values[at].gives_label_away]
    if telling and len(telling) < len(kept):
        warn(
            f"The label {description.label.name!r} follows almost wholly from {name_some(telling)}. "
            "If a column is not known before the label is, name it in excludeCols."
        )
    return kept


def _reason_to_leave_out(feature: Feature, values: ColumnSummary, description: Description) -> str | None:
    if values.distinct is None:
        limit = f"{limits.MAX_CATEGORIES:,} categories or {limits.MAX_VOCABULARY_BYTES >> 20} MB of text"
        return f"an identifier, or past the limit of {limit}"
    if description.listed:
        return None
    if values.is_label:
        return f"the label {description.label.name!r} is made from it"
    is_alone = len(description.features) == 1
    # A weighted table with one feature is a table of counts, where each value rightly has one row.
    if is_text_identifier(feature, values.distinct) and not (is_alone and "weight" in description.roles):
        return "an identifier: text that is nearly all distinct"
    if is_row_number(feature, values.distinct) and not is_alone:
        return "an identifier: whole numbers that are nearly all distinct, under such a name"
    if (
        values.gives_label_away
        and is_row_time(feature, values.distinct)
        and not (is_alone or description.regression)
    ):
        return "an identifier: times that are nearly all distinct, by which the classes follow one another"
    return None


def _settle(
    at: int, feature: Feature, values: ColumnSummary, bins: int, settings: Settings
) -> tuple[Feature, Codebook]:
    assert values.distinct is not None
    found = values.distinct.values
    if feature.values:  # An ordered categorical is cut as a number is, until the model is put together.
        return replace(feature, categorical=False), Codebook(at, pa.array(feature.values))
    if feature.categorical:
        return replace(feature, values=_categories(feature.name, found)), Codebook(at, found)
    if not values.is_complete and not bins:
        raise SparktreeError(
            f"Column {feature.name!r} has too many distinct values to try every cut: the limit is "
            f"{limits.MAX_EXACT_VALUES:,} over all columns. Set maxBins above 0, or leave it unset."
        )
    numbers = to_numbers(found)
    if values.is_complete and feature.family in NUMBERS and len(numbers) < settings.method.fewest_numbers:
        categories = tuple(to_values(numbers.tolist(), feature.dtype))
        return replace(feature, categorical=True, values=categories), Codebook(at, edges=numbers)
    most_exact = max(bins, settings.method.most_exact_numbers) if settings.maxBins is None else bins
    if values.is_complete and (not bins or len(numbers) <= most_exact):
        return feature, Codebook(at, edges=numbers)
    edges = bin_edges(numbers, values.rows, values.changes, bins, feature.family)
    return feature, Codebook(at, edges=edges, exact=False)


def _check_cells(feature: Feature, codebook: Codebook, classes: int) -> None:
    if codebook.width * classes > limits.MAX_FEATURE_CELLS:
        raise SparktreeError(
            f"Column {feature.name!r} has {codebook.width - 1:,} values for {classes:,} classes, past the "
            f"limit of {limits.MAX_FEATURE_CELLS:,} for their product. Set maxBins, or leave it out."
        )


def _categories(column: str, values: pa.Array) -> tuple[Any, ...]:
    try:
        return tuple(to_python(values))
    except UnicodeDecodeError as error:
        raise SparktreeError(
            f"Column {column!r} holds bytes that are not UTF-8 text, such as {error.object[:40]!r}. "
            "Decode it with the encoding that it was written in."
        ) from None
