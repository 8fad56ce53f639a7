"""The losses that boosting lowers. A new loss is one class here, and its name in `Settings.loss`.

Throughout, `labels` and `weights` have shape (rows,), and `margins` has shape (outputs, rows).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sparktree.core.arrays import Array, runs, sum_by
from sparktree.core.combination import Combination
from sparktree.core.losses import LEAST_PREDICTION, deviances, log_losses, pinball_losses
from sparktree.data.profile import Profile
from sparktree.learn.labels import require_amounts
from sparktree.settings import Settings

#: Under a link, Newton's step overshoots by far where the prediction is tiny. It is cut to this size.
_LONGEST_STEP = 4.0
_LEAST_HESSIAN = 1e-12
_MOST_RESCALINGS, _CLOSE_ENOUGH = 30, 1e-4


@dataclass(frozen=True)
class Loss(ABC):
    """What a prediction costs, and in which direction and how far the margin should move to lower that."""

    link: ClassVar[str]
    #: Whether `best_shift` should see rows that the trees were not grown on, where there are any.
    shifts_on_validation: ClassVar[bool] = False

    @property
    def outputs(self) -> int:
        """How many margins each row has."""
        return 1

    @abstractmethod
    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns the residuals, which are minus the gradients, and the Hessians, shaped as `margins`."""

    @abstractmethod
    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's loss."""

    @abstractmethod
    def best_shift(self, labels: Array, margins: Array, weights: Array) -> Array:
        """Returns the amount to add to every row's margins, so that the predictions are right overall."""

    def leaf_steps(
        self, newton_steps: Array, leaf: Array, labels: Array, margins: Array, weights: Array
    ) -> Array:
        """Returns how far each node's margins should move, given the leaf that each row is in.

        The result and `newton_steps` have shape (outputs, nodes).
        """
        return newton_steps.clip(-_LONGEST_STEP, _LONGEST_STEP)

    def answers(self, margins: Array) -> Array:
        """Returns what a model answers at these margins, with shape (rows, classes or 1)."""
        return Combination(np.zeros(self.outputs), 1, self.link).answer(margins.T)


class Squared(Loss):
    """The squared error, which is lowest at the mean."""

    link = "identity"

    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns each label less its prediction, and Hessians of 1."""
        return labels - margins, np.ones_like(margins)

    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's squared error."""
        return np.square(labels - margins[0])

    def best_shift(self, labels: Array, margins: Array, weights: Array) -> Array:
        """Returns the weighted mean of the errors."""
        return np.average(labels - margins, axis=1, weights=weights)

    def leaf_steps(self, newton_steps: Array, *_: Array) -> Array:  # type: ignore[override]
        """Returns Newton's steps at their full length, since they cannot overshoot under this loss."""
        return newton_steps


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, which is lowest at a quantile. At 0.5 it is half the absolute error."""

    link = "identity"
    # The trees fit their own rows better than fresh ones, so those rows would make an interval too narrow.
    shifts_on_validation = True

    quantile: float

    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns `quantile` for a label above its prediction and `quantile` - 1 for one below it.

        The true Hessians are 0, so ones stand in for them.
        """
        residuals = self.quantile * (labels > margins) + (self.quantile - 1) * (labels < margins)
        return residuals, np.ones_like(margins)

    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's pinball loss."""
        return pinball_losses(labels, margins[0], self.quantile)

    def best_shift(self, labels: Array, margins: Array, weights: Array) -> Array:
        """Returns the weighted quantile of the errors."""
        return self._quantiles(labels - margins[0], weights, np.zeros(len(labels), np.int64), 1)

    def leaf_steps(
        self, newton_steps: Array, leaf: Array, labels: Array, margins: Array, weights: Array
    ) -> Array:
        """Returns the weighted quantile of the errors in each leaf, in place of Newton's steps."""
        # The gradient has only a sign, so the size of a step comes from the errors themselves.
        return self._quantiles(labels - margins[0], weights, leaf, newton_steps.shape[1])[None]

    def _quantiles(self, errors: Array, weights: Array, group: Array, groups: int) -> Array:
        """Returns the weighted quantile of the errors in each group, or 0 for a group without rows."""
        order = np.argsort(errors)
        order = order[np.argsort(group.astype(np.min_scalar_type(groups))[order], kind="stable")]
        starts, lengths = runs(group[order])
        lasts, weight_up_to = starts + lengths - 1, np.cumsum(weights[order])
        group_weights = sum_by(group, weights[None], groups)[0, group[order[starts]]]
        wanted = weight_up_to[lasts] - (1 - self.quantile) * group_weights
        found = order[np.searchsorted(weight_up_to, wanted).clip(starts, lasts)]
        quantiles = np.zeros(groups)
        quantiles[group[found]] = errors[found]
        return quantiles


@dataclass(frozen=True)
class Absolute(Quantile):
    """The absolute error, which is lowest at the median."""

    quantile: float = 0.5

    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's absolute error, which is twice its pinball loss."""
        return np.abs(labels - margins[0])


@dataclass(frozen=True)
class Tweedie(Loss):
    """Tweedie's deviance, for amounts that are often 0. With a power of 1 it is Poisson's, for counts."""

    link = "log"

    power: float

    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns the residuals and the expected Hessians, for margins that are logarithms of the mean."""
        # This is the Hessian's expected value. Its true value grows with the label, and would mute a claim.
        hessians = np.exp(margins * (2 - self.power))
        return (labels * np.exp(-margins) - 1) * hessians, hessians

    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's Tweedie deviance."""
        return deviances(labels, np.exp(margins[0]), self.power)

    def best_shift(self, labels: Array, margins: Array, weights: Array) -> Array:
        """Returns the logarithm of the labels' total over the predictions', or 0 if all labels are 0."""
        predicted = (np.exp(margins) * weights).sum(axis=1)
        return np.log((labels * weights).sum() / predicted) if labels.any() else np.zeros(1)


@dataclass(frozen=True)
class Softmax(Loss):
    """The log loss, with a margin for each class."""

    link = "softmax"

    classes: int

    @property
    def outputs(self) -> int:
        """There is one margin for each class."""
        return self.classes

    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns 1 - p for each row's own class and -p for the others, and the Hessians p (1 - p)."""
        shares = self.answers(margins).T
        residuals = (labels == np.arange(self.classes)[:, None]) - shares
        return residuals, np.maximum(shares * (1 - shares), _LEAST_HESSIAN)

    def per_row(self, labels: Array, margins: Array) -> Array:
        """Returns each row's log loss."""
        return log_losses(labels.astype(np.int64), self.answers(margins))

    def best_shift(self, labels: Array, margins: Array, weights: Array) -> Array:
        """Returns the shift after which each class's probabilities add up to that class's weight."""
        actual = np.maximum(np.bincount(labels, weights, self.classes), weights.sum() * LEAST_PREDICTION)
        shares, factors = self.answers(margins).T, np.ones(self.classes)
        # Each class's probabilities are scaled until their total is right, which takes a few turns.
        for _ in range(_MOST_RESCALINGS):
            shortfalls = actual / (
                factors * np.einsum("ij,j", shares, weights / np.einsum("i,ij", factors, shares))
            )
            factors *= shortfalls
            if np.abs(shortfalls - 1).max() < _CLOSE_ENOUGH:
                break
        return self.shift_for(factors)

    def shift_for(self, factors: Array) -> Array:
        """Returns the shift of the margins that multiplies each class's odds by its factor."""
        return np.log(factors)


class Logistic(Softmax):
    """The log loss of two classes, whose one margin is the log odds of the second."""

    link = "logistic"

    @property
    def outputs(self) -> int:
        """There is one margin for the two classes."""
        return 1

    def derivatives(self, labels: Array, margins: Array) -> tuple[Array, Array]:
        """Returns the label less p, and the Hessians p (1 - p), where p is the second class's probability."""
        shares = 0.5 + 0.5 * np.tanh(margins / 2)
        return labels - shares, np.maximum(shares * (1 - shares), _LEAST_HESSIAN)

    def shift_for(self, factors: Array) -> Array:
        """Returns the logarithm of the second class's factor over the first's."""
        return np.diff(np.log(factors))


def loss_for(settings: Settings, profile: Profile) -> Loss:
    """Returns the loss that the settings ask for. Refuses labels that it cannot take."""
    if classes := len(profile.spec.label.classes):
        return Logistic(classes) if classes == 2 else Softmax(classes)
    if settings.quantile is not None:
        return Quantile(settings.quantile)
    if settings.loss in ("squared", "absolute"):
        return Squared() if settings.loss == "squared" else Absolute()
    require_amounts(profile, f"loss {settings.loss!r}")
    return Tweedie(1.0 if settings.loss == "poisson" else settings.tweediePower or 1.5)
