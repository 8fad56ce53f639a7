"""Model files at any URI that Spark reaches."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from sparktree.booster import Booster
from sparktree.core.errors import ModelFileError, SparktreeError
from sparktree.core.model_file import check_size
from sparktree.forest import Forest
from sparktree.io.filesystem import Place, is_local, locate
from sparktree.io.formats import refuse_inside_table
from sparktree.io.options import spell
from sparktree.loading import from_json, predictor_of
from sparktree.tree import Tree

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def load_tree(path: str | os.PathLike[str], spark: SparkSession | None = None) -> Tree | Forest | Booster:
    """Opens a model file of any kind.

    A local path needs no Spark. Any other URI is read through `spark`, or else the active session.
    """
    place = _locate(path, spark)
    if not place.exists():
        raise ModelFileError(f"There is no model file {place}.")
    if place.is_folder():
        raise ModelFileError(f"{place} is a folder, not a sparktree model file.")
    check_size(place.size(), str(place))
    return from_json(place.read_bytes(), str(place))


def save_tree(
    tree: Any,
    path: str | os.PathLike[str],
    spark: SparkSession | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Saves a model, or the one inside a fitted stage or pipeline, at a path or a URI.

    A crash leaves the earlier file or the new one, whole.
    """
    place = _locate(path, spark)
    check_file_target(place, overwrite)
    place.write_bytes(predictor_of(tree).to_json().encode())


def check_file_target(place: Place, overwrite: bool) -> None:
    """Refuses a place where a single file cannot be written safely, or would replace one unasked."""
    if place.is_folder():
        raise SparktreeError(f"{place} is a folder. Name a file.")
    if place.exists() and not overwrite:
        raise SparktreeError(f"{place} already exists. Choose another name, or pass {spell('overwrite')}.")
    refuse_inside_table(place)
    place.check_writable()


def _locate(path: str | os.PathLike[str], spark: SparkSession | None) -> Place:
    if spark is None and not is_local(path):
        from pyspark.sql import SparkSession

        spark = SparkSession.active()
    return locate(path, spark)
