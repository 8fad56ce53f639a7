"""The shell gives the same model file and output with Spark as without it, and then it needs no Java."""

import csv
import datetime as dt
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree.io.input import spark_files
from sparktree.io.options import ReadOptions
from sparktree.io.reading import read_table
from tests.laws.cases import SEEDS, SHAPES
from tests.support.commands import sparktree  # noqa: F401
from tests.support.sessions import refuse_settings

# ruff: noqa: F811


def awkward_table(seed, rows=300):
    """A law's table, with the kinds of column that files spell in different ways."""
    random, table = np.random.default_rng(seed), SHAPES["many classes, nulls"].table(seed, rows)
    days = [dt.date(2024, 1, 1) + dt.timedelta(int(each)) for each in random.integers(400, size=rows)]
    more = {
        "day": days,
        "at": [dt.datetime.combine(day, dt.time(day.month, 30)) for day in days],
        "zip": random.choice(["00501", "10001", "90210"], rows),
        "note": random.choice(['a, "b"', "two\nlines", "Zürich", "=1+1"], rows),
    }
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **more})


def save(table, name):
    rows = [table.column_names, *(list(row.values()) for row in table.to_pylist())]
    if name.endswith(".csv"):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    elif name.endswith(".jsonl"):
        records = [row | {"who": {"age": row["count"], "tags": [1.5, 2]}} for row in table.to_pylist()]
        Path(name).write_text("".join(json.dumps(row, default=str) + "\n" for row in records))
    elif name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    else:
        changed = {
            "shop": table["shop"].dictionary_encode(),
            "count": table["count"].cast(pa.uint8()),
            "at": table["at"].cast(pa.timestamp("ms", "Asia/Tokyo")),
        }
        columns = dict(zip(table.column_names, table.columns, strict=True)) | changed
        pq.write_to_dataset(pa.table(columns), name, partition_cols=["zip"])


def content(spark, path):
    """A file's bytes, or a folder's rows in a fixed order."""
    if Path(path).is_file():
        return Path(path).read_bytes()
    rows = spark.read.parquet(str(Path(path).absolute()))
    return rows.dtypes, sorted(map(repr, rows.collect()))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("data", "training", "output"),
    [
        ("d.csv", "--test-fraction 0.2 --json", "out.csv --reason --leaf"),
        ("d.jsonl", "--trees 5 --exclude note", "out.jsonl --contributions"),
        ("d.xlsx", "--task regression --algorithm cart --max-depth 4", "out"),
        ("partitioned", "--boost --max-iter 5 --where zip<>'90210'", "out --reason"),
    ],
    ids=["CSV", "JSON", "Excel", "Parquet"],
)
def test_spark_changes_no_result(spark, sparktree, data, training, output, seed):
    save(awkward_table(seed), data)
    results = []
    for on_spark in (False, True):
        train = sparktree(
            f"train {data} --label label --model m.json --overwrite {training}", on_spark=on_spark
        )
        score = sparktree(f"score {data} --model m.json --overwrite --output {output}", on_spark=on_spark)
        assert "Starting Spark" not in train.err + score.err
        # The order in which rows are added up moves the last digits of a figure.
        report = json.loads(train.out or "{}", parse_float=lambda digits: round(float(digits), 9))
        results.append([content(spark, "m.json"), report, content(spark, output.split()[0]), score.err])
    assert results[0] == results[1]


def test_a_condition_keeps_the_rows_that_spark_keeps(spark, tmp_path):
    columns = {
        "id": range(5),
        "x": pa.array([0.1, float("nan"), None, -2, 7], pa.float32()),
        "Name": ["a", "B", None, "a%", "O'Neil"],
        "day": [dt.date(2025, 3, day) for day in (1, 2, 3, 4)] + [None],
        "ok": [True, False, None, True, False],
    }
    pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    conditions = [
        *(
            "x > 0.1",
            "x <= -2",
            "NOT x < 1 OR ok",
            "x <> 7 AND id != '0'",
            "x IS NOT NULL",
            "false",
            "not ok",
        ),
        *("name = 'a'", 'name < "a"', "`Name` LIKE 'a_'", "name NOT LIKE 'a%'", r"name = 'O\'Neil'"),
        *("day = '2025-03-01'", "day >= DATE '2025-03-03'", "id NOT IN (1, 2.5)", "(id NOT BETWEEN 1 AND 3)"),
    ]
    by_spark = spark.read.parquet(str(tmp_path / "d.parquet")).selectExpr(*conditions).collect()
    for at, where in enumerate(conditions):
        kept = read_table(None, tmp_path / "d.parquet", ReadOptions(where=where))["id"].to_pylist()
        assert kept == [number for number, row in enumerate(by_spark) if row[at]], where


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("d.csv", "utf-8"), ("d.csv", "utf-16"), ("year=2025/d.csv.gz", "gbk"), ("d.xlsx", "")],
)
def test_a_cluster_reads_text_as_one_machine_does(spark, tmp_path, monkeypatch, name, encoding):
    """The lines pass through the JVM, in parts, under a session that hides its settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spark_files, "runs_here", lambda _: False)
    refuse_settings(spark, monkeypatch)
    rows = [
        (number, "two\r\n行" if number > 100 else "one", "2024-01-31T13:05+01:00") for number in range(200)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "note", "at"), *rows])
    Path(name).parent.mkdir(exist_ok=True)
    if encoding:
        Path(name).write_bytes(
            (gzip.compress if name.endswith(".gz") else bytes)(text.getvalue().encode(encoding))
        )
    else:
        save(pa.table(list(zip(*rows, strict=True)), ["n", "note", "at"]), name)
    reading = ReadOptions(options={"encoding": encoding} if encoding else {})
    spark.conf.set("spark.sql.files.maxPartitionBytes", 2000)
    try:
        on_spark = read_table(spark, ".", reading).orderBy("n").collect()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    # pyspark collects an instant as this machine's local time.
    on_spark = [row.asDict() | {"at": row.at.astimezone()} for row in on_spark]
    assert on_spark == read_table(None, ".", reading).to_pylist()
    assert len(on_spark) == len(rows)


def without_java(*commands):
    """Runs commands in a new process that has no Java. It returns their statuses, and what they have said."""
    script = f"""import sys; from sparktree.cli.main import main
print([main(each.split()) for each in {commands!r}], 'pyspark' in sys.modules)"""
    env = {"PATH": "", "PYTHONPATH": str(Path(__file__).parents[2])}
    ended = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=120
    )
    return ended.stdout.splitlines()[-1], ended.stderr


def test_every_command_runs_with_no_java_and_no_pyspark(sparktree):
    commands = []
    for data in ("d.csv", "d.jsonl", "d.xlsx", "partitioned"):
        save(awkward_table(0, 150), data)
        commands += [
            f"train {data} --label label --model m.json --overwrite --algorithm cart --test-fraction 0.2",
            f"score {data} --model m.json --output out --overwrite --where count>2",
            *(f"{command} {data} --model m.json" for command in ("evaluate", "segments")),
            f"rank {data} --label label",
        ]
    commands += ["prune m.json --max-leaves 3 --output small.json", "show small.json"]
    commands += [f"{command} {data} --model m.json" for command in ("importances", "drift")]
    commands += [f"dependence {data} --model m.json --feature size"]
    commands += [
        f"{command} {data} --model m.json --output {command}.out" for command in ("distil", "report")
    ]
    statuses, said = without_java(*commands)
    assert statuses == f"{[0] * len(commands)} False", said


def test_mistakes_are_found_before_spark_is_started(sparktree):
    Path("other.csv").write_text("flippers,label\n1,yes\n")
    mistakes = {
        "train fish.csv --label nope --model s3a://lake/m.json": "no label column 'nope'",
        "train fish.csv --label label --features a --model m.json --master local": "no feature column 'a'",
        "train fish.csv --label label --model fish.json --master local": "already exists",
        "train fish.csv --label label --model m.json --master local --option sepp=;": "no option 'sepp'",
        "score other.csv --model fish.json --output table:scores": "no feature column 'no surfacing'",
        "score fish.csv --model fish.json --output o --keep id --master local": "no such column 'id'",
        "evaluate fish.csv --model absent.json --master local": "no model file",
    }
    statuses, said = without_java(*mistakes)
    assert statuses == f"{[1] * len(mistakes)} False", said
    assert all(message in line for message, line in zip(mistakes.values(), said.splitlines(), strict=True)), (
        said
    )
