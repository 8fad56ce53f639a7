"""An evaluator for CrossValidator and TrainValidationSplit that takes any label, text included."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasProbabilityCol, HasWeightCol
from pyspark.ml.util import MLReadable
from pyspark.sql import DataFrame

from sparktree.core.coding import Coder
from sparktree.core.dtypes import family_of, from_json, to_json
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Label, require_column
from sparktree.core.values import plain, to_numbers
from sparktree.data.pieces import Keyed
from sparktree.metrics.class_totals import ClassTotals
from sparktree.metrics.number_totals import NumberTotals
from sparktree.metrics.scan import OutcomeColumns, label_feature
from sparktree.ml.persistence import SafelyWritable
from sparktree.spark.columns import column, feature_columns, vector_values
from sparktree.spark.evaluate import outcome_features, total_columns

_OF_CLASSES = ("auc", "pr_auc", "ks", "accuracy", "precision", "recall", "f1", "log_loss", "brier")
_OF_NUMBERS = ("rmse", "mae", "r2")
_LOSSES = ("log_loss", "brier", "rmse", "mae")
_METADATA_KEY = "sparktree"


def probability_metadata(model: FittedModel) -> dict[str, Any]:
    """Goes on a model's probability column, to tell the evaluator which class each slot is of."""
    label = model.spec.label
    about = {
        "type": label.dtype,
        "classes": list(map(to_json, label.classes)),
        "positive": model.positive_index,
    }
    return {_METADATA_KEY: json.dumps(about), "ml_attr": {"num_attrs": len(label.classes)}}


class TreeEvaluator(
    Evaluator,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasWeightCol,
    SafelyWritable,
    MLReadable,
):
    """One of `evaluate`'s metrics, from the output of a sparktree model's `transform`.

    For classes: auc, pr_auc, ks, accuracy, precision, recall, f1, log_loss or brier.
    For a number: rmse, mae or r2.
    """

    metricName: Param[str] = Param(
        Params._dummy(),
        "metricName",
        f"one of {', '.join(_OF_CLASSES + _OF_NUMBERS)}",
        TypeConverters.toString,
    )
    frequencyCol: Param[str] = Param(
        Params._dummy(), "frequencyCol", "how many rows each row stands for", TypeConverters.toString
    )

    def __init__(
        self,
        *,
        labelCol: str = "label",
        metricName: str = "auc",
        predictionCol: str = "prediction",
        probabilityCol: str = "probability",
        weightCol: str | None = None,
        frequencyCol: str | None = None,
    ) -> None:
        super().__init__()
        self._set(labelCol=labelCol, predictionCol=predictionCol, probabilityCol=probabilityCol)
        self.setWeightCol(weightCol).setFrequencyCol(frequencyCol).setMetricName(metricName)

    def getMetricName(self) -> str:
        name = self.getOrDefault(self.metricName)
        if name not in _OF_CLASSES + _OF_NUMBERS:
            raise SparktreeError(f"metricName must be {self.metricName.doc}, not {name!r}.")
        return name

    def setMetricName(self, value: str) -> "TreeEvaluator":
        self._set(metricName=value).getMetricName()
        return self

    def getFrequencyCol(self) -> str:
        return self.getOrDefault(self.frequencyCol)

    def setFrequencyCol(self, value: str | None) -> "TreeEvaluator":
        return self._set(frequencyCol=value or "")

    def setLabelCol(self, value: str) -> "TreeEvaluator":
        return self._set(labelCol=value)

    def setPredictionCol(self, value: str) -> "TreeEvaluator":
        return self._set(predictionCol=value)

    def setProbabilityCol(self, value: str) -> "TreeEvaluator":
        return self._set(probabilityCol=value)

    def setWeightCol(self, value: str | None) -> "TreeEvaluator":
        return self._set(weightCol=value or "")

    def isLargerBetter(self) -> bool:
        return self.getMetricName() not in _LOSSES

    def _evaluate(self, dataset: DataFrame) -> float:
        name = self.getMetricName()
        outcomes = OutcomeColumns(self.getLabelCol(), self.getFrequencyCol(), self.getWeightCol())
        prediction = require_column(self.getPredictionCol(), dataset.columns, "prediction")
        if name in _OF_NUMBERS:
            totals = _total_numbers(dataset, outcomes, prediction)
        else:
            totals = _total_classes(dataset, outcomes, prediction, self._probability_column(dataset))
        if totals is None:
            raise SparktreeError("There is nothing to evaluate: the table has no rows.")
        value = getattr(totals.report(self.getLabelCol(), drift=None), name)
        if value is None and name not in ("precision", "f1"):  # A model that flags no row scores 0 on these.
            raise SparktreeError(f"{name} is undefined on these rows: their labels do not vary enough.")
        return value or 0.0

    def _probability_column(self, dataset: DataFrame) -> Any:
        name = self.getProbabilityCol().lower()
        for field in dataset.schema:
            if field.name.lower() == name and _METADATA_KEY in field.metadata:
                return field
        raise SparktreeError(
            f"{self.getMetricName()} needs the column {self.getProbabilityCol()!r} as a sparktree classifier "
            f"adds it. For a regressor, set metricName to one of {', '.join(_OF_NUMBERS)}."
        )


def _total_numbers(df: DataFrame, outcomes: OutcomeColumns, prediction: str) -> Any:
    label = Label(str(outcomes.label), "double")
    features = outcome_features(df, outcomes, label) + outcome_features(df, OutcomeColumns(prediction), label)

    def total_rows(batches: Iterable[pa.RecordBatch]) -> Keyed:
        totals = NumberTotals(label)
        for batch in batches:
            known, (predicted,) = outcomes.split(batch.columns, len(batch))
            if plain(predicted).null_count:
                raise SparktreeError(f"Column {prediction!r} lacks a prediction for some rows.")
            totals.add(known, to_numbers(predicted))
        yield 0, totals

    return total_columns(df, feature_columns(df, features), total_rows)


def _total_classes(df: DataFrame, outcomes: OutcomeColumns, prediction: str, probability: Any) -> Any:
    about = json.loads(probability.metadata[_METADATA_KEY])
    classes = tuple(from_json(each, family_of(about["type"])) for each in about["classes"])
    label = Label(str(outcomes.label), about["type"], classes)
    features = [*outcome_features(df, outcomes, label), label_feature(label, prediction)]

    def total_rows(batches: Iterable[pa.RecordBatch]) -> Keyed:
        totals, code = ClassTotals(label, about["positive"]), Coder(features[-1])
        for batch in batches:
            known, (predicted, vectors) = outcomes.split(batch.columns, len(batch))
            codes = code(predicted)
            if vectors.null_count or ((codes == MISSING) | (codes == UNSEEN)).any():
                raise SparktreeError(
                    f"Some rows lack probabilities, or a class of the model in {prediction!r}."
                )
            totals.add(known, vectors.flatten().to_numpy().reshape(-1, len(classes)), codes - 1)
        yield 0, totals

    return total_columns(
        df, [*feature_columns(df, features), vector_values(column(probability.name))], total_rows
    )
