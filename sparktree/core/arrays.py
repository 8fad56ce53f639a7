"""NumPy helpers for ragged data: a flat array cut into consecutive segments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def starts_of(lengths: Array) -> Array:
    """Returns where each segment starts, if segments of these lengths are laid end to end."""
    return lengths.cumsum() - lengths


def ranges(starts: Array, lengths: Array) -> Array:
    """Joins several ranges of whole numbers: starts [5, 0] and lengths [2, 3] give [5, 6, 0, 1, 2]."""
    return (starts - starts_of(lengths)).repeat(lengths) + np.arange(lengths.sum())


def is_first(ascending: Array) -> Array:
    """Marks the first of each run of equal values."""
    first = np.empty(len(ascending), dtype=bool)
    first[:1] = True
    np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
    return first


def runs(ascending: Array) -> tuple[Array, Array]:
    """Returns the start and the length of each run of equal values."""
    starts = is_first(ascending).nonzero()[0]
    return starts, np.concatenate([starts[1:], [len(ascending)]]) - starts


def sum_by(index: Array, values: Array, size: int) -> Array:
    """Adds up values by group, where `index` gives each item's group, from 0 to `size` - 1.

    `values` has shape (sums, items), and the result has shape (sums, size).
    """
    return np.array([np.bincount(index, row, size) for row in values], np.float64)


def pack(costs: Array, budget: float) -> list[slice]:
    """Cuts a sequence into slices that each cost at most `budget`. A dearer item gets a slice to itself."""
    ends = np.cumsum(costs)
    packs, start = [], 0
    while start < len(costs):
        stop = max(start + 1, int(np.searchsorted(ends, ends[start] - costs[start] + budget, "right")))
        packs.append(slice(start, stop))
        start = stop
    return packs


def round_to(values: Array, step: float) -> Array:
    """Rounds to a power-of-two step. Sums of such values are exact, so their order does not matter."""
    return np.rint(values / step) * step


def mix(bits: Array) -> Array:
    """Scrambles unsigned 64-bit numbers one to one, with SplitMix64's constants."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
