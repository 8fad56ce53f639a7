"""What Spark can do for a single small tree in place of the scoring UDF.

Moving values between the JVM and Python costs far more than walking one tree. So the tree's answers become
constants of the query, which Spark looks up by each row's leaf. The newest Sparks also find that leaf.
"""

import json
from collections.abc import Collection
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType

from sparktree.core.dtypes import family_of
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT
from sparktree.spark.columns import dtype_of
from sparktree.spark.compat import compiles_lambdas

#: The most numbers in a table of a tree's answers that is made part of the query.
_MOST_LISTED_ANSWERS = 20_000
#: The types of class that JSON carries exactly.
_LISTED_FAMILIES = ("string", "boolean", "integer", "double")
#: The `type` of a dense Vector, as Spark stores it.
_DENSE = 1
#: Spark's loop takes a step for each level of the tree, even after a row has reached its leaf.
_MOST_LEVELS = 40
#: To walk a tree, the query must hold every category, and a large query is slow to plan.
_MOST_CATEGORIES = 10_000
#: Only text is looked up by a hash. Other categories are searched one by one.
_MOST_SEARCHED_CATEGORIES = 100


def answers_by_leaf(model: FittedModel, outputs: Collection[str], as_vectors: bool) -> dict[str, Column]:
    """Returns a constant array, indexed by node, for the prediction and the probabilities if they are wanted.

    The result is empty unless the model is a small tree.
    """
    if model.kind != "tree" or model.answers.size > _MOST_LISTED_ANSWERS:
        return {}
    if not model.is_regression and model.spec.label.family not in _LISTED_FAMILIES:
        return {}
    # A row can end at a split into groups that has no branch for it, but never at a cut.
    can_end = (model.nodes.kind != CUT).tolist()

    def constant(values: list[Any], dtype: Any) -> Column:
        at_ends = [value if wanted else None for value, wanted in zip(values, can_end, strict=True)]
        return F.from_json(F.lit(json.dumps(at_ends)), dtype)

    tables = {}
    if "prediction" in outputs:
        dtype = "double" if model.is_regression else model.spec.label.dtype
        tables["prediction"] = constant(model.predictions(model.answers), f"array<{dtype}>")
    if "probabilities" in outputs:
        probabilities: list[Any] = model.answers.tolist()
        element: DataType = ArrayType(DoubleType())
        if as_vectors:
            from pyspark.ml.linalg import VectorUDT  # Executors import this module, and need no pyspark.ml.

            probabilities, element = [{"type": _DENSE, "values": each} for each in probabilities], VectorUDT()
        tables["probabilities"] = constant(probabilities, ArrayType(element))
    return tables


def suits_the_jvm(df: DataFrame, tree: FittedModel, columns: list[Column]) -> bool:
    """Tells whether Spark would walk this small tree faster than the UDF does, and to the same leaves.

    `columns` holds the values of the tree's used features.
    """
    features = tree.used_features
    if not compiles_lambdas(df.sparkSession) or tree.depth > _MOST_LEVELS:
        return False
    # Spark is slow to blend a row. Values that were missing in training are likely to be missing again.
    if tree.blends and any(each.missing_share for each in features):
        return False
    categorical = [each for each in features if each.categorical]
    if sum(len(each.values) for each in categorical) > _MOST_CATEGORIES:
        return False
    if any(each.family != "string" and len(each.values) > _MOST_SEARCHED_CATEGORIES for each in categorical):
        return False
    # Between two sorts of number, Spark's casts may round otherwise than `predict` does.
    families = [family_of(dtype_of(field.dataType)) for field in df.select(*columns).schema]
    return families == [each.family for each in features]
