"""Sums that are kept by key, which is the form in which any partial counts are merged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, is_first

#: Parts are set aside until they have this many keys together, since each merge sorts them all.
_FEWEST_TO_MERGE = 65_536


class KeyedSums(NamedTuple):
    """Sums under whole-number keys. A key that is left out has sums of 0."""

    #: Ascending, with shape (keys,).
    keys: Array
    #: With shape (sums, keys).
    stats: Array

    @classmethod
    def join(cls, parts: list[KeyedSums]) -> KeyedSums:
        """Puts some parts end to end, without sorting or merging their keys."""
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([p.keys for p in parts]), np.concatenate([p.stats for p in parts], axis=1))

    def take(self, cells: Array) -> KeyedSums:
        """Returns the keys at these positions, with their sums."""
        return KeyedSums(self.keys.take(cells), self.stats.take(cells, axis=1))


class RunningSum:
    """Adds up `KeyedSums` as they come, and holds at most about twice as much as its result."""

    def __init__(self, parts: Iterable[KeyedSums] = ()) -> None:
        self._parts: list[KeyedSums] = []
        self._unmerged = 0
        for part in parts:
            self.add(part)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, part: KeyedSums) -> None:
        """Adds one more part to the total."""
        if self._parts and np.array_equal((last := self._parts[-1]).keys, part.keys):
            self._parts[-1] = KeyedSums(last.keys, last.stats + part.stats)
            return
        self._parts.append(part)
        self._unmerged += len(part.keys)
        if self._unmerged >= max(2 * len(self._parts[0].keys), _FEWEST_TO_MERGE):
            self._unmerged = len(self.result().keys)

    def result(self) -> KeyedSums:
        """Returns the total of the parts so far, of which there must be at least one."""
        if len(self._parts) > 1:
            keys, stats = KeyedSums.join(self._parts)
            order = np.argsort(keys, kind="stable")
            first = is_first(keys.take(order))
            cell = np.empty(len(keys), np.int64)
            cell[order] = np.cumsum(first) - 1
            sums = np.stack([np.bincount(cell, line) for line in stats]).astype(np.float64, copy=False)
            self._parts = [KeyedSums(keys.take(order[first]), sums)]
        return self._parts[0]
