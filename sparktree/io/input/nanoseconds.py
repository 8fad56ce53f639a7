"""Lets Spark read Parquet timestamps in nanoseconds, which pandas writes and Spark refuses."""

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place
from sparktree.io.formats import footer_start
from sparktree.spark.columns import column
from sparktree.spark.compat import session_setting

#: Spark's refusal holds this text.
SIGN = "TIMESTAMP(NANOS"
_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"


def allow(spark: SparkSession) -> None:
    """Makes the session read such times as whole numbers. The setting stays, since rows are read lazily."""
    spark.conf.set(_AS_LONG, "true")


def are_allowed(spark: SparkSession) -> bool:
    """Tells whether the session reads such times as whole numbers."""
    return session_setting(spark, _AS_LONG).lower() == "true"


def as_timestamps(rows: DataFrame, file: Place) -> DataFrame:
    """Turns those numbers into timestamps, cut to the microsecond. The footer of `file` names them."""
    schema = pq.read_metadata(pa.BufferReader(b"PAR1" + file.read_bytes(footer_start(file)))).schema
    times = {}
    for each in schema:
        described = str(each.logical_type)
        if not (described.startswith("Timestamp") and "nanoseconds" in described):
            continue
        if each.path not in rows.columns:
            raise SparktreeError(
                f"{each.path!r} in {file} is a nested time in nanoseconds. Write it in microseconds."
            )
        nanos = column(each.path)
        micros = F.call_function("div", nanos - F.pmod(nanos, 1000), F.lit(1000))
        local = F.expr("timestamp_ntz'1970-01-01 00:00:00'") + F.expr("INTERVAL '0.000001' SECOND") * micros
        times[each.path] = F.timestamp_micros(micros) if "isAdjustedToUTC=true" in described else local
    return rows.withColumns(times) if times else rows
