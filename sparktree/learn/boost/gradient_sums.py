"""The objective of a boosted tree. `learn/objective.py` explains statistics and their lines."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparktree.core.arrays import Array, round_to
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.objective import Addends, Objective

#: A double holds two whole numbers exactly, as low + _HALF × high, if each is under half of this in size.
_HALF = 2.0**27


@dataclass(frozen=True, kw_only=True)
class GradientSums(Objective):
    """The objective of a boosted tree, which sums the rows' Hessians and one or more lines of residuals.

    The Hessians are the weight, scaled so that an average row weighs 1. Each amount is rounded to a whole
    number, and two of them share one double, so that one count adds up both.
    """

    residual_lines: int
    #: What a residual was multiplied by, so that the statistics hold it.
    residual_scale: float
    #: Whether the instances' weights are summed too, as the number of rows.
    counts_rows: bool

    @classmethod
    def of(
        cls, residuals: Array, hessians: Array, population: float, counts_rows: bool
    ) -> tuple[GradientSums, Array]:
        """Returns the objective for these rows, and their Hessians and residuals, packed two to a double.

        `residuals` has shape (lines, rows), and `hessians` has shape (rows,). The packed array has a row for
        each of those rows. The caller stores it as its block's `labels`, which is where `addends` reads it.
        The Hessians are scaled so that they add up to `population`.
        """
        # No sum may outgrow its half of the double, and the residuals need a bit for their sign.
        largest_total = np.abs(residuals).sum(axis=1).max() or 1.0
        whole_residuals = np.rint(residuals * (_HALF / 4 / largest_total))
        step = _packing_step(population)
        whole_hessians = np.maximum(np.rint(hessians * (population / step / hessians.sum())), 1)
        whole = [whole_hessians, *whole_residuals, *[0.0] * (len(residuals) % 2 == 0)]
        packed = np.array([low + _HALF * high for low, high in zip(whole[::2], whole[1::2], strict=True)])
        objective = cls(
            population=math.ceil(population),
            residual_lines=len(residuals),
            residual_scale=step * _HALF / 4 / largest_total,
            counts_rows=counts_rows,
        )
        return objective, packed.T

    @cached_property
    def names(self) -> tuple[str, ...]:
        """There is a line for the weight, one for each line of residuals, and perhaps one for the rows."""
        residuals = (f"residuals {line}" for line in range(self.residual_lines))
        return ("weight", *residuals, *["rows"] * self.counts_rows)

    @property
    def outputs(self) -> int:
        """There is one output for each line of residuals."""
        return self.residual_lines

    @property
    def weighted(self) -> bool:
        """The rows are summed apart from the weight only with `counts_rows`."""
        return self.counts_rows

    @cached_property
    def step(self) -> float:
        """The step is coarser than other objectives', because each sum has only half of a double."""
        return _packing_step(self.population)

    def addends(self, block: Block, instances: Instances) -> Addends:
        """Returns the packed amounts that `of` made.

        An instance's weight goes only into the count of rows.
        """
        amounts: list[Array | None] = [each.take(instances.row, mode="wrap") for each in block.labels.T]
        if self.counts_rows:
            amounts.append(round_to(instances.weights(), self.step))
        return Addends(1, None, amounts, self._unpack)

    def weight(self, stats: Array) -> Array:
        """Returns the sum of the scaled Hessians."""
        return stats[0]

    def sums(self, stats: Array) -> Array:
        """Returns the sums of the scaled residuals."""
        return stats[1 : 1 + self.residual_lines]

    def evidence(self, stats: Array) -> Array:
        """Returns the weight itself, since no squared weights are summed."""
        return self.weight(stats)

    def is_mixed(self, stats: Array) -> Array:
        """Marks no column, since without sums of squares the residuals are never known to differ."""
        return np.zeros(stats.shape[1], bool)

    def _unpack(self, sums: Array) -> Array:
        packed = sums[: len(sums) - self.counts_rows]
        stats = np.empty((2 * len(packed) + self.counts_rows, sums.shape[1]))
        low, high = stats[0 : 2 * len(packed) : 2], stats[1 : 2 * len(packed) : 2]
        np.rint(packed * (1 / _HALF), out=high)
        np.subtract(packed, high * _HALF, out=low)
        stats *= self.step
        if self.counts_rows:
            stats[self.width - 1] = sums[-1]
        return stats[: self.width]


def _packing_step(population: float) -> float:
    """Returns the finest power of two at which the population is within a quarter of `_HALF` steps."""
    return math.ldexp(4 / _HALF, math.frexp(math.ceil(population))[1])
