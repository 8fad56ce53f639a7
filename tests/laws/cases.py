"""The kinds of model and the awkward tables over which every law runs.

A new kind of model joins all the laws by a line in MODELS. `LAW_SEEDS=20` runs each law on that many seeds.
"""

import os
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pytest

import sparktree

SEEDS = range(int(os.environ.get("LAW_SEEDS", "1")))


@dataclass(frozen=True)
class Kind:
    """A kind of model: the name of its class that needs no Spark, and the settings that make it this kind."""

    model: str
    settings: dict = field(default_factory=dict)
    regresses: bool = True

    def fit(self, rows, task="classification", **settings):
        """Trains with no Spark. The label is the column `label`."""
        return getattr(sparktree, self.model).fit(rows, task=task, **self.settings | settings)

    def estimator(self, task="classification", **settings):
        """The pyspark.ml estimator that trains the same model."""
        name = self.model.removesuffix("er") + ("Regressor" if task == "regression" else "Classifier")
        return getattr(sparktree, name)(**self.settings | settings)


MODELS = {
    "auto": Kind("Tree"),
    "cart": Kind("Tree", {"algorithm": "cart"}),
    "c45": Kind("Tree", {"algorithm": "c45"}, regresses=False),
    "id3": Kind("Tree", {"algorithm": "id3"}, regresses=False),
    "forest": Kind("Forest", {"numTrees": 30}),
    # A long step makes the rounds few. They are still chosen on validation rows, as they are by default.
    "booster": Kind("Booster", {"stepSize": 0.25}),
}


def _features(random, rows):
    """Returns columns of several kinds, and for each row a signal that some of them explain."""
    size, count = random.normal(size=rows), random.integers(12, size=rows)
    shop = random.integers(9, size=rows)
    columns = {
        "size": size,
        "count": count,
        "shop": np.array([f"shop {each}" for each in shop]),
        "member": random.random(rows) < 0.3,
        "noise": random.lognormal(size=rows),
    }
    return columns, size + (shop % 3 == 0) + (count > 6) - 0.75


def _two_classes(random, rows):
    columns, signal = _features(random, rows)
    return columns | {"label": np.where(signal + random.logistic(size=rows) > 0.8, "yes", "no")}


def _rare_class(random, rows):
    columns, signal = _features(random, rows)
    return columns | {"label": signal + random.logistic(size=rows) > 4.2}


def _many_classes(random, rows):
    columns, signal = _features(random, rows)
    return columns | {"label": np.digitize(signal + random.normal(0, 0.5, rows), [-1, 0, 1, 2.8])}


def _plain_number(random, rows):
    columns, signal = _features(random, rows)
    return columns | {"label": 10 + signal + random.normal(0, 0.5, rows)}


def _skewed(random, rows):
    columns, signal = _features(random, rows)
    return columns | {"label": random.lognormal(signal / 2, 1.5)}


def _mostly_zero(random, rows):
    """Like insurance claims: few rows have one, and those are of any size."""
    columns, signal = _features(random, rows)
    has_claim = signal + random.logistic(size=rows) > 3.2
    return columns | {"label": has_claim * random.lognormal(6, 1, rows)}


def _with_nulls(make):
    def with_nulls(random, rows):
        return {
            name: values if name == "label" else pa.array(values, mask=random.random(rows) < 0.15)
            for name, values in make(random, rows).items()
        }

    return with_nulls


def _repeated(make):
    def repeated(random, rows):
        distinct = pa.table(make(random, rows // 2))
        return distinct.take(random.integers(len(distinct), size=rows))

    return repeated


def _weighted(make):
    return lambda random, rows: make(random, rows) | {"weight": random.lognormal(0, 0.7, rows)}


@dataclass(frozen=True)
class Shape:
    """A way to generate a table, with the task and the settings that a user would train on it with."""

    make: object
    task: str = "classification"
    settings: dict = field(default_factory=dict)

    def table(self, seed=0, rows=1500):
        """Different seeds give fresh rows from the same population."""
        return pa.table(self.make(np.random.default_rng(seed), rows))


SHAPES = {
    "two classes": Shape(_two_classes),
    "rare class": Shape(_rare_class),
    "many classes, nulls": Shape(_with_nulls(_many_classes)),
    "repeated rows": Shape(_repeated(_two_classes)),
    "weighted classes": Shape(_weighted(_two_classes), settings={"weightCol": "weight"}),
    "number, nulls": Shape(_with_nulls(_plain_number), "regression"),
    "skewed": Shape(_skewed, "regression"),
    "mostly zero": Shape(_mostly_zero, "regression"),
    "weighted skewed": Shape(_weighted(_skewed), "regression", {"weightCol": "weight"}),
}


def every_case(models=MODELS, shapes=SHAPES):
    """Runs a test with the arguments `kind`, `shape` and `seed`, for each pairing that makes sense."""
    cases = [
        pytest.param(MODELS[model], SHAPES[shape], seed, id=f"{model}-{shape}-{seed}")
        for model in models
        for shape in shapes
        for seed in SEEDS
        if MODELS[model].regresses or SHAPES[shape].task == "classification"
    ]
    return pytest.mark.parametrize(("kind", "shape", "seed"), cases)


every_model = pytest.mark.parametrize("kind", MODELS.values(), ids=MODELS)


def trained(kind, shape, seed, rows=1500):
    """Returns a table of this shape, and a model of this kind that was trained on it."""
    table = shape.table(seed, rows)
    return table, kind.fit(table, shape.task, **shape.settings)
