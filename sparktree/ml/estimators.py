"""The estimators: one call on the table as it is."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

from pyspark.ml import Estimator
from pyspark.ml.param import Param
from pyspark.ml.util import MLReadable
from pyspark.sql import DataFrame

from sparktree.core.errors import SparktreeError
from sparktree.ml.models import (
    BoostClassifierModel,
    BoostRegressorModel,
    ForestClassifierModel,
    ForestRegressorModel,
    TreeClassifierModel,
    TreeRegressorModel,
)
from sparktree.ml.params import (
    BoostClassifierParams,
    BoostParams,
    ClassifierParams,
    ForestClassifierParams,
    ForestParams,
    Keywords,
    StageParams,
    TreeParams,
)
from sparktree.ml.persistence import SafelyWritable
from sparktree.spark.fit import fit_grid

Self = TypeVar("Self", bound="StageEstimator")
Model = TypeVar("Model", bound=Any)
Takes = ParamSpec("Takes")


def _typed_like(_: Callable[Takes, Any]) -> Callable[[Any], Callable[Concatenate[Any, Takes], None]]:
    """Makes editors and type checkers offer another callable's keywords."""
    return lambda method: method


class StageEstimator(Estimator[Model], StageParams, SafelyWritable, MLReadable):
    """What all the estimators share. A subclass names its Params and the class of its model."""

    _model_class: ClassVar[Any]

    def __init_subclass__(cls, **rest: Any) -> None:
        """Lists the Params in `help()` and in a notebook's completions."""
        super().__init_subclass__(**rest)
        keyword = inspect.Parameter.KEYWORD_ONLY
        signature = [inspect.Parameter(each.name, keyword, default=each.default) for each in cls._keywords]
        cls.__signature__ = inspect.Signature(signature)  # type: ignore[attr-defined]
        cls.__doc__ = "\n".join([f"{cls.__doc__}\n", *(f"{each.name}: {each.doc}" for each in cls._keywords)])

    @_typed_like(Keywords)
    def __init__(self, **params: Any) -> None:
        """Takes any of the Params as keywords."""
        super().__init__()
        self.setParams(**params)

    def setParams(self: Self, **params: Any) -> Self:
        """Sets any of the Params by keyword, and returns the estimator."""
        if unknown := [name for name in params if not self.hasParam(name)]:
            known = ", ".join(param.name for param in self.params)
            raise TypeError(f"{type(self).__name__} has no Param {unknown[0]!r}. It has {known}.")
        return self._set(**params)

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[Mapping[Param, Any]]
    ) -> Iterator[tuple[int, Model]]:
        """Trains a model for each map of Params, as CrossValidator asks, and reads the table only once.

        All the models are trained before this returns, so that nothing stays cached afterwards.
        """
        models = self._fit_each(dataset, [self.copy(dict(each)) for each in paramMaps])
        return iter(list(enumerate(models)))

    def _fit(self, dataset: DataFrame) -> Model:
        return self._fit_each(dataset, [self])[0]

    def _fit_each(self, dataset: DataFrame, estimators: Sequence[StageParams]) -> list[Model]:
        if not hasattr(type(dataset), "sparkSession"):
            task = ', task="regression"' if self._regression else ""
            raise SparktreeError(
                f"{type(self).__name__} trains on a Spark DataFrame. For a pandas, polars or Arrow table or "
                f"a list, use {self._kind.title()}.fit(rows, "
                f"labelCol={self.getLabelCol()!r}{task}), which needs no Spark."
            )
        fitted = fit_grid(dataset, [each._settings() for each in estimators])
        return list(map(self._model_class.trained_by, estimators, fitted))


class TreeClassifier(StageEstimator[TreeClassifierModel], ClassifierParams):
    """Grows a classification tree from text, numbers, booleans, dates and Vectors, nulls and all."""

    _model_class = TreeClassifierModel


class TreeRegressor(StageEstimator[TreeRegressorModel], TreeParams):
    """Grows a tree that predicts a number, from the same columns as TreeClassifier."""

    _model_class = TreeRegressorModel


class ForestClassifier(StageEstimator[ForestClassifierModel], ForestClassifierParams):
    """Grows a random forest of classification trees, from the same columns as TreeClassifier."""

    _model_class = ForestClassifierModel


class ForestRegressor(StageEstimator[ForestRegressorModel], ForestParams):
    """Grows a random forest that predicts a number, from the same columns as TreeClassifier."""

    _model_class = ForestRegressorModel


class BoostClassifier(StageEstimator[BoostClassifierModel], BoostClassifierParams):
    """Grows gradient-boosted trees for two classes or many, from the same columns as TreeClassifier."""

    _model_class = BoostClassifierModel


class BoostRegressor(StageEstimator[BoostRegressorModel], BoostParams):
    """Grows gradient-boosted trees that predict a mean, a quantile or a rate."""

    _model_class = BoostRegressorModel
