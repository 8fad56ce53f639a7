import duckdb
import numpy as np
import pyarrow as pa
import pytest

from sparktree import SparktreeError, Tree
from tests.support.random_trees import FEATURES, chain_tree, random_rows, random_tree, varied_tree
from tests.support.reading import branching_churn_tree, churn_tree, codes_of, table_cells


def test_rules_merge_conditions_and_come_widest_first():
    table = churn_tree().rules().to_table().to_pydict()
    assert table["rule"] == [
        "age <= 30",
        "age > 60",
        "30 < age <= 60 and plan = basic",
        "30 < age <= 60 and plan in {plus, pro}",
    ]
    assert (table["leaf"], table["prediction"]) == ([1, 4, 5, 6], ["no", "no", "yes", "no"])
    assert table["rows"] == [40, 30, 20, 10]
    assert table["support"] == pytest.approx([0.4, 0.3, 0.2, 0.1])
    assert table["confidence"] == pytest.approx([0.9, 0.7, 0.75, 1])
    assert table["rate"] == pytest.approx([0.1, 0.3, 0.75, 0])
    assert table["lift"] == pytest.approx([0.1 / 0.28, 0.3 / 0.28, 0.75 / 0.28, 0])


def test_rules_by_risk_put_the_highest_rate_or_number_first():
    assert [rule.leaf for rule in churn_tree().rules(order="risk")] == [5, 4, 1, 6]
    assert [rule.leaf for rule in churn_tree(positive=0).rules(order="risk")] == [6, 1, 4, 5]
    numbers = Tree.from_dict({"x": {1: -10, 2: 40, 3: 0}}, regression=True)
    assert [rule.prediction for rule in numbers.rules(order="risk")] == [40, 0, -10]


def test_without_a_positive_class_lift_is_the_predicted_class_and_there_is_no_risk():
    tree = Tree.from_dict({"x": {1: "a", 2: "b", 3: "c", 4: "c"}})
    assert [(rule.rate, rule.lift) for rule in tree.rules()] == [(None, 4), (None, 4), (None, 2), (None, 2)]
    with pytest.raises(SparktreeError, match="positiveClass"):
        tree.rules(order="risk")


def test_support_counts_rows_whatever_their_weight():
    tree = churn_tree()
    tree.nodes.weight, tree.nodes.stats = tree.nodes.weight / 50, tree.nodes.stats / 50
    assert [(rule.rows, rule.rate) for rule in tree.rules()[:2]] == [(40, pytest.approx(0.1)), (30, 0.3)]


def test_a_default_branch_reads_or_missing():
    found = branching_churn_tree().rules("duckdb")
    assert [rule.text for rule in found] == [
        "age <= 30",
        "age > 60",
        "(30 < age <= 60 or missing) and plan = basic",
        "(30 < age <= 60 or missing) and (plan in {plus, pro} or missing)",
    ]
    assert found[3].filter.endswith(""" AND ("plan" <> 'basic' OR "plan" IS NULL)""")


def test_a_large_default_group_is_told_by_what_it_leaves_out():
    tree = Tree.from_dict({"x": {("a", "b"): 0, (*"cdefghijk", None): 1}})
    assert [rule.text for rule in tree.rules()] == ["x in {a, b}", "x not in {a, b} or missing"]


def test_rules_are_a_table_in_a_notebook():
    header = ["leaf", "if", "then label", "rows", "estimate", "observed", "lift"]
    cells = table_cells(churn_tree(smoothing=2.0).rules()[:1]._repr_html_())
    assert cells == [*header, "1", "age <= 30", "no", "40", "10.9%", "10%", "0.36×"]


def test_a_slice_of_rules_prints():
    assert churn_tree().rules()[2:3].to_text().splitlines() == [
        "Leaf 5: 20 rows, support 20%, estimated P(yes) 75%, lift 2.68×",
        "  if    30 < age <= 60 and plan = basic",
        "  then  label = yes",
        "  SQL   `age` > 30D AND `age` <= 60D AND string(`plan`) = 'basic'",
    ]


def test_confidence_is_of_the_class_that_costs_choose():
    rule = churn_tree(costs=np.array([[0, 1], [5, 0]], float)).rules()[1]
    assert (rule.leaf, rule.prediction, rule.confidence) == (4, "yes", pytest.approx(0.3))


def test_a_regression_rule_lifts_the_mean():
    rules = Tree.from_dict({"x": {1: -10, 2: 0, 3: 40}}, regression=True).rules()
    assert [(rule.confidence, rule.lift) for rule in rules] == [(None, -20), (None, -10), (None, 30)]
    assert "1 row, support 33.3%, lift +30\n" in rules.to_text()


def test_one_leaf_is_one_rule_for_every_row():
    (rule,) = Tree.from_dict("yes").rules()
    assert (rule.filter, rule.support, rule.confidence, rule.lift) == ("TRUE", 1, 1, 1)


def test_filters_skip_missing_values_unless_the_rule_asks_for_them():
    tree = Tree.from_dict({"x": {"is missing": "a", "is not missing": {"y": {"<= 1": "b", "> 1": "c"}}}})
    rows = pa.table({"x": [None, "v", "v", "v", "v"], "y": [None, 1.0, 2.0, None, float("nan")]})
    assert selected_rows(tree, rows) == {1: [0], 3: [1], 4: [2]}


@pytest.mark.parametrize("seed", range(20))
def test_a_filter_selects_exactly_the_rows_that_end_at_its_leaf_alone(seed):
    tree = varied_tree(seed)
    rows = random_rows(tree, 300, seed)
    expected = {rule.leaf: [] for rule in tree.rules()}
    for ended in tree.ends(codes_of(tree, rows)):
        for row, node, weight in zip(ended.row, ended.node, ended.weights(), strict=True):
            if weight == 1 and node in expected:
                expected[node].append(row)
    assert any(expected.values())
    assert selected_rows(tree, rows) == {leaf: sorted(found) for leaf, found in expected.items()}


@pytest.mark.parametrize("seed", range(10))
def test_where_missing_values_take_one_branch_every_row_matches_one_rule(seed):
    # With few features, most paths test one of them again.
    tree = random_tree(seed, FEATURES[seed % 3 :: 4], depth=5, missing="branch")
    selected = selected_rows(tree, random_rows(tree, 200, seed, missing=0.3))
    assert sorted(row for rows in selected.values() for row in rows) == list(range(200))


def selected_rows(tree, rows):
    rules = tree.rules("duckdb")
    with duckdb.connect(config={"threads": 1}) as engine:
        engine.register("given", rows)
        engine.execute("CREATE TABLE t AS FROM given")
        cells = engine.execute(f"SELECT {', '.join(rule.filter for rule in rules)} FROM t").fetchall()
    columns = zip(rules, zip(*cells, strict=True), strict=True)
    return {rule.leaf: [row for row, holds in enumerate(column) if holds] for rule, column in columns}


def test_a_very_deep_path_is_one_condition():
    assert {len(rule.conditions) for rule in chain_tree(2000).rules()} == {1}


def test_an_unknown_dialect_is_refused():
    with pytest.raises(SparktreeError, match="no SQL dialect"):
        churn_tree().rules("oracle")
