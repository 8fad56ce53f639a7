import pytest
from sklearn import metrics

from sparktree import SparktreeError, Tree, TreeClassifierModel, TreeEvaluator, TreeRegressorModel
from tests.support.reading import churn_tree


def test_class_metrics_follow_the_models_classes_and_threshold(spark):
    rows = [(20, "no", 3.0), (20, "yes", 1.0), (70, "yes", 2.0), (70, "no", 1.0), (45, "yes", 0.5)]
    df = spark.createDataFrame(rows, "age int, churn string, w double").selectExpr("*", "'basic' AS plan")
    scored = TreeClassifierModel.from_tree(churn_tree().with_threshold(0.2)).transform(df)
    evaluator = TreeEvaluator(labelCol="churn", metricName="pr_auc", weightCol="w")
    truth, weights = [0, 1, 1, 0, 1], [row[2] for row in rows]
    expected = metrics.average_precision_score(truth, [0.1, 0.1, 0.3, 0.3, 0.75], sample_weight=weights)
    assert evaluator.evaluate(scored) == pytest.approx(expected)
    assert evaluator.evaluate(scored, {evaluator.metricName: "recall"}) == pytest.approx(2.5 / 3.5)


def test_a_regressor_is_scored_and_a_wrong_metric_is_named(spark):
    model = TreeRegressorModel.from_tree(Tree.from_dict(1.0, regression=True))
    scored, evaluator = model.transform(spark.range(4).toDF("label")), TreeEvaluator(metricName="mae")
    assert (evaluator.evaluate(scored), evaluator.isLargerBetter()) == (1, False)
    with pytest.raises(SparktreeError, match="set metricName to one of rmse"):
        TreeEvaluator().evaluate(scored)
    with pytest.raises(SparktreeError, match="one of auc"):
        TreeEvaluator(metricName="areaUnderROC")


def test_deviance_pinball_loss_and_coverage_agree_with_scikit_learn(spark):
    actual, predicted = [0.0, 1.0, 4.0, 2.0, 7.0], [0.5, 1.0, 2.5, 3.0, 4.0]
    scored = spark.createDataFrame(
        list(zip(actual, predicted, strict=True)), "label double, prediction double"
    )
    deviance = TreeEvaluator(metricName="deviance", tweediePower=1.3)
    pinball = TreeEvaluator(metricName="pinball_loss", quantile=0.9)
    coverage = TreeEvaluator(metricName="coverage")
    assert [each.evaluate(scored) for each in (deviance, pinball, coverage)] == pytest.approx(
        [
            metrics.mean_tweedie_deviance(actual, predicted, power=1.3),
            metrics.mean_pinball_loss(actual, predicted, alpha=0.9),
            3 / 5,
        ]
    )
    assert (deviance.isLargerBetter(), pinball.isLargerBetter()) == (False, False)
    with pytest.raises(SparktreeError, match="needs the quantile"):
        TreeEvaluator(metricName="pinball_loss").evaluate(scored)
    with pytest.raises(SparktreeError, match="Tune by pinball_loss"):
        coverage.isLargerBetter()
