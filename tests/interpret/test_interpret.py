"""Importances, dependence and distilling, on generated tables whose truth is known."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from sparktree import Forest, SparktreeError, Tree, dependence, distil, evaluate, importances, report
from sparktree.interpret import sample as sampling
from tests.laws.cases import SHAPES, every_case, trained


def additive(seed, rows=3000):
    """label = 3 where x > 0, plus 1 in the north, and nothing from `noise`."""
    random = np.random.default_rng(seed)
    x, region = random.normal(size=rows), random.choice(["north", "south", "west"], rows)
    label = 3.0 * (x > 0) + (region == "north")
    return pa.table({"x": x, "region": region, "noise": random.random(rows), "label": label})


@pytest.fixture(scope="module")
def exact():
    return Tree.fit(additive(0), task="regression", algorithm="cart")


def test_importances_are_twice_each_terms_variance(exact):
    found = importances(exact, additive(1)).to_table().to_pylist()
    assert [row["feature"] for row in found] == ["x", "region", "noise"]
    for row, truth in zip(found, [2 * 9 / 4, 2 * 2 / 9, 0], strict=True):
        assert abs(row["importance"] - truth) <= 4 * row["error"] <= 0.1 * truth


def test_dependence_recovers_a_step_and_a_category(exact):
    rows = additive(1)
    north = np.mean(rows["region"].to_numpy() == "north")
    by_x = dependence(exact, rows, "x").to_table().to_pydict()
    assert by_x["prediction"] == pytest.approx([3 * (x > 0) + north for x in by_x["value"]], abs=0.002)
    assert by_x["rows"] == [150] * 20
    by_region = {row["value"]: row for row in dependence(exact, rows, "REGION").to_table().to_pylist()}
    assert by_region["north"]["prediction"] - by_region["west"]["prediction"] == pytest.approx(1)
    in_north = rows.filter(pa.compute.equal(rows["region"], "north"))
    assert by_region["north"]["rows"] == len(in_north)
    assert by_region["north"]["actual"] == pytest.approx(np.mean(in_north["label"].to_numpy()))


def test_dependence_on_an_unused_feature_is_flat_and_needs_no_label(exact):
    found = dependence(exact, additive(1).drop_columns("label"), "noise").to_table()
    assert found.column_names == ["value", "prediction", "rows"]
    assert len(set(found["prediction"].to_pylist())) == 1


def test_dependence_on_dates_with_missing_values_and_three_classes():
    days = [dt.date(2024, 1, 1) + dt.timedelta(at % 3) if at % 10 else None for at in range(300)]
    rows = {"day": days, "label": ["none" if day is None else "ab"[day.day > 1] for day in days]}
    found = dependence(Tree.fit(rows, algorithm="cart", missing="branch"), rows, "day").to_table()
    certain = [(row["value"], row["class"]) for row in found.to_pylist() if row["prediction"] > 0.99]
    assert certain == [(days[3], "a"), (days[1], "b"), (days[2], "b"), (None, "none")]


def test_a_frequency_counts_as_copies(exact):
    distinct = additive(2, 60)
    copies = np.random.default_rng(0).integers(1, 40, 60)
    repeated, counted = distinct.take(np.repeat(np.arange(60), copies)), distinct.append_column("n", [copies])
    one, other = dependence(exact, repeated, "x"), dependence(exact, counted, "x", frequencyCol="n")
    np.testing.assert_array_equal(one.rows, other.rows)
    np.testing.assert_allclose(one.predictions, other.predictions)
    one, other = importances(exact, repeated), importances(exact, counted, frequencyCol="n")
    assert one.importances == pytest.approx(other.importances, rel=0.1)


def test_distilling_recovers_a_rule_that_a_forest_hides():
    forest = Forest.fit(additive(0), task="regression", numTrees=20, featureSubsetStrategy="all")
    tree, fresh = distil(forest, additive(1).drop_columns("label"), maxLeaves=4), additive(2)
    assert tree.training["fidelity"] > 0.99
    assert np.mean(np.abs(np.array(tree.predict(fresh)) - fresh["label"].to_numpy())) < 0.05


def test_a_distilled_tree_keeps_the_threshold_and_the_constraints():
    rows = SHAPES["two classes"].table()
    forest = Forest.fit(rows, numTrees=10, threshold=0.2, monotoneConstraints={"noise": -1, "size": 1})
    tree = distil(forest, rows, maxLeaves=40)
    assert (tree.threshold, tree.positive_class) == (0.2, "yes")
    assert (np.diff(dependence(tree, rows, "noise").predictions[:, 0]) <= 1e-12).all()


@every_case()
def test_every_model_can_be_explained(kind, shape, seed):
    table, model = trained(kind, shape, seed, rows=300)
    if not model.used_features:
        assert not any(importances(model, table).importances)
        return
    tree = distil(model, table, maxLeaves=5)
    assert tree.num_leaves <= 5
    assert Tree.from_json(tree.to_json()) == distil(model, table.take(np.arange(len(table))[::-1]), 5)
    answer = "predict_proba" if model.classes else "predict"
    own, theirs = (np.array(getattr(each, answer)(table)) for each in (tree, model))
    np.testing.assert_allclose(own.mean(axis=0), theirs.mean(axis=0), rtol=1e-6, atol=1e-8)
    r2 = 1 - ((own - theirs) ** 2).sum() / ((theirs - theirs.mean(axis=0)) ** 2).sum()
    assert tree.training["fidelity"] == pytest.approx(r2, abs=1e-4)
    assert "shop" in str(importances(model, table))
    assert "shop 3" in str(dependence(model, table, "shop"))


@pytest.mark.parametrize("commonest_share", [0, 0.6])
def test_a_sample_stands_for_its_table_and_keeps_a_rare_class(monkeypatch, commonest_share):
    monkeypatch.setattr(sampling, "MOST_ROWS", 4000)
    random = np.random.default_rng(0)
    x = np.where(random.random(50_000) < commonest_share, 0.0, random.random(50_000))
    rows = {"x": x, "label": x > 0.995}
    sample = sampling.sample_rows(Tree.fit(rows), rows)
    assert len(sample) < 3000
    assert np.count_nonzero(sample.labels) == np.count_nonzero(x > 0.995)
    assert sample.frequencies.sum() == pytest.approx(50_000)
    assert np.average(sample.values["x"], weights=sample.frequencies) == pytest.approx(x.mean(), abs=0.02)


def test_a_dataframe_is_explained_as_its_rows_are(spark, exact, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1000)
    rows = additive(1)
    df = spark.createDataFrame(rows).repartition(3)
    assert importances(exact, df) == importances(exact, rows)
    assert distil(exact, df) == distil(exact, rows)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model, rows: importances(model, rows.drop_columns("label")), "needs labels"),
        (lambda model, rows: importances(model, rows[:0]), "no rows"),
        (lambda model, rows: dependence(model, rows, "height"), "no feature column 'height'"),
        (lambda model, rows: dependence(model, rows, "x", for_class="yes"), "no classes"),
        (lambda model, rows: distil(model, rows, maxLeaves=0), "maxLeaves must be"),
        (lambda model, rows: distil(model, rows.drop_columns("x")), "no feature column 'x'"),
    ],
)
def test_mistakes_are_named(exact, call, cause):
    with pytest.raises(SparktreeError, match=cause):
        call(exact, additive(1, 50))


def test_no_distilled_leaf_holds_only_made_up_rows():
    """The model was taught a rule for rows whose two values differ, and the distilled rows have none such."""
    random = np.random.default_rng(0)
    a, b = random.integers(2, size=(2, 400))
    model = Tree.fit({"a": a, "b": b, "label": a + 50.0 * (a > b)}, task="regression", algorithm="cart")
    small = distil(model, {"a": a, "b": a})
    assert sorted(node.prediction for node in small.walk() if node.is_leaf) == pytest.approx([0, 1])
    assert Tree.from_json(small.to_json()) == small


@pytest.mark.parametrize("ask", [evaluate, importances, report])
@pytest.mark.parametrize("argument", ["labelCol", "weightCol", "frequencyCol"])
def test_a_columns_values_are_refused_in_the_place_of_its_name(exact, ask, argument):
    with pytest.raises(SparktreeError, match=f"the name of one {argument[:-3]} column.* ndarray"):
        ask(exact, additive(1, 20), **{argument: np.ones(20)})


def test_dependence_is_on_one_named_feature(exact):
    with pytest.raises(SparktreeError, match=r"the name of one feature column.* list"):
        dependence(exact, additive(1, 20), ["x", "region"])


@pytest.mark.parametrize("ask", [distil, report])
def test_a_distilled_tree_needs_a_size(exact, ask):
    with pytest.raises(SparktreeError, match="maxLeaves must be a whole number"):
        ask(exact, additive(1, 20), maxLeaves=None)
