"""Telling clones, such as oversampling makes, from rows that are equal by chance."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree import Booster, Forest, Tree, TreeClassifier, evaluate
from sparktree.data.block import Block
from sparktree.data.copies import find_clone_limit, hold_out, merge_copies, row_hashes
from sparktree.data.encode import Codebook


def held_out_rows_that_are_also_kept(codes, labels):
    block, codebooks = Block(codes.astype(np.uint8), labels), [Codebook(0, edges=np.arange(200))] * len(codes)
    limit = find_clone_limit(lambda task: [task(block)], codebooks, block.population)
    kept, held = hold_out(merge_copies(block), 0.25, limit)
    assert held.population == pytest.approx(block.population / 4, rel=0.2)
    return np.isin(row_hashes(held), row_hashes(kept)).mean()


@pytest.mark.parametrize("times", [2, 3, 50])
def test_an_oversampled_class_stays_on_one_side(times):
    random = np.random.default_rng(0)
    codes, labels = random.integers(1, 200, (4, 2000)), random.random(2000) < 0.1
    rows = np.arange(2000).repeat(np.where(labels, times, 1))
    assert held_out_rows_that_are_also_kept(codes[:, rows], labels[rows]) == 0


@pytest.mark.parametrize(("columns", "noisy"), [(1, False), (1, True), (6, True)])
def test_the_customers_of_one_shop_fall_on_both_sides(columns, noisy):
    """Several columns that all describe the shop look like many possible rows, but the labels differ."""
    random = np.random.default_rng(0)
    shop = random.integers(200, size=16_000)
    codes = np.stack([random.permutation(200)[shop] + 1 for _ in range(columns)])
    assert held_out_rows_that_are_also_kept(codes, random.random(16_000) < 0.5 if noisy else shop < 90) == 1


def test_validation_rows_prune_the_noise_that_oversampling_repeats():
    random = np.random.default_rng(0)
    table = pa.table({name: random.random(1000) for name in "abc"} | {"label": random.random(1000) < 0.1})
    oversampled = table.take(np.arange(1000).repeat(np.where(table["label"], 5, 1)))
    grown, pruned = (
        Tree.fit(oversampled, algorithm="cart", pruning=each) for each in ("none", "reduced_error")
    )
    assert pruned.num_leaves < grown.num_leaves / 3


@pytest.mark.parametrize(("kind", "settings"), [(Forest, {"numTrees": 20}), (Booster, {"maxIter": 40})])
@pytest.mark.parametrize("copies_of_common", [1, 4])
@pytest.mark.filterwarnings("ignore:These rows differ")
def test_clones_do_not_make_a_category_of_noise_look_telling(kind, settings, copies_of_common):
    random = np.random.default_rng(0)
    x, town = random.normal(size=3500), random.integers(300, size=3500).astype(str)
    label = random.random(3500) < 1 / (1 + np.exp(1 - x))
    table = pa.table({"x": x, "noise": random.random(3500), "town": town, "label": label})
    cloned = table.take(np.arange(500).repeat(np.where(label[:500], 4, copies_of_common)))
    # Ranking by x, which is the truth, gives an AUC of 0.74.
    assert evaluate(kind.fit(cloned, **settings), table.slice(500)).auc > 0.7


def noisy_table(rows, task="classification"):
    random = np.random.default_rng(0)
    x = random.normal(size=(5, rows))
    label = x[0] + x[1] * (x[2] > 0) + random.logistic(size=rows)
    columns = dict(zip("abcde", x, strict=True))
    return pa.table(columns | {"label": label if task == "regression" else label > 1})


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("times", [2, 4, 15])
def test_a_tree_learns_from_cloned_rows_what_it_learns_from_the_rows(task, times):
    table = noisy_table(1000, task)
    plain, cloned = (Tree.fit(each, task=task) for each in (table, table.take(np.arange(1000).repeat(times))))
    counted = Tree.fit(table.append_column("n", [[times] * 1000]), task=task, frequencyCol="n")
    answers = Tree.predict if task == "regression" else Tree.predict_proba
    np.testing.assert_allclose(answers(cloned, table), answers(plain, table), atol=1e-3)
    assert counted.to_json() == cloned.to_json()


def test_oversampling_does_not_grow_a_tree_of_noise():
    table = noisy_table(2000)
    oversampled = table.take(np.arange(2000).repeat(np.where(table["label"], 4, 1)))
    assert 2 < Tree.fit(oversampled).num_leaves <= 1.5 * Tree.fit(table).num_leaves


def test_a_tree_makes_no_pass_for_clones_where_rows_are_distinct(monkeypatch):
    monkeypatch.delattr("sparktree.learn.single_tree.find_usual_clones")
    assert Tree.fit(noisy_table(1000)).num_leaves > 2


def test_spark_grows_the_same_tree_from_cloned_rows(spark, distributed):
    cloned = noisy_table(600).take(np.tile(np.arange(600), 4))
    df = spark.createDataFrame(cloned.to_pandas()).repartition(3)
    assert TreeClassifier().fit(df).tree.to_json() == Tree.fit(cloned).to_json()
