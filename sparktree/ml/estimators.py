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
from sparktree.ml.params import Keywords, StageParams
from sparktree.ml.persistence import SafelyWritable
from sparktree.spark.fit import fit_grid

Self = TypeVar("Self", bound="StageEstimator")
Model = TypeVar("Model", bound=Any)
Takes = ParamSpec("Takes")


def _typed_like(_: Callable[Takes, Any]) -> Callable[[Any], Callable[Concatenate[Any, Takes], None]]:
    """Makes editors and type checkers offer another callable's keywords."""
    return lambda method: method


class StageEstimator(Estimator[Model], StageParams, SafelyWritable, MLReadable):
    """What all the estimators share. A subclass names the class of its model, and takes the same Params."""

    _model_class: ClassVar[Any]

    def __init_subclass__(cls, model: Any = None, **rest: Any) -> None:
        """Lists the Params in `help()` and in a notebook's completions."""
        if model:
            cls._model_class = model
            rest |= {"regression": model._regression, "kind": model._kind}
        super().__init_subclass__(**rest)
        signature = [each.as_keyword() for each in cls._keywords]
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


class TreeClassifier(StageEstimator[TreeClassifierModel], model=TreeClassifierModel):
    """Grows a classification tree from text, numbers, booleans, dates and Vectors, nulls and all."""


class TreeRegressor(StageEstimator[TreeRegressorModel], model=TreeRegressorModel):
    """Grows a tree that predicts a number, from the same columns as TreeClassifier."""


class ForestClassifier(StageEstimator[ForestClassifierModel], model=ForestClassifierModel):
    """Grows a random forest of classification trees, from the same columns as TreeClassifier."""


class ForestRegressor(StageEstimator[ForestRegressorModel], model=ForestRegressorModel):
    """Grows a random forest that predicts a number, from the same columns as TreeClassifier."""


class BoostClassifier(StageEstimator[BoostClassifierModel], model=BoostClassifierModel):
    """Grows gradient-boosted trees for two classes or many, from the same columns as TreeClassifier."""


class BoostRegressor(StageEstimator[BoostRegressorModel], model=BoostRegressorModel):
    """Grows gradient-boosted trees that predict a mean, a quantile or a rate."""
