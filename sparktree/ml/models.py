"""The fitted stages."""

import copy
from collections.abc import Mapping
from typing import Any, TypeVar

from pyspark.ml import Model
from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader
from pyspark.sql import Column, DataFrame

from sparktree.booster import Booster
from sparktree.core.dtypes import NUMBERS
from sparktree.core.errors import SparktreeError, TreeOnlyError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Label
from sparktree.forest import Forest
from sparktree.loading import from_json, predictor_of
from sparktree.ml.evaluator import probability_metadata
from sparktree.ml.params import StageParams
from sparktree.ml.persistence import ModelReader, SafelyWritable
from sparktree.settings import SETTINGS
from sparktree.spark.native import to_column
from sparktree.spark.score import add_scores
from sparktree.tree import Tree

Self = TypeVar("Self", bound="StageModel")

#: The settings that act after training, and so can be changed on a model.
_DECISIONS = ("positiveClass", "threshold", "costMatrix")
#: What each Param names, in the order in which the columns are added.
_OUTPUTS = {
    "predictionCol": "prediction",
    "probabilityCol": "probabilities",
    "rawPredictionCol": "probabilities",
    "leafCol": "leaf",
    "reasonCol": "reason",
    "contributionsCol": "contributions",
}


class StageModel(Model, StageParams, MLReadable, SafelyWritable):
    """A fitted model as a pyspark.ml stage. Its Params choose the output columns, and how it decides."""

    def __init__(self, fitted: FittedModel) -> None:
        super().__init__()
        #: The Tree, the Forest or the Booster. It needs no Spark and no Java.
        self.predictor: Any = predictor_of(fitted)
        self._check_kind(self.predictor)
        self._record({"labelCol": self.predictor.spec.label.name, **self._decisions()})

    @classmethod
    def trained_by(cls: type[Self], estimator: Params, fitted: FittedModel) -> Self:
        """Wraps a new model. As in MLlib it takes its estimator's uid, so either's Params can be used."""
        model = cls(fitted)._resetUid(estimator.uid)
        model._record(
            {each.name: estimator.getOrDefault(each) for each in estimator.params if estimator.isSet(each)}
        )
        return model

    @classmethod
    def restored(cls: type[Self], metadata: Mapping[str, Any], path: str) -> Self:
        """Rebuilds the stage from what `save` wrote. The model's own text says how it decides."""
        model = cls(from_json(metadata["tree"], path))._resetUid(metadata["uid"])
        model._record({name: value for name, value in metadata["paramMap"].items() if name not in _DECISIONS})
        return model

    @classmethod
    def read(cls) -> MLReader:
        """Returns the reader that `load` uses."""
        return ModelReader(cls)

    def _check_kind(self, fitted: FittedModel) -> None:
        if (fitted.kind, fitted.is_regression) != (self._kind, self._regression):
            kind = "Boost" if fitted.kind == "booster" else fitted.kind.title()
            task = "Regressor" if fitted.is_regression else "Classifier"
            raise SparktreeError(
                f"This {fitted.kind} needs a {kind}{task}Model, not a {type(self).__name__}."
            )

    def _decisions(self) -> dict[str, Any]:
        """Returns the Params that say how the predictor decides."""
        fitted = self.predictor
        values = {
            "positiveClass": fitted.positive_class,
            "threshold": fitted.threshold,
            "costMatrix": fitted.costs,
        }
        return {name: value for name, value in values.items() if value is not None}

    def _record(self, params: Mapping[str, Any]) -> None:
        """Sets Params that are already true of the predictor."""
        Params._set(self, **params)

    def _set(self: Self, **params: Any) -> Self:
        """Makes a change of Params take effect, or refuses it. Every change comes through here."""
        for name, value in params.items():
            is_fixed = name in SETTINGS and name not in _DECISIONS
            if is_fixed and self.getParam(name).typeConverter(value) != self.getOrDefault(name):
                raise SparktreeError(
                    f"{name} acts in training, so it cannot change on a fitted model. "
                    "Set it on the estimator, and fit again."
                )
        if params.get("threshold") is not None and params.get("costMatrix") is not None:
            raise SparktreeError("threshold and costMatrix both decide the prediction. Set only one.")
        self.predictor = _deciding_by(self.predictor, params)
        for name, rival in (("threshold", "costMatrix"), ("costMatrix", "threshold")):
            if params.get(name) is not None:
                self._paramMap.pop(self.getParam(rival), None)
        self._record(params)
        return self

    def set(self, param: Param, value: Any) -> None:
        """Sets a Param. One that acts in training is refused."""
        self._shouldOwn(param)
        self._set(**{param.name: value})

    def clear(self, param: Param) -> None:
        """Puts a Param back to its default."""
        self.set(param, self._defaultParamMap[param])
        del self._paramMap[param]

    def copy(self: Self, extra: Mapping[Param, Any] | None = None) -> Self:
        """Returns a copy with `extra` set. Other stages' Params, which a pipeline passes too, are skipped."""
        model = copy.copy(self)
        model._paramMap, model._defaultParamMap = dict(self._paramMap), dict(self._defaultParamMap)
        return model._set(
            **{each.name: value for each, value in (extra or {}).items() if each.parent == self.uid}
        )

    def _extra_metadata(self) -> dict[str, Any]:
        return {"tree": self.predictor.to_json()}

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = (
            (output, self.getOrDefault(param)) for param, output in _OUTPUTS.items() if self.hasParam(param)
        )
        as_double = _fits_doubles(self.predictor.spec.label)

        def finish(output: str, column: Column, name: str) -> Column:
            if output == "probabilities":
                return column.alias(name, metadata=probability_metadata(self.predictor))
            return (column.cast("double") if output == "prediction" and as_double else column).alias(name)

        explained = self.getOrDefault("contributionsClass") if self.hasParam("contributionsClass") else None
        named = [(output, name) for output, name in names if name]
        return add_scores(dataset, self.predictor, named, finish, explained, as_vectors=True)

    def to_column(self, output: str = "prediction", df: DataFrame | None = None) -> Column:
        """Returns the model as a native expression, which needs no Python workers.

        `output` is "prediction", "probability" (of the positive class), a single tree's "leaf",
        "probabilities", or "both": a struct of the first and the last. With `df`, columns are checked and
        matched as in `transform`. A model with features from an indexer needs it.
        """
        return to_column(self.predictor, output, df)

    def __repr__(self) -> str:
        fitted = self.predictor
        trees = f"trees={fitted.num_trees}, " if self._kind != "tree" else ""
        return (
            f"{type(self).__name__}: uid={self.uid}, {trees}depth={fitted.depth}, leaves={fitted.num_leaves}"
        )


def _deciding_by(predictor: Any, params: Mapping[str, Any]) -> Any:
    """Returns the predictor with the positive class, threshold or costs that `params` set.

    A threshold of None removes only a threshold, and costs of None remove only costs.
    """
    if "threshold" in params and predictor.threshold is not None:
        predictor = predictor.with_threshold(None)
    if "costMatrix" in params and predictor.costs is not None:
        predictor = predictor.with_costs(None)
    if "positiveClass" in params:
        predictor = predictor.with_positive_class(params["positiveClass"])
    if params.get("threshold") is not None:
        predictor = predictor.with_threshold(params["threshold"])
    if params.get("costMatrix") is not None:
        predictor = predictor.with_costs(params["costMatrix"])
    return predictor


def _fits_doubles(label: Label) -> bool:
    """Tells whether the classes can be given as doubles, which are all that Spark's evaluators take.

    They cannot if they are no numbers, or if as doubles they would change or merge.
    """
    if label.family == "integer":
        return all(float(each) == each for each in label.classes)
    return label.family in NUMBERS and len(set(map(float, label.classes))) == len(label.classes)


class TreeModel(StageModel):
    """What the stages of a classification tree and a regression tree share."""

    @classmethod
    def from_tree(cls: type[Self], tree: Tree) -> Self:
        """Wraps a tree that was trained or loaded without Spark, so that it can transform a DataFrame."""
        return cls(tree)

    @property
    def tree(self) -> Tree:
        """The model in plain Python, which needs no Spark and no Java."""
        return self.predictor

    def _repr_svg_(self) -> str:
        return self.tree.to_svg()


class EnsembleModel(StageModel):
    """What the stages of a forest and of a booster share."""

    @property
    def tree(self) -> Tree:
        """Raises an error that says where an ensemble's model is."""
        raise TreeOnlyError("`tree`")

    def _repr_html_(self) -> str:
        return self.predictor._repr_html_()


class ForestModel(EnsembleModel):
    """What the stages of a classification forest and a regression forest share."""

    @classmethod
    def from_forest(cls: type[Self], forest: Forest) -> Self:
        """Wraps a forest that was trained or loaded without Spark, so that it can transform a DataFrame."""
        return cls(forest)

    @property
    def forest(self) -> Forest:
        """The model in plain Python, which needs no Spark and no Java."""
        return self.predictor


class BoostModel(EnsembleModel):
    """What the stages of a booster of classes and a booster of numbers share."""

    @classmethod
    def from_booster(cls: type[Self], booster: Booster) -> Self:
        """Wraps a booster that was trained or loaded without Spark, so that it can transform a DataFrame."""
        return cls(booster)

    @property
    def booster(self) -> Booster:
        """The model in plain Python, which needs no Spark and no Java."""
        return self.predictor


class TreeClassifierModel(TreeModel, regression=False, kind="tree"):
    """Adds `prediction`, `probability` and `rawPrediction`, lazily, and keeps every row."""


class TreeRegressorModel(TreeModel, regression=True, kind="tree"):
    """Adds `prediction`, lazily, and keeps every row."""


class ForestClassifierModel(ForestModel, regression=False, kind="forest"):
    """Adds `prediction`, `probability` and `rawPrediction`, lazily, and keeps every row."""


class ForestRegressorModel(ForestModel, regression=True, kind="forest"):
    """Adds `prediction`, lazily, and keeps every row."""


class BoostClassifierModel(BoostModel, regression=False, kind="booster"):
    """Adds `prediction`, `probability` and `rawPrediction`, lazily, and keeps every row."""


class BoostRegressorModel(BoostModel, regression=True, kind="booster"):
    """Adds `prediction`, lazily, and keeps every row."""
