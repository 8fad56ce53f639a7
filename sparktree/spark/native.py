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
from sparktree.export.tables.scorer import ALWAYS, TableScorer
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


def _walk(model: FittedModel, values: list[Column], wanted: Output) -> Column:
    scorer = TableScorer(model, wanted)
    inputs = [
        _mapped(F.array(values[at]), f"v -> {as_input(model.used_features[at], 'v', asks_missing)}")[0]
        for at, asks_missing in scorer.inputs
    ]
    row = F.array(F.array(*inputs or [F.lit(0.0)]))
    scored = F.coalesce(*(reduce(_mapped, chain, row)[0] for chain in scorer.chains))
    return F.when(F.expr(ALWAYS), scored)


def _scorecard(model: FittedModel, values: list[Column], wanted: Output) -> Column:
    """Returns a scorecard as a Column with a few comparisons for each feature.

    That is far quicker than a walk of all its stumps.
    """
    row = F.struct(*(value.alias(f"f{at}") for at, value in enumerate(values)))
    features = enumerate(model.used_features)
    in_row = [replace(feature, slot=Slot("v", fields=(f"f{at}",))) for at, feature in features]
    body = case_expression(with_features(model, in_row), SPARK, wanted)
    # Spark interprets zip_with. It would try to compile `transform` into one method, which may not fit.
    return F.call_function("zip_with", F.array(row), F.array(F.lit(0)), F.expr(f"(v, _) -> {body}"))[0]


def _mapped(array: Column, function: str) -> Column:
    return F.call_function("transform", array, F.expr(function))
