"""An export never reads an indexer's numbers without knowing what they stand for now."""

from dataclasses import replace

import pyarrow as pa
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import StringIndexer, VectorAssembler

from sparktree import Booster, SparktreeError, TreeClassifier
from sparktree.core.spec import Slot
from tests.support.engines import on_duckdb
from tests.support.random_trees import indexed_model


@pytest.mark.parametrize("missing", ["blend", "branch"])
def test_sql_reads_the_text_as_the_indexer_would(missing):
    tree, raw, as_indexed = indexed_model(missing)
    (scored,) = on_duckdb(raw, [tree.to_sql("duckdb", indexed={"colour_index": "colour"})])
    assert scored == tree.predict(as_indexed) == [1, 2, 7, 7 if missing == "branch" else 13 / 4, 3, 3]


def test_sql_reads_numbers_by_the_labels_that_it_is_given():
    sql = indexed_model("branch")[0].to_sql("duckdb", indexed={"colour_index": ["pink", "red"]})
    assert on_duckdb(pa.table({"colour_index": [0.0, 1.0, 2.0]}), [sql]) == [[7, 1, 3]]


def test_an_export_that_is_not_told_is_refused():
    tree = indexed_model("branch")[0]
    for export in (tree.to_sql, tree.to_pmml):
        with pytest.raises(SparktreeError, match=r"An indexer numbered .* 'colour_index'.* indexed="):
            export()
    with pytest.raises(SparktreeError, match="indexed names 'colour', but no indexer"):
        tree.to_sql(indexed={"colour": "colour_index"})


def test_a_scorecard_gives_a_null_the_points_of_the_catch_all():
    names = ("red", "blue", "__unknown")
    rows = {"colour_index": ["red"] * 90 + ["blue"] * 30 + ["__unknown"] * 30}
    rows["label"] = [1.0] * 90 + [5.0] * 30 + [9.0] * 30
    booster = Booster.fit(rows, task="regression", maxDepth=1, maxIter=10, stepSize=1.0)
    feature = replace(booster.spec.features[0], slot=Slot("colour_index", names=names))
    booster = replace(booster, spec=replace(booster.spec, features=(feature,)))
    sql = booster.to_sql("duckdb", indexed={"colour_index": "colour"})
    (scored,) = on_duckdb(pa.table({"colour": ["red", "blue", "new", None]}), [sql])
    assert scored == pytest.approx([1, 5, 9, 9], abs=0.3)


@pytest.mark.parametrize(
    ("source", "rows", "expected"),
    [
        ("colour", {"colour": ["red", "blue", "green", "rare", "new", None]}, [1, 2, 7, 7, 3, 3]),
        (["pink", "red"], {"colour_index": [0.0, 1.0, 2.0, None]}, [7, 1, 3, 7]),
    ],
)
def test_each_row_matches_one_rule_under_the_indexer_of_today(source, rows, expected):
    rules = indexed_model("branch")[0].rules("duckdb", indexed={"colour_index": source})
    matches = zip(*on_duckdb(pa.table(rows), [rule.filter for rule in rules]), strict=True)
    answers = [[rule.prediction for rule, holds in zip(rules, row, strict=True) if holds] for row in matches]
    assert answers == [[each] for each in expected]


def test_rules_that_are_not_told_keep_their_words_and_give_no_filter():
    tree = indexed_model("branch")[0]
    rules = tree.rules("duckdb")
    with pytest.raises(SparktreeError, match=r"An indexer numbered .* 'colour_index'.* indexed="):
        _ = rules[0].filter
    assert "if    colour_index = red" in rules.to_text()
    assert rules.to_text().count("SQL   needs rules(indexed=") == rules.to_table()["filter"].null_count == 4
    assert "`colour" not in tree.to_html()
    assert "`colour`" in tree.to_html(indexed={"colour_index": "colour"})


@pytest.mark.parametrize("feature", ["colour_index", "features"])
def test_a_real_indexer_that_was_fitted_afresh_is_followed(spark, feature):
    def colours(counts):
        labels = {"red": "stop", "blue": "go", None: "wait"}
        rows = [
            (each, labels[each]) for each, count in zip(labels, counts, strict=True) for _ in range(count)
        ]
        return spark.createDataFrame(rows, "colour string, label string")

    indexer = StringIndexer(inputCol="colour", outputCol="colour_index", handleInvalid="keep")
    steps = [indexer, VectorAssembler(inputCols=["colour_index"], outputCol="features")]
    estimator = TreeClassifier(featureCols=[feature], algorithm="cart")
    model = Pipeline(stages=[*steps, estimator]).fit(colours([6, 4, 2])).stages[-1]
    later = colours([1, 2, 1])
    afresh = Pipeline(stages=steps).fit(later)
    df, labels = afresh.transform(later), afresh.stages[0].labels
    assert labels == ["blue", "red"]

    with pytest.raises(SparktreeError, match=r"Pass the DataFrame"):
        model.to_column()
    (name,) = model.tree.features
    by_sql = [model.tree.to_sql(indexed={name: source}) for source in ("colour", labels)]
    scored = df.withColumn("native", model.to_column(df=df)).selectExpr("native", *by_sql)
    assert scored.collect() == [(label,) * 3 for label in ("stop", "go", "go", "wait")]
