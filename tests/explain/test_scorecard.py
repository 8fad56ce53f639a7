import re

import numpy as np
import pandas as pd
import pytest

from sparktree import Booster, SparktreeError
from tests.laws.cases import SHAPES

STUMPS = {"maxDepth": 1, "maxIter": 40, "stepSize": 0.4}


def meets(condition, value, known):
    """Reads a condition as a person would."""
    if condition.endswith("is missing") or value is None:
        return condition.endswith("is missing") and value is None
    if condition.endswith("any other value"):
        return value not in known
    if condition.endswith("is not missing"):
        return True
    if listed := re.fullmatch(r"\w+ (?:= (.*)|in \{(.*)\})", condition):
        return str(value).lower() in (listed[1] or listed[2]).split(", ")
    return eval(re.sub(r"[a-z]{2,}", repr(value), condition))


def lines_met(card, row, table):
    known = {name: set(table[name].to_pylist()) for name in {line["feature"] for line in card[1:]}}
    met = [
        line for line in card[1:] if meets(line["condition"], row[line["feature"]], known[line["feature"]])
    ]
    assert sorted(line["feature"] for line in met) == sorted(known)
    return met


@pytest.mark.parametrize(
    ("shape", "settings", "to_score"),
    [
        ("number, nulls", {}, lambda booster, row: booster.predict(row)),
        ("skewed", {"loss": "poisson"}, lambda booster, row: np.log(booster.predict(row))),
        ("two classes", {}, lambda booster, row: np.diff(np.log(booster.predict_proba(row)))[0]),
        ("two classes", {"positiveClass": "no"}, lambda b, row: -np.diff(np.log(b.predict_proba(row)))[0]),
    ],
)
def test_a_row_meets_one_line_of_each_feature_and_their_points_are_its_score(shape, settings, to_score):
    table = SHAPES[shape].table(0, 400)
    booster = Booster.fit(table, task=SHAPES[shape].task, **STUMPS, **settings)
    card = Booster.from_json(booster.to_json()).scorecard().to_pylist()
    strange = [table.to_pylist()[0] | odd for odd in ({"shop": "new"}, {"shop": None, "size": None})]
    for row in table.to_pylist()[:50] + strange:
        points = card[0]["points"] + sum(line["points"] for line in lines_met(card, row, table))
        assert points == pytest.approx(to_score(booster, row))


def test_each_line_counts_its_training_rows():
    table = SHAPES["number, nulls"].table(0, 200)
    card = Booster.fit(table, task="regression", maxDepth=1, stepSize=0.5).scorecard().to_pylist()
    met = [line["condition"] for row in table.to_pylist() for line in lines_met(card, row, table)]
    assert [line["rows"] for line in card] == [200, *(met.count(line["condition"]) for line in card[1:])]


def test_ordered_categories_get_bands_too():
    grade = pd.Categorical(["low"] * 30 + ["mid"] * 45 + ["high"] * 75, ["low", "mid", "high"], ordered=True)
    rows = pd.DataFrame({"grade": grade, "label": [0.0] * 75 + [4.0] * 75})
    card = Booster.fit(rows, task="regression", subsamplingRate=1.0, **STUMPS).scorecard().to_pylist()
    assert [(line["condition"], round(line["points"], 2), line["rows"]) for line in card[:3]] == [
        ("all rows", 2, 150),
        ("grade in {low, mid}", -2, 75),
        ("grade = high", 2, 75),
    ]


def test_what_has_no_scorecard_says_why():
    with pytest.raises(SparktreeError, match="maxDepth=1"):
        Booster.fit(SHAPES["two classes"].table(0, 300), maxIter=3).scorecard()
    with pytest.raises(SparktreeError, match="has 5 classes"):
        Booster.fit(SHAPES["many classes, nulls"].table(0, 300), maxIter=3, maxDepth=1).scorecard()
