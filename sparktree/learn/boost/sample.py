"""Rows on the driver with their margins, and how a few of them are drawn to stand for all.

A row's chance of being drawn is in proportion to how much it could change the next trees, and a drawn row is
weighted by the inverse of its chance. This is minimal-variance sampling (Ibragimov and Gusev, 2019).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array
from sparktree.data.block import Block
from sparktree.learn.boost.losses import Loss

#: How much a row's Hessian counts beside its squared residual, when both are of their usual size.
_HESSIAN_SHARE = 0.25
_REFINEMENTS = 3


class Gradients(NamedTuple):
    """Some rows' residuals and Hessians, each of shape (outputs, rows) and multiplied by the row's weight."""

    residuals: Array
    hessians: Array
    #: Each row's weight, with shape (rows,).
    weights: Array


class Influence(NamedTuple):
    """Measures how much a row could change the next trees, against what is usual in some rows."""

    #: For each output, 1 over its sum of Hessians, so that a rare class counts as much as a common one.
    emphasis: Array
    #: The squared residual per unit of Hessian. It is near 1 for classes, and else a variance.
    dispersion: float

    @classmethod
    def usual_in(cls, gradients: Gradients) -> Influence:
        """Returns the measure that suits rows like these."""
        residuals, hessians, weights = gradients
        dispersion = float((np.square(residuals) / weights).sum() / hessians.sum())
        return cls(1 / hessians.sum(axis=1, keepdims=True), dispersion or 1.0)

    def of(self, gradients: Gradients) -> Array:
        """Returns the influence of each row."""
        squares = gradients.hessians * gradients.weights
        squares *= self.dispersion * _HESSIAN_SHARE
        squares += np.square(gradients.residuals)
        squares *= self.emphasis
        return np.sqrt(squares.sum(axis=0))


def certain_influence(influence: Array, wanted: float, stands_for: Array | float = 1.0) -> float:
    """Returns the influence from which a row is certain to be drawn, so that about `wanted` rows are.

    Below it, a row's chance is its influence divided by the result. Each row `stands_for` so many like it.
    """
    level, stands_for = np.inf, np.broadcast_to(stands_for, influence.shape)
    for _ in range(_REFINEMENTS):
        is_certain = influence >= level
        room = wanted - (stands_for * is_certain).sum()
        if room < 1 or is_certain.all():
            break
        level = float((influence * stands_for * ~is_certain).sum()) / room
    return level or 1.0


@dataclass
class Sample:
    """Encoded rows, in an order that depends only on their content, with their margins so far."""

    block: Block
    #: With shape (outputs, rows).
    margins: Array
    #: How many of the table's stored rows each row stands for, which is the inverse of its chance.
    stands_for: Array
    #: Several boosters may grow side by side, each in a lane with its own rows. Lane 0 becomes the model.
    lane: Array = field(default_factory=lambda: np.zeros(1, np.int64))

    @classmethod
    def join(cls, parts: list[Sample]) -> Sample:
        """Puts samples end to end, all in lane 0."""
        margins, stands_for = np.hstack([each.margins for each in parts]), [each.stands_for for each in parts]
        return cls(Block.join([each.block for each in parts]), margins, np.concatenate(stands_for))

    def __post_init__(self) -> None:
        self.lane = np.broadcast_to(self.lane, len(self))

    def __len__(self) -> int:
        return len(self.block.labels)

    @cached_property
    def counts(self) -> Array:
        """How many rows each row stands for, frequencies included."""
        return self.stands_for if self.block.frequencies is None else self.stands_for * self.block.frequencies

    @cached_property
    def weights(self) -> Array:
        """How much each row matters, together with the rows that it stands for."""
        return self.counts if self.block.weights is None else self.counts * self.block.weights

    def gradients(self, loss: Loss) -> Gradients:
        """Returns the weighted derivatives of the loss at the rows' margins."""
        residuals, hessians = loss.derivatives(self.block.labels, self.margins)
        residuals *= self.weights
        hessians *= self.weights
        return Gradients(residuals, hessians, self.weights)

    def mean_loss(self, loss: Loss) -> float:
        """Returns the weighted mean of the rows' losses."""
        return float(np.average(loss.per_row(self.block.labels, self.margins), weights=self.weights))

    def take(self, rows: Array, chances: Array | float = 1.0) -> Sample:
        """Returns a copy of some rows, which were drawn with these chances."""
        margins, stands_for = self.margins.take(rows, axis=1), self.stands_for.take(rows) / chances
        return Sample(self.block.take(rows), margins, stands_for, self.lane[rows])

    def drawn(self, wanted: int, loss: Loss, random: np.random.Generator) -> Sample:
        """Returns about `wanted` rows that stand for them all, or this very sample if it has no more."""
        return self if len(self) <= wanted else self.take(*draw(self.gradients(loss), wanted, random))


def draw(gradients: Gradients, wanted: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Draws about `wanted` rows by their influence. Returns their positions and the chance that each had."""
    chances = Influence.usual_in(gradients).of(gradients)
    chances /= certain_influence(chances, wanted)
    drawn = np.flatnonzero(random.random(len(chances)) < chances)
    return drawn, np.minimum(chances.take(drawn), 1)
