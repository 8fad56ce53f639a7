"""Measures of impurity, as totals over the rows.

They take `Objective.sums`, of shape (outputs, n), and the weights, of shape (n,), and return n numbers.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparktree.core.arrays import Array
from sparktree.learn.objective import LabelMoments, Objective

_LN_2 = math.log(2)


def x_log_x(weights: Array) -> Array:
    """Returns weight × log₂(weight), which is 0 for a weight of 0."""
    logs = weights + 1e-300
    np.log2(logs, out=logs)
    logs *= weights
    return logs


class Criterion:
    """What the search for a split tries to lower."""

    #: The power of the label's unit that impurity is measured in.
    power = 0

    def merit(self, left: Array, left_weight: Array, right: Array, right_weight: Array) -> Array:
        """Returns the impurity that a split saves, less `baseline`, which is the same for all its rivals."""
        raise NotImplementedError

    def baseline(self, sums: Array, weight: Array) -> Array:
        """Returns what `merit` leaves out of the saving, given the sums of both sides together."""
        return np.zeros_like(weight)

    def divergence(self, means: Array, parent_means: Array) -> Array:
        """Returns the impurity that a child saves, per unit of weight, by not answering as its parent."""
        raise NotImplementedError

    def scale(self, gain: Array) -> Array | float:
        """Returns what the tolerance for ties with `gain` is multiplied by.

        That is the gain itself if impurity has a unit, so that the label's unit changes no tie. Otherwise it
        is 1.
        """
        return np.where(gain > 0, gain, 0.0) if self.power else 1.0

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns the saving in impurity that is as much evidence as one bit."""
        raise NotImplementedError


class ClassCriterion(Criterion):
    """A criterion for classes, under which each side of a split has an impurity of its own."""

    def impurity(self, sums: Array, weight: Array) -> Array:
        """Returns the impurity of each column, summed over its weight."""
        raise NotImplementedError

    def merit(self, left: Array, left_weight: Array, right: Array, right_weight: Array) -> Array:
        """Returns minus the impurity that is left on the two sides."""
        return -(self.impurity(left, left_weight) + self.impurity(right, right_weight))

    def baseline(self, sums: Array, weight: Array) -> Array:
        """Returns the impurity before the split."""
        return self.impurity(sums, weight)


class Entropy(ClassCriterion):
    """The entropy of the classes, in bits."""

    def impurity(self, sums: Array, weight: Array) -> Array:
        """Returns each column's entropy in bits, times its weight."""
        impurity = x_log_x(weight)
        impurity -= x_log_x(sums).sum(axis=0)
        return impurity

    def divergence(self, means: Array, parent_means: Array) -> Array:
        """Returns the Kullback-Leibler divergence of the child's class shares from its parent's, in bits."""
        return (x_log_x(means) - means * np.log2(parent_means + 1e-300)).sum(axis=0)

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns 1 if every row weighs 1, and otherwise the weight of one effective row."""
        return objective.weight(stats) / objective.evidence(stats)


class Gini(ClassCriterion):
    """The chance that two rows of a node differ in class."""

    def impurity(self, sums: Array, weight: Array) -> Array:
        """Returns each column's Gini index, times its weight."""
        return weight - np.einsum("ij,ij->j", sums, sums) / (weight + 1e-300)

    def divergence(self, means: Array, parent_means: Array) -> Array:
        """Returns the squared distance between the child's class shares and its parent's."""
        return ((means - parent_means) ** 2).sum(axis=0)

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns 2 ln 2 times the impurity per effective row."""
        impurity = self.impurity(objective.sums(stats), objective.weight(stats))
        return 2 * _LN_2 * impurity / objective.evidence(stats)


class Variance(Criterion):
    """The squared error around the mean."""

    power = 2

    def merit(self, left: Array, left_weight: Array, right: Array, right_weight: Array) -> Array:
        """Returns the whole fall in squared error, so the baseline is 0."""
        # This uses only the means, since a difference of two sums of squares would lose its digits.
        left_mean, right_mean = _mean(left, left_weight), _mean(right, right_weight)
        apart = left_mean - right_mean
        apart *= _differ(left_mean, right_mean)
        return apart * apart * (left_weight * right_weight / (left_weight + right_weight))

    def divergence(self, means: Array, parent_means: Array) -> Array:
        """Returns the squared difference between the child's mean and its parent's."""
        return (means[0] - parent_means[0]) ** 2

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns 2 ln 2 times the squared error per effective row."""
        assert isinstance(objective, LabelMoments)
        return 2 * _LN_2 * objective.squared_error(stats) / objective.evidence(stats)


class Poisson(Criterion):
    """Half the Poisson deviance, as in scikit-learn."""

    power = 1

    def merit(self, left: Array, left_weight: Array, right: Array, right_weight: Array) -> Array:
        """Returns the whole fall in half the deviance, so the baseline is 0."""
        means = [_mean(sums, weight)[None] for sums, weight in ((left, left_weight), (right, right_weight))]
        both = (left + right) / (left_weight + right_weight)
        saved = left_weight * self.divergence(means[0], both) + right_weight * self.divergence(means[1], both)
        return saved * _differ(*means)[0]

    def divergence(self, means: Array, parent_means: Array) -> Array:
        """Returns half the Poisson deviance of the child's mean from its parent's."""
        mean, parent = np.maximum(means[0], 1e-300), np.maximum(parent_means[0], 1e-300)
        return mean * np.log(mean / parent) - (mean - parent)

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns ln 2 times the dispersion, which is near 1 for true Poisson counts."""
        assert isinstance(objective, LabelMoments)
        # Pearson's estimate of the dispersion. A weight is an exposure, so every row tells as much about it.
        mean = np.maximum(objective.means(stats)[0], 1e-300)
        return _LN_2 * objective.squared_error(stats) / mean / objective.rows(stats)


@dataclass(frozen=True)
class Newton(Criterion):
    """The fall in a booster's loss, to second order, when each side takes its own Newton step."""

    power = 2

    #: The L2 penalty, which is added to each side's weight.
    prior: float
    #: The variance of the residual of a row that weighs 1.
    variance: float

    def merit(self, left: Array, left_weight: Array, right: Array, right_weight: Array) -> Array:
        """Returns the sum, over both sides, of the squared sum of residuals divided by weight + `prior`."""
        merit = self._fall(left, left_weight)
        merit += self._fall(right, right_weight)
        return merit

    def baseline(self, sums: Array, weight: Array) -> Array:
        """Returns minus what one step for both sides together would gain."""
        return -self._fall(sums, weight)

    def bit(self, stats: Array, objective: Objective) -> Array:
        """Returns 2 ln 2 times the residuals' variance, which is the same at every node."""
        return np.full(stats.shape[1], 2 * _LN_2 * self.variance)

    def _fall(self, sums: Array, weight: Array) -> Array:
        squares = np.square(sums[0]) if len(sums) == 1 else np.einsum("ij,ij->j", sums, sums)
        squares /= weight + self.prior
        return squares


def _mean(sums: Array, weight: Array) -> Array:
    return sums[0] / (weight + (weight == 0))


def _differ(means: Array, others: Array) -> Array:
    """Marks the means that differ from the others by more than rounding."""
    return np.abs(means - others) > np.abs(means) * 1e-15


ENTROPY, GINI = Entropy(), Gini()
CRITERIA: dict[str, Criterion] = {
    "entropy": ENTROPY,
    "gini": GINI,
    "variance": Variance(),
    "poisson": Poisson(),
}
