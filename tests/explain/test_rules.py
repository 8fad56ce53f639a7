import duckdb
import numpy as np
import pyarrow as pa
import pytest

from sparktree import SparktreeError, Tree
from tests.support.random_trees import chain_tree, random_rows, random_tree
from tests.support.reading import churn_tree, codes_of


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
    assert table["lift"] == pytest.approx([0.9 / 0.72, 0.7 / 0.72, 0.75 / 0.28, 1 / 0.72])


def test_a_slice_of_rules_prints():
    assert churn_tree().rules()[2:3].to_text().splitlines() == [
        "Leaf 5: support 20% (20 rows), confidence 75%, lift 2.68×",
        "  if    30 < age <= 60 and plan = basic",
        "  then  label = yes",
        "  SQL   `age` > 30D AND `age` <= 60D AND `plan` = 'basic'",
    ]


def test_confidence_is_of_the_class_that_costs_choose():
    rule = churn_tree(costs=np.array([[0, 1], [5, 0]], float)).rules()[1]
    assert (rule.leaf, rule.prediction, rule.confidence) == (4, "yes", pytest.approx(0.3))


def test_a_regression_rule_lifts_the_mean():
    rules = Tree.from_dict({"x": {1: -10, 2: 0, 3: 40}}, regression=True).rules()
    assert [(rule.confidence, rule.lift) for rule in rules] == [(None, -20), (None, -10), (None, 30)]
    assert "(1 row), lift +30\n" in rules.to_text()


def test_one_leaf_is_one_rule_for_every_row():
    (rule,) = Tree.from_dict("yes").rules()
    assert (rule.filter, rule.support, rule.confidence, rule.lift) == ("TRUE", 1, 1, 1)


def test_filters_skip_missing_values_unless_the_rule_asks_for_them():
    tree = Tree.from_dict({"x": {"is missing": "a", "is not missing": {"y": {"<= 1": "b", "> 1": "c"}}}})
    rows = pa.table({"x": [None, "v", "v", "v", "v"], "y": [None, 1.0, 2.0, None, float("nan")]})
    assert selected_rows(tree, rows) == {1: [0], 3: [1], 4: [2]}


@pytest.mark.parametrize("seed", range(20))
def test_a_filter_selects_exactly_the_rows_that_end_at_its_leaf_alone(seed):
    tree = random_tree(seed)
    rows = random_rows(tree, 300, seed)
    expected = {rule.leaf: [] for rule in tree.rules()}
    for ended in tree.ends(codes_of(tree, rows)):
        for row, node, weight in zip(ended.row, ended.node, ended.weights(), strict=True):
            if weight == 1 and node in expected:
                expected[node].append(row)
    assert any(expected.values())
    assert selected_rows(tree, rows) == {leaf: sorted(found) for leaf, found in expected.items()}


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
