"""Spark's passes against the same work done in memory."""

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from benchmarks.datasets import load
from sparktree import Forest, ForestClassifier, TreeClassifier, TreeRegressor
from tests.support import j48
from tests.support.tables import mixed_table
from tests.support.training import fit, needs_reference


@pytest.mark.parametrize(
    ("seed", "algorithm", "regression"),
    [(0, "auto", False), (1, "c45", False), (2, "id3", False), (3, "cart", True)],
)
def test_passes_and_finishing_grow_the_tree_that_memory_grows(
    spark, distributed, seed, algorithm, regression
):
    weight = "weight" if seed % 2 else None
    table = mixed_table(seed, 200, missing=0.05, regression=regression, weighted=bool(weight))
    estimator = (TreeRegressor if regression else TreeClassifier)(
        algorithm=algorithm, weightCol=weight, maxDepth=4
    )

    tree = estimator.fit(spark.createDataFrame(table).repartition(3)).tree

    assert "Level 0" in distributed.text
    assert "Finishing" in distributed.text
    assert (
        tree.to_json()
        == fit(table, algorithm=algorithm, weightCol=weight, regression=regression, maxDepth=4).to_json()
    )


@pytest.mark.parametrize(("algorithm", "regression"), [("auto", False), ("c45", False), ("cart", True)])
def test_a_table_whose_codes_are_collected_grows_the_tree_that_memory_grows(
    spark, said, monkeypatch, as_on_a_cluster, algorithm, regression
):
    table = mixed_table(7, 600, missing=0.05 * (algorithm == "auto"), regression=regression)
    expected = fit(table, algorithm=algorithm, regression=regression).to_json()
    monkeypatch.setattr("sparktree.spark.encoding.SMALL_ROWS", 0)
    monkeypatch.setattr("sparktree.learn.count.memory._WORTH_THREADS", 0)
    estimator = (TreeRegressor if regression else TreeClassifier)(algorithm=algorithm)

    assert estimator.fit(spark.createDataFrame(table).repartition(3)).tree.to_json() == expected
    assert "Level 0" not in said.text


def test_finishing_off_and_a_tiny_budget_change_nothing(spark, distributed):
    table = mixed_table(5, missing=0)
    df, estimator = spark.createDataFrame(table), TreeClassifier(algorithm="cart", maxDepth=2)
    expected = fit(table, algorithm="cart", maxDepth=2).to_json()
    assert estimator.copy().setFinishSubtrees(False).fit(df).tree.to_json() == expected
    assert "Finishing" not in distributed.text
    assert estimator.copy().setMemoryBudget(0.008).fit(df).tree.to_json() == expected


@pytest.mark.parametrize("repeats", [1, 40])
def test_sampled_bins_and_held_out_rows_are_those_of_plain_python(
    spark, distributed, as_on_a_cluster, repeats
):
    """12,000 values are too many to count, and 40 copies of each starve a plain sample."""
    table = mixed_table(6, 60_000 // (1 + (repeats > 1) * 3), missing=0.1, regression=True)
    table = table.append_column("n", pa.array(np.arange(len(table)) % repeats + 1))
    settings = {"maxBins": 16, "pruning": "reduced_error", "maxDepth": 3, "frequencyCol": "n"}

    tree = TreeRegressor(**settings).fit(spark.createDataFrame(table).orderBy(F.rand(1)).repartition(5)).tree

    assert tree.num_leaves > 3
    assert tree.to_json() == fit(table, regression=True, **settings).to_json()


def test_marked_validation_rows_prune_as_in_plain_python(spark, distributed):
    table = mixed_table(7, 400)
    table = table.append_column("held", pa.array(np.arange(400) % 3 == 0))
    settings = {"validationIndicatorCol": "held", "pruning": "reduced_error", "maxDepth": 3}
    assert TreeClassifier(**settings).fit(spark.createDataFrame(table)).tree == fit(table, **settings)


@pytest.mark.parametrize(("budget", "rate"), [(64, None), (0.003, None), (0.003, 0.8)])
def test_a_forest_is_that_of_plain_python_whether_or_not_it_fits_a_task(spark, distributed, budget, rate):
    table = mixed_table(8, 300).take(np.arange(500) % 300)
    settings = {"numTrees": 2, "maxDepth": 3, "maxBins": 4, "subsamplingRate": rate}
    forest = ForestClassifier(memoryBudget=budget, **settings).fit(spark.createDataFrame(table)).forest
    assert ("Level 0" in distributed.text) == (rate is not None)
    assert forest.to_json() == Forest.fit(table, **settings).to_json()


def test_no_pass_brings_more_than_the_budget_to_the_driver(spark, distributed, as_on_a_cluster):
    """A column of 10,000 values, 100 classes, and one branch that holds 99% of the rows."""
    index = np.arange(60_000)
    table = pa.table({"big": index % 100 > 0, "v": (index % 10_000).astype(str), "label": index % 100})
    estimator = TreeClassifier(algorithm="cart", maxDepth=2, memoryBudget=8, finishSubtrees=False)

    tree = estimator.fit(spark.createDataFrame(table)).tree

    assert tree.nodes.weight[1:3].tolist() == [600, 59_400]
    collected = [record.args[0] for record in distributed.records if record.msg.startswith("Collected")]
    assert 4 * 2**20 < max(collected) <= 8 * 2**20


@needs_reference
@pytest.mark.parametrize(
    ("name", "setting"), [("iris", "default"), ("labor", "default"), ("vote", "no_raising")]
)
def test_c45_by_passes_alone_gives_j48s_tree(spark, name, setting):
    data = load(name)
    estimator = TreeClassifier(
        labelCol=data.label, algorithm="c45", subtreeRaising=setting == "default", finishSubtrees=False
    )
    j48.assert_same_tree(
        estimator.fit(spark.createDataFrame(data.split()[0])).tree, j48.results(name)[setting]
    )


@needs_reference
@pytest.mark.parametrize("name", ["adult", "soybean"])
def test_c45_with_finishing_gives_j48s_tree(spark, distributed, name):
    data = load(name)
    estimator = TreeClassifier(labelCol=data.label, algorithm="c45", subtreeRaising=False)
    j48.assert_same_tree(
        estimator.fit(spark.createDataFrame(data.split()[0])).tree, j48.results(name)["no_raising"]
    )
