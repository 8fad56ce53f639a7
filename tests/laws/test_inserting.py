"""The insert law on Spark's own tables. `tests/lake/test_inserts.py` has Hive, Delta and Iceberg."""

from pathlib import Path
from urllib.parse import urlparse

import pytest

from sparktree.io.writing import write_table
from tests.support.inserts import MODES, assert_as_sparks_insert

COLUMNS = "(code varchar(2) COMMENT 'short', pad char(4), n int, dt int)"
FILL = ["INSERT INTO {} VALUES ('a', 'b', 1, 1), ('c', 'd', 2, 2)", "ANALYZE TABLE {} COMPUTE STATISTICS"]
FLAT = [f"CREATE TABLE {{}} {COLUMNS} USING orc COMMENT 'scores' TBLPROPERTIES (team = 'risk')", *FILL]
BY_DATE = [f"CREATE TABLE {{}} {COLUMNS} USING parquet PARTITIONED BY (dt)", *FILL]
FITTING = "SELECT * FROM VALUES (2, 5L, 'x', 'ok   '), (3, NULL, NULL, NULL) AS t(DT, n, pad, code)"


@pytest.mark.parametrize(
    ("table", "mode"),
    [(FLAT, "append"), (BY_DATE, "overwrite"), (BY_DATE, "partitions")],
    ids=["append", "overwrite", "partitions"],
)
def test_a_table_is_left_as_sparks_own_insert_leaves_it(spark, table, mode):
    assert assert_as_sparks_insert(spark, "default", table, FITTING, mode) == "written"


def test_a_size_that_was_measured_is_not_left_stale(spark):
    spark.sql("CREATE TABLE law_sized (id bigint) USING parquet")
    spark.sql("ANALYZE TABLE law_sized COMPUTE STATISTICS NOSCAN")
    write_table(spark.range(1000).coalesce(1), "table:law_sized", MODES["append"])
    (file,) = spark.table("law_sized").inputFiles()
    spark.conf.set("spark.sql.cbo.planStats.enabled", "true")  # The plan then shows any count of rows.
    (plan,) = spark.sql("EXPLAIN COST SELECT * FROM law_sized").first()
    spark.conf.unset("spark.sql.cbo.planStats.enabled")
    assert f"Statistics(sizeInBytes={Path(urlparse(file).path).stat().st_size / 1024:.1f} KiB)" in plan


def test_a_field_that_the_table_lacks_is_not_dropped_in_silence(spark):
    table = ["CREATE TABLE {} (s struct<a: int>) USING parquet"]
    query = "SELECT named_struct('a', 1, 'b', 2) AS s"
    assert assert_as_sparks_insert(spark, "default", table, query, "append") == "refused"


@pytest.mark.parametrize("row", ["'too long', 'x', 1", "'ok', 'x', 3000000000"])
def test_what_sparks_own_insert_refuses_is_refused(spark, row):
    query = f"SELECT *, 1 AS dt FROM VALUES ({row}) AS t(code, pad, n)"
    assert assert_as_sparks_insert(spark, "default", FLAT[:1], query, "append") == "refused"
