"""Runs SQL expressions over an Arrow table on a real engine, and checks answers against plain Python."""

from functools import partial

import duckdb
import numpy as np

from sparktree.explain.reasons import leaves
from sparktree.export.query import to_sql
from sparktree.spark.native import to_column
from sparktree.spark.score import score
from tests.support.reading import codes_of


def in_row_order(expressions):
    return f'SELECT {", ".join(expressions)} FROM v ORDER BY "row number"'


def on_duckdb(table, expressions):
    with duckdb.connect() as connection:
        connection.register("v", table.append_column("row number", [range(len(table))]))
        return _lists(connection.sql(in_row_order(expressions)).to_arrow_table())


def on_spark(spark, table, expressions):
    return select_from(spark.createDataFrame(table), expressions)


def select_from(df, expressions):
    df.createOrReplaceTempView("v")
    listed = ", ".join(f"{expression} AS c{at}" for at, expression in enumerate(expressions))
    return _lists(df.sparkSession.sql(f"SELECT {listed} FROM v").toArrow())


def _lists(table):
    return [column.to_pylist() for column in table.columns]


def assert_agrees(tree, table, predictions, probabilities=None, classes=slice(None)):
    if tree.is_regression:
        np.testing.assert_allclose(predictions, tree.predict(table), rtol=1e-12, atol=1e-12)
        return
    assert predictions == tree.predict(table)
    if probabilities is not None:
        np.testing.assert_allclose(probabilities, np.array(tree.predict_proba(table))[:, classes], atol=1e-12)


def assert_leaves_agree(tree, table, found):
    assert found == leaves(tree, codes_of(tree, table)).tolist()


def indexers_of(model):
    """Says that every indexer still numbers its categories as it did in training."""
    return {each.name: each.slot.names for each in model.spec.features if each.slot and each.slot.names}


def assert_sql_agrees(model, table, dialect, run):
    """Checks the prediction, the last class's probability, and a single tree's leaf."""
    write = partial(to_sql, model, dialect, indexed=indexers_of(model))
    expressions = [write(probability_of) for probability_of in [None, *model.classes[-1:]]]
    results = run(table, expressions + ([write(output="leaf")] if model.kind == "tree" else []))
    assert_agrees(model, table, *results[: len(expressions)], classes=-1)
    for found in results[len(expressions) :]:
        assert_leaves_agree(model, table, found)


def assert_column_agrees(model, table, df):
    """`df` holds the rows of `table`."""
    outputs = ["prediction" if model.is_regression else "both", *["leaf"] * (model.kind == "tree")]
    columns = [to_column(model, output, df if indexers_of(model) else None) for output in outputs]
    _assert_scored(model, table, df.select(*columns).toArrow().flatten())


def assert_udf_agrees(model, table, df):
    outputs = ["prediction", *["probabilities"] * bool(model.classes), *["leaf"] * (model.kind == "tree")]
    names = {output: f"its {output}" for output in outputs}
    _assert_scored(model, table, score(df, model, names).select(*names.values()).toArrow())
    if names.pop("leaf", None):  # Asked for no leaf, a new Spark walks a small tree without the UDF.
        assert_agrees(model, table, *_lists(score(df, model, names).select(*names.values()).toArrow()))


def _assert_scored(model, table, scored):
    """`scored` has the predictions, any probabilities, and a single tree's leaves."""
    answers = _lists(scored)
    if model.kind == "tree":
        assert_leaves_agree(model, table, answers.pop())
    assert_agrees(model, table, *answers)
