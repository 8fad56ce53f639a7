"""MLlib's tree with the stages that it needs to start from a raw table."""

from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import IndexToString, StringIndexer, VectorAssembler
from pyspark.sql import DataFrame


def fit_mllib(df: DataFrame, label: str, depth: int, bins: int = 32) -> PipelineModel:
    """The model adds `prediction`, which is the label as text, and `probability`. No number may be null."""
    text = [name for name, dtype in df.dtypes if dtype == "string" and name != label]
    numbers = [name for name in df.columns if name not in (*text, label)]
    indexed = [f"{name}_index" for name in text]
    labels = StringIndexer(inputCol=label, outputCol="label_index").fit(df)
    stages: list[Any] = (
        [StringIndexer(inputCols=text, outputCols=indexed, handleInvalid="keep")] if text else []
    )
    stages += [
        VectorAssembler(inputCols=numbers + indexed, outputCol="features"),
        DecisionTreeClassifier(
            labelCol="label_index",
            predictionCol="predicted",
            impurity="entropy",
            maxDepth=depth,
            maxBins=bins,
        ),
        IndexToString(inputCol="predicted", outputCol="prediction", labels=labels.labels),
    ]
    return Pipeline(stages=stages).fit(labels.transform(df))
