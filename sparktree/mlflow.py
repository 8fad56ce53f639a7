"""An MLflow flavor for every kind of model. A logged model is served with no Java and no pyspark."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.artifacts
import mlflow.pyfunc
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import isoparse
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from sparktree.core.dtypes import TIMES, dtype_of, format_value
from sparktree.core.errors import ModelFileError, SparktreeError
from sparktree.core.inputs.rows import feature_values
from sparktree.core.inputs.tables import is_sequence, named_columns
from sparktree.core.spec import Feature
from sparktree.loading import load, predictor_of
from sparktree.predictor import Predictor

FLAVOR_NAME = "sparktree"

_MODEL_FILE = "model.json"
#: MLflow's type for the prediction, by the family of the label's type.
_OUTPUT_TYPES = {
    "string": "string",
    "boolean": "boolean",
    "integer": "long",
    **dict.fromkeys(("float", "double", "decimal"), "double"),
    **dict.fromkeys(TIMES, "datetime"),
}


def log_model(model: Any, name: str = "model", **options: Any) -> Any:
    """Logs a model to the current run, and returns MLflow's ModelInfo.

    `options` are those of `save_model`, and MLflow's usual ones, such as `registered_model_name`.
    """
    predictor = predictor_of(model)  # A wrong model is refused before MLflow records anything.
    return Model.log(artifact_path=None, name=name, flavor=sys.modules[__name__], model=predictor, **options)


def save_model(
    model: Any,
    path: str | os.PathLike[str],
    *,
    only_used_columns: bool = False,
    mlflow_model: Model | None = None,
    code_paths: Sequence[str] | None = None,
    extra_pip_requirements: Sequence[str] | None = None,
    **options: Any,
) -> None:
    """Writes an MLflow model folder. `options` go to `mlflow.pyfunc.save_model`.

    The signature asks for every feature or, with `only_used_columns`, for those that the model splits on.
    The folder holds this package's source, so that serving installs neither sparktree nor, with it, pyspark.
    """
    predictor = predictor_of(model)
    mlflow_model = mlflow_model or Model()
    mlflow_model.add_flavor(FLAVOR_NAME, data=f"data/{_MODEL_FILE}")
    if options.get("signature") is None:
        features = predictor.used_features if only_used_columns else predictor.spec.features
        options["signature"] = ModelSignature(_input_schema(features), _output_schema(predictor))
    if options.get("conda_env") is None and options.get("pip_requirements") is None:
        options["pip_requirements"] = [*get_default_pip_requirements(), *(extra_pip_requirements or ())]
        extra_pip_requirements = None
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(file := Path(folder, _MODEL_FILE))
        mlflow.pyfunc.save_model(
            os.fspath(path),
            loader_module=__name__,
            data_path=str(file),
            code_paths=[str(Path(__file__).parent), *(code_paths or ())],
            mlflow_model=mlflow_model,
            extra_pip_requirements=extra_pip_requirements,
            **options,
        )


def load_model(model_uri: str | os.PathLike[str], dst_path: str | None = None) -> Any:
    """Returns the model at any MLflow URI. It reads only the model file, and runs no stored code."""
    folder = mlflow.artifacts.download_artifacts(os.fspath(model_uri), dst_path=dst_path)
    if FLAVOR_NAME not in Model.load(folder).flavors:
        raise ModelFileError(f"{model_uri} is an MLflow model of another flavor, not a sparktree model.")
    return load(Path(folder, "data", _MODEL_FILE))


def get_default_pip_requirements() -> list[str]:
    """Lists what serving needs beside MLflow, at the versions that are installed here."""
    return [f"{package}=={version(package)}" for package in ("numpy", "pandas", "pyarrow")]


def _input_schema(features: Sequence[Feature]) -> Schema | None:
    """Declares every column as required and of any type, which leaves the checks to the model.

    MLflow's own types refuse or change much that `predict` takes, such as nulls, categories and far dates.
    Older releases also pair up the wrong rows when a signature mixes those types with `any`. And `spark_udf`
    finds columns by name only if none is optional.
    """
    names = dict.fromkeys(feature.slot.column if feature.slot else feature.name for feature in features)
    return Schema([ColSpec(AnyType(), name) for name in names]) if names else None


def _output_schema(model: Predictor) -> Schema:
    prediction_type = "double" if model.is_regression else _OUTPUT_TYPES[model.spec.label.family]
    probabilities = [ColSpec("double", name) for name in _probability_names(model)]
    return Schema([ColSpec(prediction_type, "prediction"), *probabilities])


def _probability_names(model: Predictor) -> list[str]:
    return [f"probability_{format_value(each, model.spec.label.family)}" for each in model.classes]


class _Served:
    """The object that `mlflow.pyfunc` calls. It undoes what MLflow and JSON did to the caller's values."""

    def __init__(self, model: Predictor) -> None:
        self._model = model

    def get_raw_model(self) -> Predictor:
        """Returns the sparktree model itself."""
        return self._model

    def predict(self, rows: Any) -> pd.DataFrame:
        """Returns the `prediction`, and a `probability_CLASS` column for each class, in the rows' order."""
        model, frame = self._model, self._as_frame(rows)
        columns = [_values(feature, frame) for feature in model.used_features]
        answers = model.answer(model.encode(columns, len(frame)))
        labels = model.predictions(answers)
        if model.spec.label.family == "decimal":
            labels = list(map(float, labels))
        probabilities = dict(zip(_probability_names(model), answers.T, strict=False))
        return pd.DataFrame({"prediction": labels, **probabilities}, frame.index)

    def _as_frame(self, rows: Any) -> pd.DataFrame:
        """Returns the rows as a pandas table.

        MLflow takes a dict of lists of text for one row whose cells are lists. This unpacks such a row.
        """
        frame = pd.DataFrame(rows)
        has_nested_columns = any(feature.slot for feature in self._model.used_features)
        if len(frame) == 1 and not has_nested_columns and all(map(is_sequence, frame.iloc[0])):
            return pd.DataFrame(frame.iloc[0].to_dict())
        return frame


def _values(feature: Feature, frame: pd.DataFrame) -> pa.Array | pa.ChunkedArray:
    """Returns a feature's column in a type that the model can compare."""
    if feature.family == "string" and feature.name in frame:
        cells = frame[feature.name]
        if pd.api.types.infer_dtype(cells.dropna()) in ("interval", "mixed", "mixed-integer"):
            known = set(feature.values)
            return pa.array([None if pd.isna(cell) else _category_name(cell, known) for cell in cells])
    column = feature_values(feature, named_columns(frame))
    if dtype_of(column.type) == "string" and feature.family != "string":
        return _parsed(column, feature)
    if feature.family == "integer" and pa.types.is_floating(column.type):
        _refuse_rounded(column, feature)
    return column


def _category_name(cell: Any, known: set[str]) -> str:
    """Names a pandas category as training did. Beside a null, the interval (0, 5] arrives as (0.0, 5.0]."""
    if isinstance(cell, pd.Interval) and str(cell) not in known:
        with contextlib.suppress(TypeError, OverflowError):
            if (whole := pd.Interval(int(cell.left), int(cell.right), cell.closed)) == cell:
                return str(whole)
    return str(cell)


def _parsed(texts: pa.Array | pa.ChunkedArray, feature: Feature) -> pa.Array | pa.ChunkedArray:
    """Reads values that came as text, as times do in JSON and as any value may in CSV."""
    try:
        if feature.family in TIMES:
            times = [None if text is None else isoparse(text) for text in texts.to_pylist()]
            return feature_values(feature, named_columns({feature.name: times}))
        if feature.family == "integer":
            with contextlib.suppress(pa.ArrowInvalid):
                return texts.cast(pa.int64())
        return texts.cast(pa.bool_() if feature.family == "boolean" else pa.float64())
    except ValueError as error:
        raise SparktreeError(
            f"Column {feature.name!r} holds text that is no {feature.dtype} value: {error}"
        ) from None


def _refuse_rounded(doubles: pa.Array | pa.ChunkedArray, feature: Feature) -> None:
    """Refuses integers that may have been rounded on their way to the model.

    MLflow turns integers into doubles when a null is among them, which rounds those past 2^53.
    """
    if any(abs(each) >= 2**53 for each in feature.values) and (pc.max(pc.abs(doubles)).as_py() or 0) >= 2**53:
        raise SparktreeError(
            f"Column {feature.name!r} holds integers past 2^53 that were rounded on their way to the model. "
            "Send them as text, or in pandas' Int64 type."
        )


def _load_pyfunc(path: str) -> _Served:
    return _Served(load(path))
