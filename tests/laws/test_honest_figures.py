"""Law: an out-of-bag or validation figure is near that of fresh rows."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_absolute_error

from tests.laws.cases import SHAPES, every_case, trained

WITH_CLASSES = [name for name, shape in SHAPES.items() if shape.task == "classification"]


def fresh_loss(model, shape, seed):
    """Returns the log loss or the mean absolute error on other rows of the same population."""
    fresh = shape.table(seed + 1000, 20_000)
    labels, weights = fresh["label"].to_numpy(), fresh["weight"] if shape.settings else None
    if model.is_regression:
        return mean_absolute_error(labels, model.predict(fresh), sample_weight=weights)
    return log_loss(labels, model.predict_proba(fresh), sample_weight=weights, labels=model.classes)


def luck_of(table):
    """Returns how far a mean loss on this table may be off by the luck of its rows alone, as a share."""
    labels = table["label"].to_numpy()
    if labels.dtype.kind == "f":
        return 4 * labels.std() / np.abs(labels - labels.mean()).mean() / np.sqrt(len(labels))
    return 2 / np.sqrt(np.unique(labels, return_counts=True)[1].min())


@every_case(["forest"])
def test_the_out_of_bag_loss_is_that_of_fresh_rows(kind, shape, seed):
    table, forest = trained(kind, shape, seed)
    figure = forest.out_of_bag["mae" if forest.is_regression else "log_loss"]
    assert figure == pytest.approx(fresh_loss(forest, shape, seed), rel=luck_of(table))


@every_case(["booster"], WITH_CLASSES)
def test_the_validation_loss_is_that_of_fresh_rows(kind, shape, seed):
    table = shape.table(seed)
    booster = kind.fit(table, **shape.settings, maxIter=None)
    figure = booster.training["learning_curve"][booster.training["rounds"] - 1]
    assert figure == pytest.approx(fresh_loss(booster, shape, seed), rel=luck_of(table))
