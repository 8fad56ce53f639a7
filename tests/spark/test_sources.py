"""Parquet read by the tasks against the same table through the JVM, and rows that change between passes."""

import datetime as dt
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F

from sparktree import SparktreeError, TreeClassifier, evaluate
from sparktree.spark import encoding, passes
from sparktree.spark.compat import partition_by_key
from sparktree.spark.sources.source import NeedsJvm
from sparktree.spark.sources.stores import Stores
from tests.support.spark_reading import JVM, NAMED_ROWS, READS_FILES, WHOLE_FILES, encoded, way_taken
from tests.support.tables import mixed_table
from tests.support.training import fit

reads_files = pytest.mark.skipif(not READS_FILES, reason="needs classic Spark and pyarrow 15")

AWKWARD = {
    "tiny": "tinyint(id % 7)",
    "huge": "9007199254740992 + id % 5",
    "single": "float(if(id % 9 = 0, 'nan', string(id / 10)))",
    "zero": "if(id % 2 = 0, -0d, 0d)",
    "money": "CAST(id / 8 AS DECIMAL(9, 3))",
    "wide": "CAST(id / 8 AS DECIMAL(38, 18))",
    "ancient": "date_add(date'1582-09-01', int(id))",
    "instant": "timestamp'1500-01-01 00:00:00Z' + make_interval(int(id) * 20)",
    "wall": "timestamp_ntz'2024-03-10 01:30:00' + make_interval(0, 0, 0, 0, 0, int(id))",
    "a.b": "element_at(array('', ' ', 'é', 'A', 'a'), int(id % 5) + 1)",
    "a": "named_struct('b2', id % 3 = 0, 'c', array(id, id % 4))",
    "size": "double(id % 4)",
    "part": "element_at(array('x=y', 'a b', '100%'), int(id % 3) + 1)",
    "day": "date_add(date'2024-01-01', int(id % 2))",
}


@reads_files
def test_all_sources_read_awkward_columns_and_partitions_alike(spark, tmp_path, said):
    session = spark.newSession()
    for setting in ("datetimeRebaseModeInWrite", "int96RebaseModeInWrite"):
        session.conf.set(f"spark.sql.parquet.{setting}", "CORRECTED")
    nullable = [
        F.expr(f"if(id % 11 = {at % 11}, NULL, {sql})").alias(name)
        for at, (name, sql) in enumerate(AWKWARD.items())
    ]
    rows = session.range(90, numPartitions=1).select(*nullable, F.expr("id % 2 AS label"), "id")
    rows = VectorAssembler(inputCols=["id", "size"], outputCol="vector", handleInvalid="keep").transform(rows)
    rows.drop("id", "size").write.partitionBy("part", "day", "label").parquet(str(tmp_path / "a table"))
    df = session.read.parquet(str(tmp_path / "a table")).where("part IS NULL OR part != 'a b'")
    df = df.withColumnRenamed("tiny", "renamed")

    direct = encoded(df)
    assert way_taken(said) == WHOLE_FILES
    assert direct == encoded(df.where("renamed IS NULL OR renamed >= 0"))
    assert way_taken(said) == NAMED_ROWS
    assert direct == encoded(df.repartition(2))
    assert way_taken(said) == JVM


@reads_files
def test_the_splits_of_one_file_read_each_row_group_once(spark, tmp_path, said, monkeypatch):
    monkeypatch.setattr(encoding, "SMALL_ROWS", 0)
    table, session = mixed_table(1, 3000), spark.newSession()
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=170)
    session.conf.set("spark.sql.files.maxPartitionBytes", "7000")
    df = session.read.parquet(str(tmp_path))
    tree = TreeClassifier(algorithm="cart", maxDepth=2).fit(df).tree
    assert tree == fit(table, algorithm="cart", maxDepth=2)
    assert "JVM" not in said.text
    assert (
        evaluate(tree, df).to_dict()["confusion_matrix"]
        == evaluate(tree, table).to_dict()["confusion_matrix"]
    )


@reads_files
def test_whatever_is_not_provably_plain_goes_through_the_jvm(spark, tmp_path, said):
    def read(name, *tables):
        (tmp_path / name).mkdir()
        for at, table in enumerate(tables):
            pq.write_table(pa.table(table), tmp_path / name / f"{at}.parquet")
        return spark.read.option("mergeSchema", "true").parquet(str(tmp_path / name))

    rows = {"x": [1, 2, 3, 4], "label": [0, 0, 1, 1]}
    plain, legacy = read("plain", rows), spark.newSession()
    legacy.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    legacy.sql("SELECT date'1000-01-01' AS x, 1 AS label").write.parquet(str(tmp_path / "julian"))
    for df, values in [
        (plain.where("x > 2").withColumn("_metadata", F.lit(7)), [3, 4]),
        (plain.where("x > 2").withColumnRenamed("x", "sparktree_position"), [3, 4]),
        (read("evolved too", rows, {"label": [1]}).where("label = 1"), [3, 4]),
        (read("evolved", rows, {"label": [1]}), [1, 2, 3, 4]),
        (spark.read.parquet(str(tmp_path / "julian")), [(dt.date(1000, 1, 1) - dt.date(1970, 1, 1)).days]),
    ]:
        said.clear()
        assert encoded(df)[1][0] == values
        assert way_taken(said) == JVM


def test_a_nondeterministic_filter_gives_one_set_of_rows_or_an_error(spark, monkeypatch):
    df = spark.range(4000, numPartitions=2).selectExpr("id % 10 AS x", "id % 2 AS label")
    df = df.where("reflect('java.lang.Math', 'random') < '0.5'")
    estimator = TreeClassifier(algorithm="cart", maxDepth=1, finishSubtrees=False)
    tree = estimator.fit(df).tree
    assert tree.training["rows"] == tree.nodes.weight[0] == tree.nodes.weight[1:].sum()

    monkeypatch.setattr(passes, "cached", lambda df, _: nullcontext(df))
    with pytest.raises(SparktreeError, match="other rows when it was read again"):
        estimator.fit(df)


def test_each_key_gets_a_partition_of_its_own(spark):
    keyed = partition_by_key(spark.range(7).selectExpr("int(id) AS key"), 7)
    assert keyed.where(F.spark_partition_id() == F.col("key")).count() == 7


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"access.key": "a", "secret.key": "b", "bucket.lake.aws.credentials.provider": "AssumedRoleProvider"},
    ],
)
def test_s3_is_left_to_the_jvm_unless_hadoops_own_keys_open_it(settings):
    with pytest.raises(NeedsJvm, match="keys"):
        Stores.of(["s3a://lake/t.parquet"], settings)
