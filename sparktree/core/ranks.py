"""Sums of rows by the score that a model gave them, in bounded memory. AUC and the curves come from these."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, runs, sum_by


class ScoreSums:
    """Keeps a few sums for each distinct score, and merges with the sums of other rows in any order.

    When there are more than `room` distinct scores, their last bits are dropped until they fit. The closest
    scores then count as ties.
    """

    def __init__(self, room: int, columns: int) -> None:
        self.room = room
        #: The sums have shape (distinct scores, columns), with the lowest score first.
        self.sums = np.zeros((0, columns))
        self._keys = np.zeros(0, np.int64)
        self._dropped_bits = 0

    @property
    def scores(self) -> Array:
        """The score of each row of `sums`. Where bits were dropped, it is the lowest of the tied scores."""
        return _flip_negatives(self._keys << self._dropped_bits).view(np.float64)

    def add_sums(self, scores: Array, addends: Array) -> None:
        """Adds rows with these scores, of shape (rows,). `addends` has shape (columns, rows)."""
        # Adding zero turns -0.0 into 0.0, which has other bits.
        keys = _flip_negatives((scores + 0.0).view(np.int64)) >> self._dropped_bits
        distinct = pa.array(keys).dictionary_encode()
        sums = sum_by(distinct.indices.to_numpy(), addends, len(distinct.dictionary))
        self._absorb(distinct.dictionary.to_numpy(), sums.T, self._dropped_bits)

    def merge(self, other: ScoreSums) -> None:
        """Adds the sums of other rows to these."""
        self._absorb(other._keys, other.sums, other._dropped_bits)

    def _absorb(self, keys: Array, sums: Array, dropped_bits: int) -> None:
        dropped = max(self._dropped_bits, dropped_bits)
        keys = np.concatenate(
            [self._keys >> (dropped - self._dropped_bits), keys >> (dropped - dropped_bits)]
        )
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        # Two neighbours become one key when every bit in which they differ is dropped.
        differences = np.sort((keys[1:] ^ keys[:-1]).view(np.uint64))
        excess = int(differences[-self.room]).bit_length() if len(keys) > self.room else 0
        starts, _ = runs(keys >> excess)
        self.sums = np.add.reduceat(np.concatenate([self.sums, sums])[order], starts)
        self._keys, self._dropped_bits = keys[starts] >> excess, dropped + excess


class Ranks(ScoreSums):
    """For one class, keeps the weight of the rows outside it and inside it that got each probability."""

    def __init__(self, room: int) -> None:
        super().__init__(room, columns=2)

    def add(self, scores: Array, weights: Array, in_class: Array) -> None:
        """Adds some rows. Each array has shape (rows,), and `in_class` holds booleans."""
        self.add_sums(scores, np.stack([weights * ~in_class, weights * in_class]))

    def auc(self) -> float | None:
        """Returns the chance that a row of the class outranks another row, or None if either is absent."""
        return area_under_curve(*self.sums.T)


def area_under_curve(outside: Array, inside: Array) -> float | None:
    """Returns the AUC, from the weight outside a class and inside it at each score, lowest score first."""
    pairs = outside.sum() * inside.sum()
    return float((inside * (np.cumsum(outside) - outside / 2)).sum() / pairs) if pairs else None


def _flip_negatives(bits: Array) -> Array:
    """Makes the bits of doubles sort, as integers, like the doubles. A second call undoes it."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
