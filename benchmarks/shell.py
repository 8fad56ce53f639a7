"""Times `sparktree train` and `sparktree score` on a CSV file, without Spark and through it.

Each command is a new process, as it is for a user, so the times include Python's imports and Spark's start.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from pyarrow.csv import write_csv

from benchmarks.measure import Results, in_turns
from benchmarks.tables import Shape

_COMMAND = [sys.executable, "-c", "import sys; from sparktree.cli.main import main; sys.exit(main())"]


def train_and_score(data: Path, *flags: str) -> bytes:
    """Trains a tree with the default settings, scores the same file, and returns what was written."""
    model, scored = data.with_name("model.json"), data.with_name("scored.csv")
    common = [str(data), "--model", str(model), "--overwrite", "--quiet", *flags]
    subprocess.run([*_COMMAND, "train", *common, "--label", "label"], check=True)
    subprocess.run([*_COMMAND, "score", *common, "--output", str(scored)], check=True)
    return scored.read_bytes()


def main() -> None:
    """Prints a line for each size of table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=1, help="times are medians of so many runs")
    args, results = parser.parse_args(), Results()
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "data.csv")
            write_csv(Shape(rows).table(), data)
            works = [partial(train_and_score, data), partial(train_and_score, data, "--master", "local[2]")]
            alone, on_spark = in_turns(list(works), args.runs)
        if alone.result != on_spark.result:
            raise SystemExit(f"The two ways scored {rows:,} rows differently.")
        results.add(f"train and score, {rows:,} rows", alone, on_spark, "through Spark")
    print(results.to_markdown())


if __name__ == "__main__":
    main()
