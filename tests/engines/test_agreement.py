"""The agreement law on every engine, over every kind of model, and at the limits of each export."""

import datetime as dt
from decimal import Decimal
from functools import partial

import pytest
from jpmml_evaluator import make_evaluator

from benchmarks.datasets import load
from sparktree.export.pmml import document as pmml
from sparktree.export.sql.dialects import DIALECTS
from tests.laws.cases import every_case, trained
from tests.support import engines
from tests.support.random_trees import (
    FEATURES,
    LABELS,
    SLOTTED_FEATURES,
    WIDE_FEATURES,
    as_stored,
    branching,
    chain_tree,
    full_tree,
    indexed_model,
    random_rows,
    random_tree,
    retyped_rows,
    varied_ensemble,
    varied_tree,
    wide_tree,
    with_awkward_rows,
)
from tests.support.training import fit, needs_reference

ON_SPARK = ["udf", "column", "spark"]
ELSEWHERE = ["duckdb", "postgresql", "pmml"]


@pytest.fixture
def check(request):
    def assert_agrees(scorer, tree, table):
        need = request.getfixturevalue
        if scorer == "pmml":
            assert_pmml_agrees(tree, table, need("jpmml"))
        elif scorer in ("udf", "column"):
            agrees = engines.assert_udf_agrees if scorer == "udf" else engines.assert_column_agrees
            agrees(tree, table, need("spark").createDataFrame(table))
        elif scorer == "spark":
            engines.assert_sql_agrees(tree, table, scorer, partial(engines.on_spark, need("spark")))
        else:
            run = engines.on_duckdb if scorer == "duckdb" else need("on_postgres")
            engines.assert_sql_agrees(tree, table, scorer, run)

    return assert_agrees


def assert_pmml_agrees(tree, table, jpmml, given=None, indexed=None):
    evaluator = make_evaluator(pmml.to_pmml(tree, indexed).encode(), backend=jpmml).verify()
    (target,) = (field.name for field in evaluator.getTargetFields())
    # Both segments declare the probabilities.
    *outputs, prediction = dict.fromkeys(field.name for field in evaluator.getOutputFields())
    probabilities, leaves = outputs[: len(tree.classes)], outputs[len(tree.classes) :]
    assert len(leaves) == (tree.kind == "tree")
    rows = [
        {name: as_pmml_takes(value) for name, value in row.items()} for row in (given or table).to_pylist()
    ]
    results = [evaluator.evaluate(row, nan_as_missing=False) for row in rows]
    predictions = [result[target] for result in results]
    assert predictions == [result[prediction] for result in results]
    for leaf in leaves:
        engines.assert_leaves_agree(tree, table, [result[leaf] for result in results])
    if not tree.is_regression:
        classes = {key: each for each in tree.classes for key in (str(each), as_pmml_takes(each))}
        predictions = [classes[each] for each in predictions]
    engines.assert_agrees(
        tree, table, predictions, [[each[name] for name in probabilities] for each in results]
    )


def as_pmml_takes(value):
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None).isoformat()
    return str(value) if isinstance(value, dt.date | Decimal) else value


@pytest.mark.parametrize("scorers", [ON_SPARK, ELSEWHERE], ids=["on Spark", "elsewhere"])
@every_case()
def test_every_scorer_agrees_with_predict(check, kind, shape, seed, scorers):
    table, model = trained(kind, shape, seed, rows=300)
    rows = with_awkward_rows(model, table[:30], 70, seed)
    for scorer in scorers:
        check(scorer, model, rows)


@pytest.mark.parametrize(
    ("scorer", "seed"),
    [(scorer, seed) for scorer in ON_SPARK for seed in range(len(LABELS))]
    + [(scorer, seed) for scorer in ELSEWHERE for seed in range(4 * len(LABELS))],
)
@pytest.mark.parametrize("make", [varied_tree, varied_ensemble])
def test_random_models(check, scorer, seed, make):
    tree = make(seed, FEATURES if scorer == "pmml" else FEATURES + WIDE_FEATURES, depth=3 + seed % 2)
    check(scorer, tree, random_rows(tree, 60 if scorer == "pmml" else 300, seed, missing=0.08))


@pytest.mark.parametrize("seed", range(2))
def test_pmml_reads_an_indexed_column_by_its_numbers(jpmml, seed):
    tree = varied_tree(seed, SLOTTED_FEATURES, label=LABELS[2], stop=0)
    rows = random_rows(tree, 40, seed)
    given = rows.drop(["colour"]).append_column("colour", as_stored(tree, rows)["colour"])
    assert_pmml_agrees(tree, rows, jpmml, given, engines.indexers_of(tree))


@pytest.mark.parametrize("missing", ["blend", "branch"])
def test_pmml_reads_the_text_that_an_indexer_numbered(jpmml, missing):
    model, given, as_indexed = indexed_model(missing)
    assert_pmml_agrees(model, as_indexed, jpmml, given, {"colour_index": "colour"})


@pytest.mark.parametrize("scorer", ON_SPARK + ELSEWHERE)
class TestEveryScorer:
    @pytest.mark.parametrize("label", LABELS[2:4], ids=["classes", "regression"])
    def test_one_leaf(self, check, scorer, label):
        tree = random_tree(0, label=label, depth=0)
        check(scorer, tree, random_rows(tree, 3))

    def test_columns_that_changed_type(self, check, scorer):
        check(scorer, *retyped_rows(wide=scorer != "pmml"))

    @pytest.mark.parametrize("missing", ["blend", "branch"])
    def test_a_full_tree_of_depth_10(self, check, scorer, missing):
        tree = full_tree(10) if missing == "blend" else branching(full_tree(10))
        check(scorer, tree, random_rows(tree, 100, missing=0.05))

    def test_a_test_with_a_thousand_branches(self, check, scorer):
        tree = wide_tree(1000)
        check(scorer, tree, random_rows(tree, 50))

    def test_the_deepest_tree_allowed(self, check, scorer):
        limits = {"pmml": pmml.MAX_DEPTH} | {
            name: DIALECTS[name].max_depth for name in ("duckdb", "postgresql")
        }
        tree = chain_tree(limits.get(scorer, 2000))
        check(scorer, tree, random_rows(tree, 30))

    @needs_reference
    @pytest.mark.parametrize("algorithm", ["c45", "auto"])
    @pytest.mark.parametrize("name", ["adult", "soybean"])
    def test_real_trees(self, check, scorer, name, algorithm, real_trees):
        tree, rows = real_trees(name, algorithm)
        check(scorer, tree, rows[:500] if scorer == "pmml" else rows)


@pytest.fixture(scope="module")
def real_trees():
    fitted = {}

    def get(name, algorithm):
        if (name, algorithm) not in fitted:
            dataset = load(name)
            train, test = dataset.split()
            fitted[name, algorithm] = fit(train, dataset.label, algorithm=algorithm), test
        return fitted[name, algorithm]

    return get
