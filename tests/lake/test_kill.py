"""SIGKILL during --overwrite leaves the earlier result or the new one, whole."""

import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import Tree
from sparktree.io.options import WriteOptions
from sparktree.io.reading import read_table
from sparktree.io.writing import write_table

ROWS = 400_000


@pytest.fixture
def killed(sparktree, lake_conf):
    ones = pa.array([1, 0] * (ROWS // 2))
    pq.write_table(pa.table({"no surfacing": ones, "flippers": ones, "label": ones}), "big.parquet")

    def run(moment, command, with_delta=False):
        wanted = lake_conf if with_delta else ["spark.master", "spark.driver.extraJavaOptions"]
        settings = [f"--conf={key}={lake_conf[key]}" for key in wanted]
        script = [sys.executable, Path(__file__).with_name("die_at.py"), moment, *command.split(), *settings]
        ended = subprocess.run(script, start_new_session=True, capture_output=True, text=True, timeout=240)
        assert ended.returncode == -signal.SIGKILL, ended.stderr

    return run


@pytest.mark.parametrize(
    ("output", "format", "moment", "rows"),
    [
        pytest.param("out", "parquet", "glob:.sparktree-*/**/part-*", 3, id="while a task writes"),
        pytest.param("out", "parquet", "shutil.rmtree", ROWS, id="before the earlier folder is deleted"),
        pytest.param("out.csv", "csv", "os.rename", 3, id="before the finished file is moved in"),
        pytest.param("out", "delta", "glob:out/prediction=*/part-*", 3, id="before Delta commits"),
    ],
)
def test_score(spark, killed, output, format, moment, rows):
    write_table(spark.range(3), output, WriteOptions(format))
    score = f"score big.parquet --model fish.json --keep label --output {output} --overwrite"
    is_delta = format == "delta"
    killed(moment, f"{score} --partition-by prediction" if is_delta else score, is_delta)
    assert read_table(spark, output).count() == rows


@pytest.mark.parametrize(
    "moment", ["os.chmod", "os.rename"], ids=["with an empty draft", "with a whole draft"]
)
def test_train(killed, moment):
    earlier = Tree.load("fish.json")
    killed(moment, "train big.parquet --label label --model fish.json --overwrite")
    assert Tree.load("fish.json") == earlier
