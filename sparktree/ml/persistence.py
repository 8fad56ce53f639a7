"""Saving and loading stages. A model's metadata holds the text of its model file."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from sparktree.core.errors import ModelFileError
from sparktree.io.filesystem import LocalPlace, is_local, locate
from sparktree.io.output.staging import staged
from sparktree.spark.compat import driver_jvm

#: Holds the new metadata while a Connect server replaces the old.
_PENDING = "pending"


class SafelyWritable(MLWritable):
    """A pipeline stage that is saved in Spark's format, and survives an overwrite that is cut short."""

    def write(self) -> MLWriter:
        """Returns the writer that saves this stage."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        """Returns the reader that loads a stage of this class."""
        return StageReader(cls)

    def _extra_metadata(self) -> dict[str, Any]:
        return {}


class _Writer(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        """Saves the stage. Unlike Spark's own writer, this keeps the old stage until the new one is whole."""
        spark = self.sparkSession
        if not self.shouldOverwrite:
            self.saveImpl(_address(path, spark))
        elif driver_jvm(spark) is None:  # A Connect client cannot rename the server's files.
            self._write(f"{path}/{_PENDING}", "append")
            self._write(f"{path}/metadata", "overwrite")
            spark.createDataFrame([], "value string").write.mode("overwrite").text(f"{path}/{_PENDING}")
        else:
            with staged(locate(_address(path, spark), spark)) as stage:
                self.saveImpl(stage.draft.uri)
                stage.take_turn()
                stage.publish("all")

    def saveImpl(self, path: str) -> None:
        """Saves the stage at a path that holds none yet."""
        self._write(f"{path}/metadata", "error")

    def _write(self, folder: str, mode: str) -> None:
        spark: Any = self.sparkSession
        metadata = DefaultParamsWriter._get_metadata_to_save(
            self._stage, spark, self._stage._extra_metadata()
        )
        spark.createDataFrame([(metadata,)], "value string").coalesce(1).write.mode(mode).text(folder)


class StageReader(MLReader):
    """Loads an estimator, or any other stage that consists of its Params alone."""

    def __init__(self, stage_class: Any) -> None:
        super().__init__()
        self._stage_class = stage_class

    def load(self, path: str) -> Any:
        """Returns the stage that is saved at `path`."""
        metadata = _read_metadata(path, self.sparkSession)
        if metadata["class"].rpartition(".")[2] != self._stage_class.__name__:
            raise ModelFileError(f"{path} holds a {metadata['class']}, not a {self._stage_class.__name__}.")
        stage = self._stage_class()._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        return stage


class ModelReader(StageReader):
    """Loads a fitted model."""

    def load(self, path: str) -> Any:
        """Returns the model that is saved at `path`."""
        metadata = _read_metadata(path, self.sparkSession)
        if not isinstance(metadata.get("tree"), str):
            raise ModelFileError(f"{path} holds a {metadata['class']}, not a sparktree model.")
        return self._stage_class.restored(metadata, path)


def _read_metadata(path: str, spark: SparkSession) -> dict[str, Any]:
    """Returns the newest metadata. It is under `pending` if an overwrite on Connect was cut short."""
    root = _address(path, spark)
    for folder in ("metadata", _PENDING):
        with suppress(AnalysisException):  # There is no such folder.
            if saved := [json.loads(row[0]) for row in spark.read.text(f"{root}/{folder}").collect()]:
                return max(saved, key=lambda each: each["timestamp"])
    raise ModelFileError(f"There is no saved stage at {path}.")


def _address(path: str, spark: SparkSession) -> str:
    """Returns the path as Spark must be given it.

    After `os.chdir` the JVM stays where it was. A relative path follows Python, unless it lies inside a
    pipeline that Spark itself has saved relative to the JVM.
    """
    if (jvm := driver_jvm(spark)) is None:
        return path
    jvm_folder = Path(jvm.System.getProperty("user.dir"))
    place = locate(path, spark)
    if is_local(place.uri) and any((jvm_folder / up / "metadata").is_dir() for up in Path(path).parents[:-1]):
        return LocalPlace(jvm_folder / path).uri
    return place.uri
