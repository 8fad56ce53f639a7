"""The sample of rows that bin edges come from, and that shows which columns give the label away.

It holds the distinct rows whose content has the smallest hash. So no order or partitioning of the rows
changes it, two samples merge into the sample of both parts, and nobody needs to know the table's size first.

Rows are also grouped into strata: by their class, or by the power of two that their label reaches. Each
stratum keeps some rows of its own, so that a rare class and the largest labels are always there.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array, mix, runs
from sparktree.core.values import to_numbers, with_nulls_as
from sparktree.data.copies import absorb
from sparktree.data.pieces import is_known
from sparktree.data.vocabulary import positions_of

#: Stands for a null. These are the bits of -0.0, which no column holds, and of the least integer.
_NULL = np.uint64(2**63)
_EVERY_HASH = 2.0**64
#: Masks that keep the first 0 to 8 bytes of a little-endian word.
_FIRST_BYTES = np.array([256**kept - 1 for kept in range(9)], np.uint64)
#: The strata together keep this share of the sample's size for themselves.
_STRATA_SHARE = 0.1


class SampledRows(NamedTuple):
    """Rows of a table. Each array has one element, or one column, per row."""

    hashes: Array
    strata: Array
    #: How many rows of the table are equal to each one.
    copies: Array
    #: Each value as `bits_of` gives it, with shape (columns, rows).
    bits: Array

    def take(self, rows: Array) -> SampledRows:
        """Returns the rows at these positions."""
        return SampledRows(*(each.take(rows, axis=-1) for each in self))

    def column(self, at: int, is_whole: bool) -> tuple[Array, Array]:
        """Returns the positions of the rows that have a value in one column, and those values."""
        known = np.flatnonzero(self.bits[at] != _NULL)
        return known, self.bits[at, known].view(np.int64 if is_whole else np.float64)


class Sample:
    """Collects the `size` distinct rows of smallest hash, and each stratum's own rows.

    `share` is a guess that saves work: only that share of all hashes is considered for the `size` rows.
    If `is_full` then says that the guess was high enough, the sample is the same as without it.
    """

    def __init__(self, columns: int, size: int, share: float = 1.0) -> None:
        self._size, self._share = size, share
        nothing = np.zeros(0, np.uint64)
        self._kept = SampledRows(nothing, nothing, np.zeros(0), np.zeros((columns, 0), np.uint64))
        #: Rows that may belong. They wait until there are enough to be worth sorting all the rows again.
        self._waiting: list[SampledRows] = []
        self._limits = self._find_limits()

    @property
    def rows(self) -> SampledRows:
        """The sample so far, in ascending order of hash."""
        self._settle()
        return self._kept

    def __getstate__(self) -> dict[str, Any]:
        """Drops the rows that do not belong before the sample is sent anywhere."""
        self._settle()
        return vars(self)

    def draw(self, columns: Sequence[pa.Array], strata: Array, frequencies: Array | None) -> None:
        """Adds some rows of the table, given as columns. Numbers and times must be int64 or float64."""
        bits = [bits_of(column) for column in columns]
        hashes = mix(absorb(mix(strata), bits))
        # An empty sample takes every row, so a few rows go first, to set limits that spare moving the rest.
        first = 0 if len(self._kept.hashes) else self._size // 4
        for start, stop in ((0, first), (first, len(hashes))):
            drawn = start + np.flatnonzero(hashes[start:stop] <= self._highest_hashes(strata[start:stop]))
            copies = np.ones(len(drawn)) if frequencies is None else frequencies[drawn]
            self.add(
                SampledRows(
                    hashes[drawn], strata[drawn], copies, np.stack([each.take(drawn) for each in bits])
                )
            )

    def add(self, rows: SampledRows) -> None:
        """Adds the rows of another sample, or any others, and keeps only those that belong."""
        if len(rows.hashes):
            self._waiting.append(rows)
        if sum(len(each.hashes) for each in self._waiting) >= len(self._kept.hashes) // 2:
            self._settle()

    def _settle(self) -> None:
        """Merges the waiting rows into the sample, and drops all that no longer belong."""
        if not self._waiting:
            return
        both = SampledRows(
            *(np.concatenate(each, axis=-1) for each in zip(self._kept, *self._waiting, strict=True))
        )
        self._waiting = []
        order = np.argsort(both.hashes)
        starts, _ = runs(both.hashes[order])
        distinct, copies = order[starts], np.add.reduceat(both.copies[order], starts)
        # The limits are worked out before the bits are moved, since most rows are about to be dropped.
        self._kept = SampledRows(both.hashes[distinct], both.strata[distinct], copies, both.bits[:0])
        self._limits = self._find_limits()
        kept = np.flatnonzero(self._kept.hashes <= self._highest_hashes(self._kept.strata))
        self._kept = both.take(distinct[kept])._replace(copies=copies[kept])

    @property
    def is_full(self) -> bool:
        """Whether a higher `share` would have given the same sample."""
        self._settle()
        return self._share == 1 or self._highest_hash < self._share * _EVERY_HASH

    def weights(self) -> Array:
        """Estimates how many rows of the table each sampled row stands for."""
        return self.rows.copies * (_EVERY_HASH / self._highest_hashes(self.rows.strata))

    @property
    def _highest_hash(self) -> float:
        """Of the rows that are kept whatever their stratum."""
        hashes = self._kept.hashes
        last = float(hashes[self._size - 1]) if len(hashes) >= self._size else _EVERY_HASH
        return min(last, self._share * _EVERY_HASH)

    def _find_limits(self) -> tuple[pa.Array, Array]:
        """Returns the strata that have filled their quota, and the highest hash that each still takes.

        One more limit comes last, for all the other strata, which take every row.
        """
        rows = self._kept
        by_stratum = np.argsort(rows.strata, kind="stable")
        starts, lengths = runs(rows.strata[by_stratum])
        quota = max(1, int(self._size * _STRATA_SHARE / max(len(starts), 1)))
        last_rows = by_stratum[starts[lengths >= quota] + quota - 1]
        limits = np.append(np.maximum(rows.hashes[last_rows], self._highest_hash), _EVERY_HASH)
        return pa.array(rows.strata[last_rows]), limits

    def _highest_hashes(self, strata: Array) -> Array:
        """Returns the highest hash with which a row of each of these strata belongs, as of the last merge."""
        filled, limits = self._limits
        return limits.take(with_nulls_as(len(filled), pc.index_in(pa.array(strata), filled)), mode="wrap")


def strata_of_numbers(labels: Array) -> Array:
    """Gives each row a number that depends only on its label's sign and binary exponent."""
    return labels.view(np.uint64) >> np.uint64(52)


def bits_of(column: pa.Array) -> Array:
    """Gives each row 64 bits that depend only on its value. Those of an int64 or a float64 are its own."""
    if pa.types.is_dictionary(column.type):
        return np.append(bits_of(column.dictionary), _NULL).take(positions_of(column), mode="wrap")
    if pa.types.is_string(column.type):
        bits = _text_hashes(column)
    elif column.type in (pa.int64(), pa.float64()):
        bits = np.frombuffer(column.buffers()[1], np.uint64, len(column), 8 * column.offset)
    else:
        bits = to_numbers(column).view(np.uint64)
    return np.where(is_known(column), bits, _NULL) if column.null_count else bits


def _text_hashes(texts: pa.Array) -> Array:
    """Hashes each text's length and its first and last eight bytes, which tells enough texts apart."""
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    stored = memoryview(texts.buffers()[2] or b"")[offsets[0] : offsets[-1]].tobytes() + bytes(8)
    word_at = np.ndarray(len(stored) - 7, "<u8", stored, strides=1)
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    own_bytes = _FIRST_BYTES.take(lengths, mode="clip")
    ends = [word_at[at] & own_bytes for at in (starts, starts + np.maximum(lengths - 8, 0))]
    return absorb(lengths.astype(np.uint64), ends)
