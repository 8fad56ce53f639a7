"""Decides whether a command needs Spark.

A command is first tried without it. That attempt checks the arguments, the model, the header and the
output, and only then reads the rows. If it meets something that only Spark can do, it raises `NeedsSpark`
before it has written anything, and the command is run again with a session.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sparktree.cli.messages import log
from sparktree.core.errors import NeedsSpark, SparktreeError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

#: With any of these, a path that has no scheme may be on a cluster's file system.
_CLUSTER_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "HADOOP_CONF_DIR", "YARN_CONF_DIR")


@dataclass(frozen=True)
class Run:
    """One attempt at a command."""

    args: argparse.Namespace
    #: It is None in the attempt without Spark.
    spark: SparkSession | None
    #: What is entered here stays open until the command is over, and Spark has stopped.
    cleanup: ExitStack


def run_where_needed(command: Callable[[Run], None], args: argparse.Namespace, on_spark: bool) -> None:
    """Runs a command without Spark if it can be, and otherwise with Spark."""
    if stray := next((key for key, _ in args.conf if not key.startswith("spark.")), None):
        raise SparktreeError(f"Spark would ignore --conf {stray}. Hadoop's settings start with spark.hadoop.")
    # A job counts as unfinished until Spark has stopped too, which takes long enough to be killed in.
    with ExitStack() as cleanup:
        if "data" not in args or not (on_spark or _paths_may_be_remote(args)):
            try:
                return command(Run(args, None, cleanup))
            except NeedsSpark as needed:
                cleanup.close()
                log.info(f"{needed} Starting Spark.")
        from sparktree.cli.session import session

        with session(args) as spark:
            return command(Run(args, spark, cleanup))


def spark_is_asked_for(args: argparse.Namespace) -> bool:
    """Tells whether the user has chosen or set up a Spark. Its settings could change the result."""
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", os.devnull), "conf")
    return bool(args.master or args.conf or Path(folder, "spark-defaults.conf").exists())


def has_running_session() -> bool:
    """Tells whether the program that calls the command, such as a notebook, has a session already."""
    return (
        "pyspark.sql" in sys.modules
        and sys.modules["pyspark.sql"].SparkSession.getActiveSession() is not None
    )


def _paths_may_be_remote(args: argparse.Namespace) -> bool:
    """Tells whether a look at this machine's disk could be a look at the wrong files."""
    is_elsewhere = spark_is_asked_for(args) and not Path(args.data).exists()
    is_moved = any(key.lower().endswith("fs.defaultfs") for key, _ in args.conf)
    return is_elsewhere or is_moved or any(map(os.environ.get, _CLUSTER_VARIABLES)) or has_running_session()
