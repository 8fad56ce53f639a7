"""Random forests, with no Spark."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from benchmarks.datasets import load
from sparktree import Forest, SparktreeError
from sparktree.learn.forest import plan
from tests.support.tables import mixed_table
from tests.support.training import needs_reference


def numbers(seed, rows, columns=4):
    """Returns a generator, and some columns of normal numbers from it."""
    random = np.random.default_rng(seed)
    return random, {f"x{at}": random.normal(size=rows) for at in range(columns)}


def probabilities(forest, table):
    return np.array(forest.predict_proba(pa.table(table)))[:, 1]


@pytest.fixture
def small_samples(monkeypatch):
    """Lets a table of 40,000 rows stand for one of millions, of which each tree sees a twentieth."""
    for name, value in {
        "_POOL_ROWS": 20_000,
        "_TREE_ROWS": 2000,
        "_TREE_NODES": 300,
        "_FEWEST_TREES": 1,
    }.items():
        monkeypatch.setattr(plan, name, value)


@pytest.mark.parametrize("trees", [1, 3])
def test_trees_that_draw_everything_are_scikit_learns_tree(trees):
    random, columns = numbers(0, 500)
    x = np.column_stack(list(columns.values())).astype(np.float32)
    y = x[:, 0] * x[:, 1] + random.normal(size=500)
    settings = {"algorithm": "cart", "maxDepth": 4, "featureSubsetStrategy": "all", "bootstrap": False}
    forest = Forest.fit(
        dict(zip(columns, x.T, strict=True), label=y), task="regression", numTrees=trees, **settings
    )
    assert forest.predict(x) == pytest.approx(DecisionTreeRegressor(max_depth=4).fit(x, y).predict(x))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_only_the_seed_changes_the_file(task):
    distinct = mixed_table(2, 150, regression=task == "regression", weighted=True)
    table = pa.concat_tables([distinct, distinct[:40], *[distinct[:2]] * 40])
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    settings = {"task": task, "numTrees": 5, "weightCol": "weight"}
    expected = Forest.fit(table, **settings).to_json()
    assert Forest.from_json(expected).to_json() == expected
    assert Forest.fit(shuffled, **settings).to_json() == expected
    assert Forest.fit(shuffled, memoryBudget=0.001, **settings).to_json() == expected
    assert Forest.fit(table, seed=1, **settings).out_of_bag != Forest.from_json(expected).out_of_bag


def test_a_forest_answers_with_the_mean_of_its_trees():
    table = mixed_table(1)
    forest = Forest.fit(table, numTrees=3, classWeights="balanced")
    mean = np.mean([tree.predict_proba(table) for tree in forest.trees], axis=0)
    np.testing.assert_allclose(forest.predict_proba(table), mean)


@pytest.mark.parametrize("labels", ["spikes", "claims", "counts", "losses and gains"])
@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_predictions_add_up_to_a_skewed_total(labels, algorithm):
    random, columns = numbers(0, 1000, 2)
    label = {
        "spikes": 100.0 * (np.arange(1000) % 50 == 0),
        "claims": (random.random(1000) < 0.03) * random.lognormal(6, 1.5, 1000),
        "counts": 1.0 * random.poisson(np.exp(columns["x0"] / 2 - 2)),
        "losses and gains": random.lognormal(0, 1.5, 1000) - 1,
    }[labels]
    table = pa.table(columns | {"x1": np.arange(1000), "label": label})
    impurity = "poisson" if labels == "counts" else None
    forest = Forest.fit(table, task="regression", algorithm=algorithm, impurity=impurity, numTrees=8)
    assert sum(forest.predict(table)) == pytest.approx(label.sum(), rel=0.01)
    assert min(forest.predict(table)) >= min(label.min(), 0)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("noise", [0, 0.005])
def test_a_thin_segment_is_found_in_a_table_that_is_sampled(small_samples, task, noise):
    random, columns = numbers(0, 40_000, 2)
    in_segment = np.arange(40_000) < 40
    label = in_segment | (random.random(40_000) < noise / 5)
    table = pa.table(
        columns | {"shop": np.where(in_segment, 9, random.integers(9, size=40_000)), "label": 1.0 * label}
    )
    forest = Forest.fit(table, task=task, numTrees=10)
    answers = np.array(forest.predict(table)) if task == "regression" else probabilities(forest, table)
    assert forest.nodes.rows[0] < 3000
    assert answers[in_segment].mean() > 0.6
    assert answers.sum() == pytest.approx(label.sum(), rel=0.2)


def test_a_thin_segment_is_found_among_rows_with_huge_frequencies():
    table = {"x": [0, 1, 2], "rows": [5e7, 5e7, 3000], "label": ["a", "b", "a"]}
    assert Forest.fit(table, frequencyCol="rows").predict_proba({"x": 2})[0] > 0.99


def test_a_sampled_rare_class_keeps_its_rate_and_its_figures(small_samples):
    def table(seed):
        random, columns = numbers(seed, 40_000)
        return pa.table(columns | {"label": 1.5 * columns["x0"] + random.logistic(size=40_000) > 5})

    forest, fresh = Forest.fit(table(0), numTrees=20), table(1)
    assert len(forest.nodes) < 20 * 2 * 300
    assert probabilities(forest, fresh).sum() == pytest.approx(np.sum(table(0)["label"]), rel=0.1)
    assert forest.out_of_bag["auc"] == pytest.approx(held_out_auc(forest, fresh), abs=0.03)
    assert forest.out_of_bag["accuracy"] == pytest.approx(1 - np.mean(fresh["label"]), abs=0.005)


def test_many_classes_are_told_apart_and_saved_small():
    def table(seed):
        label, centres = np.arange(600) % 100, np.random.default_rng(9).normal(size=(4, 100))
        _, noise = numbers(seed, 600)
        return pa.table(
            {name: centres[at, label] + noise[name] / 20 for at, name in enumerate(noise)} | {"label": label}
        )

    forest = Forest.fit(table(0), numTrees=10)
    loaded = Forest.from_json(forest.to_json())
    assert np.mean(np.array(loaded.predict(table(1))) == table(1)["label"]) > 0.9
    assert loaded.predict_proba(table(1)) == forest.predict_proba(table(1))
    assert len(forest.to_json()) < forest.nodes.stats.size * 1.5


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_only_the_real_column_is_important(algorithm):
    random = np.random.default_rng(0)
    real = random.random(2000) < 0.5
    columns = {"number": random.random(2000), "word": random.integers(20, size=2000).astype(str)}
    label = random.random(2000) < np.where(real, 0.7, 0.3)
    forest = Forest.fit(columns | {"real": real, "label": label}, algorithm=algorithm, numTrees=20)
    assert Forest.from_json(forest.to_json()).feature_importances["real"] > 0.9
    assert set(Forest.fit(columns | {"label": label}, numTrees=20).feature_importances.values()) == {0}


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_a_heavier_class_is_predicted_more_often(algorithm):
    random, columns = numbers(0, 600, 2)
    table = pa.table(columns | {"label": 1 * (3 * columns["x0"] + random.normal(size=600) > 0)})
    forests = (
        Forest.fit(table, algorithm=algorithm, numTrees=10, classWeights={1: each}) for each in (0.01, 1, 100)
    )
    few, some, many = (sum(forest.predict(table)) for forest in forests)
    assert few + 30 < some < many - 30


def test_the_default_positive_class_is_the_tables_whatever_the_trees_drew():
    table = {"x": range(200), "label": ["a"] * 102 + ["b"] * 98}
    forests = (Forest.fit(table, numTrees=2, seed=seed, positiveClass="a") for seed in range(8))
    assert {forest.with_positive_class(None).positive_class for forest in forests} == {"b"}


def test_a_node_that_draws_only_constant_columns_looks_further():
    table = pa.table(
        {f"c{at}": [0] * 100 for at in range(30)} | {"x": range(100), "label": np.arange(100) > 49}
    )
    assert Forest.fit(table, numTrees=10).predict_proba(table[:1]) == [[1, 0]]


def held_out_auc(forest, rows):
    is_second = np.array(rows[forest.spec.label.name].to_pylist()) == forest.classes[1]
    return roc_auc_score(is_second, np.array(forest.predict_proba(rows))[:, 1])


@needs_reference
def test_out_of_bag_auc_is_held_out_auc_on_adult():
    data = load("adult")
    training, test = data.split()
    forest = Forest.fit(training, labelCol=data.label, numTrees=40, maxDepth=10)
    assert forest.training["oob_auc"] == pytest.approx(held_out_auc(forest, test), abs=0.01)


def test_out_of_bag_auc_is_held_out_auc_on_identical_rows():
    random = np.random.default_rng(0)
    a, b = random.integers(4, size=(2, 100_000))
    table = pa.table({"a": a, "b": b, "label": random.random(100_000) < (a + b + 1) / 8})
    forest = Forest.fit(table[:50_000], numTrees=20)
    assert forest.training["oob_rows"] == 50_000
    assert forest.training["oob_auc"] == pytest.approx(held_out_auc(forest, table[50_000:]), abs=0.01)


@pytest.mark.parametrize("times", [3, 20])
def test_an_oversampled_class_does_not_flatter_the_out_of_bag_auc(times):
    def table(seed, rows):
        random, columns = numbers(seed, rows)
        return pa.table(columns | {"label": 0.8 * columns["x0"] + random.logistic(size=rows) > 2.3})

    distinct = table(0, 1500)
    forest = Forest.fit(
        distinct.take(np.arange(1500).repeat(np.where(distinct["label"], times, 1))), numTrees=30
    )
    assert forest.out_of_bag["auc"] == pytest.approx(held_out_auc(forest, table(1, 10_000)), abs=0.05)


def test_out_of_bag_auc_of_random_labels_in_shops_is_a_half():
    shops = np.arange(250).repeat(80).astype(str)
    labels = (np.random.default_rng(seed).random(20_000) < 0.5 for seed in range(4))
    aucs = [Forest.fit({"shop": shops, "label": each}, numTrees=20).out_of_bag["auc"] for each in labels]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.02)


def test_out_of_bag_auc_of_a_rare_random_label_on_few_rows_is_a_half():
    tables = (numbers(seed, 200, 2)[1] | {"label": np.arange(200) < 20} for seed in range(25))
    aucs = [Forest.fit(table, numTrees=40).out_of_bag["auc"] for table in tables]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.04)


def test_rows_with_equal_features_are_ties_in_the_out_of_bag_auc():
    flag, label = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [70, 30, 30, 70], axis=1)
    forest = Forest.fit({"flag": flag > 0, "label": label})
    assert forest.out_of_bag["auc"] == pytest.approx(roc_auc_score(label, flag))


def test_out_of_bag_accuracy_is_that_of_the_decision_or_absent():
    table = mixed_table(0, classes=2)
    forest = Forest.fit(table, numTrees=20, positiveClass=1)
    assert forest.with_threshold(None).out_of_bag == forest.out_of_bag
    for other in (forest.with_threshold(0.1), forest.with_costs([[0, 1], [9, 0]])):
        assert forest.out_of_bag.items() - other.out_of_bag.items() == {
            ("accuracy", forest.out_of_bag["accuracy"])
        }
    flags_all = Forest.fit(table, numTrees=20, positiveClass=1, threshold=0)
    assert flags_all.out_of_bag["accuracy"] == pytest.approx(np.mean(table["label"]))


def test_out_of_bag_error_of_pure_noise_is_the_noise():
    random = np.random.default_rng(0)
    table = {"x": random.random(2000), "y": random.random(2000), "label": random.normal(5, 3, 2000)}
    assert Forest.fit(table, task="regression", numTrees=30).training["oob_rmse"] == pytest.approx(
        3, rel=0.06
    )


def test_each_tree_keeps_the_budget_of_leaves():
    forest = Forest.fit(mixed_table(3), numTrees=4, maxLeaves=6)
    assert [forest.member(at).num_leaves for at in range(4)] == [6] * 4


def test_a_table_so_small_that_some_trees_draw_nothing():
    forest = Forest.from_json(Forest.fit({"x": [1], "label": ["only"]}, numTrees=20).to_json())
    assert (forest.num_trees, forest.predict({"x": 2})) == (20, "only")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"numTrees": 10**6, "minInstancesPerNode": 1}, "limit"),
        ({"pruning": "error"}, "not pruned"),
        ({"featureSubsetStrategy": "half"}, "sqrt"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_work(settings, cause):
    with pytest.raises(SparktreeError, match=cause):
        Forest.fit(mixed_table(0), **settings)
