import json
from pathlib import Path

import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator, RegressionEvaluator
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import DataFrameWriter

from sparktree import (
    SparktreeError,
    Tree,
    TreeClassifier,
    TreeClassifierModel,
    TreeEvaluator,
    TreeRegressor,
    TreeRegressorModel,
)
from tests.support.random_trees import AWKWARD
from tests.support.tables import mixed_table
from tests.support.training import fit

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def rows(spark):
    return spark.range(100, numPartitions=1).selectExpr("int(id) AS x", "int(id >= 50) AS label")


@pytest.fixture(scope="module")
def model():
    return TreeClassifierModel.from_tree(fit({"x": [1, 2] * 10, "label": ["a", "b"] * 10}, algorithm="cart"))


def test_cross_validation_on_a_text_label_picks_and_saves_the_better_depth(rows, tmp_path):
    tree = TreeClassifier(classWeights={"high": 2.0})
    grid = ParamGridBuilder().addGrid(tree.maxDepth, [0, 2]).build()
    search = CrossValidator(
        estimator=tree, estimatorParamMaps=grid, evaluator=TreeEvaluator(), numFolds=2, parallelism=2, seed=0
    ).fit(rows.selectExpr("x", "if(label = 1, 'high', 'low') AS label"))
    search.save(str(tmp_path / "search"))
    loaded = CrossValidatorModel.load(str(tmp_path / "search"))
    assert search.avgMetrics == pytest.approx([0.5, 1], abs=0.06)
    assert (loaded.bestModel.getMaxDepth(), loaded.bestModel.tree) == (2, search.bestModel.tree)
    assert loaded.getEvaluator().getMetricName() == "auc"


def test_sparks_own_evaluator_reads_the_output(rows):
    model = TreeClassifierModel.from_tree(Tree.from_dict({"x": {"<= 49": 0, "> 49": 1}}))
    assert BinaryClassificationEvaluator().evaluate(model.transform(rows)) == 1


def test_a_pipeline_saves_before_and_after_fitting(rows, tmp_path):
    doubled = SQLTransformer(statement="SELECT x * 2 AS twice, label FROM __THIS__")
    Pipeline(stages=[doubled, TreeRegressor(predictionCol="guess")]).save(str(tmp_path / "plan"))
    Pipeline.load(str(tmp_path / "plan")).fit(rows).save(str(tmp_path / "fitted"))
    scored = PipelineModel.load(str(tmp_path / "fitted")).transform(rows)
    assert RegressionEvaluator(predictionCol="guess").evaluate(scored) == 0


def test_a_version_1_pipeline_opens_whole(spark):
    scored = PipelineModel.load(str(FIXTURES / "pipeline-v1")).transform(
        spark.createDataFrame(mixed_table(99, 20))
    )
    expected = json.loads((FIXTURES / "model-v1-probabilities.json").read_text())
    assert [p for row in scored.collect() for p in row.chances] == pytest.approx(expected)


def test_a_failed_overwrite_keeps_the_earlier_model(spark, model, tmp_path, monkeypatch):
    path = str(tmp_path / "model")
    model.save(path)
    model.copy().setPredictionCol("second").write().overwrite().save(path)
    monkeypatch.setattr(DataFrameWriter, "text", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.write().overwrite().save(path)
    assert TreeClassifierModel.load(path).getPredictionCol() == "second"


def test_scoring_matches_by_name_and_keeps_every_row(spark, model):
    df = spark.createDataFrame([("p", 1.0), ("q", 2.0), ("r", None)], "extra string, X double")
    expected = [("p", 1.0, "a", 1), ("q", 2.0, "b", 2), ("r", None, "a", 1)]
    scored = model.copy().setLeafCol("leaf").transform(df)
    assert_df_equality(
        scored.drop("probability", "rawPrediction"),
        spark.createDataFrame(expected, "extra string, X double, prediction string, leaf int"),
    )
    assert [list(row.probability) for row in scored.collect()] == [[1, 0], [0, 1], [0.5, 0.5]]


def test_contributions_sum_to_the_predicted_probability(spark):
    table = mixed_table(2)
    model = TreeClassifierModel.from_tree(fit(table)).setContributionsCol("why").setReasonCol("reason")
    scored = model.transform(spark.createDataFrame(table)).withColumn("native", model.to_column()).collect()
    assert [sum(row.why.values()) for row in scored] == pytest.approx(
        [max(row.probability) for row in scored]
    )
    assert [row.prediction for row in scored] == [row.native for row in scored] == model.tree.predict(table)


def test_transform_is_lazy(spark, model):
    failing = spark.range(1).selectExpr("int(raise_error('ran')) AS x")
    assert model.transform(failing).columns == ["x", "prediction", "probability", "rawPrediction"]


def test_any_text_is_found_by_its_hash_and_no_job_is_started_for_that(spark):
    tree = Tree.from_dict({"text": {each: at for at, each in enumerate(AWKWARD)}})
    table = pa.table({"text": [*AWKWARD, "new", None]})
    df, jobs = spark.createDataFrame(table), spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    scored = TreeClassifierModel.from_tree(tree).transform(df)
    assert set(jobs()) <= before
    assert [list(row.probability) for row in scored.collect()] == tree.predict_proba(table)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["label"], "no feature column 'x'"),
        (["'1' AS x"], "'x' holds string"),
        (["x", "1 AS Prediction"], "Rename"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_up_front(rows, model, columns, cause):
    with pytest.raises(SparktreeError, match=cause):
        model.transform(rows.selectExpr(*columns))


def test_a_stream_is_scored(spark, rows, model, tmp_path):
    rows.write.parquet(str(tmp_path / "in"))
    stream = model.transform(spark.readStream.schema(rows.schema).parquet(str(tmp_path / "in")))
    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "state")).trigger(
        availableNow=True
    )
    assert writer.start(str(tmp_path / "out")).awaitTermination(120)
    predictions = {row.x: row.prediction for row in spark.read.parquet(str(tmp_path / "out")).collect()}
    assert predictions == {x: "a" if x < 2 else "b" for x in range(100)}


def test_wrong_arguments_are_named(model):
    with pytest.raises(TypeError, match="no Param 'max_depth'"):
        TreeClassifier(max_depth=3)
    with pytest.raises(SparktreeError, match="needs a TreeClassifierModel"):
        TreeRegressorModel.from_tree(model.tree)


@pytest.mark.parametrize("missing", ["blend", "branch"])
def test_transform_agrees_with_predict_on_columns_that_cross_together(spark, missing):
    """Three doubles, and a bigint beside two hashed texts. A blended row has no one leaf."""
    table = mixed_table(4, 300).select(["x", "whole", "word", "label"])
    for seed, name in enumerate(["x", "x", "word"]):
        table = table.append_column(f"{name}{seed}", mixed_table(seed, 300)[name])
    tree = fit(table, algorithm="cart", missing=missing)
    scored = TreeClassifierModel.from_tree(tree).transform(spark.createDataFrame(table)).collect()
    assert len(tree.used_features) == 6
    assert [row.prediction for row in scored] == tree.predict(table)
    assert [list(row.probability) for row in scored] == [
        pytest.approx(each) for each in tree.predict_proba(table)
    ]
