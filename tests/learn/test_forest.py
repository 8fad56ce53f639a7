"""Random forests, with no Spark."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import load
from sparktree import Forest, SparktreeError, Tree
from sparktree.core.arrays import mix
from sparktree.learn.draws import Bagging, draw_features
from tests.support.tables import mixed_table
from tests.support.training import needs_reference


@pytest.mark.parametrize("settings", [{}, {"algorithm": "cart", "missing": "branch", "maxDepth": 5}], ids=str)
def test_one_tree_with_all_rows_and_features_is_the_tree(settings):
    table = mixed_table(0)
    forest = Forest.fit(table, numTrees=1, featureSubsetStrategy="all", **settings)
    tree = Tree.fit(table, **settings)
    assert forest.trees == [tree]
    assert forest.predict_proba(table) == tree.predict_proba(table)


def test_trees_that_draw_everything_are_each_the_tree():
    table, settings = mixed_table(1), {"algorithm": "cart", "missing": "branch"}
    forest = Forest.fit(table, numTrees=3, featureSubsetStrategy="all", bootstrap=False, **settings)
    assert [Tree.of(forest.member(at)).to_dict() for at in range(3)] == [
        Tree.fit(table, **settings).to_dict()
    ] * 3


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


@pytest.mark.parametrize("copies", [1, 5, 1000])
@pytest.mark.parametrize(("rate", "with_replacement"), [(1.0, True), (0.3, False)])
def test_copies_of_a_row_are_drawn_independently(copies, rate, with_replacement):
    bagging, hashes = Bagging(2, 0, rate, with_replacement), mix(np.arange(50_000, dtype=np.uint64))
    (times, left_out), (other, _) = (
        bagging.draw(hashes, np.full(50_000, copies), key) for key in bagging.root_keys()
    )
    variance, chance_out = (rate, np.exp(-rate)) if with_replacement else (rate * (1 - rate), 1 - rate)
    assert [times.mean(), times.var(), left_out.mean()] == pytest.approx(
        [copies * rate, copies * variance, copies * chance_out], rel=0.03
    )
    assert abs(np.corrcoef(times, other)[0, 1]) < 0.02


def test_each_node_draws_so_many_features_and_all_as_often():
    drawn = draw_features(Bagging(4000, 0, 1.0, True).root_keys(), 10, 3)
    assert set(drawn.sum(axis=0)) == {3}
    assert drawn.mean(axis=1) == pytest.approx([0.3] * 10, abs=0.03)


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
