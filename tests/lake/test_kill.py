"""Real processes, killed with SIGKILL or run side by side, on local disk and on S3."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from sparktree import Tree
from sparktree.io.filesystem import locate
from sparktree.io.options import WriteOptions
from sparktree.io.output import staging
from sparktree.io.reading import read_table
from sparktree.io.writing import write_table

ROWS = 200_000
DAILY = "score days --model fish.json --partition-by dt --output"


@pytest.fixture
def start(sparktree, lake_conf):
    """Starts a command in a process of its own. `days` has four dates, of ROWS / 4 rows each."""
    ones, days = pa.array([1, 0] * (ROWS // 2)), pa.array([1, 2, 3, 4] * (ROWS // 4))
    rows = pa.table({"id": range(ROWS), "no surfacing": ones, "flippers": ones, "label": ones, "dt": days})
    pq.write_to_dataset(rows, "days", partition_cols=["dt"])
    started = []

    def run(moment, command):
        wanted = [key for key in lake_conf if key in ("spark.master", "spark.driver.extraJavaOptions")]
        wanted += [key for key in lake_conf if "s3a:" in command and ("s3a" in key or "ClassPath" in key)]
        settings = [f"--conf={key}={lake_conf[key]}" for key in (lake_conf if "delta" in command else wanted)]
        if "s3a:" not in command and not moment.startswith("glob:"):
            settings = []  # The job then needs no JVM, and publishes through the same code.
        script = [sys.executable, Path(__file__).with_name("die_at.py"), moment, *command.split(), *settings]
        started.append(subprocess.Popen(script, start_new_session=True, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield run
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def ends(process, status):
    said = process.communicate(timeout=240)[1]
    assert process.returncode == status, said
    return said


@pytest.fixture(params=["local", "s3"])
def out(request, spark, sparktree, start, tmp_path):
    """A result that holds the first two dates."""
    out = "home/out" if request.param == "local" else f"s3a://lake/{tmp_path.name}/out"
    sparktree(f"{DAILY} {out} --where dt<=2")
    return out


def assert_each_row_once(spark, out, dates):
    rows = read_table(spark, out).groupBy("dt").agg(F.count("*"), F.count_distinct("id")).collect()
    assert sorted(map(tuple, rows)) == [(date, ROWS // 4, ROWS // 4) for date in dates]
    assert {name.split("/")[0] for name in locate(out, spark).parent().files()} == {"out"}


@pytest.mark.parametrize(
    "flags",
    ["--append --where dt>=3", "--overwrite-partitions --where dt>=2"],
    ids=["append", "partitions"],
)
def test_killed_while_publishing_and_run_again(spark, sparktree, start, out, monkeypatch, flags):
    ends(start("move:2", f"{DAILY} {out} {flags}"), -signal.SIGKILL)
    monkeypatch.setattr(staging, "LEASE", 5)
    sparktree(f"{DAILY} {out} {flags}")
    assert_each_row_once(spark, out, [1, 2, 3, 4])


@pytest.mark.parametrize("out", ["local"], indirect=True)
def test_an_append_killed_just_after_publishing_and_run_again(spark, sparktree, start, out, monkeypatch):
    ends(start("shutil.rmtree", f"{DAILY} {out} --append --where dt=3"), -signal.SIGKILL)
    monkeypatch.setattr(staging, "LEASE", 5)
    sparktree(f"{DAILY} {out} --append --where dt=4")
    again = sparktree(f"{DAILY} {out} --append --where dt=3", on_spark=False)  # As the killed job ran.
    assert "Nothing was written" in again.err
    assert_each_row_once(spark, out, [1, 2, 3, 4])


def test_a_job_that_was_stopped_and_overtaken_touches_nothing(spark, sparktree, start, out, monkeypatch):
    daily = f"{DAILY} {out} --overwrite-partitions --where dt>=2"
    stopped = start("pause:2", daily)
    while stopped.poll() is None and not Path("publishing").exists():
        time.sleep(0.05)
    monkeypatch.setattr(staging, "LEASE", 5)
    sparktree(daily)
    published = sorted(locate(out, spark).files())
    os.killpg(stopped.pid, signal.SIGCONT)
    assert "took it for dead" in ends(stopped, 1)
    assert sorted(locate(out, spark).files()) == published and "_SUCCESS" in published
    assert_each_row_once(spark, out, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("mode", "second"),
    [("--append", "dt=4"), ("--overwrite-partitions", "dt>=3")],
    ids=["append", "partitions"],
)
def test_two_processes_at_once(spark, sparktree, start, out, mode, second):
    first = start("linger", f"{DAILY} {out} {mode} --where dt=3")
    while first.poll() is None and not Path("publishing").exists():
        time.sleep(0.05)
    sparktree(f"{DAILY} {out} {mode} --where {second}")
    ends(first, 0)
    assert_each_row_once(spark, out, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("output", "format", "moment"),
    [
        pytest.param("out", "parquet", "glob:.sparktree-*/**/part-*", id="while a task writes"),
        pytest.param("delta", "delta", "glob:delta/prediction=[ny]*/part-*", id="before Delta commits"),
    ],
)
def test_a_killed_overwrite_leaves_the_earlier_result(spark, start, output, format, moment):
    earlier = spark.range(3).withColumn("prediction", F.lit("old"))
    write_table(earlier, output, WriteOptions(format, partition_by=["prediction"]))
    score = f"score days --model fish.json --output {output} --overwrite --keep id --partition-by prediction"
    ends(start(moment, score), -signal.SIGKILL)
    assert read_table(spark, output).count() == 3


def test_a_killed_training_leaves_the_earlier_model(start):
    earlier = Tree.load("fish.json")
    ends(start("os.rename", "train fish.csv --label flippers --model fish.json --overwrite"), -signal.SIGKILL)
    assert Tree.load("fish.json") == earlier
