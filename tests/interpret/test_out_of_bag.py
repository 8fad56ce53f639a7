import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, mean_absolute_error

from sparktree import Forest, ForestClassifier, ForestRegressor, SparktreeError, out_of_bag_predictions
from tests.support.tables import mixed_table


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_noise_that_a_forest_has_learned_by_heart_is_not_predicted(task):
    random = np.random.default_rng(0)
    label = 1.0 * (random.random(600) < 0.5)
    table = mixed_table(0, 600, weighted=True).drop_columns("label").append_column("label", [label])
    forest = Forest.fit(table, task=task, algorithm="cart", numTrees=30, weightCol="weight")
    left_out = out_of_bag_predictions(forest, table.to_pandas())["oob_prediction"]
    assert np.corrcoef(forest.predict(table), label)[0, 1] > 0.9
    assert abs(np.corrcoef(left_out, label)[0, 1]) < 0.15


@pytest.mark.parametrize("missing", ["branch", "blend"])
def test_the_rows_give_the_figures_of_the_forest_in_any_order(missing):
    shuffle = np.random.default_rng(0).permutation(400)
    table = mixed_table(1).take(np.arange(400) % 300)
    forest = Forest.fit(table, numTrees=30, missing=missing)
    probabilities = out_of_bag_predictions(forest, table.take(shuffle))["oob_probability"].to_pylist()
    assert log_loss(table["label"].take(shuffle), probabilities) == pytest.approx(
        forest.out_of_bag["log_loss"]
    )

    table = mixed_table(1, regression=True)
    forest = Forest.fit(table, task="regression", numTrees=30, missing=missing)
    predicted = out_of_bag_predictions(forest, table)["oob_prediction"]
    assert mean_absolute_error(table["label"], predicted) == pytest.approx(forest.out_of_bag["mae"])


def test_a_row_that_every_tree_drew_gets_nulls():
    table = mixed_table(2, 1000)
    forest = Forest.fit(table, numTrees=2)
    for column in out_of_bag_predictions(forest, table).columns:
        assert column.null_count == pytest.approx(1000 * (1 - np.exp(-1)) ** 2, rel=0.12)
    assert out_of_bag_predictions(forest, table[:0]).shape == (0, 2)


def test_what_is_lacking_is_named():
    table = mixed_table(2)
    forest = Forest.fit(table, numTrees=2)
    with pytest.raises(SparktreeError, match="straight from `fit`"):
        out_of_bag_predictions(Forest.from_json(forest.to_json()), table)
    with pytest.raises(SparktreeError, match="'label'"):
        out_of_bag_predictions(forest, table.drop_columns("label"))


@pytest.mark.parametrize("estimator", [ForestClassifier, ForestRegressor])
def test_spark_adds_the_same_columns(spark, estimator):
    table = mixed_table(3, regression=estimator is ForestRegressor, weighted=True)
    df = spark.createDataFrame(table).coalesce(1)
    model = estimator(numTrees=4, weightCol="weight").fit(df)
    expected, scored = out_of_bag_predictions(model, table), out_of_bag_predictions(model, df)
    assert scored.columns == df.columns + expected.column_names
    found = [row.asDict() for row in scored.select(expected.column_names).collect()]
    assert pa.Table.from_pylist(found, expected.schema) == expected
