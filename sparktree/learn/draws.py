"""What the trees of a forest draw: rows for each tree, and features for each node.

Every draw is a hash of the seed and of what is drawn for, so no order, partitioning or budget changes it.
"""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from sparktree.core.arrays import Array, mix

#: A node whose key has this bit drew no feature that could split it, and now looks at all.
ALL_FEATURES = np.uint64(1)
#: Up to this many copies of a row are drawn one by one, and more by the normal approximation.
MOST_COPIES = 32
_LEVELS = 2**16


@dataclass(frozen=True)
class Bagging:
    trees: int
    seed: int
    #: The expected number of times that a tree draws a row.
    rate: float
    with_replacement: bool

    def root_keys(self) -> Array:
        return child_keys(mix(np.full(self.trees, self.seed % 2**64, np.uint64)), np.arange(self.trees))

    def draw(self, hashes: Array, frequencies: Array | None, key: np.uint64) -> tuple[Array, Array]:
        """How often the tree with this key draws each distinct row, and how many copies it leaves out."""
        times_at = _times_by_level(self.rate, self.with_replacement)
        times = times_at.take(_levels(hashes, key))
        left_out = (times == 0).astype(np.float64)
        if frequencies is None:
            return times, left_out
        rows = np.flatnonzero((frequencies > 1) & (frequencies <= MOST_COPIES))
        for copy in range(1, MOST_COPIES):
            if not len(rows := rows[frequencies[rows] > copy]):
                break
            more = times_at.take(_levels(mix(hashes[rows] + np.uint64(copy)), key))
            times[rows] += more
            left_out[rows] += more == 0
        if len(rows := np.flatnonzero(frequencies > MOST_COPIES)):
            times[rows], left_out[rows] = _draw_many(times_at, hashes[rows], frequencies[rows], key)
        return times, left_out


def child_keys(parent_keys: Array, branches: Array) -> Array:
    return mix(mix(parent_keys & ~ALL_FEATURES) + branches.astype(np.uint64)) & ~ALL_FEATURES


def features_to_draw(strategy: str, features: int) -> int:
    """Returns how many of the features a `featureSubsetStrategy` other than "auto" means, as in MLlib."""
    named = {
        "all": features,
        "sqrt": math.sqrt(features),
        "log2": math.log2(features),
        "onethird": features / 3,
    }
    if strategy in named:
        wanted = named[strategy]
    else:
        wanted = int(strategy) if strategy.isdecimal() else float(strategy) * features
    return min(features, max(1, math.ceil(wanted)))


def draw_features(keys: Array, features: int, wanted: int) -> Array:
    """One row per feature, marking the nodes with these keys that drew it."""
    lots = mix(keys[:, None] + mix(np.arange(features, dtype=np.uint64)))
    highest_drawn = np.partition(lots, wanted - 1, axis=1)[:, wanted - 1 : wanted]
    return ((lots <= highest_drawn) | (keys[:, None] & ALL_FEATURES > 0)).T


def _levels(hashes: Array, key: np.uint64) -> Array:
    """For each hash, an even draw among `_LEVELS`."""
    bits = (hashes ^ key) * np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x94D049BB133111EB)
    return (bits >> np.uint64(48)).view(np.int64)


def _draw_many(times_at: Array, hashes: Array, copies: Array, key: np.uint64) -> tuple[Array, Array]:
    """Sums of many draws are normal: first the copies left out, then how often the others are drawn."""
    first, second = (_normal_by_level().take(_levels(each, key)) for each in (hashes, mix(hashes)))
    out, if_drawn = float(np.mean(times_at == 0)), times_at[times_at > 0]
    left_out = np.rint(copies * out + first * np.sqrt(copies * out * (1 - out))).clip(0, copies)
    drawn = copies - left_out
    times = np.rint(drawn * if_drawn.mean() + second * np.sqrt(drawn * if_drawn.var()))
    return np.maximum(times, drawn), left_out


@cache
def _times_by_level(rate: float, with_replacement: bool) -> Array:
    """The quantiles of how often one row is drawn: Poisson's, or else once or not at all."""
    poisson = [math.exp(-rate) * rate**times / math.factorial(times) for times in range(12)]
    chances = poisson if with_replacement else [1 - rate, rate]
    levels = (np.arange(_LEVELS) + 0.5) / _LEVELS
    levels[-1] = max(levels[-1], chances[0] + chances[1] / 2)  # However low the rate, some rows are drawn.
    return np.searchsorted(np.cumsum(chances), levels).astype(np.float64)


@cache
def _normal_by_level() -> Array:
    return np.array([NormalDist().inv_cdf((level + 0.5) / 1024) for level in range(1024)]).repeat(
        _LEVELS // 1024
    )
