"""Quiet Spark sessions on two cores of this machine."""

import os
import sys
import warnings

from pyspark.sql import SparkSession


def local_session(heap: str = "1g", master: str = "local[2]", **settings: str) -> SparkSession:
    """Starts a classic session."""
    spark = _builder(heap, settings).master(master).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def connect_session(heap: str) -> SparkSession:
    """Starts a Spark Connect server that listens on loopback, and a client of it. This needs Spark 4."""
    settings = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.log.level": "ERROR"}
    return _builder(heap, settings).remote("local[2]").getOrCreate()


def lake_session(heap: str, jars: str, warehouse: str) -> SparkSession:
    """Starts a session with Delta, and with an Iceberg catalog named `iceberg`."""
    settings = {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "2",
        "spark.sql.catalog.iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.iceberg.type": "hadoop",
        "spark.sql.catalog.iceberg.warehouse": warehouse,
        "spark.sql.warehouse.dir": warehouse,
    }
    return local_session(heap, **settings)


def _builder(heap: str, settings: dict[str, str]) -> SparkSession.Builder:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    return SparkSession.builder.config(map={"spark.driver.memory": heap, **quiet, **settings})
