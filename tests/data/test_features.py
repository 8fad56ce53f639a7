"""Columns that would mislead a model, columns that the user excludes, and ordered categories."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparktree import SparktreeError, SparktreeWarning, Tree
from tests.laws.cases import MODELS, SHAPES, every_model

ROWS = 1000
GRADES = ["poor", "fair", "good", "very good", "best"]


def sorted_by_label(shape="two classes", rows=ROWS):
    return SHAPES[shape].table(0, rows).sort_by("label")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", [0, *range(ROWS - 1)]),
        ("loan_number", np.arange(ROWS) * 7.0 + 100_000),
        ("created", np.datetime64("2025-01-01T00:00:00") + 61 * np.arange(ROWS)),
    ],
)
def test_an_identifier_in_a_table_sorted_by_label_is_left_out(name, values):
    with pytest.warns(SparktreeWarning, match=f"Left out '{name}' .an identifier"):
        assert name not in Tree.fit(sorted_by_label().append_column(name, pa.array(values))).features


def test_a_time_that_only_shifts_the_risk_is_kept():
    random = np.random.default_rng(0)
    seen = np.datetime64("2025-01-01T00:00:00") + 61 * np.arange(ROWS)
    label = random.random(ROWS) < np.repeat([0.2, 0.7], ROWS // 2)
    assert (
        Tree.fit({"seen": seen, "x": random.random(ROWS), "label": label}).split_at(0).feature.name == "seen"
    )


@pytest.mark.parametrize(("shape", "rows"), [("two classes", ROWS), ("rare class", 120_000)])
@pytest.mark.parametrize("form", ["text", "amount", "missing"])
def test_a_column_that_gives_the_label_away_is_named(shape, rows, form):
    table, random = SHAPES[shape].table(0, rows), np.random.default_rng(0)
    is_yes = np.isin(table["label"].to_numpy().astype(str), ["yes", "True"]) & (random.random(rows) < 0.99)
    leak = {
        "text": np.where(is_yes, "closed by the customer", random.choice(["open", "new"], rows)),
        "amount": is_yes * random.lognormal(size=rows),
        "missing": pa.array(random.normal(size=rows), mask=is_yes),
    }[form]
    with pytest.warns(SparktreeWarning, match="'label' follows almost wholly from 'leak'. "):
        Tree.fit(table.append_column("leak", pa.array(leak)), maxDepth=1)


def test_a_number_or_a_few_categories_can_be_given_away_too():
    table = SHAPES["skewed"].table()
    with pytest.warns(SparktreeWarning, match="follows almost wholly from 'with tax'"):
        Tree.fit(table.append_column("with tax", [table["label"].to_numpy() * 1.2]), task="regression")
    with pytest.warns(SparktreeWarning, match="follows almost wholly from 'status'. "):
        Tree.fit({"status": ["gone", "here"] * 300, "region": list("abc") * 200, "label": [1, 0] * 300})


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_ordinary_tables_give_no_warning(shape):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(follows almost|Left out|dwarfs)")
        Tree.fit(shape.table(), task=shape.task, maxDepth=0, **shape.settings)


@every_model
def test_excluded_columns_are_no_features(kind):
    table = SHAPES["two classes"].table(0, 200)
    assert kind.fit(table, excludeCols=["SIZE", "shop"]) == kind.fit(table.drop_columns(["size", "shop"]))
    with pytest.raises(SparktreeError, match="no excluded column 'fold'"):
        kind.fit(table, excludeCols=["fold"])


def test_settings_may_come_from_numpy_and_pandas():
    table, forest = SHAPES["two classes"].table(0, 200), MODELS["forest"]
    plain = {"seed": 3, "maxDepth": 2, "bootstrap": False, "subsamplingRate": 0.5, "featureCols": ["size"]}
    from_numpy = {name: np.array(value)[()] for name, value in plain.items()} | {
        "featureCols": pd.Index(["size"])
    }
    assert forest.fit(table, **from_numpy).to_json() == forest.fit(table, **plain).to_json()


@pytest.mark.parametrize("model", [name for name, kind in MODELS.items() if kind.regresses])
@pytest.mark.parametrize("as_intervals", [False, True])
def test_an_ordered_categorical_takes_a_constraint(model, as_intervals):
    random = np.random.default_rng(0)
    score, other = random.random((2, 2000)) * 125
    grade = pd.cut(score, [0, 25, 50, 75, 100, 125], labels=None if as_intervals else GRADES)
    label = np.array([0, 3, 2, 5, 9])[grade.codes] + (other > 60) * np.array([4, 0, 3, 0, 0])[grade.codes]
    rows = pd.DataFrame({"grade": grade, "other": other, "label": label + random.normal(size=2000)})

    fitted = MODELS[model].fit(rows, "regression", monotoneConstraints={"grade": 1}, maxDepth=5)

    for other in (10, 110):
        as_text = [{"grade": str(each), "other": other} for each in grade.categories]
        answers = type(fitted).from_json(fitted.to_json()).predict(as_text)
        assert answers == sorted(answers)
        assert answers[-1] > answers[0] + 3


def test_an_ordered_category_that_training_lacks_goes_with_its_neighbours():
    grade = pd.Categorical(["poor"] * 80 + ["fair", "very good"] * 20, GRADES, ordered=True)
    tree = Tree.fit(pd.DataFrame({"grade": grade, "label": grade == "very good"}))
    assert tree.predict([["poor"], ["best"]]) == [False, True]


@pytest.mark.filterwarnings("error")
def test_a_column_whose_one_value_has_both_labels_gives_nothing_away():
    rows = [("basic", 24, "yes"), ("basic", 51, "no"), ("plus", 24, "no"), ("plus", None, "no")] * 25
    assert Tree.fit(rows, ["plan", "age", "label"]).num_leaves == 3
