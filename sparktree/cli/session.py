"""Starts Spark for a command. Whatever spark-submit or the user has set stays as it is."""

import argparse
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from sparktree.core.errors import SparktreeError
from sparktree.spark.compat import driver_jvm

OLDEST_JAVA = 8 if pyspark.__version__.startswith("3.") else 17
_INSTALL = "Install Java 17 (`apt install openjdk-17-jre-headless`, `brew install openjdk@17`)"
_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    # Spark would fill in ${...} in a --where, even inside quotes.
    "spark.sql.variable.substitute": "false",
    # Without it Spark refuses to write windows-1252, GBK and most other encodings.
    "spark.sql.legacy.javaCharsets": "true",
}
#: The JVM reads these as it starts.
_AT_LAUNCH = re.compile(r"spark\.(driver\.(memory|extra\w+)|jars\.\w+|submit\.deployMode)")
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(os.cpu_count() or 2),
}


@contextmanager
def session(args: argparse.Namespace) -> Iterator[SparkSession]:
    """Starts Spark, and stops it afterwards. A session that is already running is used and left running."""
    settings = dict(args.conf)
    if not args.verbose:
        _silence_query_logs()
    if running := SparkSession.getActiveSession():
        master = {"spark.master": args.master} if args.master and driver_jvm(running) is not None else {}
        with _applied(running, settings | master):
            yield running
        return
    remote = args.master or os.environ.get("SPARK_REMOTE", "")
    spark = SparkSession.builder.remote(remote).getOrCreate() if remote.startswith("sc://") else _start(args)
    try:
        with _applied(spark, settings if driver_jvm(spark) is None else {}):
            yield spark
    finally:
        spark.stop()


def _silence_query_logs() -> None:
    with suppress(ImportError):  # Spark 3.5 has no such logs.
        from pyspark.logger import PySparkLogger

        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def _applied(spark: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    """Changes a running session for the length of the command."""
    with ExitStack() as restore:
        for key, value in settings.items():
            if (earlier := spark.conf.get(key, None)) == value:
                continue
            try:
                spark.conf.set(key, value)
            except AnalysisException:
                raise SparktreeError(f"Spark is already running, and {key} cannot change.") from None
            if earlier is None:
                restore.callback(spark.conf.unset, key)
            else:
                restore.callback(spark.conf.set, key, earlier)
        yield


def _start(args: argparse.Namespace) -> SparkSession:
    settings = dict(args.conf) | ({"spark.master": args.master} if args.master else {})
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted:
        check_java()
    elif late := next(filter(_AT_LAUNCH.fullmatch, settings), None):
        raise SparktreeError(f"The JVM has started, so {late} would be ignored. Give it to spark-submit.")
    with nullcontext() if submitted or args.verbose else _jvm_output_hidden():
        SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))
    # Only now that the JVM runs does SparkConf hold spark-submit's flags and spark-defaults.conf.
    conf = SparkConf().setAll(list(settings.items()))
    is_local = re.fullmatch(r"local(\[.*\])?", conf.get("spark.master") or "local") is not None
    defaults = (
        _DEFAULTS
        | (_LOCAL_DEFAULTS if is_local else {})
        | ({} if args.verbose else {"spark.log.level": "ERROR"})
    )
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    if conf.get("spark.app.name") in (None, "pyspark-shell"):
        conf.setAppName(f"sparktree {args.command}")
    if is_local:
        os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.builder.config(conf=conf).getOrCreate()


def check_java() -> None:
    """Refuses a Java that is absent or too old, with one line that says what to install."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    if java is None and home:
        raise SparktreeError(
            f"JAVA_HOME is {home}, which holds no Java. {_INSTALL}, and correct or unset JAVA_HOME."
        )
    said = (
        subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace") if java else None
    )
    found = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout) if said else None
    if not found:
        raise SparktreeError(f"Spark needs Java, and none that runs was found. {_INSTALL}.")
    if int(found[1]) < OLDEST_JAVA:
        raise SparktreeError(f"{java} is Java {found[1]}, which is too old for Spark. {_INSTALL}.")


@contextmanager
def _jvm_output_hidden() -> Iterator[None]:
    """Hides the JVM's output. It prints before any setting applies, and keeps the streams it starts with."""
    with tempfile.TemporaryFile() as output:
        saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        for descriptor in saved:
            os.dup2(output.fileno(), descriptor)
        try:
            yield
        except Exception as error:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
            reason = next((line for line in lines if re.search("Error|Exception|Invalid", line)), None)
            raise SparktreeError(f"Spark did not start: {reason or error} (--verbose shows more.)") from None
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
