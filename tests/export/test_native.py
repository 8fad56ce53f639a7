"""The tree as a Column, and as Spark SQL. tests/engines has the long comparison."""

import math
import os
import random
from collections import Counter
from itertools import compress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from sparktree import Tree
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import Feature, Slot
from sparktree.export.query import to_sql
from sparktree.spark.columns import column
from sparktree.spark.compat import server_version
from sparktree.spark.native import to_column
from tests.support.engines import (
    assert_agrees,
    assert_column_agrees,
    assert_leaves_agree,
    assert_sql_agrees,
    assert_udf_agrees,
    indexers_of,
    select_from,
)
from tests.support.random_trees import (
    FEATURES,
    LABELS,
    SLOTTED_FEATURES,
    WIDE_FEATURES,
    as_stored,
    branching,
    chain_tree,
    random_rows,
    random_tree,
    varied_tree,
    wide_tree,
)
from tests.support.reading import branching_churn_tree

classic_only = pytest.mark.skipif("SPARK_REMOTE" in os.environ, reason="Connect shows no plan")

_ODD_SETTINGS = {
    "spark.sql.ansi.enabled": ("true", "false"),
    "spark.sql.ansi.doubleQuotedIdentifiers": ("true", "false"),
    "spark.sql.parser.escapedStringLiterals": ("true", "true", "false"),
    "spark.sql.caseSensitive": ("true", "false"),
    "spark.sql.session.timeZone": ("Asia/Tokyo", "America/St_Johns", "Europe/Berlin"),
    "spark.sql.timestampType": ("TIMESTAMP_NTZ", "TIMESTAMP_LTZ"),
}


@pytest.fixture
def configure(spark):
    before = {name: spark.conf.get(name) for name in _ODD_SETTINGS}
    yield spark.conf.set
    for name, value in before.items():
        spark.conf.set(name, value)


@pytest.fixture
def read(spark, tmp_path):
    """Through Parquet, which keeps a time without a zone as that."""

    def as_dataframe(table):
        pq.write_table(table, tmp_path / "rows.parquet")
        df = spark.read.parquet(str(tmp_path / "rows.parquet"))
        if server_version(spark) < (4, 0):
            return df
        # Under this collation "a" equals "A".
        texts = [name for name, dtype in df.dtypes if dtype == "string"]
        return df.withColumns({name: F.collate(column(name), "UTF8_LCASE") for name in texts})

    return as_dataframe


@pytest.mark.parametrize("seed", range(6))
def test_every_scorer_agrees_over_odd_types_names_and_settings(read, configure, seed):
    features = FEATURES + WIDE_FEATURES + SLOTTED_FEATURES
    # Small trees are written as CASE, and the large one that blends walks its tables.
    tree = varied_tree(seed, features, depth=(3, 4, 4, 6, 2, 3)[seed], stop=0.05, widest=3)
    rows = random_rows(tree, 200, seed, missing=0.1)
    df = read(as_stored(tree, rows))
    rng = random.Random(seed)
    for name, values in _ODD_SETTINGS.items():
        configure(name, rng.choice(values))
    assert_udf_agrees(tree, rows, df)
    assert_column_agrees(tree, rows, df)
    assert_sql_agrees(tree, rows, "spark", lambda _, expressions: select_from(df, expressions))


def test_every_row_matches_the_rule_of_its_leaf(read, configure):
    tree = random_tree(3, FEATURES[6:10] + SLOTTED_FEATURES, depth=3, stop=0, missing="branch")
    rows, rules = random_rows(tree, 100, missing=0.3), tree.rules(indexed=indexers_of(tree))
    df = read(as_stored(tree, rows))
    configure("spark.sql.parser.escapedStringLiterals", "true")
    matches = zip(*select_from(df, [rule.filter for rule in rules]), strict=True)
    assert_leaves_agree(tree, rows, [rule.leaf for row in matches for rule in compress(rules, row)])


@pytest.mark.parametrize("tree", [chain_tree(40), wide_tree(30)], ids=["deep", "wide"])
def test_the_column_nests_no_deeper_than_connect_can_send(spark, tree):
    rows = random_rows(tree, 30)
    assert_column_agrees(tree, rows, spark.createDataFrame(rows))


def test_tests_that_name_few_of_many_categories(spark):
    many = [f"c{each}" for each in range(300)]
    below = {"x": {"c1": 1, ("c2", "c299"): 2}}, {"x": {"c200": 3, ("c201", None): 4}}
    tree = Tree.from_dict({"x": dict(zip([tuple(many[:150]), tuple(many[150:])], below, strict=True))})
    rows = pa.table({"x": [*many, None, "new"]})
    assert_column_agrees(tree, rows, spark.createDataFrame(rows))


def test_the_probability_is_that_of_the_positive_class(spark):
    df = spark.createDataFrame([(45, "basic"), (None, None)], "age int, plan string")
    assert df.select(to_column(branching_churn_tree(), "probability")).collect() == [(0.75,), (0.0,)]


@classic_only
@pytest.mark.parametrize("scorer", [to_column, lambda tree: F.expr(to_sql(tree))], ids=["column", "sql"])
def test_a_large_tree_stays_out_of_the_one_method_of_its_stage(spark, scorer):
    tree = branching(chain_tree(40))
    scored = spark.range(5).select("*", F.col("id").cast("double").alias("x")).select("*", scorer(tree))
    assert scored._jdf.queryExecution().executedPlan().nodeName() == "Project"


@classic_only
def test_the_tables_are_parsed_once_for_rows_that_the_driver_holds(spark):
    tree = chain_tree(3)
    scored = spark.createDataFrame(random_rows(tree, 20)).select(to_column(tree))
    execution = scored._jdf.queryExecution()
    execution.optimizedPlan()
    # An optimiser that scores the rows first, parsing the JSON for each, has no constant left to fold.
    folding = execution.tracker().rules().apply("org.apache.spark.sql.catalyst.optimizer.ConstantFolding")
    assert folding.numEffectiveInvocations() > 0


def test_the_column_can_filter_and_group(spark):
    tree = chain_tree(3)
    table, predicted = random_rows(tree, 40), to_column(tree)
    counts = spark.createDataFrame(table).where(predicted != 404).groupBy(predicted).count()
    assert dict(counts.collect()) == Counter(each for each in tree.predict(table) if each != 404)


@classic_only
def test_vector_slots_are_read_with_no_python_worker(spark):
    features = [
        Feature("size", "double", False, (0.0, 0.1), Slot("features", 0)),
        Feature("colour", "string", True, ("blue", "red"), Slot("features", 2, ("red", "blue", "green"))),
        Feature("v", "int", False, (1, 2)),
    ]
    tree = random_tree(4, features, LABELS[2], stop=0)
    assert len(tree.used_features) == 3
    dense = [
        Vectors.dense(size, 9, colour) for size in (0, 0.1, 1, math.nan) for colour in (0, 1, 2, 5, math.nan)
    ]
    vectors = [*dense, Vectors.sparse(3, {}), Vectors.sparse(2, {}), Vectors.sparse(3, {0: 0.1, 2: 1}), None]
    rows = [{"features": vector, "v": number} for vector in vectors for number in (1, 3)]
    df = spark.createDataFrame(rows)
    scored = df.select(to_column(tree, df=df), to_column(tree, "probabilities", df))
    assert_agrees(tree, rows, *map(list, zip(*scored.collect(), strict=True)))
    assert [
        row[0] for row in df.selectExpr(to_sql(tree, indexed=indexers_of(tree))).collect()
    ] == tree.predict(rows)
    assert "Python" not in scored._jdf.queryExecution().executedPlan().toString().split("Scan")[0]


@pytest.mark.parametrize(
    ("label", "output", "message"),
    [(LABELS[0], "reason", "no output 'reason'"), (LABELS[3], "both", "no probabilities")],
)
def test_refusals(label, output, message):
    with pytest.raises(SparktreeError, match=message):
        to_column(random_tree(0, label=label), output)
