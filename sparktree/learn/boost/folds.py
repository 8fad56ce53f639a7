"""Sets validation rows aside from a table that is held whole on the driver."""

import math

import numpy as np

from sparktree.core.arrays import Array
from sparktree.data.copies import copies_of, independent_cases
from sparktree.learn.boost.sample import Sample

#: Above so many distinct rows, a table can spare one part in so many, and its booster does without them.
MOST_ROWS_FOR_LANES, HELD_PARTS = 100_000, 10
#: A smaller table is cut into so many folds. Enough of them get a lane to validate on about so many rows.
_FOLDS, _ENOUGH_VALIDATION_ROWS = 4, 5_000
_MOST_MARGINS = 4_000_000


def split_in_lanes(
    whole: Sample, clone_limit: float, random: np.random.Generator
) -> tuple[Sample, Sample | None]:
    """Returns the training rows and the validation rows of each lane, from a table's distinct rows.

    A small table needs all its rows for the model, which is lane 0. Other lanes each leave out one fold, and
    grow beside it only to tell when to stop. In a large table, lane 0 itself leaves some rows out.
    A tiny table has no validation rows.
    """
    block, margins = whole.block, whole.margins.size
    copies, cases = copies_of(block), independent_cases(block, clone_limit)
    if cases.sum() < 2 * HELD_PARTS:
        return whole, None
    if len(whole) > MOST_ROWS_FOR_LANES or 2 * margins > _MOST_MARGINS:
        held = _cases_in_folds(block.labels, cases, HELD_PARTS, 1, random)
    else:
        lanes = min(
            _FOLDS, math.ceil(_FOLDS * _ENOUGH_VALIDATION_ROWS / len(whole)), _MOST_MARGINS // margins - 1
        )
        held = np.vstack([np.zeros(len(whole)), _cases_in_folds(block.labels, cases, _FOLDS, lanes, random)])
    held *= copies / cases
    return _with_copies(whole, copies - held), _with_copies(whole, held)


def _cases_in_folds(
    labels: Array, cases: Array, folds: int, wanted: int, random: np.random.Generator
) -> Array:
    """Returns how many cases of each row are in each of the first folds, with shape (wanted, rows).

    The cases are dealt out like cards, in the order of their labels, so that each fold gets its share of
    every class.
    """
    shuffled = random.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    dealt_up_to = np.cumsum(cases[order])
    dealt = np.empty((wanted, len(order)))
    dealt[:, order] = np.diff((dealt_up_to + np.arange(wanted)[:, None]) // folds, prepend=0)
    return dealt


def _with_copies(whole: Sample, copies: Array) -> Sample:
    """Returns a sample in which each lane has so many copies of each row. `copies` is (lanes, rows)."""
    lane, rows = np.nonzero(copies)
    taken = whole.take(rows)
    return Sample(taken.block._replace(frequencies=copies[lane, rows]), taken.margins, taken.stands_for, lane)
