"""Tells the columns that would only mislead a tree: identifiers, and the label in another form."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.dtypes import NUMBERS, TIMES
from sparktree.core.spec import Feature
from sparktree.core.values import to_numbers
from sparktree.data.bins import rank_shares
from sparktree.data.pieces import TablePiece
from sparktree.data.schema import category_names
from sparktree.data.vocabulary import Distinct

#: Below this many rows, all-distinct values say nothing about a column, unless its name does too.
_FEWEST_TO_JUDGE = 20
#: Matches a name, in lower-case words, that says identifier. `heat index` and `amount paid` do not.
_IDENTIFIER = re.compile(
    r"""
    (.*\s)? (identifier|key|pk|no|nr|nbr|num|number|ref|seq)
    | (id|编号|序号)\s.* | .*(编号|序号)
    | (?!(.*\s)? (\w*paid|\w*oid|aid|bid|acid|lipid|fluid|liquid|solid|grid|valid|humid|mid)$) .*id
    | (row|record|line|case|serial|obs|observation|sample|seq|sequence|user|customer|client|account|order
       |invoice|patient|employee|member|passenger|transaction|loan|policy|claim|ticket|contract|application)
      \s?(no|nr|num|number|index|idx|names?)
    | row|index|idx|serial|obs|unnamed\s0|index\slevel\s0|level\s0|
    """,
    re.VERBOSE,
)
#: A column gives the label away if ordering the rows by it removes this share of the label's changes.
_GIVES_AWAY = 0.9
#: What a StringIndexer calls the labels that it has not seen, nulls among them.
_UNKNOWN = "__unknown"


def nearly_all_distinct(found: Distinct) -> bool:
    """Tells whether there are enough rows to tell, and nine in ten of them bring a new value."""
    rows = found.counts.sum()
    return rows >= _FEWEST_TO_JUDGE and len(found.values) >= 0.9 * rows


def is_text_identifier(feature: Feature, found: Distinct) -> bool:
    """Tells whether the feature holds text that is nearly all distinct."""
    return feature.dtype == "string" and nearly_all_distinct(found)


def is_row_number(feature: Feature, found: Distinct) -> bool:
    """Tells whether the feature has an identifier's name, and whole numbers that are nearly all distinct."""
    if (
        feature.categorical
        or feature.family not in NUMBERS
        or not _IDENTIFIER.fullmatch(_words(feature.name))
    ):
        return False
    numbers = to_numbers(found.values)
    are_distinct = nearly_all_distinct(found) or 2 < len(numbers) == found.counts.sum()
    return are_distinct and bool((numbers == np.floor(numbers)).all())


def is_row_time(feature: Feature, found: Distinct) -> bool:
    """Tells whether the feature holds timestamps that are nearly all distinct."""
    return feature.family in TIMES - {"date"} and nearly_all_distinct(found)


def give_label_away(columns: Array, labels: Array, copies: Array, regression: bool) -> Array:
    """Marks each column from which alone the label follows almost wholly.

    `columns` has shape (columns, rows), and holds distinct rows in random order. If a column settles the
    label, rows that are neighbours by it have the same class, or nearly the same rank. Chatterjee's
    coefficient of correlation rests on the same idea.
    """
    different = len(np.unique(labels))
    if different < 2 or copies.sum() < 5 * _FEWEST_TO_JUDGE:
        return np.zeros(len(columns), bool)
    ranks = rank_shares(labels) * len(labels)

    def changes(order: Array) -> Array:
        steps = np.diff(ranks[order])
        return (np.abs(steps) if regression else steps != 0) * np.minimum(
            copies[order][..., 1:], copies[order][..., :-1]
        )

    by_chance = changes(np.arange(len(labels)))
    order = np.argsort(columns, axis=1, kind="stable")
    by_column, at_new_value = changes(order), np.diff(np.take_along_axis(columns, order, axis=1)) != 0
    # Even the label itself changes from each of its values to the next, so that many changes are free. A
    # change between rows that the column cannot tell apart is never free.
    free = 0 if regression else different - 1
    excused = np.sort(by_column * at_new_value)[:, len(labels) - 1 - free :]
    unexplained = by_column.sum(axis=1) - excused.sum(axis=1)
    is_beyond_chance = by_chance.sum() >= _FEWEST_TO_JUDGE
    return is_beyond_chance & (unexplained <= (1 - _GIVES_AWAY) * by_chance.sum())


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def mirrors_label(column: pa.Array, piece: TablePiece) -> bool:
    """Tells whether the label is an indexer's numbers for exactly this column's values."""
    label = piece.description.roles["label"]
    names = category_names(label.attributes)
    if not names or label.dtype != "double":
        return False
    indices = to_numbers(piece.label).astype(np.int64)
    indices = pa.array(indices, mask=(indices < 0) | (indices >= len(names)))
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    try:
        values = pa.array([None if name == _UNKNOWN else name for name in names]).cast(value_type)
    except pa.ArrowException:  # The names are not of this column's type.
        return False
    return values.take(indices).equals(column.cast(value_type))
