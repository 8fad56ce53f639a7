"""Boosted trees beside the forest, LightGBM, scikit-learn, xgboost.spark and MLlib: quality, and speed."""

import argparse
import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lightgbm import LGBMClassifier, LGBMRegressor
from pyspark.ml import Pipeline
from pyspark.ml.classification import GBTClassifier
from pyspark.sql import DataFrame
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import BUSINESS_SETS, QUALITY_SETS, Dataset, business, load, regression_sets
from benchmarks.measure import Measured, in_turns, markdown
from benchmarks.mllib import assembly
from benchmarks.quality import Answers, Learner, by_set, folds, ours
from benchmarks.session import local_session
from benchmarks.tables import SHAPES, Shape
from sparktree import BoostClassifier, Booster, Forest, SparktreeWarning

_ROUNDS, _LEAVES, _STEP = 100, 31, 0.1
_SETTINGS: dict[str, Any] = {"maxIter": _ROUNDS, "maxLeaves": _LEAVES, "stepSize": _STEP}
_ROWS, _MLLIB_ROWS = 5_000_000, 100_000
_HEADER = ["Work", "sparktree, s", "Beside", "Its time, s", "Speed", "AUC, ours and theirs"]


def on_categories(estimator: Any) -> Learner:
    """Wraps a rival that reads pandas categories, as LightGBM and scikit-learn's boosting do."""

    def learn(training: pa.Table, test: pa.Table, label: str) -> Answers:
        both = pa.concat_tables([training, test]).drop_columns([label]).to_pandas(strings_to_categorical=True)
        both.columns = [f"column{at}" for at in range(both.shape[1])]  # LightGBM refuses some names.
        known = both[: len(training)].dropna(axis=1, how="all")
        model, fresh = estimator.fit(known, training[label].to_pylist()), both[len(training) :][known.columns]
        # The leaves are not counted, since no table here shows them.
        if hasattr(model, "classes_"):
            return Answers(model.classes_.tolist(), model.predict_proba(fresh), 1)
        return Answers([], model.predict(fresh), 1)

    return learn


def classifiers() -> dict[str, Learner]:
    """Returns each learner of classes, with its defaults."""
    return {
        "`Booster`": ours(Booster),
        "`Forest`": ours(Forest),
        "LightGBM": on_categories(LGBMClassifier(verbose=-1)),
        "HistGradientBoosting": on_categories(HistGradientBoostingClassifier(random_state=0)),
    }


def compare(
    title: str, figures: list[str], sets: list[Dataset], split: Any, learners: dict[str, Learner]
) -> None:
    """Prints each learner's mean figures over the sets."""
    means = {name: by_set(learner, sets, split)[figures].mean() for name, learner in learners.items()}
    rows = [[name, *(f"{each:.4f}" for each in own)] for name, own in means.items()]
    print(markdown([title, *figures], rows), flush=True)


def business_quality(_: Shape) -> None:
    """Prints the AUC and the log loss on the business sets."""
    learners = classifiers() | {"`Booster`, `maxDepth=1`": ours(Booster, maxDepth=1)}
    sets = [*map(business, BUSINESS_SETS)]
    compare("Business sets, 3-fold", ["AUC", "Log loss"], sets, partial(folds, parts=3), learners)


def uci_quality(_: Shape) -> None:
    """Prints the accuracy and the log loss on the UCI sets."""
    sets = [*map(load, QUALITY_SETS)]
    title = "UCI sets, every third row"
    compare(title, ["Accuracy", "Log loss"], sets, lambda data: [data.split()], classifiers())


def regression_quality(_: Shape) -> None:
    """Prints each rival's RMSE as a multiple of the booster's, and what the 90% quantile covers."""
    learners = {
        "`Booster`": ours(Booster, task="regression"),
        "`Forest`": ours(Forest, task="regression"),
        "LightGBM": on_categories(LGBMRegressor(verbose=-1)),
        "HistGradientBoosting": on_categories(HistGradientBoostingRegressor(random_state=0)),
    }
    sets, split = regression_sets(), partial(folds, parts=3)
    errors = pd.DataFrame(
        {name: by_set(each, sets.values(), split)["RMSE"] for name, each in learners.items()}
    )
    figures = errors.div(errors["`Booster`"], axis=0).set_axis(list(sets))
    upper = ours(Booster, task="regression", loss="quantile", quantile=0.9)
    figures["Covered by the 90% quantile"] = [
        np.mean(
            [
                np.mean(test[data.label] <= upper(training, test, data.label).values)
                for training, test in split(data)
            ]
        )
        for data in sets.values()
    ]
    figures.loc["mean"] = figures.mean()
    rows = [[str(name), *(f"{each:.3f}" for each in row)] for name, row in figures.iterrows()]
    print(markdown(["Relative RMSE, 3-fold", *figures.columns], rows), flush=True)


def scaled(shape: Shape, factor: float) -> Shape:
    """Returns the same shape of table with so many times the rows."""
    return replace(shape, rows=round(shape.rows * factor))


def row(work: str, mine: Measured, rival: str, theirs: Measured, aucs: tuple[float, ...] = ()) -> list[str]:
    """Returns one line of a table of times."""
    times = [f"{mine.seconds:.2f}", rival, f"{theirs.seconds:.2f}", f"{theirs.seconds / mine.seconds:.1f} ×"]
    return [work, *times, ", ".join(f"{each:.4f}" for each in aucs)]


def auc_of(booster: Booster, fresh: pa.Table) -> float:
    """Returns a booster's AUC on rows whose label is "a" or "b"."""
    return roc_auc_score(fresh["label"].to_pylist(), np.array(booster.predict_proba(fresh))[:, 1])


def in_memory(shape: Shape) -> None:
    """Times training and scoring without Spark. Each side is given the table in the form that it likes."""
    table, fresh = pq.read_table(shape.parquet()), shape.fresh().table()
    frame = table.to_pandas(strings_to_categorical=True)
    labels = frame.pop("label") == "b"
    rival = LGBMClassifier(
        n_estimators=_ROUNDS, num_leaves=_LEAVES, learning_rate=_STEP, n_jobs=pa.cpu_count(), verbose=-1
    )
    mine, theirs = in_turns([lambda: Booster.fit(table, **_SETTINGS), lambda: rival.fit(frame, labels)], 1)
    predicted = rival.predict_proba(fresh.drop_columns(["label"]).to_pandas(strings_to_categorical=True))
    aucs = auc_of(mine.result, fresh), roc_auc_score(fresh["label"].to_pylist(), np.array(predicted)[:, 1])

    scored = len(table) // 5
    scoring = [lambda: mine.result.predict(table[:scored]), lambda: rival.predict(frame[:scored])]
    my_scoring, their_scoring = in_turns(scoring, 1)
    rows = [
        row(f"`Booster.fit`, {len(table):,} rows", mine, "LightGBM", theirs, aucs),
        row(f"`predict`, {scored:,} rows", my_scoring, "LightGBM", their_scoring),
    ]
    print(markdown(_HEADER, rows), flush=True)


def beside_on_spark(name: str, learner: Callable[[], Any], shape: Shape) -> None:
    """Times `fit` and `transform` beside a rival, which starts from the same raw DataFrame."""
    spark = local_session(heap="4g")

    def read(own: Shape) -> DataFrame:
        return spark.read.parquet(own.parquet())

    def fit_rival() -> Any:
        df = read(shape)
        numbered = df.withColumn("label", (df["label"] == "b").cast("int"))
        return Pipeline(stages=[*assembly(df, "label"), learner()]).fit(numbered)

    def score(model: Any) -> None:
        model.transform(read(shape)).select("probability").write.format("noop").mode("overwrite").save()

    def auc(model: Any) -> float:
        scored = model.transform(read(shape.fresh())).select("label", "probability").collect()
        return roc_auc_score([each.label for each in scored], [each.probability[1] for each in scored])

    shape.parquet()
    BoostClassifier(maxIter=1).fit(read(shape.fresh()))  # This starts the Python workers for both sides.
    mine, theirs = in_turns([lambda: BoostClassifier(**_SETTINGS).fit(read(shape)), fit_rival], 1)
    my_scoring, their_scoring = in_turns([partial(score, each.result) for each in (mine, theirs)], 1)
    lines = [
        row(f"`fit`, {shape.rows:,} rows", mine, name, theirs, (auc(mine.result), auc(theirs.result))),
        row(f"`transform`, {shape.rows:,} rows", my_scoring, name, their_scoring),
    ]
    print(markdown(_HEADER, lines), flush=True)
    spark.stop()


def beside_xgboost(shape: Shape) -> None:
    """Times xgboost.spark, with a worker for each core and trees that grow best leaf first."""
    from xgboost.spark import SparkXGBClassifier

    trees: dict[str, Any] = {"max_leaves": _LEAVES, "max_depth": 0, "grow_policy": "lossguide"}
    learner = partial(SparkXGBClassifier, n_estimators=_ROUNDS, learning_rate=_STEP, num_workers=2, **trees)
    beside_on_spark("xgboost.spark", learner, shape)


def beside_mllib(shape: Shape) -> None:
    """Times MLlib's GBT on a table that it can finish. Its trees have depth 5, which is up to 32 leaves."""
    learner = partial(GBTClassifier, maxIter=_ROUNDS, maxDepth=5, stepSize=_STEP, seed=0)
    beside_on_spark("MLlib", learner, scaled(shape, _MLLIB_ROWS / _ROWS))


def ten_times_the_rows(shape: Shape) -> None:
    """Times `fit` with Spark's default heap, and traces the most memory that the driver allocates."""
    spark, lines = local_session(), []
    for own in (scaled(shape, 0.24), scaled(shape, 2.4)):
        df = spark.read.parquet(own.parquet())

        def fit(df: DataFrame = df) -> int:
            tracemalloc.start()
            BoostClassifier(**_SETTINGS).fit(df)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            return peak

        (measured,) = in_turns([fit], 1)
        lines.append([f"{own.rows:,}", f"{measured.seconds:.1f}", f"{measured.result / 2**20:,.0f}"])
    print(markdown(["Rows", "Seconds, while traced", "The driver's peak, MB"], lines), flush=True)
    spark.stop()


QUALITY = {"business": business_quality, "uci": uci_quality, "regression": regression_quality}
SPEED = {"memory": in_memory, "xgboost": beside_xgboost, "mllib": beside_mllib, "scale": ten_times_the_rows}


def run_case(case: str, shape: Shape) -> None:
    """Runs one case, without the warnings about columns that are left out."""
    warnings.simplefilter("ignore", SparktreeWarning)
    (QUALITY | SPEED)[case](shape)


def main() -> None:
    """Runs the cases of one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("quality", "speed"))
    parser.add_argument("--cases", nargs="+", choices=[*QUALITY, *SPEED], help="by default, all of the part")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows of the speed cases")
    two_classes = [name for name, shape in SHAPES.items() if shape.classes == 2]
    parser.add_argument(
        "--shape", choices=two_classes, default="numbers", help="the table of the speed cases"
    )
    args = parser.parse_args()
    for case in args.cases or (QUALITY if args.part == "quality" else SPEED):
        # Each case has a process of its own, because a JVM keeps the heap that it was started with.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(
                run_case, case, replace(SHAPES[args.shape], rows=round(_ROWS * args.scale))
            ).result()


if __name__ == "__main__":
    main()
