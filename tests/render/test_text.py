from dataclasses import replace

import pytest

from sparktree import SparktreeError, Tree
from sparktree.forest import Forest
from sparktree.render.text import to_text
from tests.support.random_trees import chain_tree
from tests.support.reading import HOSTILE, branching_churn_tree, churn_tree, forest_of, hostile_tree


def test_each_line_has_a_condition_an_answer_and_counts():
    assert churn_tree().to_text().splitlines() == [
        "Tree for label: 4 leaves, depth 3",
        "Each estimate is the observed rate of label = yes in training.",
        "all rows → no  100 rows [no: 72, yes: 28]  estimated P(yes) 28%",
        "├─ age <= 30 → no  40 rows [no: 36, yes: 4]  estimated P(yes) 10%, lift 0.36×  leaf 1",
        "└─ age > 30 → no  60 rows [no: 36, yes: 24]  estimated P(yes) 40%, lift 1.43×",
        "   ├─ age <= 60 → no  30 rows [no: 15, yes: 15]  estimated P(yes) 50%, lift 1.79×",
        "   │  ├─ plan = basic → yes  20 rows [yes: 15, no: 5]  estimated P(yes) 75%, lift 2.68×  leaf 5",
        "   │  └─ plan in {plus, pro} → no  10 rows [no: 10]  estimated P(yes) 0%, lift 0.00×  leaf 6",
        "   └─ age > 60 → no  30 rows [no: 21, yes: 9]  estimated P(yes) 30%, lift 1.07×  leaf 4",
    ]


@pytest.mark.parametrize("show", ["to_text", "to_svg", "to_dot"])
def test_an_estimate_and_an_observed_rate_that_differ_are_both_named(show):
    shown = getattr(churn_tree(smoothing=2.0), show)()
    # (4 + 2 × 0.28) / (40 + 2)
    assert "estimated P(yes) 10.9%" in shown
    assert "observed 10%" in shown
    assert "Estimates adjust the observed rate of label = yes for small samples" in shown


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_class_weights_move_the_estimate_and_not_the_observed_rate(algorithm):
    rows = {"x": ["a", "b"] * 200, "label": [1] * 40 + [0, 1] * 80 + [0] * 200}
    tree = Tree.fit(rows, algorithm=algorithm, classWeights={1: 5})
    assert sorted(rule.rate for rule in tree.rules()) == pytest.approx([0.1, 0.5])
    assert min(rule.estimate for rule in tree.rules()) > 0.3
    assert "[0: 180, 1: 20]" in tree.to_text() or "[0: 90%, 1: 10%]" in tree.to_text()


def test_only_a_column_that_had_nulls_reads_or_missing():
    ages = list(range(20, 60)) * 5
    labels = [age > 40 for age in ages]
    whole = Tree.fit({"age": ages, "label": labels})
    assert "missing" not in whole.to_text() + "".join(rule.text for rule in whole.rules())
    assert sum("IS NULL" in rule.filter for rule in whole.rules()) == 1
    assert "or missing" in Tree.fit({"age": [None, *ages[1:]], "label": labels}).to_text()


def test_levels_below_a_depth_are_folded():
    assert churn_tree().to_text(max_depth=1).splitlines()[4:] == [
        "└─ age > 30 → no  60 rows [no: 36, yes: 24]  estimated P(yes) 40%, lift 1.43×  … 3 leaves"
    ]
    assert churn_tree().to_text(max_depth=0).endswith("… 4 leaves")


@pytest.mark.parametrize("depth", [-1, 1.5, "2"])
def test_a_bad_depth_is_refused(depth):
    with pytest.raises(SparktreeError, match="max_depth"):
        churn_tree().to_text(depth)


@pytest.mark.parametrize(
    "threshold", ["2024-02-29", "19.90", "2024-01-05 10:30:00+00:00", "9007199254740993"]
)
def test_cuts_print_in_their_own_type(threshold):
    tree = Tree.from_dict({"x": {f"<= {threshold}": 1, f"> {threshold}": 2}})
    assert f"x <= {threshold} →" in tree.to_text()


def test_regression_leaves_near_a_billion_can_be_told_apart():
    tree = Tree.from_dict({"x": {"is missing": 1e9 + 0.25, "is not missing": 1e9 + 0.5}}, regression=True)
    assert tree.to_text().splitlines()[3:] == [
        "├─ x is missing → 1,000,000,000.25  1 row  leaf 1",
        "└─ x is not missing → 1,000,000,000.5  1 row  leaf 2",
    ]


def test_a_long_list_of_categories_is_cut_short():
    tree = Tree.from_dict({"tail": {tuple(f"N{each:04}" for each in range(4000)): "a", "other": "b"}})
    assert "tail in {N0000, N0001, N0002, N0003, N0004, N0005, N0006, N0007, … 3,992 more}" in tree.to_text()


def test_hostile_text_stays_on_its_line_and_is_harmless():
    tree = hostile_tree()
    lines = tree.to_text().split("\n")
    assert len(lines) == 3 + 3 * len(HOSTILE)
    assert all(line.isprintable() for line in [*lines, *tree.rules().to_text().split("\n")])


def test_a_very_deep_tree_prints_in_short_lines():
    lines = chain_tree(2000).to_text().splitlines()
    assert len(lines) == 2 + 4001
    assert max(map(len, lines)) < 250
    assert any(line.startswith("[+1960 levels] ") and "x <= 1999 " in line for line in lines)


def test_default_branches_and_the_threshold_are_shown():
    lines = branching_churn_tree(threshold=0.25).to_text().splitlines()
    assert lines[0] == "Tree for label: 4 leaves, depth 3; predicts yes from 25% up"
    assert lines[4].startswith("└─ age > 30 or missing → yes  60 rows")


def test_weighted_rows_are_counted_as_rows_and_their_classes_as_shares():
    tree = churn_tree()
    tree.nodes.weight, tree.nodes.stats = tree.nodes.weight * 7, tree.nodes.stats * 7
    assert "all rows → no  100 rows [no: 72%, yes: 28%]" in tree.to_text()


def test_a_forest_has_a_summary_and_no_text_of_its_own():
    forest = replace(forest_of(churn_tree(), churn_tree()), training={"impurity": "gini", "oob_auc": 0.75})
    assert Forest.of(forest).to_text().splitlines() == [
        "Forest for label: 2 trees, 8 leaves, depth 3",
        *["", "Out of bag", "metric  value", "auc      0.75", ""],
        *["feature  importance", "plan          57.6%", "age           42.4%"],
    ]
    assert "57.6%" in Forest.of(forest)._repr_html_()
    with pytest.raises(SparktreeError, match=r"forest of 2.*distil"):
        to_text(forest)


def test_a_branch_that_no_missing_value_reaches_does_not_offer_to_take_one():
    below = {"x": {"<= 2 or missing": "b", "> 2": "c"}}
    assert Tree.from_dict({"x": {"<= 1 or missing": "a", "> 1": below}}).to_text().count("or missing") == 1
