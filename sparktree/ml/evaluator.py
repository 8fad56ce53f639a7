"""An evaluator for CrossValidator and TrainValidationSplit that takes any label, text included."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasProbabilityCol, HasWeightCol
from pyspark.ml.util import MLReadable
from pyspark.sql import Column, DataFrame

from sparktree.any_table import AnyTable
from sparktree.core.coding import Coder
from sparktree.core.dtypes import family_of, from_json, to_json
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Feature, Label, require_column
from sparktree.core.values import plain, to_numbers
from sparktree.data.pieces import Keyed
from sparktree.metrics.class_totals import ClassTotals
from sparktree.metrics.number_totals import NumberTotals
from sparktree.metrics.scan import OutcomeColumns, label_feature, merged
from sparktree.ml.persistence import SafelyWritable
from sparktree.spark.columns import column, feature_columns, vector_values
from sparktree.spark.exchange import merge_pickles, wrap_rows

_OF_CLASSES = ("auc", "pr_auc", "ks", "accuracy", "precision", "recall", "f1", "log_loss", "brier")
_OF_NUMBERS = ("rmse", "mae", "r2", "deviance", "pinball_loss", "coverage")
_LOSSES = ("log_loss", "brier", "rmse", "mae", "deviance", "pinball_loss")
_METADATA_KEY = "sparktree"


def probability_metadata(model: FittedModel) -> dict[str, Any]:
    """Returns the metadata of a model's probability column, which tells the evaluator its classes."""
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
    """Works out one of `evaluate`'s metrics from the output of a sparktree model's `transform`.

    For classes: auc, pr_auc, ks, accuracy, precision, recall, f1, log_loss or brier.
    For a number: rmse, mae, r2, deviance (at `tweediePower`), pinball_loss (at `quantile`) or coverage.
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
    quantile: Param[float] = Param(
        Params._dummy(), "quantile", "the quantile that pinball_loss judges", TypeConverters.toFloat
    )
    tweediePower: Param[float] = Param(
        Params._dummy(), "tweediePower", "the power of the deviance, 1 for Poisson's", TypeConverters.toFloat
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
        quantile: float | None = None,
        tweediePower: float = 1.0,
    ) -> None:
        super().__init__()
        self._setDefault(tweediePower=1.0)
        self._set(tweediePower=tweediePower, **({} if quantile is None else {"quantile": quantile}))
        self._set(labelCol=labelCol, predictionCol=predictionCol, probabilityCol=probabilityCol)
        self.setWeightCol(weightCol).setFrequencyCol(frequencyCol).setMetricName(metricName)

    def getMetricName(self) -> str:
        """Returns the name of the metric."""
        name = self.getOrDefault(self.metricName)
        if name not in _OF_CLASSES + _OF_NUMBERS:
            raise SparktreeError(f"metricName must be {self.metricName.doc}, not {name!r}.")
        return name

    def setMetricName(self, value: str) -> "TreeEvaluator":
        """Chooses the metric, and refuses a name that is none."""
        self._set(metricName=value).getMetricName()
        return self

    def getFrequencyCol(self) -> str:
        """Returns the name of the column of frequencies, which is empty if there is none."""
        return self.getOrDefault(self.frequencyCol)

    def setFrequencyCol(self, value: str | None) -> "TreeEvaluator":
        """Names the column that says how many rows each row stands for."""
        return self._set(frequencyCol=value or "")

    def setLabelCol(self, value: str) -> "TreeEvaluator":
        """Names the column of the true labels."""
        return self._set(labelCol=value)

    def setPredictionCol(self, value: str) -> "TreeEvaluator":
        """Names the column of the predictions."""
        return self._set(predictionCol=value)

    def setProbabilityCol(self, value: str) -> "TreeEvaluator":
        """Names the column of the probabilities."""
        return self._set(probabilityCol=value)

    def setWeightCol(self, value: str | None) -> "TreeEvaluator":
        """Names the column that says how much each row matters."""
        return self._set(weightCol=value or "")

    def setQuantile(self, value: float) -> "TreeEvaluator":
        """Sets the quantile that pinball_loss judges the predictions as."""
        return self._set(quantile=value)

    def setTweediePower(self, value: float) -> "TreeEvaluator":
        """Sets the power of the deviance, from 1 (Poisson's) up to but not including 2."""
        return self._set(tweediePower=value)

    def isLargerBetter(self) -> bool:
        """Tells a tuner whether to look for the largest value of the metric, or for the smallest."""
        if self.getMetricName() == "coverage":
            raise SparktreeError(
                "Coverage is best at the quantile, not at its largest. Tune by pinball_loss."
            )
        return self.getMetricName() not in _LOSSES

    def _evaluate(self, dataset: DataFrame) -> float:
        name = self.getMetricName()
        outcomes = OutcomeColumns(self.getLabelCol(), self.getFrequencyCol(), self.getWeightCol())
        prediction = require_column(self.getPredictionCol(), dataset.columns, "prediction")
        if name in _OF_NUMBERS:
            totals = _total_numbers(dataset, outcomes, prediction, *self._quantile_and_power(name))
        else:
            totals = _total_classes(dataset, outcomes, prediction, self._probability_column(dataset))
        if totals is None:
            raise SparktreeError("There is nothing to evaluate: the table has no rows.")
        value = getattr(totals.report(self.getLabelCol(), model="", weighted_by=None, drift=None), name)
        if value is None and name not in ("precision", "f1"):  # A model that flags no row scores 0 on these.
            cause = "some labels are negative" if name == "deviance" else "their labels do not vary enough"
            raise SparktreeError(f"{name} is undefined on these rows: {cause}.")
        return value or 0.0

    def _quantile_and_power(self, name: str) -> tuple[float | None, float | None]:
        if name == "pinball_loss" and not self.isSet(self.quantile):
            raise SparktreeError(
                "pinball_loss needs the quantile that the model predicts, as in quantile=0.9."
            )
        # Coverage is worked out beside the pinball loss, and is the same at any quantile.
        quantile = self.getOrDefault(self.quantile) if name == "pinball_loss" else 0.5
        return quantile, self.getOrDefault(self.tweediePower) if name == "deviance" else None

    def _probability_column(self, dataset: DataFrame) -> Any:
        name = self.getProbabilityCol().lower()
        for field in dataset.schema:
            if field.name.lower() == name and _METADATA_KEY in field.metadata:
                return field
        raise SparktreeError(
            f"{self.getMetricName()} needs the column {self.getProbabilityCol()!r} as a sparktree classifier "
            f"adds it. For a regressor, set metricName to one of {', '.join(_OF_NUMBERS)}."
        )


def _total_numbers(
    df: DataFrame, outcomes: OutcomeColumns, prediction: str, quantile: float | None, power: float | None
) -> Any:
    label = Label(str(outcomes.label), "double")
    features = _features(df, outcomes, label) + _features(df, OutcomeColumns(prediction), label)

    def total_rows(batches: Iterable[pa.RecordBatch]) -> Keyed:
        totals = NumberTotals(label, quantile, power)
        for batch in batches:
            known, (predicted,) = outcomes.split(batch.columns, len(batch))
            if plain(predicted).null_count:
                raise SparktreeError(f"Column {prediction!r} lacks a prediction for some rows.")
            totals.add(known, to_numbers(predicted))
        yield 0, totals

    return _total_columns(df, feature_columns(df, features), total_rows)


def _total_classes(df: DataFrame, outcomes: OutcomeColumns, prediction: str, probability: Any) -> Any:
    about = json.loads(probability.metadata[_METADATA_KEY])
    classes = tuple(from_json(each, family_of(about["type"])) for each in about["classes"])
    label = Label(str(outcomes.label), about["type"], classes)
    features = [*_features(df, outcomes, label), label_feature(label, prediction)]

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

    return _total_columns(
        df, [*feature_columns(df, features), vector_values(column(probability.name))], total_rows
    )


def _features(df: DataFrame, outcomes: OutcomeColumns, label: Label) -> list[Feature]:
    table = AnyTable(df)
    return outcomes.features(label, table.names, table.dtype)


def _total_columns(df: DataFrame, columns: list[Column], task: Callable[[Any], Keyed]) -> Any:
    """Runs `task` on batches of the columns, and returns its merged totals, or None if no task ran."""
    rows = df.select(*(each.alias(f"c{at}") for at, each in enumerate(columns)))
    return merge_pickles(wrap_rows(rows, task), lambda _, parts: merged(parts)).get(0)
