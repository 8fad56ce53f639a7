"""Which rows each tree of a forest draws. The rows that a tree has drawn are its bag.

Every draw is a hash of a key and of a row's content. So no order, partitioning or budget changes it, and it
can be made again after training.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.copies import independent_cases, row_hashes, uniform

#: A Poisson count with a higher mean than this is drawn from a bell curve.
_MOST_TO_COUNT = 20
#: Counting stops here, since rounding may keep the chances from ever adding up to 1.
_MOST_TIMES = 80


class Strata(NamedTuple):
    """Groups of labels that may be drawn at different rates: the classes, or usual and far numbers."""

    size: int
    #: The range of the usual numbers. None if the labels are classes.
    usual: tuple[float, float] | None = None

    def of(self, labels: Array) -> Array:
        """Returns each label's group."""
        if self.usual is not None:
            labels = (labels < self.usual[0]) | (labels > self.usual[1])
        return labels.astype(np.int64)


@dataclass(frozen=True)
class Bagging:
    """Draws one bag for each key, from blocks whose copies have been merged."""

    #: Unsigned 64-bit numbers, with shape (bags,).
    keys: Array
    strata: Strata
    #: For each stratum, how many times a bag holds one of its rows, on average. At most 1.
    rates: Array
    with_replacement: bool = False
    #: A row with up to this many copies is drawn or left out with all of them. See `data.copies`.
    clone_limit: float = 0.0

    def draw(self, block: Block, bags: Array, hashes: Array | None = None) -> Iterator[Instances]:
        """Yields the rows in each of some bags. Their node is the position in `bags`.

        A caller that has the block's `row_hashes` already can pass them, which saves most of the time.
        """
        hashes = row_hashes(block) if hashes is None else hashes
        tickets, limits = _tickets(hashes), self._limits(block)
        common, copies_per_case, further_means = np.zeros(0, np.int64), None, np.zeros(0)
        if block.frequencies is not None:
            cases = independent_cases(block, self.clone_limit)
            common, copies_per_case = np.flatnonzero(cases > 1), block.frequencies / cases
            further_means = (cases[common] - 1) * self._rates_at(block, common)
        for position, key in enumerate(self.keys[bags].tolist()):
            lots = _lots(tickets, key)
            rows = np.flatnonzero(lots <= limits)
            times = self._count(1 - lots[rows] * 2.0**-32, self._rates_at(block, rows), least=1)
            if copies_per_case is not None:
                times *= copies_per_case[rows]
            if len(common):  # The first case of each row has been drawn, and the others follow all at once.
                every_row = np.bincount(rows, times, len(hashes)).astype(np.float64, copy=False)
                every_row[common] += self._count(uniform(hashes[common], key), further_means)
                rows = np.flatnonzero(every_row)
                times = every_row[rows]
            yield Instances(rows, np.full(len(rows), position), times)

    def left_out(self, block: Block) -> Array:
        """Marks the rows whose first case is not in each bag, with shape (bags, rows).

        Since equal cases are interchangeable, these bags can judge every one of them.
        """
        tickets, limits = _tickets(row_hashes(block)), self._limits(block)
        return np.stack([_lots(tickets, key) > limits for key in self.keys.tolist()])

    def first_bag(self, block: Block) -> Block:
        """Returns the rows in the first bag, with the times that they were drawn as their frequencies."""
        if self.rates.min() == 1 and not self.with_replacement:
            return block
        (drawn,) = self.draw(block, np.zeros(1, np.int64))
        return block.take(drawn.row)._replace(frequencies=drawn.weight)

    def _rates_at(self, block: Block, rows: Array) -> Array:
        return self.rates.take(self.strata.of(block.labels.take(rows)))

    def _limits(self, block: Block) -> Array:
        """Returns the highest lot with which each row is drawn."""
        chances = -np.expm1(-self.rates) if self.with_replacement else self.rates
        return (chances * (2**32 - 1)).astype(np.uint32).take(self.strata.of(block.labels))

    def _count(self, levels: Array, means: Array, least: int = 0) -> Array:
        """Turns numbers that are spread evenly from 0 to 1 into whole counts with these means."""
        counts = _poisson(levels, means) if self.with_replacement else np.floor(means + levels)
        return np.maximum(counts, least)


def _tickets(hashes: Array) -> Array:
    return hashes.astype(np.uint32) | np.uint32(1)


def _lots(tickets: Array, key: int) -> Array:
    """Returns each row's lot, a random 32-bit number that decides whether the bag with this key draws it.

    Multiplying by an odd number shuffles the odd 32-bit numbers, at a fraction of the cost of a hash.
    """
    return tickets * np.uint32(key >> 32 | 1)


def _poisson(levels: Array, means: Array) -> Array:
    """Returns the quantiles of Poisson distributions with these means, at these levels."""
    counts, is_large = np.zeros(len(means)), means > _MOST_TO_COUNT
    # The logistic curve is close enough to the normal one, and its quantiles have a plain formula.
    odds = (levels[is_large] + 1e-12) / (1 - levels[is_large] + 1e-12)
    counts[is_large] = np.rint(means[is_large] + np.sqrt(3 * means[is_large]) / math.pi * np.log(odds))

    # Each round takes the chance of one more count off the levels, and goes on with those that are left.
    at = np.flatnonzero(~is_large)
    level, chance = levels[at], np.exp(-means[at])
    for count in range(1, _MOST_TIMES):
        more = np.flatnonzero(level >= chance)
        if not len(at := at[more]):
            break
        level, chance = level[more] - chance[more], chance[more] * means[at] / count
        counts[at] = count
    return counts
