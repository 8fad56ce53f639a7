"""Saving pipeline stages."""

import os

import pytest
from pyspark.ml import PipelineModel

from sparktree import TreeClassifier, TreeClassifierModel
from sparktree.ml import persistence
from tests.support.training import FISH, fit

pytestmark = pytest.mark.usefixtures("spark", "in_an_empty_folder")


def model(depth):
    return TreeClassifierModel.from_tree(fit(FISH, algorithm="id3", maxDepth=depth))


def test_a_relative_path_follows_chdir(tmp_path):
    TreeClassifier(maxDepth=3).write().overwrite().save("m")
    assert TreeClassifier.load("m").getMaxDepth() == 3
    model(2).write().overwrite().save("m")
    assert TreeClassifierModel.load("m").tree.depth == 2
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_a_stage_stays_inside_its_pipeline_after_chdir(spark, tmp_path, monkeypatch):
    relative = os.path.relpath(tmp_path / "p", spark._jvm.System.getProperty("user.dir"))
    (tmp_path / "a/b/c/d/e").mkdir(parents=True)
    monkeypatch.chdir("a/b/c/d/e")
    PipelineModel([model(2)]).save(relative)
    assert PipelineModel.load(str(tmp_path / "p")).stages[0].tree.depth == 2


def test_an_interrupted_overwrite_without_renames_leaves_a_model(tmp_path, monkeypatch):
    """As on Spark Connect, where the server deletes a folder before it writes it."""
    path, write = str(tmp_path / "m"), persistence._Writer._write
    model(0).save(path)
    monkeypatch.setattr(persistence, "driver_jvm", lambda spark: None)

    def interrupted(writer, folder, mode):
        if mode == "overwrite":
            persistence.LocalPlace(folder).delete()
            raise KeyboardInterrupt
        write(writer, folder, mode)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(persistence._Writer, "_write", interrupted)
        model(1).write().overwrite().save(path)
    assert TreeClassifierModel.load(path).tree.depth == 1
    model(2).write().overwrite().save(path)
    assert TreeClassifierModel.load(path).tree.depth == 2
