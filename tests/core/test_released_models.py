"""What release 0.2.0 saved, in format 2, still opens whole. That release also wrote the expected answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import sparktree

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v2"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
each_model = pytest.mark.parametrize("name", ["tree", "forest", "regression-forest"])


def assert_answers_as_released(model, name):
    expected, rows = EXPECTED[name], EXPECTED["rows"]
    assert model.predict(rows) == pytest.approx(expected["predictions"])
    if expected["probabilities"]:
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], rtol=1e-12)
    if expected["out_of_bag"]:
        assert model.out_of_bag == expected["out_of_bag"]
    assert model.feature_importances == pytest.approx(expected["importances"])
    assert (model.positive_class, model.num_leaves) == (expected["positive_class"], expected["leaves"])


@each_model
def test_files_and_pickles_open(name):
    assert_answers_as_released(sparktree.load(FIXTURES / f"{name}.json"), name)
    assert_answers_as_released(pickle.loads((FIXTURES / f"{name}.pickle").read_bytes()), name)


@each_model
def test_fitted_pipelines_open(spark, name):
    from pyspark.ml import PipelineModel

    pipeline = PipelineModel.load(str(FIXTURES / f"{name}-pipeline"))
    assert_answers_as_released(pipeline.stages[0].predictor, name)
    rows = spark.createDataFrame(EXPECTED["rows"], "age long, plan string, spend double")
    predictions = [row.prediction for row in pipeline.transform(rows).collect()]
    assert predictions == pytest.approx(EXPECTED[name]["predictions"])


def test_an_unfitted_pipeline_opens(spark):
    from pyspark.ml import Pipeline

    (stage,) = Pipeline.load(str(FIXTURES / "unfitted-pipeline")).getStages()
    assert (stage.getNumTrees(), stage.getMaxDepth(), stage.getSeed()) == (5, 4, 3)
