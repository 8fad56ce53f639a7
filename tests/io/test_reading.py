"""A column means what its files say."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import SparktreeError
from sparktree.io.reading import read_table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_partition_values_stay_apart(spark, tmp_path):
    put(tmp_path / "t/plan=7d/ver=1.10/zip=00501/n=1/rate=0.5/dt=2025-01-31/a.parquet", x=[1])
    put(tmp_path / "t/plan=7f/ver=1.1/zip=10001/n=2/rate=2.0/dt=2025-02-01/a.parquet", x=[2])
    assert sorted(map(tuple, read_table(spark, "t").collect())) == [
        (1, "7d", "1.10", "00501", 1, 0.5, dt.date(2025, 1, 31)),
        (2, "7f", "1.1", "10001", 2, 2.0, dt.date(2025, 2, 1)),
    ]


def test_a_folder_above_the_table_says_nothing_of_its_columns(spark, tmp_path):
    put(tmp_path / "month=01/a.parquet", month=[1])
    assert read_table(spark, "month=01").first().month == 1


def test_times_in_nanoseconds(spark, tmp_path):
    nanos = pa.array([1_700_000_000_123_456_789, -1, None])
    put(
        tmp_path / "t.parquet",
        local=nanos.cast(pa.timestamp("ns")),
        zoned=nanos.cast(pa.timestamp("ns", "UTC")),
    )
    rows = read_table(spark, "t.parquet").selectExpr("string(local)", "unix_micros(zoned)").collect()
    spark.conf.unset("spark.sql.legacy.parquet.nanosAsLong")
    assert list(map(tuple, rows)) == [
        ("2023-11-14 22:13:20.123456", 1_700_000_000_123_456),
        ("1969-12-31 23:59:59.999999", -1),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("log", "data", "message"),
    [
        ("_delta_log/0.json", "t/year=2025", "part of the delta table"),
        ("_delta_log/0.json", "t/year=*", "part of the delta table"),
        ("metadata/v1.metadata.json", "*/year=2025/a.parquet", "part of the iceberg table"),
        (".hoodie/hoodie.properties", "t", "is a Hudi table"),
    ],
)
def test_a_lake_tables_files_are_not_read_without_its_log(spark, tmp_path, log, data, message):
    put(tmp_path / "t/year=2025/a.parquet", x=[1])
    put(tmp_path / "t" / log, x=[1])
    with pytest.raises(SparktreeError, match=message):
        read_table(spark, data)


def test_json_is_typed_as_csv_is(spark, tmp_path):
    (tmp_path / "d.json").write_text(
        '[{"n": "1", "x": 1.5, "zip": "00501", "who": {"age": 30}},\n {"n": "2", "x": "NA", "on": true}]'
    )
    assert [row.asDict(True) for row in read_table(spark, "d.json").collect()] == [
        {"n": 1, "on": None, "who": {"age": 30}, "x": 1.5, "zip": "00501"},
        {"n": 2, "on": True, "who": None, "x": None, "zip": None},
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("_x.csv", "a,b\n1,2\n", "Rename _x.csv"),
        ("book.xls", "", "not handle .xls"),
        ("iris.arff", "", "Weka's ARFF"),
        ("data", "a,b\n1,2\n", "Pass format='csv'"),
        ("d.json", "", "d.json is empty"),
        ("d.jsonl", '{"a": 1}\n{"a": \n', "d.jsonl is not valid JSON at line 2"),
    ],
)
def test_a_file_that_would_be_skipped_or_misread_is_named(spark, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SparktreeError, match=message):
        read_table(spark, name)
