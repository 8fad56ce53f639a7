"""Spark 4.1 with Delta, Iceberg, a Hive metastore and an S3 server on loopback. For `make test-lake`."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import pytest

from tests.support.commands import sparktree  # noqa: F401

# For the server that this file starts, and nothing else.
KEY, SECRET = "lake-test", "lake-test-secret"
STATIC_KEYS = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """SeaweedFS, with the bucket `lake`."""
    home = tmp_path_factory.mktemp("seaweedfs")
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        "weed",
        "server",
        f"-dir={home}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += ["-s3", f"-s3.config={home / 's3.json'}", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=100", *(f"-{k}={v}" for k, v in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        (home / "log").open("wb") as log,
        subprocess.Popen(command, cwd=home, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 90
            while True:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                    break
                assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
                time.sleep(0.2)
            master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
            filer = f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"
            shell = ["weed", "shell", master, filer]
            subprocess.run(shell, input=b"s3.bucket.create -name lake\n", stdout=log, check=True, timeout=60)
            yield endpoint
        finally:
            server.kill()


@pytest.fixture(scope="session")
def lake_conf(s3_endpoint, tmp_path_factory):
    home = tmp_path_factory.mktemp("lake")
    return {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": f"{os.environ['LAKE_JARS']}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(home / "iceberg"),
        # With all of these given, the S3 client never asks a metadata service.
        "spark.hadoop.fs.s3a.endpoint": s3_endpoint,
        "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.aws.credentials.provider": STATIC_KEYS,
        "spark.hadoop.fs.s3a.access.key": KEY,
        "spark.hadoop.fs.s3a.secret.key": SECRET,
    }


@pytest.fixture(scope="session")
def spark(lake_conf, tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    home = tmp_path_factory.mktemp("hive")
    # Only one process may open an embedded Derby, so these are not in `lake_conf`.
    hive = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{home}/metastore;create=true",
        "spark.hadoop.hive.exec.scratchdir": str(home / "scratch"),
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -Dderby.system.home={home}",
    }
    session = SparkSession.builder.config(map=lake_conf | hive).getOrCreate()
    assert session.version.startswith("4.1."), "run these tests with `make test-lake`"
    session.sparkContext.setLogLevel("OFF")
    session.sql("CREATE NAMESPACE ice.db")
    session.sql("CREATE NAMESPACE shop")
    yield session
    session.stop()
