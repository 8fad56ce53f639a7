import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from sparktree import (
    BoostClassifier,
    BoostClassifierModel,
    Booster,
    BoostRegressor,
    ForestClassifierModel,
    SparktreeError,
    TreeEvaluator,
)
from sparktree.learn.boost import fit, pools
from tests.laws.cases import SHAPES


def test_a_saved_pipeline_scores_as_its_booster_does(spark, tmp_path):
    table = SHAPES["two classes"].table(0, 300)
    df = spark.createDataFrame(table).coalesce(1)
    Pipeline(stages=[BoostClassifier(maxIter=6, contributionsCol="why")]).fit(df).save(
        str(tmp_path / "fitted")
    )
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    model = loaded.stages[0]
    scored = loaded.transform(df, {model.threshold: 0.4}).collect()

    assert model.booster == Booster.fit(table, maxIter=6)
    assert [row.prediction for row in scored] == model.booster.with_threshold(0.4).predict(table)
    np.testing.assert_allclose([row.probability for row in scored], model.booster.predict_proba(table))
    log_odds = [np.log(row.probability[1] / row.probability[0]) for row in scored]
    assert [sum(row.why.values()) for row in scored] == pytest.approx(log_odds)


@pytest.mark.parametrize("case", ["held out", "marked", "copies"])
def test_pools_drawn_by_tasks_give_the_file_that_memory_gives(spark, distributed, monkeypatch, case):
    monkeypatch.setattr(pools, "POOL_ROWS", 1000)
    monkeypatch.setattr(fit, "SAMPLE_ROWS", 500)
    table, settings = SHAPES["weighted skewed"].table(0, 3000), {"weightCol": "weight", "loss": "tweedie"}
    if case == "marked":
        table = table.append_column("held", [np.arange(3000) % 4 == 0])
        settings["validationIndicatorCol"] = "held"
    if case == "copies":
        table, settings["maxIter"] = table.take(np.arange(6000) % 1500), 5
    model = BoostRegressor(stepSize=0.5, **settings).fit(spark.createDataFrame(table).repartition(3))
    assert (
        model.booster.to_json() == Booster.fit(table, task="regression", stepSize=0.5, **settings).to_json()
    )
    assert ("Round 20: drawing new rows" in distributed.text) == (case != "copies")


def test_cross_validation_tunes_a_booster(spark):
    booster = BoostRegressor(maxIter=5)
    grid = ParamGridBuilder().addGrid(booster.stepSize, [0.01, 0.5]).build()
    evaluator = TreeEvaluator(metricName="rmse")
    search = CrossValidator(
        estimator=booster, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=0
    )
    rows = spark.range(100, numPartitions=1).selectExpr("id AS x", "id / 10 AS label")
    assert search.fit(rows).bestModel.getStepSize() == 0.5


def test_a_booster_needs_its_own_stage():
    booster = Booster.fit(SHAPES["two classes"].table(0, 100), maxIter=2)
    assert BoostClassifierModel.from_booster(booster).getPositiveClass() == "yes"
    with pytest.raises(SparktreeError, match="needs a BoostClassifierModel"):
        ForestClassifierModel.from_forest(booster)
