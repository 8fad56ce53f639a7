"""What one prediction costs, by each of the usual losses. Training and evaluation share these formulas.

Each function returns one loss per row, with shape (rows,). The caller weights them and adds them up.
"""

import numpy as np

from sparktree.core.arrays import Array

#: A lower probability or expected count is raised to this, so that one sure mistake is not infinite.
LEAST_PREDICTION = 1e-15


def log_losses(actual: Array, probabilities: Array) -> Array:
    """Returns minus the natural logarithm of the probability that each row's own class was given.

    `probabilities` has shape (rows, classes). `actual` holds each row's class as an index, or -1 for a label
    that the model does not know, and to which it therefore gave no probability.
    """
    of_actual = np.where(actual >= 0, probabilities[np.arange(len(actual)), actual], 0)
    return -np.log(np.clip(of_actual, LEAST_PREDICTION, 1))


def pinball_losses(actual: Array, predicted: Array, quantile: float) -> Array:
    """Returns the loss that is smallest, on average, when `predicted` is that quantile of the label."""
    errors = actual - predicted
    return errors * np.where(errors > 0, quantile, quantile - 1)


def deviances(actual: Array, predicted: Array, power: float) -> Array:
    """Returns Tweedie's deviance for a power from 1 up to, but not including, 2. Power 1 is Poisson's.

    The labels must not be negative.
    """
    predicted = np.maximum(predicted, LEAST_PREDICTION)
    if power == 1:
        log_ratios = np.log(np.where(actual > 0, actual / predicted, 1))
        return 2 * (actual * log_ratios - actual + predicted)
    of_label = actual ** (2 - power) / ((1 - power) * (2 - power))
    of_both = actual * predicted ** (1 - power) / (1 - power)
    of_prediction = predicted ** (2 - power) / (2 - power)
    return 2 * (of_label - of_both + of_prediction)
