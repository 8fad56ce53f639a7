"""Every way of reading a DataFrame sees what `df.collect()` sees, or fails where it fails."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from sparktree import TreeClassifier, evaluate
from tests.laws.cases import MODELS, SHAPES
from tests.support.spark_reading import (
    JVM,
    NAMED_ROWS,
    READS_FILES,
    WHOLE_FILES,
    assert_reads_as_spark_does,
    collected,
    encoded,
    way_taken,
)

TABLE = SHAPES["many classes, nulls"].table(rows=900)

#: Each query, and the way in which it should be read.
QUERIES = {
    "plain": (lambda df: df, WHOLE_FILES),
    "swapped names": (lambda df: df.selectExpr("size AS noise", "noise AS size", "label"), WHOLE_FILES),
    "filter, computed label": (
        lambda df: df.where("count > 3 OR shop = 'shop 1'").withColumn("label", F.col("label") > 1),
        NAMED_ROWS,
    ),
    "a column replaced": (lambda df: df.withColumn("size", -F.col("size")), NAMED_ROWS),
    "few rows, far apart": (lambda df: df.where(F.rand(1) < 0.02), NAMED_ROWS),
    "sample with repeats": (lambda df: df.sample(True, 0.9, seed=2), NAMED_ROWS),
    "union": (lambda df: df.union(df.where("member")), JVM),
    "split after a shuffle": (lambda df: df.distinct().randomSplit([0.7, 0.3], seed=3)[0], JVM),
}


@pytest.fixture(scope="module")
def stored(spark, tmp_path_factory):
    """The table in three files of several row groups, which Spark reads in small splits."""
    folder = tmp_path_factory.mktemp("a table 100%")
    for at in range(3):
        pq.write_table(TABLE.slice(300 * at, 300), folder / f"{at}.parquet", row_group_size=70)
    settings = {"spark.sql.files.maxPartitionBytes": "5000", "spark.sql.shuffle.partitions": "7"}
    before = {key: spark.conf.get(key) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    yield spark.read.parquet(str(folder))
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.fixture
def table_name(spark):
    yield "read_by_the_law"
    spark.sql("DROP TABLE IF EXISTS read_by_the_law")


def numbers(spark, start, stop):
    return spark.range(start, stop, 1, 1).selectExpr("double(id) AS x", "id % 3 AS label")


@pytest.mark.parametrize(("query", "way"), QUERIES.values(), ids=QUERIES)
def test_training_sees_the_rows_that_spark_shows(stored, said, query, way):
    assert_reads_as_spark_does(query(stored))
    assert way_taken(said) == (way if READS_FILES else JVM)


def test_evaluating_sees_the_rows_that_spark_shows(stored):
    model, df = MODELS["cart"].fit(TABLE), stored.where("count > 3").withColumn("size", -F.col("size"))
    ours, expected = (evaluate(model, rows).to_dict() for rows in (df, collected(df)))
    assert ours["confusion_matrix"] == expected["confusion_matrix"]


@pytest.mark.parametrize(("at", "name"), list(enumerate(MODELS)))
def test_the_same_rows_give_the_same_file_however_they_are_read(stored, distributed, request, at, name):
    """The kinds take turns at the ways. With LAW_SEEDS set, each kind takes them all."""
    kind = MODELS[name]
    settings = {"maxDepth": 3} | {"forest": {"numTrees": 3}, "booster": {"maxIter": 3}}.get(name, {})
    expected = kind.fit(TABLE, **settings).to_json()
    ways = [stored, stored.where("label >= 0"), stored.repartition(5)]
    if at % 2:
        request.getfixturevalue("as_on_a_cluster")
    for df in ways if "LAW_SEEDS" in os.environ else [ways[at % len(ways)]]:
        assert kind.estimator(**settings).fit(df).predictor.to_json() == expected


def test_a_second_fit_sees_the_rows_that_were_inserted_since_the_first(spark, table_name):
    numbers(spark, 0, 100).write.saveAsTable(table_name)
    df = spark.table(table_name)
    assert len(encoded(df)[2]) == 100
    numbers(spark, 100, 400).write.insertInto(table_name)
    assert len(encoded(df)[2]) == df.count() == 400


def test_a_cache_counts_though_the_file_is_rewritten(spark, tmp_path):
    def write(values):
        pq.write_table(pa.table({"x": values, "label": [0, 1]}), tmp_path / "t.parquet", compression="none")

    write([1.0, 2.0])
    df = spark.read.parquet(str(tmp_path))
    encoded(df)
    df.cache().count()
    write([3.0, 4.0])
    assert encoded(df)[1] == encoded(df.where("label >= 0"))[1] == [[1.0, 2.0]]
    df.unpersist()


@pytest.mark.parametrize("damage", ["a page", "rewritten"])
def test_a_file_that_spark_refuses_is_refused(spark, tmp_path, damage):
    numbers(spark, 0, 2000).write.parquet(str(tmp_path / "t"), compression="none")
    (file,) = (tmp_path / "t").glob("*.parquet")
    if damage == "a page":
        file.write_bytes(file.read_bytes()[:4000] + b"\x07" + file.read_bytes()[4001:])
    else:
        pq.write_table(pq.read_table(file), file)
    df = spark.read.schema("x double, label long").parquet(str(tmp_path / "t"))
    for action in (df.collect, lambda: encoded(df.where("label > 0" if damage == "a page" else "true"))):
        with pytest.raises(Exception, match=r"(?i)checksum|FAILED_READ_FILE"):
            action()


def test_two_partitions_at_one_location_each_have_their_own_value(spark, tmp_path, table_name):
    numbers(spark, 0, 30).write.parquet(str(tmp_path / "shared"))
    spark.sql(
        f"CREATE TABLE {table_name} (x double, label long, part string) USING parquet PARTITIONED BY (part)"
    )
    for part in "ab":
        spark.sql(f"ALTER TABLE {table_name} ADD PARTITION (part = '{part}') LOCATION '{tmp_path}/shared'")
    assert_reads_as_spark_does(spark.table(table_name))
    assert_reads_as_spark_does(spark.table(table_name).where("x > 4"))


def test_the_padding_of_a_char_column_is_no_part_of_its_values(spark, table_name):
    spark.sql(
        f"CREATE TABLE {table_name} (plan char(8), of struct<size: char(5)>, label char(4)) USING parquet"
    )
    spark.sql(
        f"INSERT INTO {table_name} SELECT elt(int(id % 3 + 1), 'basic', 'plus', 'ultimate'), "
        "struct(if(id % 2 = 0, 'S', 'XL')), if(id % 6 = 0, 'yes', 'no') FROM range(0, 90, 1, 1)"
    )
    padded = spark.table(table_name)
    plain = padded.selectExpr(
        "rtrim(plan) plan", "named_struct('size', rtrim(of.size)) of", "rtrim(label) label"
    )
    from_padded, from_plain = (TreeClassifier(algorithm="cart").fit(df) for df in (padded, plain))

    assert from_padded.tree.to_text() == from_plain.tree.to_text()
    for model, df in ((from_padded, plain), (from_padded, padded), (from_plain, padded)):
        assert model.transform(df).where("prediction = rtrim(label)").count() == 90
    rows = [row.asDict(True) for row in padded.collect()]
    assert from_padded.tree.predict(rows) == [row["label"].strip() for row in rows]
    assert evaluate(from_padded, padded).accuracy == 1
