"""What is written reads back the same, and nothing else is lost."""

import csv
import gzip

import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from sparktree import SparktreeError
from sparktree.io.options import ReadOptions, WriteOptions
from sparktree.io.reading import read_table
from sparktree.io.table_output import TableOutput
from sparktree.io.writing import find_output, write_table


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def test_json_numbers_beside_markers_stay_numbers(spark, tmp_path):
    (tmp_path / "d.jsonl").write_text('{"code": "1", "x": 1.5}\n{"code": "2", "x": "NA"}\n')
    assert [tuple(row) for row in read_table(spark, "d.jsonl").collect()] == [("1", 1.5), ("2", None)]


def test_append_takes_only_rows_that_fit(spark, rows):
    write_table(rows, "out", WriteOptions(partition_by=["zip"]))
    write_table(rows, "out", WriteOptions(append=True))
    for misfit, format in ((rows.withColumn("at", F.lit(1)), None), (rows.drop("zip"), None), (rows, "orc")):
        with pytest.raises(SparktreeError, match="Cannot append"):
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
        write_table(
            spark.range(1).select(F.raise_error("broken").cast("int")), output, WriteOptions(overwrite=True)
        )
    same(read_table(spark, output), rows)
    write_table(spark.range(3).withColumn("zip", F.lit("00501")), output, WriteOptions(overwrite=True))
    assert read_table(spark, output).count() == 3
    assert not list(tmp_path.glob(".*"))
    spark.sql("DROP TABLE IF EXISTS io_results")


def test_a_failure_between_a_tables_two_renames_names_the_earlier_result(spark, rows, monkeypatch):
    write_table(rows, "table:io_renamed", WriteOptions(partition_by=["zip"]))
    rename = TableOutput._rename

    def fail_for_the_draft(output, table, to):
        if "draft" in table:
            raise OSError("the metastore is down")
        rename(output, table, to)

    monkeypatch.setattr(TableOutput, "_rename", fail_for_the_draft)
    with pytest.raises(SparktreeError, match="earlier result is the table") as raised:
        write_table(spark.range(1), "table:io_renamed", WriteOptions(overwrite=True))
    earlier = str(raised.value).rpartition(" ")[2].rstrip(".")
    same(spark.table(earlier), rows)
    spark.sql(f"DROP TABLE {earlier}")


@pytest.mark.parametrize("stranger", ["notes.txt", "a=1/photo.jpg", ".git/HEAD", "2024/part-00000.parquet"])
def test_a_folder_of_other_files_is_never_replaced(spark, tmp_path, stranger):
    (tmp_path / "out" / stranger).parent.mkdir(parents=True)
    (tmp_path / "out" / stranger).touch()
    (tmp_path / "out" / "_SUCCESS").touch()
    with pytest.raises(SparktreeError, match="not an earlier result"):
        find_output(spark, "out", WriteOptions(overwrite=True), [])


@pytest.mark.parametrize(
    ("name", "message"),
    [("_x.csv", "Rename _x.csv"), ("book.xlsx", "not handle .xlsx"), ("data", "Pass --format")],
)
def test_a_file_that_spark_would_skip_or_misread_is_named(spark, tmp_path, name, message):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(SparktreeError, match=message):
        read_table(spark, name)
