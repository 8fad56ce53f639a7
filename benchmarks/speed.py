"""sparktree beside MLlib, in turns, in one warm local[2] session, from raw Parquet to a model."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from pyspark.sql import DataFrame, SparkSession

from benchmarks.measure import Measured, in_turns, markdown
from benchmarks.mllib import fit_mllib
from benchmarks.session import local_session
from benchmarks.tables import flights_files, generated
from sparktree import TreeClassifier

#: MLlib refuses fewer bins than a column has categories.
_FLIGHTS_BINS = 4100
_TEST_ROWS = 50_000


class Benchmark:
    def __init__(self, spark: SparkSession, runs: int) -> None:
        self._spark, self._runs = spark, runs
        self.rows: list[list[str]] = []
        self.ratios: dict[str, float] = {}

    def small(self) -> None:
        self._train("1,000 rows, depth 10", generated(1000), generated(_TEST_ROWS, seed=1), 10, runs=5)

    def flights(self) -> None:
        self._train("Flights, depth 10", *flights_files(), 10, label="late", bins=_FLIGHTS_BINS)

    def deep(self) -> None:
        self._train("1.25M rows, depth 20", generated(1_250_000), generated(_TEST_ROWS, seed=1), 20)

    def wide(self) -> None:
        paths = generated(200_000, 500), generated(_TEST_ROWS, 500, seed=1)
        self._train("200,000 rows × 500 columns, depth 8", *paths, 8)

    def large(self) -> None:
        path, test, holed = (
            generated(5_000_000),
            generated(_TEST_ROWS, seed=1),
            generated(5_000_000, missing=0.1),
        )
        others: list[Callable[[], Any]] = [
            partial(self._fit_cart, holed, "label", 10),
            lambda: TreeClassifier().fit(self._read(path)),
        ]
        ours, mllib, with_holes, defaults, floor = self._train(
            "5M rows, depth 10", path, test, 10, others=others
        )
        holed_test = generated(_TEST_ROWS, missing=0.1, seed=1)
        self._add(
            "5M rows, 10% of cells missing", with_holes, None, floor, [self._accuracy(with_holes, holed_test)]
        )
        print(f"With missing cells: {with_holes.seconds / ours.seconds:.2f} times the time with none\n")
        accuracies = [self._accuracy(each, test) for each in (defaults, mllib)]
        self._add("5M rows, all defaults (MLlib: depth 10)", defaults, mllib, floor, accuracies)
        self._score(path, ours.result, mllib.result, floor)

    def _score(self, path: str, model: Any, mllib: Any, floor: Measured) -> None:
        rows, explained = self._read(path), model.copy().setContributionsCol("why")
        udf, theirs, native, contributions = in_turns(
            [
                lambda: _drain(model.transform(rows).select("prediction", "probability")),
                lambda: _drain(mllib.transform(rows).select("prediction", "probability")),
                lambda: _drain(rows.select(model.to_column("both"))),
                lambda: _drain(explained.transform(self._read(generated(_TEST_ROWS, seed=1))).select("why")),
            ],
            self._runs,
        )
        self._add("Scoring 5M rows, UDF", udf, theirs, floor)
        self._add("Scoring 5M rows, native Column", native, theirs, floor)
        self._add(f"Contributions for {_TEST_ROWS:,} rows", contributions, None, None)

    def _train(
        self,
        name: str,
        path: str,
        test: str,
        depth: int,
        label: str = "label",
        bins: int = 32,
        runs: int = 1,
        others: list[Callable[[], Any]] | None = None,
    ) -> list[Measured]:
        works: list[Callable[[], Any]] = [
            partial(self._fit_cart, path, label, depth),
            lambda: fit_mllib(self._read(path), label, depth, bins),
            *(others or []),
            lambda: _drain(self._read(path)),
        ]
        measured = in_turns(works, max(runs, self._runs))
        accuracies = [self._accuracy(each, test, label) for each in measured[:2]]
        self._add(name, measured[0], measured[1], measured[-1], accuracies)
        return measured

    def warm_up(self) -> None:
        path = generated(200_000)
        _drain(self._fit_cart(path, "label", 5).transform(self._read(path)))
        _drain(fit_mllib(self._read(path), "label", 5).transform(self._read(path)))

    def _fit_cart(self, path: str, label: str, depth: int) -> Any:
        estimator = TreeClassifier(labelCol=label, algorithm="cart", impurity="entropy", maxDepth=depth)
        return estimator.fit(self._read(path))

    def _read(self, path: str) -> DataFrame:
        return self._spark.read.parquet(path)

    def _accuracy(self, trained: Measured, test: str, label: str = "label") -> float:
        return (
            trained.result.transform(self._read(test))
            .selectExpr(f"avg(int(prediction = {label}))")
            .first()[0]
        )

    def _add(
        self, name: str, ours: Measured, mllib: Measured | None, floor: Measured | None, accuracies: Any = ()
    ) -> None:
        if mllib:
            self.ratios[name] = mllib.seconds / ours.seconds
        row = [name, *(f"{each.seconds:.2f}" if each else "" for each in (ours, mllib))]
        row += [f"{self.ratios[name]:.1f} ×" if mllib else "", f"{floor.seconds:.2f}" if floor else ""]
        row += [" / ".join(f"{each:.3f}" for each in accuracies)]
        row += [" / ".join(f"{each.megabytes / 1024:.1f}" for each in (ours, mllib) if each)]
        self.rows.append(row)
        print(" | ".join(row), flush=True)


def _drain(df: DataFrame) -> None:
    df.write.format("noop").mode("overwrite").save()


def plot(ratios: dict[str, float], path: str) -> None:
    figure = Figure(figsize=(8, 1 + 0.4 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color="#3b7dbf"), fmt="%.1f ×", padding=3)
    axes.axvline(1, color="grey", linestyle="--")
    axes.set(xlabel="Speed, as a multiple of MLlib's", xmargin=0.1)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def main() -> None:
    cases = ["small", "flights", "large", "deep", "wide"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--plot", metavar="PNG")
    args = parser.parse_args()

    benchmark = Benchmark(local_session(heap="6g"), args.runs)
    benchmark.warm_up()
    for case in args.cases:
        getattr(benchmark, case)()
    header = ["Work", "sparktree, s", "MLlib, s", "Speed", "Bare scan, s", "Accuracy", "Peak memory, GB"]
    print("\n" + markdown(header, benchmark.rows))
    if args.plot:
        plot(benchmark.ratios, args.plot)


if __name__ == "__main__":
    main()
