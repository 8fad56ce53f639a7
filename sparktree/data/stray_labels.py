"""Finds the regression labels that dwarf all others, such as a 999,999 that stands for "unknown"."""

from __future__ import annotations

from itertools import product

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.errors import warn
from sparktree.data.vocabulary import Distinct

#: A label dwarfs the others if its distance from them is this many times their whole range.
_DWARFING = 20
#: More rows than this may be a real segment, so their labels are kept.
_MOST_STRAY_ROWS = 5
#: The other labels must vary in this many rows. A few amounts among zeros say little about their range.
_FEWEST_TO_JUDGE = 20
#: This many different labels are kept from each end: the most that can be strays, and one more.
_PER_END = _MOST_STRAY_ROWS + 1


def extreme_labels(labels: Array, rows: Array | None) -> tuple[Array, Array]:
    """Returns the few lowest and highest different labels in ascending order, and the rows that have each.

    `rows` holds each label's frequency, or is None if all are 1. Results can be joined and passed in again.
    """
    if len(first := np.unique(labels[:1000])) > 2 * _PER_END:  # These rule out most labels without a sort.
        near_an_end = (labels <= first[_PER_END - 1]) | (labels >= first[-_PER_END])
        labels, rows = labels[near_an_end], None if rows is None else rows[near_an_end]
    values, counts = Distinct.of(pa.array(labels), rows).sorted()
    middle = np.arange(_PER_END, len(counts) - _PER_END)
    return np.delete(values.to_numpy(), middle), np.delete(counts, middle)


def range_without_strays(name: str, labels: Array, rows: Array, all_rows: float) -> tuple[float, float]:
    """Returns the lowest and the highest label that is no stray, and warns of any that dwarf the rest.

    `labels` and `rows` come from `extreme_labels`, and `name` is the label column's.
    """
    first, last = _ordinary_positions(labels, rows, all_rows)
    low, high = float(labels[first]), float(labels[last])
    if not (is_beyond := (labels < low) | (labels > high)).any():
        return low, high
    strays, listed = int(rows[is_beyond].sum()), ", ".join(f"{each:,.15g}" for each in labels[is_beyond])
    found = (
        f"The label {name!r} is {listed} in {strays:,} of {int(all_rows):,} rows, which dwarfs all its "
        f"other values ({low:,.6g} to {high:,.6g})."
    )
    if strays > _MOST_STRAY_ROWS:
        warn(f"{found} It was kept. If it stands for an unknown value, set it to null.")
        return float(labels[0]), float(labels[-1])
    warn(f"{found} It was set aside, and the nearest of those used. Algorithm 'cart' keeps every label.")
    return low, high


def _ordinary_positions(labels: Array, rows: Array, all_rows: float) -> tuple[int, int]:
    """Returns the first and last position of the shortest run of labels that all those outside it dwarf."""
    end = len(labels) - 1
    for below, above in sorted(product(range(_PER_END), repeat=2), key=sum, reverse=True):
        if (first := below) >= (last := end - above):
            continue
        reach = _DWARFING * (labels[last] - labels[first])
        outside = rows[:first].sum() + rows[last + 1 :].sum()
        if (
            all_rows - outside - rows[first : last + 1].max() >= max(_FEWEST_TO_JUDGE, 10 * outside)
            and (not below or labels[first] - labels[first - 1] > reach)
            and (not above or labels[last + 1] - labels[last] > reach)
        ):
            return first, last
    return 0, end
