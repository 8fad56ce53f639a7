"""Times a booster as SQL on DuckDB and as a Column on Spark, and fails if either falls off a cliff.

Run it with `python -m benchmarks.exports`. Each time includes writing, parsing and planning the expression.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import duckdb
import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.measure import markdown
from benchmarks.session import local_session
from benchmarks.tables import Shape
from sparktree import BoostClassifierModel, Booster

_LEAVES = 31
#: It is a cliff if a tree costs this many times more than it did in the next smaller model.
_CLIFF = 2


def first_trees(booster: Booster, count: int) -> Booster:
    """Returns the booster as it was after this many rounds."""
    return replace(booster, nodes=booster.nodes.subtrees(np.arange(count)))


def on_duckdb(folder: str, booster: Booster) -> float:
    """Returns the mean probability of the rows in a folder of Parquet files, by the booster's SQL."""
    expression = booster.to_sql("duckdb", output="probability")
    return duckdb.execute(
        f"SELECT avg({expression}) FROM read_parquet(?)", [f"{folder}/*.parquet"]
    ).fetchall()[0][0]


def as_column(df: DataFrame, booster: Booster) -> float:
    """Returns the rows' mean probability, by the booster's Column."""
    probability = BoostClassifierModel.from_booster(booster).to_column("probability")
    return df.select(probability).agg(F.avg("probability")).collect()[0][0]


def timed(score: Callable[[Booster], float], booster: Booster, expected: float) -> float:
    """Returns the seconds that scoring takes, once it is known to give the right mean."""
    start = time.perf_counter()
    mean = score(booster)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(mean, expected, rtol=1e-9)
    return seconds


def main() -> None:
    """Prints a table of times, with a row for each number of trees."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--trees", type=int, nargs="+", default=[25, 50, 100, 200, 400])
    args = parser.parse_args()

    shape = Shape(args.rows, classes=2, missing=0.02)
    whole = Booster.fit(shape.fresh().table(), maxIter=max(args.trees), maxLeaves=_LEAVES)
    folder = shape.parquet()
    rows = duckdb.read_parquet(f"{folder}/*.parquet").to_arrow_table()
    scorers = {
        "SQL on DuckDB": partial(on_duckdb, folder),
        "to_column": partial(as_column, local_session().read.parquet(folder)),
    }
    for score in scorers.values():  # The first query also starts the engine.
        score(first_trees(whole, args.trees[0]))

    seconds: dict[str, list[float]] = {name: [] for name in scorers}
    for count in args.trees:
        booster = first_trees(whole, count)
        expected = np.mean(booster.predict_proba(rows), axis=0)[booster.positive_index]
        for name, score in scorers.items():
            seconds[name].append(timed(score, booster, expected))

    print(f"Seconds to score {args.rows:,} rows with a booster of {_LEAVES} leaves a tree.\n")
    lines = [[name, *(f"{each:.2f}" for each in own)] for name, own in seconds.items()]
    print(markdown(["Trees", *map(str, args.trees)], lines))
    for name, own in seconds.items():
        if any(later > _CLIFF * earlier for earlier, later in pairwise(np.divide(own, args.trees))):
            sys.exit(f"{name} falls off a cliff as trees are added.")


if __name__ == "__main__":
    main()
