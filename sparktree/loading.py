"""Opens a model file, and finds the model inside the wrappers of pyspark.ml and scikit-learn."""

import os
from typing import Any

from sparktree.booster import Booster
from sparktree.core import model_file
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.tables import is_spark_frame
from sparktree.forest import Forest
from sparktree.predictor import read_model_file
from sparktree.tree import Tree

_PREDICTORS: dict[str, Any] = {each.kind: each for each in (Tree, Forest, Booster)}


def load(path: str | os.PathLike[str]) -> Tree | Forest | Booster:
    """Reads a local model file, and returns the model that it holds, of whichever kind."""
    return from_json(read_model_file(path), str(path))


def from_json(text: str | bytes, source: str = "The model") -> Tree | Forest | Booster:
    """Returns the model that the text of a model file describes. `source` names the file in errors."""
    return predictor_of(model_file.loads(text, source))


def predictor_of(model: Any) -> Tree | Forest | Booster:
    """Returns the plain Python model inside `model`, for a use in which there are no rows, such as saving.

    `model` is a sparktree model, or a PipelineModel, CrossValidatorModel or TrainValidationSplitModel that
    ends in one. A pipeline with earlier stages is refused, because its last stage alone would misread the
    pipeline's input.
    """
    *earlier, last = _stages_of(model)
    predictor = _as_predictor(last)
    if earlier:
        raise SparktreeError(
            f"The pipeline's earlier stages ({_names(earlier)}) run only on Spark, and cannot be kept with "
            "its model. Save the whole pipeline with its own save() or with mlflow.spark. Or pass only its "
            "last stage, stages[-1], and score rows as the earlier stages leave them."
        )
    return predictor


def predictor_and_rows(model: Any, rows: Any) -> tuple[Tree | Forest | Booster, Any]:
    """Returns the plain Python model inside `model`, and the rows as that model should see them.

    `model` is anything that `predictor_of` takes. If it is a pipeline, its earlier stages transform the rows,
    which must then be a Spark DataFrame.
    """
    *earlier, last = _stages_of(model)
    predictor = _as_predictor(last)
    if earlier and not is_spark_frame(rows):
        raise SparktreeError(
            f"The pipeline's earlier stages ({_names(earlier)}) need a Spark DataFrame, not a "
            f"{type(rows).__module__.partition('.')[0]} {type(rows).__name__}. Pass one. Or pass only the "
            "last stage, stages[-1], with rows as the earlier stages leave them."
        )
    for stage in earlier:
        rows = stage.transform(rows)
    return predictor, rows


def _stages_of(model: Any) -> list[Any]:
    """Lists the transformers that a model applies, in order. Wrappers may lie within each other.

    They are recognised by their attributes, because this module must work where pyspark is not installed.
    """
    if hasattr(model, "bestModel"):
        return _stages_of(model.bestModel)
    if hasattr(model, "best_estimator_"):
        return _stages_of(model.best_estimator_)
    stages = getattr(model, "stages", None)
    if isinstance(stages, list | tuple) and stages:
        return [inner for stage in stages for inner in _stages_of(stage)]
    return [model]


def _as_predictor(stage: Any) -> Tree | Forest | Booster:
    fitted = getattr(stage, "predictor", getattr(stage, "model_", stage))
    if isinstance(fitted, Tree | Forest | Booster):
        return fitted
    if isinstance(fitted, FittedModel):
        return _PREDICTORS[fitted.kind].of(fitted)
    is_unfitted = hasattr(stage, "fitMultiple") or type(stage).__module__ == "sparktree.sklearn"
    advice = " Call its fit(), and pass the result." if is_unfitted else ""
    raise SparktreeError(
        f"Expected a fitted sparktree model, or a pipeline that ends in one, not {_names([stage])}.{advice}"
    )


def _names(stages: list[Any]) -> str:
    return ", ".join(type(stage).__name__ for stage in stages)
