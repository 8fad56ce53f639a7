"""Bounds the rows that a forest works on, while keeping those whose labels are rare."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, sum_by
from sparktree.data.block import Block
from sparktree.data.copies import copies_of, find_clone_limit, usual_copies
from sparktree.learn.bags import Bagging, Strata
from sparktree.learn.job import Job
from sparktree.learn.objective import LabelMoments

#: A number is far if it lies more than so many standard deviations from the labels' mean.
_FAR_DEVIATIONS = 4
#: About so many distinct rows are looked at to tell how often a usual one occurs.
_ROWS_TO_INSPECT = 20_000


@dataclass(frozen=True)
class DistinctRows:
    """The distinct rows of a table, or of a sample of it, wherever they are held."""

    #: Runs a function on each block of the rows, and returns the results in any order.
    gather: Callable[[Callable[[Block], Any]], list[Any]]
    strata: Strata
    clone_limit: float
    #: For each stratum, the share of the table's rows that is here.
    shares: Array
    #: The distinct rows and then their copies, with shape (2, strata, powers of two of their frequencies).
    counts: Array

    @classmethod
    def of(cls, job: Job, merged: Block | None) -> DistinctRows:
        """Takes stock of the job's table, whose rows are `merged` if the driver holds them."""
        gather = job.table.gather if merged is None else partial(_gather_one, merged)
        profile, strata = job.table.profile, _strata_of(job)
        powers = int(profile.totals.population).bit_length()
        counts = np.sum(gather(partial(_count_rows, strata, powers)), axis=0)
        clone_limit = 0.0
        if counts[1].sum() > counts[0].sum():
            clone_limit = find_clone_limit(gather, profile.codebooks, profile.totals.population)
        return cls(gather, strata, clone_limit, np.ones(strata.size), counts)

    def block(self) -> Block:
        """Returns the rows on the driver, in any order."""
        return Block.join(self.gather(lambda block: block))

    def sample(self, rows: float, key: int) -> DistinctRows:
        """Returns about so many of the distinct rows, on the driver. Rare labels may add half as many."""
        rates = self.rates_for(rows)
        bagging = Bagging(np.array([key], np.uint64), self.strata, rates, clone_limit=self.clone_limit)
        block = Block.join(self.gather(bagging.first_bag))
        counts = _count_rows(self.strata, self.counts.shape[2], block)
        gather = partial(_gather_one, block)
        return DistinctRows(gather, self.strata, self.clone_limit, self.shares * rates, counts)

    def usual_clones(self, key: int) -> float:
        """Returns how many times a usual case occurs, which is 1 unless most of them have been cloned."""
        distinct, copies = self.counts.sum(axis=2)
        # If half the rows occur twice or more, there are at least 1.5 copies of each on average.
        if not self.clone_limit or (copies <= 1.5 * distinct).all():
            return 1.0
        usual = usual_copies(self.sample(_ROWS_TO_INSPECT, key).block(), self.strata.usual is not None)
        return usual if usual <= self.clone_limit else 1.0

    def rates_for(self, rows: float, rare_share: float | None = None) -> Array:
        """Returns each stratum's rate in a draw of about so many distinct rows.

        No stratum gets fewer than `rare_share` of that number, unless it has no more to give.
        """
        least = rows * (rare_share or 1 / (2 * max(self.strata.size, 3)))
        tried = 2.0 ** np.arange(-self.counts.shape[2] - 8, 1)
        drawn = np.array([self.distinct_drawn(rate) for rate in tried])
        common = np.interp(rows, drawn.sum(axis=1), tried)
        rates = [np.interp(least, own, tried) if own.any() else 0.0 for own in drawn.T]
        return np.maximum(rates, common)

    def distinct_drawn(self, rates: Array | float) -> Array:
        """Returns about how many distinct rows of each stratum a draw at these rates finds, at most."""
        distinct, copies = self.counts
        return np.minimum(distinct, copies * np.reshape(rates, (-1, 1))).sum(axis=1)

    def copies_drawn(self, rates: Array) -> float:
        """Returns how many rows a draw at these rates holds on average, counting every copy."""
        return float((self.counts[1].sum(axis=1) * rates).sum())


def _gather_one(block: Block, task: Callable[[Block], Any]) -> list[Any]:
    return [task(block)]


def _strata_of(job: Job) -> Strata:
    objective, stats = job.layout.objective, job.root.stats.T
    if not isinstance(objective, LabelMoments):
        return Strata(objective.outputs)
    mean = float(objective.scale.restore(objective.means(stats))[0, 0])
    deviation = float(np.sqrt(objective.squared_error(stats) / objective.weight(stats))[0]) * objective.unit
    return Strata(2, (mean - _FAR_DEVIATIONS * deviation, mean + _FAR_DEVIATIONS * deviation))


def _count_rows(strata: Strata, powers: int, block: Block) -> Array:
    copies = copies_of(block)
    cells = strata.of(block.labels) * powers + np.frexp(copies)[1] - 1
    counts = sum_by(cells, np.stack([np.ones(len(copies)), copies]), strata.size * powers)
    return counts.reshape(2, strata.size, powers)
