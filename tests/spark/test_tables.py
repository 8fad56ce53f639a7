"""Training on DataFrames as they are."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.feature import Bucketizer, HashingTF, StringIndexer, VectorAssembler
from pyspark.sql import functions as F

from sparktree import SparktreeError, SparktreeWarning, TreeClassifier, TreeRegressor, evaluate, rank_features
from sparktree.spark.rows import SparkRows
from tests.support.training import FISH


@pytest.fixture(scope="module")
def rows(spark):
    return spark.range(40, numPartitions=1).selectExpr("id AS x", "int(id >= 20) AS label")


def test_fish(spark):
    df = spark.createDataFrame(list(zip(*FISH.values(), strict=True)), list(FISH))
    tree = TreeClassifier(algorithm="id3").fit(df).tree
    assert tree.to_dict() == {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
    ranking = rank_features(df, "label")
    assert ranking.entropy == pytest.approx(0.9709505944546686)
    assert [each.gain for each in ranking] == pytest.approx([0.419973, 0.170951], abs=1e-6)


@pytest.mark.parametrize(
    ("expression", "threshold"),
    [
        ("date_add(date'2024-01-01', int(x))", dt.date(2024, 1, 20)),
        ("timestamp_seconds(x)", dt.datetime(1970, 1, 1, 0, 0, 19, tzinfo=dt.timezone.utc)),
        ("CAST(x / 100 AS DECIMAL(38, 18))", Decimal("0.19")),
        ("float(x / 10)", pytest.approx(1.9)),
    ],
)
def test_cuts_keep_their_columns_type(rows, expression, threshold):
    df = rows.selectExpr(f"{expression} AS v", "NULL AS nothing", "label")
    model = TreeClassifier().fit(df)
    assert model.tree.split_at(0).threshold == threshold
    assert model.transform(df).where("prediction = label").count() == 40


def test_any_column_name_works(rows):
    names = ["a.b", "年齢", "a`b", "count", "node", "weight", "*", "f0", "held_out"]
    df = rows.selectExpr(*(f"x % 10 = {at}" for at in range(9)), "x % 10").toDF(*names, "the.label")
    model = TreeClassifier(labelCol="THE.label", algorithm="cart").fit(df)
    assert [feature.name for feature in model.tree.used_features] == names
    assert model.transform(df).where("prediction = `the.label`").count() == 40


def test_what_is_left_out_is_named(rows):
    df = rows.selectExpr("x", "sequence(0, x) AS list", "string(x) AS id", "if(x < 3, NULL, label) AS label")
    with pytest.warns(SparktreeWarning) as caught:
        assert TreeClassifier().fit(df).tree.features == ["x"]
    said = " ".join(str(each.message) for each in caught)
    assert all(part in said for part in ("'list'", "'id'", "3 of 40 rows"))


@pytest.mark.parametrize(
    ("columns", "params", "cause"),
    [
        (["x"], {}, "no label column 'label'"),
        (["label"], {}, "No usable feature"),
        (["x", "int(NULL) AS label"], {}, "null in every row"),
        (["x", "x", "label"], {}, "More than one feature is named 'x'"),
        (["x", "sequence(0, x) AS a", "label"], {"featureCols": ["x", "a"]}, "Unusable features 'a'"),
        (["x", "label"], {"featureCols": ["x", "label"]}, "both a feature and"),
        (["x", "x - 1 AS w", "label"], {"weightCol": "w"}, "'w'.*negative.*-1"),
        (["x", "x / 3 AS label"], {}, "regression"),
        (
            ["x", "false AS v", "label"],
            {"validationIndicatorCol": "v", "pruning": "pre"},
            "needs validation rows",
        ),
        (["string(unhex('ff')) AS s", "label"], {}, "'s'.*not UTF-8"),
    ],
)
def test_a_mistake_is_named(rows, columns, params, cause):
    with pytest.raises(SparktreeError, match=cause):
        TreeClassifier(**params).fit(rows.selectExpr(*columns))


def test_no_rows_and_an_infinite_label_are_named(rows):
    with pytest.raises(SparktreeError, match="no rows"):
        TreeClassifier().fit(rows.limit(0))
    with pytest.raises(SparktreeError, match="holds inf"):
        TreeRegressor().fit(rows.selectExpr("x", "double('inf') AS label"))


def test_marked_validation_rows_prune_and_are_not_trained_on(rows):
    training = rows.selectExpr("x", "label", "false AS held")
    df = training.union(rows.selectExpr("x", "1 - label", "true"))
    estimator = TreeClassifier(algorithm="cart", validationIndicatorCol="held")
    assert estimator.fit(df).tree.to_dict() == {"x": {"<= 19.5": 0, "> 19.5": 1}}
    assert estimator.setPruning("reduced_error").fit(df).tree.num_leaves == 1


def test_a_vectors_slots_are_named_features(rows):
    df = rows.selectExpr("x % 3 AS age", "if(x % 2 = 0, 'even', 'odd') AS word", "int(x % 2) AS label")
    df = StringIndexer(inputCol="word", outputCol="parity").fit(df).transform(df)
    df = (
        VectorAssembler(inputCols=["age", "parity"], outputCol="features")
        .transform(df)
        .select("features", "label")
    )
    model = TreeClassifier(algorithm="id3").fit(df)
    assert model.tree.features == ["age", "parity"]
    assert model.tree.to_dict() == {"parity": {"even": 0, "odd": 1}}
    assert evaluate(model, df).accuracy == 1
    assert model.transform(df).where("prediction = label").count() == 40
    assert model.tree.predict(df.collect()) == [0, 1] * 20


def test_a_failed_fit_leaves_only_the_callers_cache(spark, rows, monkeypatch):
    def cached():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    own = rows.where("x >= 0").cache()
    own.count()
    before, estimator = cached(), TreeClassifier(finishSubtrees=False)
    estimator.fit(own)
    monkeypatch.setattr(SparkRows, "count", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        estimator.fit(own)
    assert cached() == before
    assert own.storageLevel.useMemory
    own.unpersist()


def test_a_wide_table_keeps_its_columns_apart(spark):
    x = np.random.default_rng(0).normal(size=(250, 100))
    columns = {f"x{at}": each if at % 2 else np.where(each > 0, "up", None) for at, each in enumerate(x)}
    tree = TreeClassifier().fit(spark.createDataFrame(pa.table(columns | {"label": x[124] > 0}))).tree
    assert tree.to_dict() == {"x124": {"is missing": False, "is not missing": True}}


def test_fields_and_elements_are_features(rows):
    df = rows.selectExpr(
        "named_struct('age', x % 2, 'marks', array(0, x DIV 20)) AS `the.customer`",
        "x % 2 + 2 * label AS label",
    )
    model = TreeClassifier(algorithm="cart").fit(df)
    assert model.tree.features == ["the.customer.age", "the.customer.marks[0]", "the.customer.marks[1]"]
    assert model.transform(df).where("prediction = label").count() == 40
    assert TreeClassifier(featureCols=["the.customer.AGE"]).fit(df).tree.features == ["the.customer.age"]


def nominal(name, values, **more):
    return F.col(name).alias(name, metadata={"ml_attr": {"type": "nominal", "vals": values, **more}})


def test_a_column_indexed_afresh_is_matched_by_its_names(rows):
    trained = rows.selectExpr("double(label) AS colour", "label").select(
        nominal("colour", ["red", "blue"]), "label"
    )
    afresh = rows.selectExpr("double(1 - label) AS colour", "label").select(
        nominal("colour", ["blue", "red"]), "label"
    )
    model = TreeClassifier(algorithm="id3").fit(trained)
    assert model.tree.to_dict() == {"colour": {"blue": 1, "red": 0}}
    assert model.transform(afresh).where("prediction = label").count() == 40


def test_buckets_are_cut_and_the_labels_source_is_left_out(rows):
    df = rows.selectExpr("double(x) AS x", "if(x < 20, 'no', 'yes') AS y")
    df = Bucketizer(splits=[0, 10, 20, 30, 40, 50], inputCol="x", outputCol="bucket").transform(df).drop("x")
    df = StringIndexer(inputCol="y", outputCol="label").fit(df).transform(df)
    with pytest.warns(SparktreeWarning, match="'y'.*label 'label' is made from it"):
        assert TreeClassifier(algorithm="cart").fit(df).tree.to_dict() == {
            "bucket": {"<= 1.5": 0, "> 1.5": 1}
        }


def test_thousands_of_sparse_slots_train(spark):
    words = spark.range(200).selectExpr(
        "array(string(id % 50), if(id % 2 = 0, 'spam', 'ham')) AS words", "id % 2 AS label"
    )
    df = HashingTF(inputCol="words", outputCol="terms", numFeatures=4096).transform(words).drop("words")
    model = TreeClassifier().fit(df)
    assert (len(model.tree.features), model.tree.num_leaves) == (4096, 2)
    assert model.transform(df).where("prediction = label").count() == 200


def test_a_date_that_python_cannot_hold_is_named(rows):
    with pytest.raises(SparktreeError, match=r"'day'.*9999"):
        TreeClassifier().fit(rows.selectExpr("date_add(date'9999-12-20', int(x)) AS day", "label"))


def test_a_table_that_is_not_sparks_is_pointed_to_plain_python():
    with pytest.raises(SparktreeError, match=r"Tree\.fit\(rows, labelCol='y', task="):
        TreeRegressor(labelCol="y").fit([{"x": 1, "y": 2}])
