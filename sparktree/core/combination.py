"""The one rule by which every kind of model turns its trees' values into an answer."""

from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array

LINKS = ("identity", "log", "logistic", "softmax")


@dataclass(frozen=True)
class Combination:
    """How the values of the leaves that a row reaches, one in each tree, become the model's answer.

    The row's margin is `base + (sum of those values) / divisor`, and the link turns the margin into the
    answer. A tree or a forest takes the plain mean. A booster adds its trees to a first guess.
    """

    #: The margin before any tree is added, with shape (outputs,).
    base: Array
    #: The sum is divided, not multiplied by a reciprocal, so that the mean of equal values is exactly theirs.
    divisor: int
    #: One of LINKS. Under "logistic" the one output is the log odds of the second class.
    link: str

    def margin(self, sums: Array) -> Array:
        """Turns the sums of the trees' values into margins. Both have shape (rows, outputs)."""
        return self.base + sums / self.divisor

    def answer(self, margins: Array) -> Array:
        """Turns margins into answers: a column of probabilities for each class, or one column of numbers."""
        if self.link == "identity":
            return margins
        if self.link == "log":
            return np.exp(margins)
        if self.link == "logistic":
            # Beyond these log odds a double could not hold the exponential.
            odds = np.exp(margins.clip(-700, 700))
            return np.hstack([1 / (1 + odds), odds / (1 + odds)])
        powers = np.exp(margins - margins.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)
