"""Delta, Iceberg and Hive tables."""

import pytest
from pyspark.sql import functions as F

from sparktree import SparktreeError, Tree
from sparktree.io.options import WriteOptions
from sparktree.io.reading import read_table
from sparktree.io.writing import write_table
from tests.support.commands import FISH_TREE
from tests.support.training import fit

SCORE = "score fish.csv --model fish.json --keep label --output"


def predictions(rows):
    return sorted((row.label, row.prediction) for row in rows.collect())


RIGHT = [("no", "no")] * 3 + [("yes", "yes")] * 2


@pytest.mark.parametrize(("format", "table"), [("delta", "shop.fish"), ("iceberg", "ice.db.fish")])
def test_training_sees_no_deleted_row_by_name_or_by_path(spark, sparktree, format, table):
    rows = read_table(spark, "fish.csv").union(spark.sql("SELECT 0, 0, 'deleted'"))
    write_table(rows.coalesce(1), table, WriteOptions(format))
    spark.sql(f"DELETE FROM {table} WHERE label = 'deleted'")
    folder = spark.sql(f"DESCRIBE EXTENDED {table}").where("col_name = 'Location'").first().data_type
    sparktree(f"train {table} --label label --algorithm id3 --model m.json")
    assert Tree.load("m.json").to_dict() == FISH_TREE
    assert read_table(spark, folder).count() == 5
    assert "deleted rows" in sparktree(f"rank {folder} --label label --format parquet", status=1).err
    for source, output in ((table, table), (table, folder), (folder, table), (table, f"{folder}/out")):
        refusal = sparktree(f"score {source} --model fish.json --output {output} --overwrite", status=1)
        assert "which this job reads" in refusal.err


@pytest.mark.parametrize(
    ("output", "format"),
    [
        ("scores", "delta"),
        ("shop.delta_scores", "delta"),
        ("ice.db.scores", "iceberg"),
        ("shop.plain", "orc"),
    ],
)
def test_create_append_and_overwrite(spark, sparktree, output, format):
    assert (
        "Wrote 5 rows"
        in sparktree(f"{SCORE} {output} --output-format {format} --partition-by prediction").err
    )
    assert "already exists" in sparktree(f"{SCORE} {output}", status=1).err
    assert "Wrote 5 rows" in sparktree(f"{SCORE} {output} --append").err
    assert predictions(read_table(spark, output)) == sorted(RIGHT * 2)

    one_row = spark.createDataFrame(read_table(spark, output).head(1))
    failing = one_row.withColumn("prediction", F.raise_error("broken").cast("string"))
    with pytest.raises(Exception, match="broken"):
        write_table(failing, output, WriteOptions(overwrite=True))
    assert predictions(read_table(spark, output)) == sorted(RIGHT * 2)

    sparktree(f"{SCORE} {output} --overwrite-partitions --partition-by prediction --where", "label = 'yes'")
    assert predictions(read_table(spark, output)) == RIGHT[:3] * 2 + RIGHT[3:]
    assert "Wrote 2 rows" in sparktree(f"{SCORE} {output} --overwrite --where", "label = 'yes'").err
    assert predictions(read_table(spark, output)) == RIGHT[3:]
    assert "Wrote 5 rows" in sparktree(f"{SCORE} {output} --overwrite --leaf").err
    assert "leaf" in read_table(spark, output).columns


def test_delta_takes_any_class_and_counts_unseen_values(spark, sparktree):
    fit({"label": ["<=50K", "> 50K"], "no surfacing": ["1", "x"]}, algorithm="id3").save("fish.json")
    said = sparktree(f"{SCORE} scores --output-format delta")
    assert "'no surfacing': 2 of 5 rows" in said.err
    assert read_table(spark, "scores").columns[2:] == ["probability_<=50K", "probability_> 50K"]


def test_a_folder_of_other_files_does_not_become_a_lake_table(spark, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SparktreeError, match="not a Delta table"):
        write_table(spark.range(1), tmp_path, WriteOptions("delta", overwrite=True))


def test_a_part_of_a_delta_table_is_neither_read_nor_written(spark, sparktree):
    sparktree(f"{SCORE} delta --output-format delta --partition-by label")
    for part in ("delta/label=no", "delta/label=*"):
        assert "part of the delta table" in sparktree(f"rank {part} --label prediction", status=1).err
    assert "inside the delta table" in sparktree(f"{SCORE} delta/label=no --overwrite", status=1).err
    assert predictions(read_table(spark, "delta")) == RIGHT


@pytest.mark.usefixtures("sparktree")
@pytest.mark.parametrize("output", ["delta", "shop.partly"])
def test_delta_honours_replace_where(spark, output):
    write_table(spark.range(4), output, WriteOptions("delta"))
    write_table(spark.range(3, 5), output, WriteOptions(options={"replaceWhere": "id >= 2"}, overwrite=True))
    assert sorted(row.id for row in read_table(spark, output).collect()) == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("table", "storage"),
    [("shop.hive", "STORED AS PARQUET"), ("shop.kept", "USING delta")],
    ids=["hive", "delta"],
)
def test_an_overwritten_table_keeps_its_definition(spark, table, storage):
    spark.sql(f"""CREATE TABLE {table} (note string COMMENT 'free text', dt int) {storage}
        PARTITIONED BY (dt) COMMENT 'scores' TBLPROPERTIES ('team' = 'risk')""")
    write_table(spark.sql("SELECT 'old' AS note, 1 AS dt"), table, WriteOptions(append=True))
    rows = spark.createDataFrame([(2, "a\nb", 1.5), (3, "c", 2.5)], "dt int, note string, more double")
    write_table(rows, table, WriteOptions(overwrite=True))
    write_table(rows.where("dt = 3"), table, WriteOptions(partition_by=["dt"], overwrite_partitions=True))

    assert sorted(spark.table(table).select(*rows.columns).collect()) == sorted(rows.collect())
    definition = spark.sql(f"SHOW TBLPROPERTIES {table}").collect()
    described = {row[0]: row[1:] for row in spark.sql(f"DESCRIBE EXTENDED {table}").collect()}
    assert ("team", "risk") in map(tuple, definition)
    assert (described["Comment"][0], described["note"][1]) == ("scores", "free text")
    assert (
        "parquet" in described["Serde Library"][0]
        if "STORED" in storage
        else described["Provider"][0] == "delta"
    )


@pytest.mark.parametrize(
    ("definition", "then", "message"),
    [
        ("(id bigint) STORED AS TEXTFILE", None, "Cannot write .* safely"),
        ("(id bigint) USING parquet CLUSTERED BY (id) INTO 2 BUCKETS", None, "is bucketed"),
        ("(id bigint, other int) STORED AS ORC", None, "drop the table first"),
        (
            "(id bigint) STORED AS ORC PARTITIONED BY (dt int)",
            "ADD PARTITION (dt = 1) LOCATION '{}'",
            "is not in",
        ),
    ],
    ids=["text", "buckets", "columns", "moved partition"],
)
def test_a_hive_table_that_cannot_be_written_safely_is_refused(spark, tmp_path, definition, then, message):
    spark.sql(f"CREATE TABLE shop.refused {definition}")
    if then:
        spark.sql(f"ALTER TABLE shop.refused {then.format(tmp_path)}")
    with pytest.raises(SparktreeError, match=message):
        write_table(spark.range(1), "shop.refused", WriteOptions(overwrite=True))
    spark.sql("DROP TABLE shop.refused")
