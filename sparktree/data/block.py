"""Encoded training rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.routing import join_weights

_LARGEST_BYTE = 255


class Block(NamedTuple):
    """Some rows of a table, with each feature's values replaced by their codes."""

    #: One row of codes per feature, one column per training row.
    codes: Array
    #: Class indices, or the numbers to predict.
    labels: Array
    #: How much each row matters. None stands for all 1, here and below.
    weights: Array | None = None
    #: How many rows each row stands for: whole numbers above 0, as doubles.
    frequencies: Array | None = None

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        """Puts one block or more end to end."""
        if len(blocks) == 1:
            return blocks[0]
        codes, labels, weights, frequencies = zip(*blocks, strict=True)
        per_row = (join_weights(each, labels) for each in (weights, frequencies))
        return cls(np.concatenate(codes, axis=1), np.concatenate(labels), *per_row)

    @property
    def population(self) -> int:
        """How many rows these stand for."""
        return len(self.labels) if self.frequencies is None else int(self.frequencies.sum())

    def take(self, rows: Array) -> Block:
        """Returns a copy of the rows at these positions."""
        per_row = (None if each is None else each[rows] for each in (self.weights, self.frequencies))
        return Block(self.codes.take(rows, axis=1), self.labels[rows], *per_row)

    def part(self, rows: slice) -> Block:
        """Returns some consecutive rows, without copying them."""
        per_row = (None if each is None else each[rows] for each in (self.weights, self.frequencies))
        return Block(self.codes[:, rows], self.labels[rows], *per_row)

    def with_frequencies(self, frequencies: Array) -> Block:
        """Returns the rows with new frequencies, less those whose frequency is 0."""
        return self._replace(frequencies=frequencies).take(np.flatnonzero(frequencies))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles each column at its own width, so that one wide column does not widen all the others."""
        codes: Any = self.codes
        if codes.itemsize > 1:
            wide = codes.max(axis=1, initial=0) > _LARGEST_BYTE
            codes = wide, codes[wide], codes[~wide].astype(np.uint8)
        return _restore, (codes, self.labels, self.weights, _as_bytes_if_exact(self.frequencies))


def _as_bytes_if_exact(numbers: Array | None) -> Array | None:
    """Returns the numbers as bytes if that loses nothing.

    A forest's draws and most counts of copies fit a byte.
    """
    if numbers is None or numbers.max(initial=0) > _LARGEST_BYTE:
        return numbers
    narrow = numbers.astype(np.uint8)
    return narrow if (narrow == numbers).all() else numbers


def _restore(codes: Any, labels: Array, weights: Array | None, frequencies: Array | None) -> Block:
    if isinstance(codes, tuple):
        wide, wide_codes, narrow_codes = codes
        codes = np.empty((len(wide), len(labels)), wide_codes.dtype)
        codes[wide], codes[~wide] = wide_codes, narrow_codes
    return Block(
        codes, labels, weights, None if frequencies is None else frequencies.astype(np.float64, copy=False)
    )
