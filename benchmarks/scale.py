"""How time and the driver's load grow with rows, on Spark's default 1 GB heap."""

import argparse
import logging
import resource
import time
from logging.handlers import BufferingHandler

from pyspark.sql import DataFrame

from benchmarks.measure import markdown
from benchmarks.session import local_session
from benchmarks.tables import Shape
from sparktree import TreeClassifier


def measure(df: DataFrame, note: str = "") -> list[str]:
    """Trains a tree, and returns the cells of its row in the table of results."""
    records, log = BufferingHandler(10**6), logging.getLogger("sparktree.spark.exchange")
    log.setLevel(logging.DEBUG)
    log.addHandler(records)
    start = time.perf_counter()
    model = TreeClassifier(algorithm="cart", impurity="entropy", maxDepth=10).fit(df)
    seconds = time.perf_counter() - start
    log.removeHandler(records)
    collected = sum(int(record.getMessage().split()[1]) for record in records.buffer)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    row = [f"{model.tree.training['rows']:,} rows{note}", f"{seconds:.1f}", f"{collected:,}", f"{peak:.0f}"]
    print(" | ".join(row), flush=True)
    return row


def main() -> None:
    """Trains on a table and on many copies of it, and prints what each took."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--times", type=int, default=10, help="how many copies of the 5M rows make the large table"
    )
    args = parser.parse_args()
    spark = local_session()
    path, small = Shape(5_000_000).parquet(), spark.read.parquet(Shape(1_250_000).parquet())
    measure(small, ", to warm up")
    # Peak memory never falls, so the larger table comes second.
    rows = [measure(spark.read.parquet(path))]
    rows += [measure(spark.read.parquet(*[path] * args.times))]
    print("\n" + markdown(["Table", "Seconds", "Bytes to the driver", "Driver's Python, peak MB"], rows))


if __name__ == "__main__":
    main()
