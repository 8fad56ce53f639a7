"""A column's distinct values and how often each occurs, found piece by piece and merged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.values import with_nulls_as
from sparktree.data.limits import MAX_VOCABULARY_BYTES


class Distinct(NamedTuple):
    """The different values of a column, and how many rows have each."""

    values: pa.Array
    #: Whole numbers above 0, as doubles.
    counts: Array

    @classmethod
    def of(cls, column: pa.Array, frequencies: Array | None = None) -> Distinct:
        """Counts the values that are not null, each row by its frequency."""
        if column.type == pa.int64() and (narrow := cls._of_narrow_range(column, frequencies)):
            return narrow
        is_encoded = pa.types.is_dictionary(column.type)
        encoded = column if is_encoded else pc.dictionary_encode(column)
        size = len(encoded.dictionary)
        counts = np.bincount(positions_of(encoded), frequencies, size + 1)[:size].astype(np.float64)
        if not is_encoded:
            return cls(encoded.dictionary, counts)
        # A dictionary from elsewhere may hold a value that no row has, or one value twice.
        return cls.of(encoded.dictionary.filter(pa.array(counts > 0)), counts[counts > 0])

    @classmethod
    def _of_narrow_range(cls, column: pa.Array, frequencies: Array | None) -> Distinct | None:
        """Counts whole numbers without hashing them. Returns None if they lie far apart, or have nulls."""
        if column.null_count or not len(column):
            return None
        numbers = column.to_numpy()
        if int(numbers.max()) - (lowest := int(numbers.min())) > len(numbers):
            return None
        counts = np.bincount(numbers - lowest, frequencies)
        present = np.flatnonzero(counts)
        return cls(pa.array(present + lowest), counts[present].astype(np.float64))

    def sorted(self) -> Distinct:
        """Returns the same, in ascending order of value."""
        order = pc.sort_indices(self.values)
        return Distinct(self.values.take(order), self.counts[order.to_numpy()])

    def exceeds(self, limit: int) -> bool:
        """Tells whether there are more than `limit` values, or more text than a vocabulary may hold."""
        is_text = pa.types.is_string(self.values.type)
        text_bytes = pc.sum(pc.binary_length(self.values), min_count=0).as_py() if is_text else 0
        return len(self.values) > limit or text_bytes > MAX_VOCABULARY_BYTES


def positions_of(encoded: pa.DictionaryArray) -> Array:
    """Returns each row's position in the dictionary. That of a null is just past its end."""
    return with_nulls_as(len(encoded.dictionary), encoded.indices.cast(pa.int64()))


class DistinctTotal:
    """Merges pieces' distinct values. None stands for more than the limit, in a part or in the whole."""

    def __init__(self, limit: int, parts: Iterable[Distinct | None] = ()) -> None:
        self._limit, self._overflowed = limit, False
        self._parts: list[Distinct] = []
        for part in parts:
            self.add(part)

    def count(self, column: pa.Array, frequencies: Array | None) -> None:
        """Adds a column's values. A column of countless values is given up on after its first rows."""
        if self._overflowed:
            return
        probe = self._limit + self._limit // 4
        if not self._parts and len(column) > 2 * probe and len(pc.unique(column[:probe])) > self._limit + 1:
            self.add(None)
        else:
            self.add(Distinct.of(column, frequencies))

    def add(self, part: Distinct | None) -> None:
        """Adds the values that were counted elsewhere."""
        if part is None or self._overflowed:
            self._overflowed, self._parts = True, []
            return
        self._parts.append(part)
        if sum(len(each.values) for each in self._parts) >= min(2 * len(self._parts[0].values), self._limit):
            self.result()

    def result(self) -> Distinct | None:
        """Returns the values so far, or None if there are none or too many."""
        if len(self._parts) > 1:
            values, counts = zip(*self._parts, strict=True)
            self._parts = [Distinct.of(pa.concat_arrays(values), np.concatenate(counts))]
        if self._parts and self._parts[0].exceeds(self._limit):
            self.add(None)
        return self._parts[0] if self._parts else None
