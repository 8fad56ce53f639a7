"""The insert law: a write leaves a table as Spark's own insert leaves its twin."""

import itertools
import re

import pytest

from sparktree.io.options import WriteOptions
from sparktree.io.writing import write_table

MODES = {
    "append": WriteOptions(append=True),
    "overwrite": WriteOptions(overwrite=True),
    "partitions": WriteOptions(overwrite=True, options={"partitionOverwriteMode": "dynamic"}),
}
#: These differ between any two tables.
_OWN = "Table|Name|Location|Created Time|Last Access|transient_lastDdlTime|current-snapshot-id"
_numbers = itertools.count()


def definition(spark, table, without="Nothing"):
    """All that Spark tells of a table but its rows: columns, partitioning, properties and statistics."""
    described = spark.sql(f"DESCRIBE EXTENDED {table}").where(f"col_name NOT RLIKE '^({_OWN}|{without})$'")
    lines = [
        re.sub(rf"\b({_OWN})=[^,\]]*|\d+ bytes", "", " ".join(map(str, row))) for row in described.collect()
    ]
    return [*lines, spark.table(table).schema.json()]


def rows_of(spark, table):
    return sorted(map(repr, spark.table(table).collect()))


def assert_as_sparks_insert(spark, namespace, statements, query, mode):
    """Makes two tables with the statements, in which {} is the name, and writes the query's rows to each."""
    ours, twin = (f"{namespace}.law_{next(_numbers)}" for _ in range(2))
    for table, statement in itertools.product((ours, twin), statements):
        spark.sql(statement.replace("{}", table))
    before = definition(spark, ours), rows_of(spark, ours)
    spark.conf.set(
        "spark.sql.sources.partitionOverwriteMode", "dynamic" if mode == "partitions" else "static"
    )
    try:
        spark.sql(f"INSERT {'INTO' if mode == 'append' else 'OVERWRITE'} {twin} BY NAME {query}")
    except Exception:
        with pytest.raises(Exception, match=r"(?i)too long|exceed|overflow|null|do not fit|lacks"):
            write_table(spark.sql(query), ours, MODES[mode])
        assert (definition(spark, ours), rows_of(spark, ours)) == before
        return "refused"
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
    write_table(spark.sql(query), ours, MODES[mode])
    assert rows_of(spark, ours) == rows_of(spark, twin) != before[1]
    ours, twin = definition(spark, ours), definition(spark, twin)
    assert ours == twin, set(ours) ^ set(twin)
    return "written"
