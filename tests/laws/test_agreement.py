"""Every scorer agrees with `predict`, on nulls, on unseen values and on rows that lie on a cut.

These are the quick scorers. tests/engines runs every case on Spark, PostgreSQL and JPMML as well, and
tests/mlflow on MLflow's oldest and newest releases.
"""

import numpy as np
import pyarrow as pa
import pytest

from tests.laws.cases import SHAPES, every_case, every_model, trained
from tests.support import engines
from tests.support.random_trees import with_awkward_rows
from tests.support.tables import mixed_table
from tests.support.training import fit


@every_case(shapes=["rare class", "number, nulls"])
def test_sql_on_duckdb_agrees(kind, shape, seed):
    table, model = trained(kind, shape, seed, rows=300)
    rows = with_awkward_rows(model, table[:100], 300, seed)
    engines.assert_sql_agrees(model, rows, "duckdb", engines.on_duckdb)


@every_model
def test_transform_the_column_and_sql_agree_on_spark(spark, kind):
    table, model = trained(kind, SHAPES["many classes, nulls"], seed=0, rows=300)
    rows = with_awkward_rows(model, table[:100], 300)
    df = spark.createDataFrame(rows)
    engines.assert_udf_agrees(model, rows, df)
    engines.assert_column_agrees(model, rows, df)
    engines.assert_agrees(model, rows, *engines.select_from(df, [model.to_sql()]))


@pytest.mark.parametrize("in_jvm", [False, True])
@pytest.mark.parametrize("kind", ["auto", "c45", "id3", "cart"])
def test_a_small_tree_scores_alike_in_the_jvm_and_in_the_udf(spark, monkeypatch, kind, in_jvm):
    """Training meets no null here, so the JVM takes even the trees that blend the nulls that they score."""
    monkeypatch.setattr("sparktree.spark.small_trees.compiles_lambdas", lambda _: in_jvm)
    table = mixed_table(3, 300, missing=0, regression=kind == "cart")
    model = fit(table, algorithm=kind, regression=kind == "cart", pruning="none")
    rows = with_awkward_rows(model, table[:100], 300)
    engines.assert_udf_agrees(model, rows, spark.createDataFrame(rows))


def test_another_sort_of_number_than_in_training_scores_as_predict_does(spark):
    steps = np.arange(200) % 20
    table = pa.table({"x": 2**53 + steps, "label": np.isin(steps, [1, 2, 3, 7, 8, 15, 16])})
    model = fit(table, algorithm="cart", categoricalCols=["x"])
    rows = pa.table({"x": 2.0**53 + np.arange(20)})
    engines.assert_udf_agrees(model, rows, spark.createDataFrame(rows))
