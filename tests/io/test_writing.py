"""What is written reads back the same, and nothing else is lost."""

import base64
import csv
import gzip
import sys
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from chispa import assert_df_equality
from pyspark.errors import AnalysisException
from pyspark.sql import functions as F

from sparktree import SparktreeError, SparktreeWarning
from sparktree.io.options import ReadOptions, WriteOptions
from sparktree.io.output.plain_table import PlainTableOutput
from sparktree.io.reading import read_table
from sparktree.io.writing import find_output, write_table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def rows(spark):
    return spark.sql("""SELECT * FROM VALUES
        (1L, timestamp_ntz'2024-01-31 01:02:03.000004', '00501'),
        (NULL, NULL, '00601') AS t(`a.b`, at, zip)""")


def same(found, expected):
    assert_df_equality(found.toDF(*"abc"), expected.toDF(*"abc"), ignore_nullable=True, ignore_row_order=True)


@pytest.mark.parametrize(
    ("output", "writing"),
    [("out", WriteOptions(partition_by=["ZIP"])), ("out.orc", None), ("out.jsonl", None)],
    ids=["partitioned parquet", "orc", "json"],
)
def test_round_trip(spark, rows, output, writing):
    write_table(rows, output, writing)
    same(read_table(spark, output), rows)


def test_a_csv_is_one_file_with_its_cells_unchanged(spark, tmp_path):
    write_table(
        spark.range(2, numPartitions=2).select(F.lit(' "a"\n\\ '), F.array("id")).toDF("x", "y"), "o.tsv.gz"
    )
    with gzip.open(tmp_path / "o.tsv.gz", "rt", newline="") as file:
        assert list(csv.reader(file, delimiter="\t")) == [
            ["x", "y"],
            [' "a"\n\\ ', "[0]"],
            [' "a"\n\\ ', "[1]"],
        ]


def test_append_takes_only_rows_that_fit(spark, rows):
    write_table(rows, "out", WriteOptions(partition_by=["zip"]))
    write_table(rows, "out", WriteOptions(append=True))
    for misfit, format in ((rows.withColumn("at", F.lit(1)), None), (rows.drop("zip"), None), (rows, "orc")):
        with pytest.raises(SparktreeError, match="Cannot add"):
            write_table(misfit, "out", WriteOptions(format, append=True))
    assert read_table(spark, "out", ReadOptions(where="zip = '00501'")).count() == 2


@pytest.mark.parametrize("output", ["out", "table:io_results"])
def test_a_failed_overwrite_leaves_the_earlier_result(spark, rows, tmp_path, output):
    write_table(rows, output, WriteOptions(partition_by=["zip"]))
    with pytest.raises(SparktreeError, match="already exists"):
        write_table(rows, output)
    with pytest.raises(SparktreeError, match="which this job reads"):
        write_table(read_table(spark, output), output, WriteOptions(overwrite=True))
    with pytest.raises(Exception, match="broken"):
        broken = rows.withColumn("zip", F.raise_error("broken").cast("string"))
        write_table(broken, output, WriteOptions(overwrite=True))
    same(read_table(spark, output), rows)
    write_table(rows.limit(1).withColumn("more", F.lit(7)), output, WriteOptions(overwrite=True))
    assert [row.more for row in read_table(spark, output).collect()] == [7]
    assert not list(tmp_path.glob(".*"))
    spark.sql("DROP TABLE IF EXISTS io_results")


@pytest.mark.parametrize("stranger", ["notes.txt", "a=1/photo.jpg", ".git/HEAD", "2024/part-00000.parquet"])
def test_a_folder_of_other_files_is_never_replaced(spark, tmp_path, stranger):
    (tmp_path / "out" / stranger).parent.mkdir(parents=True)
    (tmp_path / "out" / stranger).touch()
    (tmp_path / "out" / "_SUCCESS").touch()
    with pytest.raises(SparktreeError, match="not an earlier result"):
        find_output(spark, "out", WriteOptions(overwrite=True), [])


@pytest.mark.parametrize(
    ("output", "asked", "setting"),
    [
        ("out", {"overwrite_partitions": True}, "static"),
        ("out", {"overwrite": True, "options": {"partitionOverwriteMode": "dynamic"}}, "static"),
        ("table:io_daily", {"overwrite": True}, "dynamic"),
    ],
)
def test_only_the_partitions_written_are_replaced(spark, output, asked, setting):
    write_table(
        spark.sql("VALUES ('old', 1), ('old', 2)").toDF("x", "dt"), output, WriteOptions(partition_by=["dt"])
    )
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", setting)
    try:
        rows = spark.sql("VALUES ('new', 2), ('new', 3)").toDF("x", "dt")
        write_table(rows, output, WriteOptions(partition_by=["dt"], **asked))
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
    assert sorted(map(tuple, read_table(spark, output).collect())) == [("new", 2), ("new", 3), ("old", 1)]
    spark.sql("DROP TABLE IF EXISTS io_daily")


@pytest.mark.parametrize(
    ("output", "asked", "message"),
    [
        ("out", {"options": {"compresion": "zstd"}}, "no option 'compresion'"),
        ("out", {"options": {"replaceWhere": "dt = 2"}, "overwrite": True}, "no option 'replaceWhere'"),
        ("out", {"options": {"partitionOverwriteMode": "dynamic"}, "append": True}, "needs overwrite=True"),
        ("out", {"overwrite_partitions": True}, "needs partition_by="),
        ("out.csv", {"options": {"maxRecordsPerFile": "5"}}, "is one file"),
        ("out.csv", {"options": {"compression": "gzip"}}, "End it in .gz"),
        ("delta/year=2025", {"overwrite": True}, "inside the delta table"),
        ("hudi/a/b.csv", {}, "inside the hudi table"),
        ("hudi", {"overwrite": True}, "over the hudi table"),
    ],
)
def test_what_would_be_ignored_or_do_harm_is_refused_up_front(spark, tmp_path, output, asked, message):
    for log in ("delta/_delta_log", "hudi/.hoodie"):
        (tmp_path / log).mkdir(parents=True)
    with pytest.raises(SparktreeError, match=message):
        find_output(spark, output, WriteOptions(**asked), [])


def test_text_stays_text_in_a_csv(spark, tmp_path):
    formulas = ["=A1", " @SUM(1)", "+cmd|' /C calc'!A0", "-2+3", "\t=1"]
    harmless = ["-1.5e-3", "+1 (555) 010-4477", "-", "-$5", "a=b", "two\r\nlines"]
    rows = spark.createDataFrame([(text, b"x" * 99) for text in formulas + harmless], "a string, b binary")
    with pytest.warns(SparktreeWarning, match="run 6 cell.*allow_formulas=True"):
        write_table(rows.toDF("=A1", "price ${usd}"), "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        texts, binaries = zip(*csv.reader(file), strict=True)
    assert list(texts) == [f"'{text}" for text in ["=A1", *formulas]] + harmless
    assert binaries[:2] == ("price ${usd}", base64.b64encode(b"x" * 99).decode())


def test_a_session_that_refuses_to_show_its_settings(spark, rows, monkeypatch):
    """Databricks serverless refuses all but a few. pyspark itself does not ask through this method."""
    get = type(spark.conf).get

    def refuse(conf, key, *default):
        if sys._getframe(1).f_globals["__name__"].startswith("sparktree"):
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        return get(conf, key, *default)

    with monkeypatch.context() as patch:
        patch.setattr(type(spark.conf), "get", refuse)
        for output in ("out", "out.csv", "table:io_refusing"):
            write_table(rows, output, WriteOptions(overwrite=True))
        write_table(rows, "out", WriteOptions(append=True))
    assert [read_table(spark, each).count() for each in ("out", "out.csv", "table:io_refusing")] == [4, 2, 2]
    spark.sql("DROP TABLE io_refusing")


def test_one_file_holds_every_row_whatever_the_sessions_limit(spark, tmp_path):
    spark.conf.set("spark.sql.files.maxRecordsPerFile", "1")
    try:
        write_table(spark.range(3), "out.csv")
    finally:
        spark.conf.unset("spark.sql.files.maxRecordsPerFile")
    assert (tmp_path / "out.csv").read_text().split() == ["id", "0", "1", "2"]


def test_a_retry_registers_the_partitions_of_a_job_that_died_after_publishing(spark, rows, monkeypatch):
    writing = WriteOptions(partition_by=["zip"], append=True, run_id="monday")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PlainTableOutput, "_update_catalog", Mock(side_effect=KeyboardInterrupt))
        write_table(rows, "table:io_retried", writing)
    assert not write_table(rows, "table:io_retried", writing)
    same(spark.table("io_retried"), rows)
    spark.sql("DROP TABLE io_retried")


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_an_append_that_died_after_publishing_is_known_by_its_files(spark, rows, format):
    append = WriteOptions(format, append=True)
    with pytest.raises(KeyboardInterrupt), ExitStack() as cleanup:
        find_output(spark, "out", append, []).write(rows, lambda _: None, cleanup)
        raise KeyboardInterrupt
    assert write_table(rows.limit(1), "out", append)
    assert not write_table(rows, "out", append)
    assert read_table(spark, "out").count() == 3
    assert write_table(rows, "out", append)  # The last run reported success, so this is a new append.
