import logging
import os
import sys

import pytest
from hypothesis import settings

os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A local session, or the Connect server that SPARK_REMOTE names."""
    from pyspark.sql import SparkSession

    from tests.support.arrow_frames import teach_arrow

    if "SPARK_REMOTE" in os.environ:
        yield teach_arrow(SparkSession.builder.getOrCreate())
        return
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        # A short run is over before the optimising compiler pays for itself.
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1")
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield teach_arrow(session)
    session.stop()


@pytest.fixture
def said(caplog):
    """What sparktree logs."""
    caplog.set_level(logging.DEBUG, "sparktree")
    return caplog


@pytest.fixture
def distributed(monkeypatch, said):
    """Makes small tables take the path of large ones. Returns what training logs."""
    monkeypatch.setattr("sparktree.spark.encoding.SMALL_ROWS", 0)
    monkeypatch.setattr("sparktree.spark.rows.SparkRows.suit_the_driver", False)
    monkeypatch.setattr("sparktree.spark.rows._WORTH_SHARING", 1)
    monkeypatch.setattr("sparktree.spark.rows._PATIENCE", 2)
    monkeypatch.setattr("sparktree.spark.scratch._WORTH_A_FILE", 0)
    return said


@pytest.fixture
def as_on_a_cluster(monkeypatch):
    """Leaves the tasks no disk to share with the driver."""
    monkeypatch.setattr("sparktree.spark.scratch.shared_disk", lambda _: None)
