"""xgboost.spark and scikit-learn, with the steps that they need to start from a raw table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import DataFrame

from benchmarks.mllib import assembly


def fit_xgboost(df: DataFrame, depth: int) -> PipelineModel:
    """Trains one round on one class against the rest, so that it too grows one tree."""
    from xgboost.spark import SparkXGBClassifier

    workers = df.sparkSession.sparkContext.defaultParallelism
    learner = SparkXGBClassifier(n_estimators=1, max_depth=depth, num_workers=workers)
    rows = df.withColumn("label", (df["label"] == "a").cast("int"))
    return Pipeline(stages=[*assembly(df, "label"), learner]).fit(rows)


def as_matrix(table: pa.Table) -> np.ndarray:
    """Returns the features for scikit-learn, with each `value_7` as the number 7."""
    columns = (
        pc.utf8_slice_codeunits(each, len("value_")).cast(pa.float64()) if each.type == pa.string() else each
        for each in table.drop_columns("label").columns
    )
    return np.column_stack([each.to_numpy() for each in columns])
