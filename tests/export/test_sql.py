"""The SQL export on DuckDB. tests/engines runs Spark SQL and PostgreSQL on their own engines."""

import math
from dataclasses import replace

import pyarrow as pa
import pytest
import sqlglot

from sparktree import Booster, Tree
from sparktree.core.errors import SparktreeError
from sparktree.export.query import to_sql
from sparktree.export.sql.dialects import DIALECTS
from tests.laws.cases import SHAPES
from tests.support.engines import assert_sql_agrees, indexers_of, on_duckdb
from tests.support.random_trees import (
    AWKWARD,
    FEATURES,
    LABELS,
    SLOTTED_FEATURES,
    WIDE_FEATURES,
    as_stored,
    branching,
    chain_tree,
    full_tree,
    random_rows,
    varied_ensemble,
    varied_tree,
    wide_tree,
)
from tests.support.reading import booster_of, branching_churn_tree, forest_of
from tests.support.training import FISH, fit


def test_a_tree_with_default_branches_is_a_plain_case():
    tree = branching_churn_tree()
    assert to_sql(tree, "duckdb", output="probability").splitlines() == [
        "CASE",
        '  WHEN "age" <= 30e0 THEN 0.1e0  /* leaf 1 */',
        '  WHEN "age" > 60e0 AND NOT isnan("age") THEN 0.3e0  /* leaf 4 */',
        """  WHEN "plan" = 'basic' THEN 0.75e0  /* leaf 5 */""",
        "  ELSE 0e0  /* leaf 6 */",
        "END",
    ]
    rows = pa.table({"age": [20, 70, None, math.nan], "plan": [None, None, "basic", "new"]})
    assert on_duckdb(rows, [to_sql(tree, "duckdb", output="leaf")]) == [[1, 4, 5, 6]]


@pytest.mark.parametrize(
    "tree", [full_tree(8), chain_tree(200), wide_tree(100)], ids=["full", "deep", "wide"]
)
def test_a_large_plain_case_still_has_about_a_line_a_leaf(tree):
    tree = branching(tree)
    assert len(to_sql(tree, "duckdb").splitlines()) < 2.1 * tree.num_leaves
    assert_sql_agrees(tree, random_rows(tree, 200), "duckdb", on_duckdb)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "trino"])
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("make", [varied_tree, varied_ensemble])
def test_warehouse_sql_agrees_once_sqlglot_has_put_it_in_duckdb(dialect, seed, make):
    def run(table, expressions):
        return on_duckdb(table, [sqlglot.transpile(each, dialect, "duckdb")[0] for each in expressions])

    # What a translation keeps of awkward names and of decimals would be a test of SQLGlot.
    features = [
        replace(each, name=f"{at} o'c") for at, each in enumerate(FEATURES) if each.family != "decimal"
    ]
    tree = make(seed, features, label=LABELS[(0, 2, 3)[seed % 3]], depth=2, widest=2)
    assert_sql_agrees(tree, random_rows(tree, 100, seed), dialect, run)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sqlglot_parses_every_type_name_and_slot(dialect):
    for seed in range(len(LABELS)):
        tree = varied_tree(seed, FEATURES + WIDE_FEATURES + SLOTTED_FEATURES, depth=2, widest=2)
        for sql in (
            to_sql(tree, dialect, indexed=indexers_of(tree)),
            *(rule.filter for rule in tree.rules(dialect, indexed=indexers_of(tree))),
        ):
            (_,) = sqlglot.parse(f"SELECT {sql} FROM t", dialect.replace("postgresql", "postgres"))


@pytest.mark.parametrize("seed", range(4))
def test_struct_fields_array_elements_and_indexed_columns_are_read_where_they_lie(seed):
    tree = varied_tree(seed, SLOTTED_FEATURES, label=LABELS[2], stop=0)
    rows = random_rows(tree, 100, seed)
    assert_sql_agrees(tree, rows, "duckdb", lambda _, sql: on_duckdb(as_stored(tree, rows), sql))


@pytest.mark.parametrize("seed", range(2 * len(LABELS)))
def test_random_forests_and_boosters_agree_with_predict(seed):
    model = varied_ensemble(seed, FEATURES + WIDE_FEATURES)
    assert_sql_agrees(model, random_rows(model, 200, seed), "duckdb", on_duckdb)


def test_a_scorecard_is_one_short_case_for_each_feature_with_the_points_of_its_table():
    table = SHAPES["two classes"].table()
    booster = Booster.fit(table, maxDepth=1, maxIter=300)
    sql, card = booster.to_sql("duckdb", output="probability"), booster.scorecard().to_pydict()
    assert sql.count("CASE") == len(booster.used_features)
    assert sql.count("WHEN") < len(card["points"])
    assert all(repr(points) in sql for points in card["points"])
    assert_sql_agrees(booster, random_rows(booster, 500), "duckdb", on_duckdb)


def test_a_split_that_cannot_change_a_class_is_not_written_for_it():
    numbers = list(range(64))
    tree = fit({"x": numbers * 2, "label": numbers * 2}, algorithm="c45")
    assert tree.blends
    assert len(to_sql(tree, "duckdb")) < 64 * len(to_sql(tree, "duckdb", output="leaf")) / 2
    assert_sql_agrees(tree, pa.table({"x": [*numbers, None]}), "duckdb", on_duckdb)


def test_log_odds_beyond_what_a_double_can_exponentiate_still_give_probabilities():
    stump = Tree.from_dict({"x": {"<= 0": -5000.0, "> 0 or missing": 5000.0}}, regression=True)
    booster = booster_of(stump, base=[0.0], link="logistic")
    booster = replace(booster, spec=replace(booster.spec, label=LABELS[0]))
    (chances,) = on_duckdb(pa.table({"x": [0, 1]}), [to_sql(booster, "duckdb", "yes")])
    assert chances == [pytest.approx(0), 1]
    assert chances[0] > 0


@pytest.mark.parametrize("seed", range(2 * len(LABELS)))
def test_random_trees_agree_with_predict(seed):
    tree = varied_tree(seed, FEATURES + WIDE_FEATURES, depth=3)
    assert_sql_agrees(tree, random_rows(tree, 200, seed), "duckdb", on_duckdb)


def test_a_missing_or_unseen_value_blends_the_branches():
    tree = fit(FISH, algorithm="id3")
    rows = pa.table({"no surfacing": [1, 1, None, 7, 1], "flippers": [0, 1, 1, 1, None]})
    labels, chances = on_duckdb(rows, [to_sql(tree, "duckdb"), to_sql(tree, "duckdb", "yes")])
    assert labels == ["no", "yes", "yes", "yes", "yes"]
    assert chances == pytest.approx([0, 1, 3 / 5, 3 / 5, 2 / 3])


def test_awkward_text_comes_back_unchanged():
    texts = [*AWKWARD, "\0\x1b[2J", "\U000e0001"]
    assert on_duckdb(pa.table({"x": [1]}), list(map(DIALECTS["duckdb"].text, texts))) == [[t] for t in texts]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_control_character_reaches_a_terminal(dialect):
    assert DIALECTS[dialect].text("\x1b[2J\r\u202e").isprintable()


@pytest.mark.parametrize("dialect", [name for name in DIALECTS if name != "trino"])
def test_size_grows_with_the_nodes(dialect):
    large, small = (to_sql(full_tree(depth, LABELS[0]), dialect) for depth in (9, 7))
    assert len(large) < 5 * len(small)


@pytest.mark.parametrize(
    ("tree", "arguments", "message"),
    [
        (chain_tree(151), ["duckdb"], "151 levels, and the limit for DuckDB is 150"),
        (chain_tree(501), ["postgresql"], "501 levels, and the limit for PostgreSQL is 500"),
        (forest_of(*[full_tree(9)] * 60), ["duckdb"], "nodes, and the limit for DuckDB is 150,000. .*distil"),
        (full_tree(10), ["bigquery"], "bytes, and the limit for BigQuery is 1,000,000"),
        (branching(full_tree(10)), ["trino"], "conditions, and the limit for Trino is 700"),
        (chain_tree(1), ["oracle"], "no SQL dialect 'oracle'"),
        (chain_tree(1), ["spark", 201], "names 201, but the classes are -1, 200, 404"),
        (chain_tree(1, LABELS[3]), ["spark", 1], "no probabilities"),
        (fit({"x": ["a", "\0"], "label": [0, 1]}, algorithm="id3"), ["postgresql"], "NUL"),
    ],
)
def test_refusals(tree, arguments, message):
    with pytest.raises(SparktreeError, match=message):
        to_sql(tree, *arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"output": "reason"}, "no output 'reason'. Choose one of prediction, probability, leaf"),
        ({"output": "probability"}, "none of this model's 3 classes is positive"),
        ({"output": "leaf", "probability_of": 200}, "goes with the output 'probability'"),
    ],
)
def test_a_wrong_output_is_refused(arguments, message):
    with pytest.raises(SparktreeError, match=message):
        to_sql(chain_tree(1), **arguments)
