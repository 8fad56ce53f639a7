"""The reading law on Delta and Iceberg tables, whose files hold other rows and columns than they show."""

import pytest

from tests.support.spark_reading import JVM, NAMED_ROWS, WHOLE_FILES, assert_reads_as_spark_does, way_taken

ROWS = "SELECT double(id) AS x, double(id % 7) AS z, concat('p ', id % 2) AS part, id % 3 AS label"
#: With these, a deletion leaves the rows in their files.
PROPERTIES = {
    "delta": "'delta.enableDeletionVectors' = 'true'",
    "iceberg": "'format-version' = '2', 'write.delete.mode' = 'merge-on-read'",
}


@pytest.fixture
def create(spark):
    """Creates a table in a format and with some properties, and returns its name."""

    def created(format, properties):
        name = "ice.db.read" if format == "iceberg" else "read"
        spark.sql(
            f"CREATE TABLE {name} USING {format} PARTITIONED BY (part) "
            f"TBLPROPERTIES ({properties}) AS {ROWS} FROM range(0, 300, 1, 1)"
        )
        return name

    yield created
    for name in ("ice.db.read", "read"):
        spark.sql(f"DROP TABLE IF EXISTS {name}")


@pytest.mark.parametrize("format", PROPERTIES)
def test_deleted_rows_are_not_trained_on(spark, create, said, format):
    table = create(format, PROPERTIES[format])
    spark.sql(f"DELETE FROM {table} WHERE z = 3")
    for df in (spark.table(table), spark.table(table).where("x > 50").selectExpr("x", "z > 2 AS label")):
        assert_reads_as_spark_does(df)
        assert way_taken(said) == NAMED_ROWS


def test_a_delta_table_that_rewrites_its_files_is_read_from_the_current_ones(spark, create, said):
    table = create("delta", "'delta.enableDeletionVectors' = 'false'")
    spark.sql(f"DELETE FROM {table} WHERE z = 3")
    for df, way in ((spark.table(table), WHOLE_FILES), (spark.table(table).where("x > 50"), JVM)):
        assert_reads_as_spark_does(df)
        assert way_taken(said) == way


def test_iceberg_columns_that_swapped_names_keep_their_values(spark, create):
    table = create("iceberg", PROPERTIES["iceberg"])
    for old, new in (("x", "spare"), ("z", "x"), ("spare", "z")):
        spark.sql(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    assert_reads_as_spark_does(spark.table(table))


def test_delta_columns_that_are_stored_under_other_names_are_left_to_delta(spark, create, said):
    assert_reads_as_spark_does(spark.table(create("delta", "'delta.columnMapping.mode' = 'name'")))
    assert way_taken(said) == JVM
