"""The commands that use Spark, in this process."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PythonException

from sparktree import Tree, TreeClassifier
from sparktree.cli.arguments import COLUMN_PARAMS, TREE_PARAMS
from sparktree.cli.messages import explain
from sparktree.cli.train import hold_out
from tests.support.commands import FISH_TREE
from tests.support.training import FISH, fit

pytestmark = pytest.mark.usefixtures("spark")


def cells(path):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file))


def test_the_fish_table_through_spark_submit(sparktree):
    pq.write_table(pa.table(FISH), "fish.parquet")
    scripts = Path(sys.executable).parent
    job = Path(__file__).parents[2] / "jobs" / "train.py"
    submit = [
        scripts / "spark-submit",
        "--master",
        "local[1]",
        "--driver-java-options=-XX:TieredStopAtLevel=1",
    ]
    # With no ANSI mode the cast gives null, and with it an error: the job has to respect --conf.
    submit += ["--conf", "spark.sql.ansi.enabled=false", job, "fish.parquet", "--where", "int(label) IS NULL"]
    submit += ["--label", "label", "--algorithm", "id3", "--model", "m.json"]
    env = {**os.environ, "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    ended = subprocess.run(submit, env=env, capture_output=True, text=True, timeout=240)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "DAGScheduler" not in ended.stdout + ended.stderr
    tree = Tree.load("m.json")
    assert (tree.to_dict(), tree.predict([[1, 0], [1, 1]])) == (FISH_TREE, ["no", "yes"])


def test_every_setting_has_a_flag():
    outputs = {
        "predictionCol",
        "probabilityCol",
        "rawPredictionCol",
        "leafCol",
        "reasonCol",
        "contributionsCol",
    }
    assert {param.name for param in TreeClassifier().params} - outputs == {*COLUMN_PARAMS, *TREE_PARAMS}


def test_rank_gives_the_worked_values_and_ignores_what_is_excluded(sparktree):
    rows = zip(*FISH.values(), ["1", "2", "3", "4", "12F"], strict=True)
    Path("dirty.csv").write_text("a;b;label;dirty\n" + "".join("{};{};{};{}\n".format(*row) for row in rows))
    ranking = json.loads(sparktree("rank dirty.csv --label LABEL --exclude dirty --json").out)
    assert ranking["entropy"] == pytest.approx(0.9709505944546686)
    assert [each["gain"] for each in ranking["features"]] == pytest.approx([0.419973, 0.170951], abs=1e-6)


def test_regression_with_held_out_rows(sparktree):
    pq.write_table(pa.table({"id": range(200), "y": [10.0 * (id >= 100) for id in range(200)]}), "d.parquet")
    said = sparktree("train d.parquet --label y --task regression --model m.json --test-fraction 0.25 --json")
    report, tree = json.loads(said.out), Tree.load("m.json")
    assert 30 < report["rows"] < 70
    assert report["rows"] + tree.nodes.weight[0] == 200
    assert tree.predict([[0], [199]]) == pytest.approx([0, 10], abs=0.5)
    assert "Saved m.json" in said.err


def test_held_out_rows_depend_on_content_alone(spark):
    rows = spark.range(100).selectExpr("id", "id % 7 AS `a.b`", "map(1, 2) AS m")
    shuffled = rows.repartition(3).select("m", "`a.b`", "id")
    first, second = ({row.id for row in hold_out(each, 0.3)[1].collect()} for each in (rows, shuffled))
    assert first == second
    assert 15 < len(first) < 45


def test_evaluate(sparktree):
    Path("new.csv").write_text("flippers,no surfacing,truth\n1,1,yes\n0,1,yes\n1,0,no\n1,0,no\n")
    assert (
        json.loads(sparktree("evaluate new.csv --model fish.json --label truth --json").out)["accuracy"]
        == 0.75
    )


def test_score_keeps_the_cells_and_counts_unseen_values(sparktree):
    fit({"code": ["1", "1", "1", "rare"], "label": [0, 0, 0, 1]}, algorithm="id3").save("m.json")
    Path("new.csv").write_text("zip,CODE,amount\n00501,1,1.50\n,2, 12F \n007,,\n")
    said = sparktree("score new.csv --model m.json --output out.csv")
    assert cells("out.csv") == [
        ["zip", "CODE", "amount", "prediction", "probability_0", "probability_1"],
        ["00501", "1", "1.50", "0", "1.0", "0.0"],
        ["", "2", " 12F ", "0", "0.75", "0.25"],
        ["007", "", "", "0", "0.75", "0.25"],
    ]
    assert "'code': 1 of 3 rows held a value unseen in training" in said.err


def test_scoring_no_rows_ends_and_writes_the_header(sparktree):
    pq.write_table(pa.table(FISH), "d.parquet")
    said = sparktree("score d.parquet --model fish.json --where false --keep label --output out.csv")
    assert "Wrote 0 rows" in said.err
    assert cells("out.csv") == [["label", "prediction", "probability_no", "probability_yes"]]


def test_added_text_is_no_formula(sparktree):
    table = {"@x": [0, 1, 2, 3], "label": ["=1+1", "-1", "Yes", "yes"]}
    fit(table, algorithm="id3").save("m.json")
    pq.write_table(pa.table({**table, "Prediction": [0] * 4}), "d.parquet")
    score = "score d.parquet --model m.json --output out.csv"
    assert "already has a column 'Prediction'" in sparktree(score, status=1).err
    sparktree(f"{score} --keep label --prefix my_ --reason --leaf --contributions")
    header, *rows = cells("out.csv")
    found = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert found["label"] == ("=1+1", "-1", "Yes", "yes")
    assert found["my_prediction"] == ("'=1+1", "-1", "Yes", "yes")
    assert found["my_probability_yes_2"] == ("0.0", "0.0", "0.0", "1.0")
    assert all(reason.startswith("'@x") for reason in found["my_reason"])
    assert len(set(found["my_leaf"])) == 4
    assert json.loads(found["my_contributions"][0]) == {"@x": 0.75, "(base)": 0.25}


def test_a_failure_in_a_worker_is_named(spark):
    with pytest.raises(PythonException) as raised:
        spark.range(1).mapInArrow(lambda batches: (1 // 0 for _ in batches), "id long").collect()
    assert explain(raised.value).startswith("A Python worker failed with ZeroDivisionError: ")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("train absent.csv --label label --model m.json", "no file, folder or table absent.csv"),
        ("train fish.csv --label label --model fish.json", "fish.json already exists"),
        ("train fish.csv --label label --model ./fish.csv --overwrite", "which this job reads"),
        ("train *.csv --label label --model fish.csv --overwrite", "which this job reads"),
        ("train d.parquet --label nope --model m.json", "'nope'"),
        ("train d.parquet --label x --model m.json --where x>", "--where 'x>'"),
        (
            "train d.parquet --label x --model m.json --task regression --class-weights balanced",
            "--class-weights",
        ),
        ("train fish.csv --format parquet --label x --model m.json", "not a Parquet file"),
        ("score fish.csv --model fish.json --output fish.json --overwrite", "which this job reads"),
        ("score fish.csv --model fish.json --output . --overwrite", "which this job reads"),
        ("score fish.csv --model fish.json --output d.parquet", "already exists"),
        ("score d.parquet --model fish.json --output out", "'no surfacing'"),
    ],
)
def test_a_mistake_ends_in_one_line_and_changes_nothing(sparktree, tmp_path, mistake, message):
    pq.write_table(pa.table({"x": [1, 2]}), "d.parquet")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    (line,) = sparktree(f"{mistake} --quiet", status=1).err.splitlines()
    assert message in line
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
