"""Builds a model as a native Column, which scores with no Python workers, on classic Spark and on Connect.

The logic is Spark SQL text from `export`, because each function of a Column would cost several calls to the
JVM. Only the features are Columns, and lambda functions hand them to that text.
"""

from dataclasses import replace
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Slot
from sparktree.explain.scorecard import is_scorecard
from sparktree.export.indexed import refuse_indexed, with_features
from sparktree.export.outputs import Output, choose_output
from sparktree.export.sql.dialects import SPARK
from sparktree.export.sql.expression import case_expression
from sparktree.export.tables.inputs import as_input
from sparktree.export.tables.scorer import NEVER_REACHED, TableScorer, through
from sparktree.spark.columns import feature_columns, slot_column

OUTPUTS = ("prediction", "probability", "leaf", "probabilities", "both")


def to_column(model: FittedModel, output: str = "prediction", df: DataFrame | None = None) -> Column:
    """Returns the "prediction", the positive class's "probability", the "leaf", "probabilities" or "both".

    A Column sees no schema, so it reads columns as they were in training. Given the `df` that it is for, it
    finds and checks them as `transform` does, and matches indexed categories by the names in their metadata.
    """
    wanted, features = choose_output(model, output, OUTPUTS), model.used_features
    if df is None:
        refuse_indexed(features, "Pass the DataFrame to be scored, as in to_column(df=rows).")
        values = [slot_column(feature.slot or Slot(feature.name)) for feature in features]
    else:
        values = feature_columns(df, features)
    return (_scorecard if is_scorecard(model) and values else _walk)(model, values, wanted).alias(output)


def walk_in_jvm(
    df: DataFrame, tree: FittedModel, features: list[Column], name: str
) -> tuple[DataFrame, dict[str, Column]]:
    """Walks a single tree with no UDF, in helper columns whose names start with `name`.

    It returns `df` with those columns, and the outputs that can be read from them, by name. `plain_leaf` is
    null for a row that blends, and only such a row gets a prediction and probabilities.
    """
    scorer = TableScorer(tree, Output("number" if tree.is_regression else "both"))
    # The features get names of their own, since SQL reads a column faster than a lambda function passes it.
    values = {f"{name}_{at}": each for at, each in enumerate(features)}
    found = through([scorer.to_plain_leaf()], f"array({_inputs(tree, scorer, f'{name}_')})")
    walked = df.withColumns(values).withColumn(name, F.expr(f"coalesce({found}, {NEVER_REACHED})"))
    paths = {"plain_leaf": "plain_leaf"}
    if tree.blends and tree.is_regression:
        paths["prediction"] = "blended"
    elif tree.blends:
        paths |= {"prediction": "blended.prediction", "probabilities": "blended.probabilities"}
    return walked, {output: F.col(f"{name}.{path}") for output, path in paths.items()}


def _inputs(model: FittedModel, scorer: TableScorer, prefix: str) -> str:
    """Writes a row's array of doubles. SQL reads each used feature as `prefix` and its position."""
    inputs = (as_input(model.used_features[at], f"{prefix}{at}", asks) for at, asks in scorer.inputs)
    return f"array({', '.join(inputs) or '0D'})"


def _walk(model: FittedModel, values: list[Column], wanted: Output) -> Column:
    scorer = TableScorer(model, wanted)
    row = _mapped(_as_row(values or [F.lit(0)]), f"v -> {_inputs(model, scorer, 'v.f')}")
    return F.coalesce(*(reduce(_mapped, chain, row)[0] for chain in scorer.chains), F.expr(NEVER_REACHED))


def _scorecard(model: FittedModel, values: list[Column], wanted: Output) -> Column:
    """Returns a scorecard as a Column with a few comparisons for each feature.

    That is far quicker than a walk of all its stumps.
    """
    features = enumerate(model.used_features)
    in_row = [replace(feature, slot=Slot("v", fields=(f"f{at}",))) for at, feature in features]
    body = case_expression(with_features(model, in_row), SPARK, wanted)
    # Spark interprets zip_with. It would try to compile `transform` into one method, which may not fit.
    return F.call_function("zip_with", _as_row(values), F.array(F.lit(0)), F.expr(f"(v, _) -> {body}"))[0]


def _as_row(values: list[Column]) -> Column:
    """Returns an array of one struct, whose fields f0, f1 and so on a lambda function can read."""
    return F.array(F.struct(*(value.alias(f"f{at}") for at, value in enumerate(values))))


def _mapped(array: Column, function: str) -> Column:
    return F.call_function("transform", array, F.expr(function))
