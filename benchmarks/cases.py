"""The work that `make bench` times, on one shape of table in one session."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.measure import Measured, median_of
from benchmarks.mllib import fit_mllib, mllib_pipeline
from benchmarks.rivals import as_matrix, fit_xgboost
from benchmarks.tables import Shape, flights_files
from sparktree import ForestClassifier, Tree, TreeClassifier, TreeRegressor

#: The same kind of tree that MLlib and scikit-learn grow here.
CART: dict[str, Any] = {"algorithm": "cart", "impurity": "entropy"}
#: MLlib refuses fewer bins than a column has categories.
_FLIGHTS_BINS = 4100


class Comparison(NamedTuple):
    """One piece of work, done by sparktree and by a rival."""

    work: str
    #: How many times as fast as the rival sparktree should be, if there is a target.
    target: float | None
    ours: Measured
    theirs: Measured
    #: Each side's accuracy on fresh rows, or R² for a number.
    quality: list[float]
    rival: str = "MLlib"


Comparisons = Iterator[Comparison]


class Cases:
    """Each public method is a case. Times are medians of `runs` for sparktree, and of `rival_runs`."""

    def __init__(self, spark: SparkSession, shape: Shape, scale: float, runs: int, rival_runs: int) -> None:
        self._spark, self._shape, self._scale = spark, shape, scale
        self._runs, self._rival_runs = runs, rival_runs
        self._large, self._medium, self._million = map(self._sized, (5_000_000, 1_250_000, 1_000_000))

    def warm_up(self) -> None:
        """Runs each side once, so that neither is charged for starting workers or compiling Spark."""
        rows = self._read(self._sized(1_000_000))
        _cart(_filtered(rows))
        for model in (_cart(rows), _cart(rows.coalesce(2)), fit_mllib(rows, "label", 4)):
            _drain(model.transform(rows))

    def parquet(self) -> Comparisons:
        """Trains on Parquet files as they are."""
        yield self._tree

    def regression(self) -> Comparisons:
        """Trains on the same features to predict a number."""
        shape = replace(self._large, classes=0)
        yield self._trees("Plain Parquet, regression", 10, self._read(shape), self._read(shape.fresh()))

    def filter(self) -> Comparisons:
        """Trains behind a filter, with a computed label and a computed feature."""
        rows, test = (_filtered(self._read(each)) for each in (self._large, self._large.fresh()))
        yield self._trees("A filter and computed columns", 6, rows, test)

    def delta(self) -> Comparisons:
        """Trains on a Delta table."""
        with tempfile.TemporaryDirectory() as folder:
            self._read(self._large).write.format("delta").save(folder)
            yield self._trees("Delta", 6, self._spark.read.format("delta").load(folder))

    def iceberg(self) -> Comparisons:
        """Trains on an Iceberg table."""
        self._read(self._large).writeTo("iceberg.bench.rows").create()
        yield self._trees("Iceberg", 6, self._spark.table("iceberg.bench.rows"))
        self._spark.sql("DROP TABLE iceberg.bench.rows PURGE")

    def join(self) -> Comparisons:
        """Trains on 80% of the rows, after a join with a small table that adds a feature."""
        rows = self._read(self._large)
        rates = self._spark.range(30).selectExpr("concat('value_', id) AS c2", "sin(id) AS rate")
        training, _ = rows.join(rates, "c2").randomSplit([0.8, 0.2], seed=0)
        test = self._read(self._large.fresh()).join(rates, "c2")
        yield self._trees("After a join and randomSplit", 4, training, test)

    def cached(self) -> Comparisons:
        """Trains on a DataFrame that is in Spark's cache."""
        rows = self._read(self._large).cache()
        rows.count()
        yield self._trees("Cached", 4, rows)
        rows.unpersist(blocking=True)

    def connect(self) -> Comparisons:
        """Trains on Parquet files through a Spark Connect server."""
        yield self._trees("Through Connect", 4, self._read(self._large))

    def deep(self) -> Comparisons:
        """Grows a deep tree on fewer rows."""
        yield self._trees("Depth 20", 12, self._read(self._medium), depth=20)

    def tuning(self) -> Comparisons:
        """Chooses among four depths by cross-validation."""
        rows = self._read(self._medium).withColumn("label", F.ascii("label") - ord("a"))
        tree, pipeline = TreeClassifier(**CART), mllib_pipeline(rows, "label", 10)

        def tune(estimator: Any, learner: Any) -> Any:
            grid = ParamGridBuilder().addGrid(learner.maxDepth, [4, 6, 8, 10]).build()
            evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
            return CrossValidator(
                estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator, seed=0
            ).fit(rows)

        ours, theirs = self._time(lambda: tune(tree, tree), lambda: tune(pipeline, pipeline.getStages()[-1]))
        quality = [max(each.result.avgMetrics) for each in (ours, theirs)]
        yield Comparison("CrossValidator, 4 depths × 3 folds", 6, ours, theirs, quality)

    def forest(self) -> Comparisons:
        """Grows a forest by each side's defaults, and then with every row in every tree, as MLlib's has."""
        yield (default := self._forest)
        every_row = ForestClassifier(numTrees=50, maxDepth=10, subsamplingRate=1)
        ours = median_of(lambda: every_row.fit(self._read(self._million)), self._runs)
        quality = _quality(self._read(self._million.fresh()), ours, default.theirs)
        yield Comparison("A forest of 50 trees, every row in every tree", None, ours, default.theirs, quality)

    def transform(self) -> Comparisons:
        """Scores with the tree and with the forest, and discards the result."""
        large, million = self._read(self._large), self._read(self._million)
        yield self._scoring("transform with a tree", 2.5, self._tree, large)
        yield self._scoring(
            "transform with a tree, every column kept", 1.5, self._tree, large, *large.columns
        )
        yield self._scoring("transform with the forest", 3, self._forest, million)

    def growth(self) -> Comparisons:
        """Trains on ten times the rows, which should take at most 11 times as long."""
        tenfold = self._spark.read.parquet(*[self._large.parquet()] * 10)
        once = median_of(lambda: _cart(self._read(self._large)), self._runs)
        ten_fits = once._replace(seconds=10 * once.seconds)
        yield Comparison(
            "Ten times the rows", 10 / 11, median_of(lambda: _cart(tenfold), 1), ten_fits, [], "ten fits"
        )

    def defaults(self) -> Comparisons:
        """Trains with no settings, beside MLlib's tree of depth 10."""
        ours = median_of(lambda: TreeClassifier().fit(self._read(self._large)), self._runs)
        quality = _quality(self._read(self._large.fresh()), ours, self._tree.theirs)
        yield Comparison("All defaults (MLlib: depth 10)", None, ours, self._tree.theirs, quality)

    def small(self) -> Comparisons:
        """Trains on 1,000 rows, where the cost of Spark's jobs is all that counts."""
        yield self._trees("1,000 rows", None, self._read(replace(self._shape, rows=1000)))

    def wide(self) -> Comparisons:
        """Trains on 25 times the columns."""
        shape = replace(
            self._sized(200_000), numbers=25 * self._shape.numbers, strings=25 * self._shape.strings
        )
        yield self._trees(
            "25 times the columns, depth 8", None, self._read(shape), self._read(shape.fresh()), 8
        )

    def flights(self) -> Comparisons:
        """Trains on real flights, whatever the shape."""
        rows, test = (
            self._spark.read.parquet(each).withColumnRenamed("late", "label") for each in flights_files()
        )
        ours, theirs = self._time(lambda: _cart(rows), lambda: fit_mllib(rows, "label", 10, _FLIGHTS_BINS))
        yield Comparison("Flights", None, ours, theirs, _quality(test, ours, theirs))

    def xgboost(self) -> Comparisons:
        """Grows one tree beside one round of xgboost.spark."""
        rows = self._read(self._large)
        ours, theirs = self._time(lambda: _cart(rows), lambda: fit_xgboost(rows, 10))
        yield Comparison("One tree, beside xgboost.spark", None, ours, theirs, [], "xgboost")

    def python(self) -> Comparisons:
        """Trains without Spark, beside scikit-learn, which starts from a ready matrix."""
        from sklearn.tree import DecisionTreeClassifier

        table, test = (pq.read_table(each.parquet()) for each in (self._million, self._million.fresh()))
        matrix, labels = as_matrix(table), table["label"].to_numpy()
        ours, theirs = self._time(
            lambda: Tree.fit(table, maxDepth=10, **CART),
            lambda: DecisionTreeClassifier(criterion="entropy", max_depth=10).fit(matrix, labels),
        )
        answers = ours.result.predict(test), theirs.result.predict(as_matrix(test))
        quality = [float(np.mean(test["label"].to_numpy() == each)) for each in answers]
        yield Comparison("Tree.fit, beside scikit-learn", None, ours, theirs, quality, "scikit-learn")

    @cached_property
    def _tree(self) -> Comparison:
        return self._trees("Plain Parquet", 10, self._read(self._large))

    @cached_property
    def _forest(self) -> Comparison:
        rows, forest = self._read(self._million), ForestClassifier(numTrees=50, maxDepth=10)
        ours, theirs = self._time(lambda: forest.fit(rows), lambda: fit_mllib(rows, "label", 10, trees=50))
        quality = _quality(self._read(self._million.fresh()), ours, theirs)
        return Comparison("A forest of 50 trees, each side's defaults", 25, ours, theirs, quality)

    def _trees(
        self, work: str, target: float | None, rows: DataFrame, test: DataFrame | None = None, depth: int = 10
    ) -> Comparison:
        ours, theirs = self._time(lambda: _cart(rows, depth), lambda: fit_mllib(rows, "label", depth))
        test = self._read(self._large.fresh()) if test is None else test
        return Comparison(work, target, ours, theirs, _quality(test, ours, theirs))

    def _scoring(
        self, work: str, target: float, models: Comparison, rows: DataFrame, *kept: str
    ) -> Comparison:
        def timed(model: Any) -> Measured:
            """Both sides run as often, since Spark compiles each query as it runs."""
            scored = lambda: model.transform(rows).select(*kept, "prediction", "probability")  # noqa: E731
            return median_of(lambda: _drain(scored()), self._runs)

        return Comparison(work, target, timed(models.ours.result), timed(models.theirs.result), [])

    def _time(self, ours: Callable[[], Any], theirs: Callable[[], Any]) -> tuple[Measured, Measured]:
        return median_of(ours, self._runs), median_of(theirs, self._rival_runs)

    def _sized(self, rows: int) -> Shape:
        return replace(self._shape, rows=round(rows * self._scale))

    def _read(self, shape: Shape) -> DataFrame:
        return self._spark.read.parquet(shape.parquet())


def _cart(rows: DataFrame, depth: int = 10) -> Any:
    if dict(rows.dtypes)["label"] == "double":
        return TreeRegressor(algorithm="cart", maxDepth=depth).fit(rows)
    return TreeClassifier(maxDepth=depth, **CART).fit(rows)


def _filtered(rows: DataFrame) -> DataFrame:
    """Drops a quarter of the rows, computes a feature, and computes a label of two classes."""
    label = F.when(F.col("label") == "a", "yes").otherwise("no")
    return rows.where("c2 != 'value_3'").withColumns({"gap": F.col("x0") - F.col("x1"), "label": label})


def _drain(df: DataFrame) -> None:
    df.write.format("noop").mode("overwrite").save()


def _quality(test: DataFrame, *trained: Measured) -> list[float]:
    """Returns each model's accuracy or, for a number, the share of its variance that is explained."""
    explained = "1 - avg(pow(prediction - label, 2)) / var_pop(label)"
    figure = explained if dict(test.dtypes)["label"] == "double" else "avg(int(prediction = label))"
    return [each.result.transform(test).selectExpr(figure).collect()[0][0] for each in trained]
