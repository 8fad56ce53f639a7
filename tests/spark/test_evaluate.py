"""The arithmetic is checked in tests/metrics. These check what Spark brings to it."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.feature import SQLTransformer
from pyspark.sql import Observation
from pyspark.sql import functions as F
from sklearn import metrics

from sparktree import (
    Forest,
    ForestClassifierModel,
    SparktreeError,
    SparktreeWarning,
    Tree,
    TreeClassifierModel,
    drift,
    evaluate,
    report,
    segments,
)
from sparktree.metrics.drift import Drift
from sparktree.spark.score import score
from tests.laws.cases import SHAPES
from tests.support.random_trees import FEATURES, LABELS, random_rows, random_tree
from tests.support.reading import churn_tree

pytestmark = pytest.mark.filterwarnings("ignore:These rows differ")


def test_metrics_come_from_one_pass_over_any_columns(spark):
    tree = random_tree(3, label=LABELS[2])
    table = random_rows(tree, 300)
    predicted, probabilities = tree.predict(table), tree.predict_proba(table)
    actual = np.where(np.arange(300) % 2, predicted, np.resize(tree.classes, 300))
    reads = spark.sparkContext.accumulator(0)

    def count_reads(batches):
        for batch in batches:
            reads.add(len(batch))
            yield batch

    df = spark.createDataFrame(table.append_column("a.label", pa.array(actual))).repartition(3)
    names = [f"c{at}" for at in range(len(df.columns))]
    counted = df.toDF(*names).mapInArrow(count_reads, df.toDF(*names).schema).toDF(*df.columns)
    found = evaluate(TreeClassifierModel.from_tree(tree), counted, labelCol="A.LABEL")

    assert reads.value == found.rows == 300
    assert found.confusion_matrix == metrics.confusion_matrix(actual, predicted).tolist()
    assert found.auc == pytest.approx(metrics.roc_auc_score(actual, probabilities, multi_class="ovr"))


def test_segments_and_drift_are_the_same_in_memory_on_spark_and_while_writing(spark):
    tree = random_tree(4, label=LABELS[0], missing="branch")
    table = random_rows(tree, 300).append_column("label", [["no", "yes", "no"] * 100])
    table = table.append_column("w", [list(range(300))])
    df = spark.createDataFrame(table).repartition(3)
    assert segments(tree, df, weightCol="w").to_dict() == segments(tree, table, weightCol="w").to_dict()

    seen, gathered = Observation(), F.concat_ws(",", F.collect_list("traffic")).alias("parts")
    scored = score(df, tree, {"prediction": "guess", "traffic": "traffic"}).observe(seen, gathered)
    scored.select("guess").write.format("noop").mode("overwrite").save()
    parts = seen.get["parts"].split(",")
    assert len(parts) == 3
    assert Drift.of_packed(tree, parts) == drift(tree, table)


def test_parquet_that_tasks_read_gives_the_same_report(spark, tmp_path):
    plain = [replace(each, name=f"f{at}") for at, each in enumerate(FEATURES)]
    tree = random_tree(5, plain, LABELS[0], depth=6, missing="branch")
    table = random_rows(tree, 300).append_column("label", [["no", "yes", None] * 100])
    pq.write_table(table, tmp_path / "rows.parquet")
    with pytest.warns(SparktreeWarning, match="100 rows"):
        found = [evaluate(tree, rows) for rows in (table, spark.read.parquet(str(tmp_path)))]
    assert found[1].metrics == pytest.approx(found[0].metrics)


def test_one_leaf_with_null_and_unseen_dates(spark):
    first, second = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
    df = spark.createDataFrame(pa.table({"label": [first, first, first, second, None]}))
    with pytest.warns(SparktreeWarning):
        found = evaluate(Tree.from_dict(first), df).to_dict()
    assert (found["rows"], found["unlabelled_rows"], found["accuracy"]) == (4, 1, 0.75)
    assert drift(Tree.from_dict(first), df).rows == 5
    assert [each["label"] for each in found["classes"]] == ["2024-01-01", "2024-01-02"]


def test_regression_on_decimal_labels_near_a_billion(spark):
    tree = Tree.from_dict({"id": {"<= 1": 1e9, "> 1": 1e9 + 3}}, regression=True)
    df = spark.range(4).withColumn("label", (F.col("id") + 10**9).cast("decimal(12,2)"))
    found = evaluate(tree, df)
    assert (found.rmse, found.mae, found.r2) == pytest.approx((0.5**0.5, 0.5, 1 - 2 / 5))


def test_mistakes_are_named(spark):
    df = spark.sql("SELECT 20 AS age, 'pro' AS plan, 'no' AS label, 1 AS number")
    for tree, rows, label, message in [
        (churn_tree(), df.drop("label"), None, "no label column 'label'"),
        (churn_tree(), df.drop("plan"), None, "no feature column 'plan'"),
        (churn_tree(), df, "number", "'number' holds int values"),
        (Tree.from_dict(1, regression=True), df, None, "regression needs numbers"),
        ("model.json", df, None, "not str"),
        (churn_tree(), spark.readStream.format("rate").load(), None, "streaming"),
        (churn_tree(), df.limit(0), None, "no rows"),
    ]:
        with pytest.raises(SparktreeError, match=message):
            evaluate(tree, rows, label)


def test_rule_filters_run_in_spark_sql(spark):
    rows = pa.table(
        {"age": [20, 45, 70, None, float("nan"), 45], "plan": [None, "pro", "x", "pro", "pro", "x"]}
    )
    rules = churn_tree().rules()
    counts = spark.createDataFrame(rows).selectExpr(*(f"count_if({rule.filter})" for rule in rules)).first()
    assert dict(zip((rule.leaf for rule in rules), counts, strict=True)) == {1: 1, 4: 1, 5: 0, 6: 1}


def test_a_report_on_a_pipeline_takes_three_passes_and_is_the_same_as_in_memory(spark):
    shape = SHAPES["two classes"]
    forest, table = Forest.fit(shape.table(0, 400), numTrees=5), shape.table(1, 300)
    reads = spark.sparkContext.accumulator(0)

    def count_reads(batches):
        for batch in batches:
            reads.add(len(batch))
            yield batch

    df = spark.createDataFrame(table).withColumnRenamed("size", "raw").repartition(2)
    rename = SQLTransformer(statement="SELECT *, raw AS size FROM __THIS__")
    pipeline = PipelineModel([rename, ForestClassifierModel.from_forest(forest)])
    found, expected = report(pipeline, df.mapInArrow(count_reads, df.schema)), report(forest, table)

    assert reads.value == 3 * 300
    assert found.to_text() == expected.to_text()
    assert drift(pipeline, df, reference=df).psi == pytest.approx(0, abs=1e-3)
