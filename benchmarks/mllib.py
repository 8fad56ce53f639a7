"""MLlib's tree and forest, with the stages that they need to start from a raw table."""

from typing import Any

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier, RandomForestClassifier
from pyspark.ml.feature import IndexToString, StringIndexer, VectorAssembler
from pyspark.ml.regression import DecisionTreeRegressor
from pyspark.sql import DataFrame


def fit_mllib(df: DataFrame, label: str, depth: int, bins: int = 32, trees: int = 1) -> PipelineModel:
    """Trains on a raw table with no null number. For classes, `prediction` is the label as text."""
    if dict(df.dtypes)[label] == "double":
        learner: Any = DecisionTreeRegressor(labelCol=label, maxDepth=depth, maxBins=bins)
        return Pipeline(stages=[*assembly(df, label), learner]).fit(df)
    labels = StringIndexer(inputCol=label, outputCol="label_index").fit(df)
    *stages, learner = mllib_pipeline(df, label, depth, bins, trees).getStages()
    learner.setParams(labelCol="label_index", predictionCol="predicted")
    names = IndexToString(inputCol="predicted", outputCol="prediction", labels=labels.labelsArray[0])
    return Pipeline(stages=[*stages, learner, names]).fit(labels.transform(df))


def mllib_pipeline(df: DataFrame, label: str, depth: int, bins: int = 32, trees: int = 1) -> Pipeline:
    """Returns the pipeline of an entropy tree or forest, for a label that holds class numbers."""
    learner: Any = DecisionTreeClassifier() if trees == 1 else RandomForestClassifier(numTrees=trees, seed=0)
    learner.setParams(labelCol=label, impurity="entropy", maxDepth=depth, maxBins=bins)
    return Pipeline(stages=[*assembly(df, label), learner])


def assembly(df: DataFrame, label: str) -> list[Any]:
    """Returns the stages that index the text columns, and assemble all the features in a Vector."""
    text = [name for name, dtype in df.dtypes if dtype == "string" and name != label]
    numbers = [name for name in df.columns if name not in (*text, label)]
    indexed = [f"{name}_index" for name in text]
    indexers = [StringIndexer(inputCols=text, outputCols=indexed, handleInvalid="keep")] if text else []
    return [*indexers, VectorAssembler(inputCols=numbers + indexed, outputCol="features")]
