"""A write leaves a Hive, Delta or Iceberg table as its own insert would, and happens once."""

import datetime as dt
import itertools

import pytest
from pyspark.sql import functions as F

from sparktree import SparktreeError, SparktreeWarning
from sparktree.io.options import WriteOptions
from sparktree.io.reading import read_table
from sparktree.io.writing import write_table
from tests.support.inserts import MODES, assert_as_sparks_insert, definition

COLUMNS = "(id bigint NOT NULL COMMENT 'key', code varchar(2), dt date)"
PROPERTIES = "COMMENT 'scores' TBLPROPERTIES (docs_url = 'http://wiki', note = 'hourly job')"
FILL = "INSERT INTO {} VALUES (1, 'a', date'2025-03-01'), (2, 'b', date'2025-04-01')"
TABLES = {
    "hive": (
        "shop",
        [
            f"CREATE TABLE {{}} {COLUMNS} STORED AS PARQUET PARTITIONED BY (dt) {PROPERTIES}",
            "SET hive.exec.dynamic.partition.mode=nonstrict",
            FILL,
            "ANALYZE TABLE {} COMPUTE STATISTICS",
        ],
    ),
    "delta": ("shop", [f"CREATE TABLE {{}} {COLUMNS} USING delta PARTITIONED BY (dt) {PROPERTIES}", FILL]),
    "iceberg": (
        "ice.db",
        [
            f"CREATE TABLE {{}} {COLUMNS} USING iceberg PARTITIONED BY (days(dt)) {PROPERTIES}",
            FILL,
        ],
    ),
}
SCORE = "score fish.csv --model fish.json --keep label --output"
DAILY = WriteOptions(partition_by=["dt"], overwrite_partitions=True)


# Spark cannot replace all of a partitioned Hive table: its INSERT OVERWRITE keeps the other partitions.
@pytest.mark.parametrize(
    ("kind", "mode"), [each for each in itertools.product(TABLES, MODES) if each != ("hive", "overwrite")]
)
def test_a_table_is_left_as_sparks_own_insert_leaves_it(spark, kind, mode):
    query = "SELECT 'ok' AS CODE, date'2025-03-01' AS dt, 1 AS id"
    assert assert_as_sparks_insert(spark, *TABLES[kind], query, mode) == "written"


@pytest.mark.parametrize(
    ("kind", "row"),
    [("hive", "1, 'too long'"), ("delta", "1, 'too long'"), ("iceberg", "CAST(NULL AS bigint), 'ok'")],
)
def test_what_sparks_own_insert_refuses_is_refused(spark, kind, row):
    query = f"SELECT *, date'2025-03-01' AS dt FROM VALUES ({row}) AS t(id, code)"
    assert assert_as_sparks_insert(spark, *TABLES[kind], query, "overwrite") == "refused"


def day(spark, note, *days):
    rows = [(note, each and dt.date(2025, 3, each)) for each in days]
    return spark.createDataFrame(rows, "note string, dt date").coalesce(1)


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        ("ice.db.by_month", "iceberg PARTITIONED BY (months(dt))"),
        ("ice.db.by_bucket", "iceberg PARTITIONED BY (bucket(1, dt))"),
        ("shop.by_note", "delta PARTITIONED BY (note)"),
    ],
)
def test_the_daily_job_replaces_only_its_own_dates(spark, table, layout):
    spark.sql(f"CREATE TABLE {table} (note string, dt date) USING {layout}")
    before = definition(spark, table, "Statistics")
    write_table(day(spark, "old", 1, 2, None), table, DAILY)  # These share a file.
    write_table(day(spark, "old", 3), table, DAILY)
    write_table(day(spark, "new", 3), table, DAILY)
    write_table(day(spark, "new", 2, 2, None), table, DAILY)
    write_table(day(spark, "none"), table, DAILY)
    found = sorted((row.note, row.dt.day if row.dt else 0) for row in spark.table(table).collect())
    assert found == [("new", 0), ("new", 2), ("new", 2), ("new", 3), ("old", 1)]
    assert definition(spark, table, "Statistics") == before


def test_the_daily_job_replaces_rows_written_under_an_earlier_partitioning(spark, sparktree):
    sparktree(f"{SCORE} ice.db.evolved --output-format iceberg")
    spark.sql("ALTER TABLE ice.db.evolved ADD PARTITION FIELD label")
    daily = f"{SCORE} ice.db.evolved --overwrite-partitions --partition-by label --where"
    assert "Wrote 2 rows" in sparktree(daily, "label = 'yes'").err
    assert sorted(row.label for row in spark.table("ice.db.evolved").collect()) == ["no"] * 3 + ["yes"] * 2


def test_the_daily_job_counts_its_rows_on_a_delta_table_without_partitions(spark, sparktree):
    sparktree(f"{SCORE} flat --output-format delta")
    daily = f"{SCORE} flat --overwrite-partitions --partition-by label --where"
    assert "Wrote 2 rows" in sparktree(daily, "label = 'yes'").err
    assert read_table(spark, "flat").count() == 5


@pytest.mark.parametrize(("table", "format"), [("ice.db.keyed", "iceberg"), ("shop.keyed", "delta")])
def test_keys_of_any_kind_stay_values(spark, table, format):
    texts = ["it's", "a\\", "${env:HOME}" if format == "iceberg" else "$", "x' OR 'a' = 'a", None]
    rows = spark.createDataFrame([(text, at) for text in texts for at in (0, 1)], "`a b` string, at long")
    rows = rows.withColumn("at", F.timestamp_micros("at")).coalesce(1)
    write_table(rows.withColumn("note", F.lit("old")), table, WriteOptions(format))
    later = rows.where("unix_micros(at) = 1").withColumn("note", F.lit("new"))
    by_keys = WriteOptions(partition_by=["a b", "at"], overwrite_partitions=True)
    write_table(later, table, by_keys)
    counts = spark.table(table).groupBy("note", F.unix_micros("at")).count().collect()
    assert sorted(map(tuple, counts)) == [("new", 1, 5), ("old", 0, 5)]
    if format == "delta":
        with pytest.raises(SparktreeError, match="cannot replace rows"):
            write_table(later.withColumn("a b", F.lit("${env:HOME}")), table, by_keys)


@pytest.mark.parametrize(
    ("table", "layout", "partition_by"),
    [
        ("ice.db.wider", "iceberg PARTITIONED BY (days(at), bucket(4, id))", ["at"]),
        ("shop.wider", "delta PARTITIONED BY (id)", ["id"]),
        ("shop.clustered", "delta CLUSTER BY (id)", []),
    ],
)
def test_one_more_column_is_all_that_an_overwrite_changes(spark, table, layout, partition_by):
    for name, more in ((table, ""), (f"{table}_twin", ", more struct<a: int>")):
        columns = f"id bigint NOT NULL COMMENT 'key', at timestamp{more}"
        spark.sql(f"CREATE TABLE {name} ({columns}) USING {layout} {PROPERTIES}")
        if "iceberg" in layout:
            spark.sql(f"ALTER TABLE {name} WRITE ORDERED BY id")
    rows = spark.range(2).select("id", F.timestamp_seconds("id").alias("at"))
    wider = rows.withColumn("more", F.expr("named_struct('a', nullif(7, id))"))
    write_table(wider, table, WriteOptions(partition_by=partition_by, overwrite=True))
    assert [row.more.a for row in spark.table(table).collect()] == [7, 7]
    with pytest.warns(SparktreeWarning, match="keeps .*more"):
        write_table(rows, table, WriteOptions(overwrite=True))
    assert [row.more for row in spark.table(table).collect()] == [None, None]

    spark.conf.set("spark.sql.redaction.options.regex", "nothing")
    try:
        assert definition(spark, table, "Statistics") == definition(spark, f"{table}_twin", "Statistics")
        assert "http://wiki" in str(definition(spark, table, "Statistics"))
    finally:
        spark.conf.unset("spark.sql.redaction.options.regex")


@pytest.mark.usefixtures("sparktree")
@pytest.mark.parametrize("output", ["delta", "shop.redefined"])
def test_delta_is_redefined_only_on_request(spark, output):
    write_table(spark.sql("SELECT 1 AS id, 'a' AS dt"), output, WriteOptions("delta", partition_by=["dt"]))
    other = spark.sql("SELECT 1.5D AS id, 'b' AS dt")
    with pytest.raises(SparktreeError, match="fractions"):
        write_table(other, output, WriteOptions(overwrite=True))
    with pytest.raises(SparktreeError, match="partitioned by dt"):
        write_table(other, output, WriteOptions(partition_by=["id"], overwrite=True))
    with pytest.raises(SparktreeError, match="do not fit"):
        write_table(spark.sql("SELECT 1 AS id, 'a' AS dt, 2 AS more"), output, WriteOptions(append=True))
    write_table(other, output, WriteOptions(options={"overwriteSchema": "true"}, overwrite=True))
    assert read_table(spark, output).collect() == other.collect()


@pytest.mark.parametrize(
    ("output", "format"),
    [("once", "delta"), ("shop.once", "delta"), ("ice.db.once", "iceberg"), ("shop.plain_once", "orc")],
)
def test_an_append_with_a_run_id_happens_once(spark, sparktree, output, format):
    append = f"{SCORE} {output} --output-format {format} --append --run-id"
    said = [sparktree(f"{append} {key}").err for key in ("monday", "tuesday", "monday", "tuesday")]
    assert ["Wrote 5 rows" in each for each in said] == [True, True, False, False]
    assert ["Nothing was written" in each for each in said] == [False, False, True, True]
    assert read_table(spark, output).count() == 10


def test_an_iceberg_append_that_was_rolled_back_can_be_made_again(spark):
    write_table(spark.range(1), "ice.db.rolled", WriteOptions("iceberg"))
    first = spark.table("ice.db.rolled.snapshots").first().snapshot_id
    folder = spark.sql("DESCRIBE EXTENDED ice.db.rolled").where("col_name = 'Location'").first().data_type
    append = WriteOptions(append=True, run_id="monday")
    assert [write_table(spark.range(1), each, append) for each in (folder, "ice.db.rolled", folder)] == [
        1,
        0,
        0,
    ]
    spark.sql(f"CALL ice.system.rollback_to_snapshot('db.rolled', {first})")
    assert write_table(spark.range(1), "ice.db.rolled", append)
    assert spark.table("ice.db.rolled").count() == 2


@pytest.mark.parametrize("output", ["txn", "shop.txn"])
def test_deltas_own_transaction_ids_end_and_say_so(spark, sparktree, output):
    append = f"{SCORE} {output} --output-format delta --append --output-option txnAppId=a --output-option"
    assert "Wrote 5 rows" in sparktree(f"{append} txnVersion=1").err
    assert "Nothing was written" in sparktree(f"{append} txnVersion=1").err
    assert read_table(spark, output).count() == 5
