"""Delta, Iceberg and catalog tables."""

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


@pytest.fixture(scope="module", autouse=True)
def namespaces(spark):
    spark.sql("CREATE NAMESPACE ice.db")
    spark.sql("CREATE NAMESPACE shop")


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

    failing = spark.range(1).select("id", F.raise_error("broken").cast("string").alias("prediction"))
    with pytest.raises(Exception, match="broken"):
        write_table(failing, output, WriteOptions(overwrite=True))
    assert predictions(read_table(spark, output)) == sorted(RIGHT * 2)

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
