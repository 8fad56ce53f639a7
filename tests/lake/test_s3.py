"""Data, models and results on an S3 server, through s3a."""

import pytest

from sparktree import Tree
from sparktree.io import load_tree, save_tree
from sparktree.io.filesystem import HadoopPlace, locate
from sparktree.io.options import WriteOptions
from sparktree.io.reading import read_table
from sparktree.io.writing import write_table
from tests.support.commands import FISH_CSV, FISH_TREE


@pytest.fixture
def bucket(spark, sparktree, tmp_path):
    """A folder of this test's own, with fish.csv and fish.json."""
    folder = f"s3a://lake/{tmp_path.name}"
    locate(f"{folder}/fish.csv", spark).write_bytes(FISH_CSV.encode())
    save_tree(Tree.load("fish.json"), f"{folder}/fish.json")
    return folder


def test_train_and_show(sparktree, bucket):
    train = f"train {bucket}/fish.csv --label label --algorithm id3 --model"
    assert "already exists" in sparktree(f"{train} {bucket}/fish.json", status=1).err
    assert "this job reads" in sparktree(f"{train} {bucket}/fish.csv --overwrite", status=1).err
    sparktree(f"{train} {bucket}/fish.json --overwrite --max-depth 1")
    assert load_tree(f"{bucket}/fish.json").depth == 1
    sparktree(f"{train} {bucket}/new.json")
    assert sparktree(f"show {bucket}/new.json --format dict").out == f"{FISH_TREE}\n"


@pytest.mark.parametrize("output", ["scores", "scores.csv"])
def test_score_and_overwrite(spark, sparktree, bucket, output):
    score = f"score {bucket}/fish.csv --model {bucket}/fish.json --output {bucket}/{output}"
    sparktree(score)
    sparktree(f"{score} --overwrite --where flippers=0")
    assert [row.prediction for row in read_table(spark, f"{bucket}/{output}").collect()] == ["no"]
    assert {name.split("/")[0] for name in locate(bucket, spark).files()} == {"fish.csv", "fish.json", output}


def test_a_parent_and_a_sibling_with_colons(spark, sparktree, bucket):
    run = f"{bucket}/run-2025-03-01T10:00:00"
    locate(f"{run}/log-10:00:01", spark).touch()
    for mode in ("--overwrite", "--append"):
        sparktree(f"score fish.csv --model fish.json --output {run}/scores {mode}")
    assert read_table(spark, f"{run}/scores").count() == 10


def test_the_folder_of_the_input_is_refused(sparktree, bucket):
    said = sparktree(f"score {bucket}/fish.csv --model fish.json --output {bucket}/ --overwrite", status=1)
    assert "this job reads" in said.err


def test_delta(spark, sparktree, bucket):
    sparktree(f"score {bucket}/fish.csv --model fish.json --output {bucket}/scores --output-format delta")
    assert read_table(spark, f"{bucket}/scores").where("prediction = label").count() == 5


def test_a_failed_move_keeps_the_earlier_result(spark, bucket, monkeypatch):
    write_table(spark.range(3), f"{bucket}/out")
    move = HadoopPlace.move

    def fail_for_the_draft(place, to):
        if "/draft/" in place.uri:
            raise OSError("the network is down")
        move(place, to)

    monkeypatch.setattr(HadoopPlace, "move", fail_for_the_draft)
    with pytest.raises(OSError, match="down"):
        write_table(spark.range(9), f"{bucket}/out", WriteOptions(overwrite=True))
    assert spark.read.parquet(f"{bucket}/out").count() == 3


@pytest.mark.parametrize(("format", "source"), [("parquet", "in the tasks"), ("delta", "through the JVM")])
def test_tasks_read_plain_parquet_themselves(spark, sparktree, bucket, format, source):
    write_table(read_table(spark, f"{bucket}/fish.csv"), f"{bucket}/fish", WriteOptions(format))
    train = f"train {bucket}/fish --label label --algorithm id3 --model m.json"
    by_name = "--conf=spark.sql.parquet.fieldId.read.enabled=false"  # Delta's extension turns it on.
    assert source in sparktree(train, *[by_name] * (format == "parquet")).err
    assert Tree.load("m.json").to_dict() == FISH_TREE
