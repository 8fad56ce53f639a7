"""Every kind of model names the causes that the generator planted, in the row's own values."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from sparktree import SparktreeError
from tests.laws.cases import MODELS, every_model


def loans(rows=1200):
    """A loan goes bad if there are arrears or the income is low. The shoe size means nothing."""
    random = np.random.default_rng(0)
    arrears, income = random.random(rows) < 0.2, random.integers(1, 11, rows) * 10
    return {
        "arrears": np.where(arrears, "yes", "no"),
        "income": income,
        "shoe": random.integers(36, 40, rows),
        "label": np.where(arrears | (income <= 20), "bad", "good"),
    }


@every_model
def test_the_strongest_cause_is_the_planted_one(kind):
    model = kind.fit(loans())
    rows = [{"arrears": "yes", "income": 90, "shoe": 38}, {"arrears": "no", "income": 10, "shoe": 38}]
    assert model.reasons(rows, top=1) == [
        "raises the chance of label = bad: arrears = yes",
        "raises the chance of label = bad: income = 10",
    ]
    sound = {"arrears": "no", "income": 90, "shoe": 38}
    effect, causes = model.reasons(sound, top=2).split(": ")
    assert effect == "raises the chance of label = good"
    assert set(causes.split("; ")) == {"arrears = no", "income = 90"}
    assert not {"arrears", "income"} & set(model.reasons(sound, for_class="bad").split())


# `cart` sends a missing value down every branch, so there it is the cause of nothing.
@pytest.mark.parametrize("name", [name for name, kind in MODELS.items() if kind.regresses and name != "cart"])
def test_a_number_is_explained_in_the_direction_that_it_moved(name):
    random = np.random.default_rng(0)
    day, area = random.integers(100, size=900), random.random(900) * 100
    known = random.random(900) < 0.8
    table = {
        "sold": [dt.date(2024, 1, 1) + dt.timedelta(int(each)) for each in day],
        "area": pa.array(area, mask=~known),
        "label": 50.0 * (day > 50) + np.where(known, 2 * area, 300),
    }
    rows = [
        {"sold": dt.date(2024, 1, 2), "area": 1 / 3},
        {"sold": dt.date(2024, 4, 1), "area": None},
    ]
    assert MODELS[name].fit(table, "regression").reasons(rows, top=2) == [
        "lowers label: area = 0.333333; sold = 2024-01-02",
        "raises label: area is missing; sold = 2024-04-01",
    ]


@every_model
def test_spark_gives_the_same_reasons(spark, kind):
    table = pa.table(loans(300))
    frame = spark.createDataFrame(table)
    model = kind.estimator(reasonCol="why").fit(frame)
    assert [row.why for row in model.transform(frame).collect()] == model.predictor.reasons(table)


def test_a_wrong_number_of_causes_is_refused():
    with pytest.raises(SparktreeError, match="top must be a whole number from 1, not 0"):
        MODELS["cart"].fit(loans()).reasons(loans(), top=0)
