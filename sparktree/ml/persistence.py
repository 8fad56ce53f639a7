"""Saving and loading stages. A model's metadata holds the text of its model file."""

import json
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from sparktree.core.errors import ModelFileError
from sparktree.io.filesystem import LocalPlace, Place, locate
from sparktree.io.output.staging import staged
from sparktree.spark.compat import is_connect

#: Holds the new metadata while a Connect server replaces the old.
_PENDING = "pending"


class SafelyWritable(MLWritable):
    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return StageReader(cls)

    def _extra_metadata(self) -> dict[str, Any]:
        return {}


class _Writer(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        """Spark's own writer deletes what is there first. Here the old stage or the new one always loads."""
        spark = self.sparkSession
        if is_connect(spark):
            if self.shouldOverwrite:  # A client cannot rename the server's files.
                self._write(f"{path}/{_PENDING}", "append")
                self._write(f"{path}/metadata", "overwrite")
                spark.createDataFrame([], "value string").write.mode("overwrite").text(f"{path}/{_PENDING}")
            else:
                self.saveImpl(path)
        elif (place := _locate(path, spark)).exists() and self.shouldOverwrite:
            with staged(place) as stage:
                self.saveImpl(stage.draft.uri)
                stage.take_turn()
                stage.publish("all")
        else:
            self.saveImpl(place.uri)

    def saveImpl(self, path: str) -> None:
        self._write(f"{path}/metadata", "error")

    def _write(self, folder: str, mode: str) -> None:
        spark: Any = self.sparkSession
        metadata = DefaultParamsWriter._get_metadata_to_save(
            self._stage, spark, self._stage._extra_metadata()
        )
        spark.createDataFrame([(metadata,)], "value string").coalesce(1).write.mode(mode).text(folder)


class StageReader(MLReader):
    """For an estimator, or any stage that is only its Params."""

    def __init__(self, stage_class: Any) -> None:
        super().__init__()
        self._stage_class = stage_class

    def load(self, path: str) -> Any:
        metadata = _read_metadata(path, self.sparkSession)
        if metadata["class"].rpartition(".")[2] != self._stage_class.__name__:
            raise ModelFileError(f"{path} holds a {metadata['class']}, not a {self._stage_class.__name__}.")
        stage = self._stage_class()._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        return stage


class ModelReader(StageReader):
    def load(self, path: str) -> Any:
        metadata = _read_metadata(path, self.sparkSession)
        if not isinstance(metadata.get("tree"), str):
            raise ModelFileError(f"{path} holds a {metadata['class']}, not a sparktree model.")
        return self._stage_class.restored(metadata, path)


def _read_metadata(path: str, spark: SparkSession) -> dict[str, Any]:
    root = path if is_connect(spark) else _locate(path, spark).uri
    for folder in ("metadata", _PENDING):
        with suppress(AnalysisException):  # There is no such folder.
            if saved := [json.loads(row[0]) for row in spark.read.text(f"{root}/{folder}").collect()]:
                return max(saved, key=lambda each: each["timestamp"])
    raise ModelFileError(f"There is no saved stage at {path}.")


def _locate(path: str, spark: Any) -> Place:
    """After `os.chdir` the JVM stays where it was. Only a stage inside one of Spark's own stays with it."""
    place = locate(path, spark)
    if isinstance(place, LocalPlace) and place.text == str(path) and not PurePath(path).is_absolute():
        jvm_folder = Path(spark._jvm.System.getProperty("user.dir"))
        if any((jvm_folder / above / "metadata").is_dir() for above in PurePath(path).parents[:-1]):
            return LocalPlace(jvm_folder / path)
    return place
