"""What a fit does to the session that it shares with others."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pyspark import SparkFiles

from sparktree import TreeClassifier
from sparktree.spark import passes, scratch

pytestmark = pytest.mark.skipif("SPARK_REMOTE" in os.environ, reason="looks into the SparkContext")


def test_ctrl_c_stops_the_fits_jobs_and_no_others(spark):
    tracker, endless = spark.sparkContext.statusTracker(), spark.range(0, 10**15, 1, 1)

    def wait_for_jobs(count):
        deadline = time.monotonic() + 60
        while len(tracker.getActiveJobsIds()) != count and time.monotonic() < deadline:
            time.sleep(0.05)
        return len(tracker.getActiveJobsIds()) == count

    def other_job():
        spark.sparkContext.addJobTag("other")
        endless.selectExpr("max(hash(id))").collect()

    def interrupt():
        wait_for_jobs(2)
        os.kill(os.getpid(), signal.SIGINT)

    with ThreadPoolExecutor(2) as threads:
        other = threads.submit(other_job)
        threads.submit(interrupt)
        try:
            with pytest.raises(KeyboardInterrupt):
                TreeClassifier().fit(endless.where("hash(id) = 0").selectExpr("id AS x", "id % 2 AS label"))
            assert wait_for_jobs(1)
            assert not other.done()
        finally:
            spark.sparkContext.cancelJobsWithTag("other")


def test_fits_in_several_threads_release_their_broadcasts_and_files(spark, monkeypatch):
    monkeypatch.setattr(passes, "_LARGEST_CLOSURE", 0)
    monkeypatch.setattr(scratch, "_WORTH_A_FILE", 0)
    df = spark.range(40, numPartitions=1).selectExpr("id AS x", "id DIV 10 AS label")
    before = set(Path(spark.sparkContext._temp_dir).iterdir())

    def leaves(depth):
        return TreeClassifier(algorithm="cart", impurity="entropy", maxDepth=depth).fit(df).tree.num_leaves

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(leaves, [0, 1, 2])) == [1, 2, 4]
    assert set(Path(spark.sparkContext._temp_dir).iterdir()) <= before
    assert not [each for each in Path(SparkFiles.getRootDirectory()).iterdir() if each.is_dir()]
