import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from sparktree import (
    Forest,
    ForestClassifier,
    ForestClassifierModel,
    ForestRegressor,
    SparktreeError,
    TreeClassifierModel,
    TreeEvaluator,
)
from tests.support.tables import mixed_table


def test_a_saved_pipeline_scores_as_its_forest_does(spark, tmp_path):
    table = mixed_table(1, classes=2)
    df = spark.createDataFrame(table).coalesce(1)
    stage = ForestClassifier(numTrees=4, contributionsCol="why", contributionsClass=1)
    Pipeline(stages=[stage]).fit(df).save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    model = loaded.stages[0]
    scored = loaded.transform(df, {model.threshold: 0.2}).collect()

    assert model.forest == Forest.fit(table, numTrees=4)
    assert [row.prediction for row in scored] == model.forest.with_threshold(0.2).predict(table)
    np.testing.assert_allclose([row.probability for row in scored], model.forest.predict_proba(table))
    assert [sum(row.why.values()) for row in scored] == pytest.approx([row.probability[1] for row in scored])


def test_cross_validation_tunes_a_forest(spark):
    forest = ForestRegressor(numTrees=3)
    grid = ParamGridBuilder().addGrid(forest.maxDepth, [0, 4]).build()
    evaluator = TreeEvaluator(metricName="rmse")
    search = CrossValidator(
        estimator=forest, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=0
    )
    rows = spark.range(100, numPartitions=1).selectExpr("id AS x", "id / 10 AS label")
    assert search.fit(rows).bestModel.getMaxDepth() == 4


def test_what_needs_a_single_tree_says_so():
    forest = Forest.fit(mixed_table(1), numTrees=2)
    model = ForestClassifierModel.from_forest(forest)
    for ask in (lambda: model.tree, lambda: model.to_column("leaf")):
        with pytest.raises(SparktreeError, match="is for a single tree"):
            ask()
    with pytest.raises(SparktreeError, match="needs a ForestClassifierModel"):
        TreeClassifierModel.from_tree(forest)
