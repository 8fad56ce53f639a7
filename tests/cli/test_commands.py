"""The commands that read a table. tests/laws/test_shell.py shows that Spark changes none of their results."""

import csv
import datetime as dt
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.csv import write_csv
from pyspark.errors import PythonException

from sparktree import Forest, Tree
from sparktree.cli.messages import explain
from tests.support.commands import FISH_TREE
from tests.support.training import FISH, fit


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


def test_rank_gives_the_worked_values_and_ignores_what_is_excluded(sparktree):
    rows = zip(*FISH.values(), ["1", "2", "3", "4", "12F"], strict=True)
    Path("dirty.csv").write_text("a;b;label;dirty\n" + "".join("{};{};{};{}\n".format(*row) for row in rows))
    ranking = json.loads(sparktree("rank dirty.csv --label LABEL --exclude dirty --json").out)
    assert ranking["entropy"] == pytest.approx(0.9709505944546686)
    assert [each["gain"] for each in ranking["features"]] == pytest.approx([0.419973, 0.170951], abs=1e-6)


def test_regression_with_held_out_rows(sparktree):
    write_csv(pa.table({"x": range(200), "y": [10.0 * (x >= 100) for x in range(200)]}), "d.csv")
    said = sparktree("train d.csv --label y --task regression --model m.json --test-fraction 0.25 --json")
    report, tree = json.loads(said.out), Tree.load("m.json")
    assert 30 < report["rows"] < 70
    assert report["rows"] + tree.nodes.weight[0] == 200
    assert tree.predict([[0], [199]]) == pytest.approx([0, 10], abs=0.5)
    assert "Saved m.json" in said.err and "Parquet" not in said.err


def test_the_same_rows_are_held_out_from_any_file(sparktree):
    random = np.random.default_rng(0)
    columns = {
        "n": pa.array(random.integers(50, size=300), pa.int32()),
        "x": pa.array(random.random(300).round(3), pa.float32(), mask=random.random(300) < 0.1),
        "day": pa.array(random.integers(20_000, size=300).astype(np.int32), pa.date32()),
        "shop": random.choice(["a", "b", "c"], 300),
        "y": random.random(300) < 0.5,
    }
    write_csv(pa.table(columns), "d.csv")
    shuffled = pa.table({**dict(reversed(columns.items())), "note": range(300)}).take(random.permutation(300))
    pq.write_table(shuffled, "d.parquet")
    train = "--label y --model m.json --overwrite --test-fraction 0.3 --json --max-depth 0"
    reports = [
        json.loads(sparktree(f"train {data} {train}").out) for data in ("d.csv", "d.parquet --exclude note")
    ]
    assert reports[0] == reports[1]
    assert 60 < reports[0]["rows"] < 120


def test_clones_of_a_row_are_held_out_together(sparktree):
    random = np.random.default_rng(0)
    noise = pa.table(
        {
            "a": random.random(600),
            "b": random.random(600),
            "c": random.random(600),
            "y": random.random(600) < 0.5,
        }
    )
    pq.write_table(pa.concat_tables([noise] * 3), "d.parquet")
    said = sparktree("train d.parquet --label y --model m.json --algorithm cart --test-fraction 0.3 --json")
    assert json.loads(said.out)["accuracy"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("data", "is_counted"), [("d.csv", False), ("d.parquet", True)])
def test_copies_of_a_row_land_on_both_sides(sparktree, data, is_counted):
    counted = [(group, (group + flip) % 2, n) for group in range(8) for flip, n in ((0, 900), (1, 100))]
    rows = counted if is_counted else [(group, label, 1) for group, label, n in counted for _ in range(n)]
    write = pq.write_table if is_counted else write_csv
    write(pa.table(list(zip(*rows, strict=True)), ["group", "label", "n"]), data)
    train = f"train {data} --label label --model m.json --test-fraction 0.2 --json --algorithm cart"
    report = json.loads(sparktree(f"{train} --frequency n" if is_counted else train).out)
    assert report["accuracy"] == pytest.approx(0.9)
    assert Tree.load("m.json").nodes.weight[0] == 6400


def test_evaluate_and_segments(sparktree):
    Path("new.csv").write_text("flippers,no surfacing,truth,w\n1,1,yes,1\n0,1,yes,5\n1,0,no,1\n1,0,no,1\n")
    on_new = "new.csv --model fish.json --label truth --json"
    assert json.loads(sparktree(f"evaluate {on_new} --weight w --html r.html").out)["accuracy"] == 3 / 8
    assert "<svg" in Path("r.html").read_text()
    assert "already exists" in sparktree(f"evaluate {on_new} --html r.html", status=1).err
    assert sorted(each["rows"] for each in json.loads(sparktree(f"segments {on_new}").out)["segments"]) == [
        1,
        1,
        2,
    ]


def test_a_forest(sparktree):
    pq.write_table(pa.table({"x": range(60), "y": [x > 29 for x in range(60)]}), "d.parquet")
    assert "5 trees" in sparktree("train d.parquet --label y --model f.json --trees 5 --seed 3").err
    sparktree("score d.parquet --model f.json --output out")
    assert pq.read_table("out")["prediction"].to_pylist() == Forest.load("f.json").predict(
        [[x] for x in range(60)]
    )
    assert "5 trees" in sparktree("show f.json").out
    assert "--tree, from 0 to 4" in sparktree("show f.json --format svg", status=1).err
    assert "CASE" in sparktree("show f.json --format sql --tree 4").out


def test_the_model_remembers_how_cells_were_read(sparktree):
    text = "Größe;day;label\n1,5;31.01.2024;a\n-9;13.02.2024;a\n2,5;31.01.2024;b\n1,5;25.03.2024;b\n"
    Path("old.csv").write_bytes(text.encode("cp1252"))
    refusal = sparktree("train old.csv --label label --model m.json", status=1)
    assert "--option encoding=windows-1252" in refusal.err
    sparktree(
        "train old.csv --label label --model m.json --algorithm cart --option encoding=cp1252 --missing=-9"
    )
    for encoding in ("cp1252", "utf-8"):
        Path("new.csv").write_bytes(
            "Größe;day;zip;n\n1,250;01.02.2024;00501;7\n-9;01.02.2024;ü;8\n".encode(encoding)
        )
        sparktree("score new.csv --model m.json --output out --overwrite")
        assert pq.read_table("out", columns=["Größe", "day", "zip", "n"]).to_pydict() == {
            "Größe": [1.25, None],
            "day": [dt.date(2024, 2, 1)] * 2,
            "zip": ["00501", "ü"],
            "n": [7, 8],
        }


@pytest.mark.parametrize("output", ["out.jsonl", "out --output-format json --partition-by flippers"])
def test_json_passes_through_unchanged(sparktree, output):
    cells = '"big":12345678901234567.89,"e":{},"flippers":1,"no surfacing":"1","o":{"k":[1.50,null]}'
    Path("new.jsonl").write_text(f"{{{cells}}}\n")
    sparktree(f"score new.jsonl --model fish.json --output {output}")
    (file,) = [*Path().glob("out.jsonl"), *Path().glob("out/flippers=1/*.json")]
    cells = cells if file.name == "out.jsonl" else cells.replace('"flippers":1,', "")
    assert file.read_text() == f'{{{cells},"prediction":"yes","probability_no":0.0,"probability_yes":1.0}}\n'


def test_drift_is_reported_and_can_stop_the_job(sparktree):
    Tree.fit({"x": list(range(1000)), "label": [int(x >= 700) for x in range(1000)]}).save("m.json")
    pq.write_table(pa.table({"x": [x / 1000 for x in range(1000)]}), "d.parquet")
    score = "score d.parquet --model m.json --output out"
    assert "Nothing was written" in sparktree(f"{score} --fail-on-drift", status=1).err
    assert not list(Path().glob("out")) and not list(Path().glob(".*"))
    assert "warning" in sparktree(f"{score} --threshold 0 --positive-class 1").err
    assert set(pq.read_table("out")["prediction"].to_pylist()) == {1}


def test_countless_classes_name_the_flag_once(sparktree):
    pq.write_table(pa.table({"x": range(3000), "y": [x / 7 for x in range(3000)]}), "d.parquet")
    said = sparktree("train d.parquet --label y --model m.json --task classification", status=1).err
    assert said.count("--task regression") == 1 and "Regressor" not in said


@pytest.mark.parametrize(
    ("amounts", "is_quantity"), [(range(500, 8400, 100), True), ([0.5, 1, 2.25], True), (range(10), False)]
)
def test_a_label_that_looks_like_a_quantity_needs_the_task(sparktree, amounts, is_quantity):
    write_csv(pa.table({"x": [0, 1, 2, 3, 4] * len(amounts), "Amount": [*amounts] * 5}), "loans.csv")
    said = sparktree("train loans.csv --label Amount --model m.json", status=int(is_quantity))
    assert ("--task regression" in said.err) == is_quantity
    sparktree("train loans.csv --label Amount --model m.json --task classification --overwrite")
    assert len(Tree.load("m.json").classes) == len(amounts)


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
    assert found["label"] == ("'=1+1", "-1", "Yes", "yes")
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
        ("train d.parquet --label x --model m.json --seed 1", "--seed needs --trees"),
        ("train d.parquet --label x --model m.json --exclude nope", "'nope'"),
        ("train d.parquet --label x --model m.json --max-iter 5", "--max-iter needs --boost"),
        ("train d.parquet --label x --model m.json --boost --trees 5", "--trees does not apply with --boost"),
        ("train d.parquet --label x --model m.json --boost --loss poisson", "--loss needs --task regression"),
        ("train d.parquet --label x --model m.json --conf fs.s3a.endpoint=x", "would ignore"),
        ("score fish.csv --model fish.json --output o --overwrite-partitions", "needs --partition-by COL"),
        ("score fish.csv --model fish.json --output o --where false --fail-on-empty", "gave no rows"),
        ("train fish.csv --format parquet --label x --model m.json", "not a Parquet file"),
        ("score fish.csv --model fish.json --output fish.json --overwrite", "which this job reads"),
        ("score fish.csv --model fish.json --output . --overwrite", "which this job reads"),
        ("score fish.csv --model fish.json --output d.parquet", "already exists"),
        ("score fish.csv --model fish.json --output -", "standard input or output"),
        (
            "score fish.csv --model fish.json --output o --where nope>1",
            "'nope>1': There is no column 'nope'.",
        ),
        ("train fish.csv --label label --model m.json --features flippers --exclude flippers", "excluded"),
        ("score d.parquet --model fish.json --output out", "'no surfacing'"),
    ],
)
def test_a_mistake_ends_in_one_line_and_changes_nothing(sparktree, tmp_path, mistake, message):
    pq.write_table(pa.table({"x": [1, 2]}), "d.parquet")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    (line,) = sparktree(f"{mistake} --quiet", status=1).err.splitlines()
    assert message in line
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_running_spark_refuses_a_setting_that_cannot_change(sparktree, spark):
    said = sparktree("train fish.csv --label label --model m.json --conf spark.driver.memory=9g", status=1)
    assert "cannot change" in said.err
