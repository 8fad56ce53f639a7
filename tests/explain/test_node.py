"""The read-only walk over a tree's nodes."""

import dataclasses

import pytest

from sparktree import SparktreeError, Tree

ROWS = {
    "age": [20, 25, 30, 35, 50, 55, 60, 65],
    "plan": ["basic"] * 4 + ["basic", "gold", "basic", "gold"],
    "label": ["no"] * 4 + ["yes", "no", "yes", "no"],
}


@pytest.fixture(scope="module")
def tree():
    return Tree.fit(ROWS, algorithm="cart", pruning="none", minInstancesPerNode=1)


def test_the_walk_visits_each_node_before_its_children(tree):
    assert [(node.depth, node.rows, node.is_leaf) for node in tree.walk()] == [
        (0, 8, False),
        (1, 4, True),
        (1, 4, False),
        (2, 2, True),
        (2, 2, True),
    ]
    assert all(child.parent == node for node in tree.walk() for child in node.children)
    assert tree.root.parent is None


def test_a_node_tells_its_split_and_its_answer(tree):
    young, old = tree.root.children
    assert (tree.root.split.feature.name, young.split) == ("age", None)
    assert 35 <= tree.root.split.threshold < 50
    assert young.condition.startswith("age <=") and old.condition.startswith("age >")
    assert tree.root.probabilities == pytest.approx({"no": 0.75, "yes": 0.25})


def test_each_rows_leaf_is_the_node_that_predicts_it(tree):
    reached = [tree.node(leaf) for leaf in tree.leaves(ROWS)]
    assert [node.prediction for node in reached] == ROWS["label"]
    assert "age >" in reached[4].rule and "plan = basic" in reached[4].rule
    assert tree.leaves({"age": 20, "plan": "gold"}) == tree.root.children[0].id


def test_a_deep_tree_is_walked_without_recursion():
    chain = "end"
    for level in range(1500):
        chain = {"x": {f"<= {1500 - level}": "stop", f"> {1500 - level}": chain}}
    assert max(node.depth for node in Tree.from_dict(chain).walk()) == 1500


def test_nodes_cannot_be_changed_or_made_up(tree):
    with pytest.raises(dataclasses.FrozenInstanceError):
        tree.root.id = 1
    with pytest.raises(SparktreeError, match="no node 5: they are numbered from 0 to 4"):
        tree.node(5)
