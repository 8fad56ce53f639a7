"""Params on a fitted model: each takes effect or is refused."""

import pytest
from pyspark import SparkContext

from sparktree import SparktreeError, Tree, TreeClassifier, TreeClassifierModel
from tests.support.reading import churn_tree


@pytest.fixture
def model():
    return TreeClassifierModel.from_tree(churn_tree())


@pytest.fixture
def rows(spark):
    """Their probabilities of yes are 0.1, 0.3 and 0.75."""
    return spark.sql("SELECT age, 'basic' AS plan FROM VALUES 20, 70, 45 AS t(age)")


def predictions(scored):
    return [row.prediction for row in scored.collect()]


def test_a_param_map_decides_and_shares_the_models_broadcast(model, rows, monkeypatch):
    sent, broadcast = [], SparkContext.broadcast
    monkeypatch.setattr(SparkContext, "broadcast", lambda *given: sent.append(1) or broadcast(*given))
    model.setLeafCol("leaf")  # Only the UDF gives this, on every Spark.
    assert predictions(model.transform(rows, {model.costMatrix: {"yes": {"no": 20}}})) == ["yes"] * 3
    assert predictions(model.transform(rows, {model.threshold: 0.3})) == ["no", "yes", "yes"]
    assert predictions(model.transform(rows)) == ["no", "no", "yes"]
    assert len(sent) == 1


def test_the_later_of_a_threshold_and_costs_decides(model):
    assert model.setThreshold(0.2).tree == churn_tree().with_threshold(0.2)
    model.setCostMatrix({"yes": {"no": 5}})
    assert (model.getThreshold(), model.tree) == (None, churn_tree().with_costs({"yes": {"no": 5}}))
    model.clear(model.costMatrix)
    assert model.tree == churn_tree()


def test_a_decision_is_saved(spark, model, tmp_path):
    model.setPositiveClass("no").setThreshold(0.8).save(str(tmp_path / "model"))
    loaded = TreeClassifierModel.load(str(tmp_path / "model"))
    assert (loaded.getPositiveClass(), loaded.getThreshold(), loaded.tree) == ("no", 0.8, model.tree)


def test_a_training_param_is_refused_however_it_is_set():
    estimator = TreeClassifier(maxDepth=3)
    model = TreeClassifierModel.trained_by(estimator, churn_tree())
    assert model.copy({estimator.maxDepth: 3, estimator.threshold: 0.1}).tree.threshold == 0.1
    for change in (
        lambda: model.setMaxDepth(2),
        lambda: model.set(model.maxDepth, 2),
        lambda: model.clear(model.maxDepth),
        lambda: model.transform(None, {estimator.maxDepth: 2}),
    ):
        with pytest.raises(SparktreeError, match="maxDepth acts in training"):
            change()


def test_classes_that_doubles_would_merge_stay_apart(spark):
    model = TreeClassifierModel.from_tree(Tree.from_dict({"id": {0: 2**53, 1: 2**53 + 1}}))
    assert predictions(model.transform(spark.range(2))) == [2**53, 2**53 + 1]
