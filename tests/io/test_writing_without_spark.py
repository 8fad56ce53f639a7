"""An Arrow table is written with no Spark, and gives the files that Spark's own writers give."""

import csv
import datetime as dt
import gzip
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import SparktreeError, SparktreeWarning
from sparktree.core.errors import NeedsSpark
from sparktree.io.options import WriteOptions
from sparktree.io.output import workbook
from sparktree.io.output.cells import IS_JSON
from sparktree.io.writing import find_output, write_table
from tests.support.commands import sparktree  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder"),
    pytest.mark.filterwarnings("ignore:A spreadsheet would run"),
]

TEXTS = [
    "#first",
    "",
    None,
    ' a "b", c ',
    "two\r\nlines",
    "back\\u001f\x1f\t",
    "=A1",
    "-1.5",
    "é😀 ${x}",
    "a;b|c",
]
NUMBERS = [0.0, -0.0, 1.0, 1 / 3, 1e-3, 9.9e-4, 1e7, None, float("nan"), float("-inf")]
MOMENTS = [dt.datetime(2025, month, 3, 4, 5, 6, 700 * (month % 3)) for month in range(1, 10)] + [None]
AWKWARD = pa.table(
    {
        "text": TEXTS,
        "=a.b, c": NUMBERS,
        "single": pa.array(NUMBERS, pa.float32()),
        "whole": [2**63 - 1, None, *range(-4, 4)],
        "yes": [True, False, None, True, True] * 2,
        "price": pa.array([Decimal("1.50"), None] * 5, pa.decimal128(9, 2)),
        "day": [dt.date(1815, 6, 18), None] * 5,
        "wall": pa.array(MOMENTS, pa.timestamp("us")),
        "instant": pa.array(MOMENTS, pa.timestamp("us", "Europe/London")),
        "bytes": [b"\xff" * 99, None] * 5,
        "list": [[1.0, None], None, [], [1e-9], [2.5]] * 2,
        "struct": [{"t": text, "at": [at]} for text, at in zip(TEXTS[1:], MOMENTS, strict=False)] + [None],
        "map": pa.array([[('k"', 0.5), ("l", None)], None] * 5, pa.map_(pa.string(), pa.float64())),
    }
)
PLAIN = pa.table({"id": [1, 2, 3], "dt": ["a", "a", "b"]})


@pytest.fixture
def frame(spark, tmp_path):
    """The awkward table as a DataFrame, in a session whose zone is that of its times."""
    pq.write_table(AWKWARD, tmp_path / "awkward.parquet")
    spark.conf.set("spark.sql.session.timeZone", "Europe/London")
    yield spark.read.parquet(str(tmp_path / "awkward.parquet"))
    spark.conf.unset("spark.sql.session.timeZone")


def content(output):
    """The text of each data file, by its path without the random part of its name."""
    files = [Path(output)] if Path(output).is_file() else Path(output).rglob("part-*")
    return {
        re.sub(r"part-[-\w.]*c000", "", str(file.relative_to(output))): (
            gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        ).decode()
        for file in files
    }


@pytest.mark.parametrize(
    ("name", "writing"),
    [
        ("out.csv", None),
        ("out.jsonl", None),
        ("out.tsv.gz", WriteOptions(options={"header": "false", "nullValue": "NA"}, allow_formulas=True)),
        ("out", WriteOptions("csv", {"delimiter": ";"}, partition_by=["text", "instant", "single", "yes"])),
    ],
)
def test_text_files_are_sparks_own_byte_for_byte(frame, name, writing):
    write_table(frame, f"spark/{name}", writing)
    write_table(pa.concat_tables([AWKWARD[:3], AWKWARD[3:]]), f"arrow/{name}", writing)
    assert content(f"arrow/{name}") == content(f"spark/{name}")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_how_a_table_is_cut_into_batches_changes_nothing(name):
    write_table(AWKWARD, f"whole/{name}")
    write_table(pa.Table.from_batches(AWKWARD.to_batches(3)), f"cut/{name}")
    assert content(f"cut/{name}") == content(f"whole/{name}")


def test_spark_and_arrow_add_to_each_others_parquet(spark, frame):
    for rows in (frame, AWKWARD, frame):
        write_table(rows, "out", WriteOptions(append=True))
    written = spark.read.parquet(str(Path("out").resolve()))
    assert written.dtypes == frame.dtypes
    assert sorted(map(repr, written.collect())) == sorted(map(repr, frame.collect() * 3))


def test_an_input_files_description_of_its_columns_is_not_copied():
    write_table(PLAIN.replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"}), "out")
    assert not pq.read_table("out").schema.metadata


def test_a_workbook_is_the_same_from_spark(frame):
    write_table(frame, "spark.xlsx")
    write_table(AWKWARD, "arrow.xlsx")
    from_spark, from_arrow = (
        list(openpyxl.load_workbook(f"{by}.xlsx").active.values) for by in ("spark", "arrow")
    )
    assert from_spark == from_arrow
    day, instant = AWKWARD.column_names.index("day"), AWKWARD.column_names.index("instant")
    assert (from_arrow[1][3], from_arrow[1][day]) == ("9223372036854775807", "1815-06-18")
    assert from_arrow[6][instant] == dt.datetime(2025, 6, 3, 5, 5, 6)


@pytest.mark.usefixtures("spark")
def test_the_command_counts_the_rows_of_a_workbook_on_spark(sparktree):  # noqa: F811
    assert (
        "Wrote 5 rows" in sparktree("score fish.csv --model fish.json --output out.xlsx --fail-on-empty").err
    )
    header, *rows = openpyxl.load_workbook("out.xlsx").active.values
    assert [row[header.index("prediction")] for row in rows] == ["yes", "yes", "no", "no", "no"]


def test_text_stays_text_in_a_workbook():
    texts = [
        "=1+1",
        "{=SUM(A1)}",
        "http://example.com",
        "00501",
        "#N/A",
        "<r><t>x</t></r>",
        "<r>&</r>",
        " a ",
    ]
    write_table(pa.table({"=name": texts}), "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active]
    assert [(each.value, each.data_type, each.hyperlink) for each in cells] == [
        (text, "s", None) for text in ["=name", *texts]
    ]


def test_what_a_workbook_cannot_hold_is_refused_and_nothing_is_lost(monkeypatch):
    write_table(PLAIN, "out.xlsx")
    earlier = Path("out.xlsx").read_bytes()
    with pytest.raises(SparktreeError, match="column 'note' has 32,768"):
        write_table(pa.table({"note": ["x" * 32_768]}), "out.xlsx", WriteOptions(overwrite=True))
    with pytest.raises(SparktreeError, match="written whole"):
        write_table(PLAIN, "out.xlsx", WriteOptions(append=True))
    monkeypatch.setattr(workbook, "MOST_ROWS", 2)
    with pytest.raises(SparktreeError, match="at most 2 rows"):
        write_table(PLAIN, "out.xlsx", WriteOptions(overwrite=True))
    assert [file.read_bytes() for file in Path().iterdir()] == [earlier]


def test_formulas_in_a_csv_are_defused_and_counted():
    rows = pa.table({"@name": pa.array(["=A1", "-5", "+cmd|x", "=A1"]).dictionary_encode(), "n": [-1] * 4})
    with pytest.warns(SparktreeWarning, match="run 4 cell"):
        write_table(rows, "out.csv")
    with Path("out.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["'@name", "'=A1", "-5", "'+cmd|x", "'=A1"]


def test_json_text_passes_through_digit_for_digit():
    schema = pa.schema([pa.field("a", pa.string(), metadata={IS_JSON: "true"}), ("b", pa.string())])
    write_table(pa.table({"a": ["1.10", None], "b": ["1.10", None]}, schema), "out.jsonl")
    assert Path("out.jsonl").read_text() == '{"a":1.10,"b":"1.10"}\n{"a":null,"b":null}\n'


@pytest.mark.parametrize("format", ["parquet", "csv", "json"])
def test_every_mode(format):
    def files():
        return sorted(file.parent.name for file in Path("out").rglob("part-*"))

    write_table(PLAIN, "out", WriteOptions(format, partition_by=["DT"]))
    with pytest.raises(SparktreeError, match="already exists"):
        write_table(PLAIN, "out")
    with pytest.raises(SparktreeError, match="it has the columns"):
        write_table(PLAIN.rename_columns(["other", "dt"]), "out", WriteOptions(append=True))
    appends = [write_table(PLAIN, "out", WriteOptions(append=True, run_id=key)) for key in "xxy"]
    assert appends == [True, False, True] and files() == ["dt=a"] * 3 + ["dt=b"] * 3
    write_table(PLAIN[:1], "out", WriteOptions(partition_by=["dt"], overwrite_partitions=True))
    assert files() == ["dt=a"] + ["dt=b"] * 3
    write_table(PLAIN[:0], "out", WriteOptions(format, overwrite=True))
    assert files() == ["out"] and Path("out/_SUCCESS").exists() and list(Path().iterdir()) == [Path("out")]


@pytest.mark.parametrize(
    ("output", "asked"),
    [
        ("s3a://bucket/out", {}),
        ("table:scores", {}),
        ("shop.scores", {}),
        ("out.orc", {}),
        ("out", {"format": "delta"}),
        ("out.csv", {"options": {"dateFormat": "dd/MM/yyyy"}}),
        ("out", {"options": {"compression": "lz4"}}),
    ],
)
def test_what_only_spark_writes_asks_for_it(output, asked):
    with pytest.raises(NeedsSpark):
        find_output(None, output, WriteOptions(**asked), [])


def test_pyspark_is_never_imported():
    script = """if True:
        import sys, pyarrow as pa
        from sparktree.io.writing import write_table
        for name in ("a.csv", "a.json", "a.xlsx", "a"):
            write_table(pa.table({"x": [1]}), name)
        assert not {"pyspark", "py4j"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_refused_append_names_the_column_that_differs_in_a_wide_table():
    alike = {f"c{at}": [1] for at in range(20)}
    write_table(pa.table({**alike, "amount": [5]}), "wide")
    with pytest.raises(SparktreeError, match=r"columns 'amount bigint'.*have 'amount double'"):
        write_table(pa.table({**alike, "amount": [5.5]}), "wide", WriteOptions(append=True))
