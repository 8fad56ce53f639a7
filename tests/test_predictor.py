"""What a Tree and a Forest have in common, and where they differ."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import sparktree
from sparktree import Forest, ModelFileError, SparktreeError, Tree, drift, evaluate, segments
from tests.support.reading import churn_tree
from tests.support.tables import mixed_table

#: Their probabilities of yes are 0.1, 0.3 and 0.75.
ROWS = [{"age": age, "plan": "basic"} for age in (20, 70, 45)]


@pytest.fixture(scope="module")
def table():
    return mixed_table(1, classes=2)


@pytest.fixture(scope="module")
def forest(table):
    return Forest.fit(table, numTrees=5)


def test_a_threshold_or_costs_decide_without_a_refit():
    tree = churn_tree()
    cautious = tree.with_threshold(0.3)
    assert cautious.predict(ROWS) == ["no", "yes", "yes"]
    assert cautious.with_costs({"yes": {"no": 10}}).predict(ROWS) == ["yes"] * 3
    assert tree.with_threshold(0.8, positiveClass="no").predict(ROWS) == ["no", "yes", "yes"]
    assert cautious.with_threshold(None).predict(ROWS) == tree.predict(ROWS) == ["no", "no", "yes"]
    assert cautious.predict_proba(ROWS) == tree.predict_proba(ROWS)
    assert Tree.from_json(cautious.to_json()).predict(ROWS) == cautious.predict(ROWS)


@pytest.mark.parametrize(
    ("decide", "cause"),
    [
        (lambda: churn_tree().with_threshold(1.5), "from 0 to 1"),
        (lambda: churn_tree().with_threshold(0.5, "maybe"), "classes are 'no', 'yes'"),
        (
            lambda: Tree.from_dict({"x": {0: "a", 1: "b", 2: "c"}}).with_threshold(0.5),
            "Set positiveClass",
        ),
        (lambda: Tree.from_dict(1, regression=True).with_costs([[0]]), "regression model has no costs"),
    ],
)
def test_a_decision_that_cannot_hold_is_named(decide, cause):
    with pytest.raises(SparktreeError, match=cause):
        decide()


def test_pruning_gives_a_new_tree_of_each_listed_size():
    tree = churn_tree()
    sizes = [step.leaves for step in tree.pruning_path()]
    assert (sizes[0], sizes[-1]) == (1, 4)
    assert [Tree.from_json(tree.prune(max_leaves=size).to_json()).num_leaves for size in sizes] == sizes
    assert tree == churn_tree()


def test_a_forest_answers_with_the_mean_of_its_members(forest, table):
    assert [type(each) for each in forest] == [Tree] * 5
    assert forest[-1] == forest.member(4)
    members = [each.predict_proba(table) for each in forest]
    np.testing.assert_allclose(forest.predict_proba(table), np.mean(members, axis=0))
    assert forest.predict(table.to_pylist()[0]) == forest.predict(table)[0]
    assert 0 < forest.out_of_bag["auc"] < evaluate(forest, table).auc
    assert not drift(forest, mixed_table(2)).is_large


def test_contributions_to_one_class_sum_to_its_probability(forest, table):
    rows = table[:20]
    totals = [sum(each.values()) for each in forest.contributions(rows, for_class=0)]
    assert totals == pytest.approx([each[0] for each in forest.predict_proba(rows)])


def test_a_file_opens_as_its_own_kind_only(forest, tmp_path):
    for model, other in ((forest, Tree), (churn_tree(), Forest)):
        model.save(path := tmp_path / "model.json")
        assert sparktree.load(path) == type(model).load(path) == pickle.loads(pickle.dumps(model)) == model
        with pytest.raises(ModelFileError, match=f"Use {type(model).__name__}.load"):
            other.load(path)


def test_what_a_forest_lacks_says_so(forest, table):
    for ask in (
        lambda: forest.to_sql(output="leaf"),
        lambda: forest.prune(3),
        lambda: segments(forest, table),
    ):
        with pytest.raises(SparktreeError, match="is for a single tree"):
            ask()


def test_help_lists_the_settings_that_apply():
    assert "maxLeaves: the most leaves" in Tree.fit.__doc__
    of_trees, of_forests = (inspect.signature(kind.fit).parameters for kind in (Tree, Forest))
    assert ["numTrees" in of_trees, "numTrees" in of_forests, "alpha" in of_forests] == [False, True, False]


def test_every_public_name_is_there_for_editors_too():
    source = inspect.getsource(sparktree)
    assert all(
        getattr(sparktree, name) and f"import {name} as {name}\n" in source for name in sparktree.__all__
    )


def test_plain_python_never_imports_pyspark():
    program = """
import sys
from sparktree import Tree, evaluate, rank_features, segments
rows = [{"x": x, "label": x > 9} for x in range(20)]
tree = Tree.fit(rows)
evaluate(tree, rows).to_html(), segments(tree, rows), rank_features(rows)
assert "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
