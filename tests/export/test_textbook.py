import datetime as dt
import math
import pickle
from decimal import Decimal

import numpy as np
import pytest

from sparktree import SparktreeError, Tree
from tests.support.random_trees import chain_tree, varied_tree
from tests.support.reading import FISH, HOSTILE


def cut(name, threshold, low="low", high="high"):
    return {name: {f"<= {threshold}": low, f"> {threshold}": high}}


def test_the_fish_tree_predicts_saves_and_pickles(tmp_path):
    Tree.from_dict(FISH).save(tmp_path / "fish.json")
    loaded = Tree.load(tmp_path / "fish.json")
    for tree in (Tree.from_dict(FISH), loaded, pickle.loads(pickle.dumps(loaded))):
        assert (tree.predict([1, 0]), tree.predict([1, 1])) == ("no", "yes")
        assert repr(tree.to_dict()) == repr(FISH)


def test_features_sets_the_order_of_list_rows():
    tree = Tree.from_dict(FISH, ["fins", "flippers", "no surfacing"])
    assert tree.predict([[9, 0, 1], [9, 1, 1]]) == ["no", "yes"]


@pytest.mark.parametrize(
    "textbook",
    [
        "only",
        {"x": {False: -1, True: 1}},
        {"x": {dt.date(2024, 1, 1): Decimal("1.50"), dt.date(2024, 1, 2): Decimal("2.00")}},
        {"x": {("b", "c"): True, "a": False}},
        {"x": {text: text for text in HOSTILE}},
        {"x": {"is missing": 0.5, "is not missing": cut("x", 5, 1.5, 2.5)}},
        {"x": {("<= 30",): "a", ("> 30",): "b"}},
        {"x": {("is missing",): "a", ("is not missing",): "b"}},
        cut("x", 30, cut("x", 2.5)),
        {"x": {"<= 30 or missing": "a", "> 30": {"y": {"p": "a", ("q", None): "b"}}}},
        cut("x", 9007199254740993, cut("x", 0.5)),
        *(cut("x", each) for each in ("1.50", "-inf", "1e-09", "2024-02-29", "2024-02-29 01:02:03+00:00")),
    ],
    ids=lambda textbook: ascii(textbook)[:40],
)
def test_a_dict_comes_back_in_its_own_types(textbook):
    assert repr(Tree.from_json(Tree.from_dict(textbook).to_json()).to_dict()) == repr(textbook)


@pytest.mark.parametrize("seed", range(22))
def test_the_dict_of_any_tree_reads_back(seed):
    tree = varied_tree(seed)
    textbook = tree.to_dict()
    rebuilt = Tree.from_dict(textbook, regression=tree.is_regression)
    assert Tree.from_json(rebuilt.to_json()).to_dict() == textbook


@pytest.mark.parametrize(
    ("threshold", "low", "high"),
    [
        ("30", 30, 30.5),
        ("9007199254740993", 2**53 + 1, 2**53 + 2),
        ("19.90", Decimal("19.90"), Decimal("19.91")),
        ("2024-02-29", dt.date(2024, 2, 29), dt.date(2024, 3, 1)),
        ("2024-02-29T10:00", dt.datetime(2024, 2, 29, 10), dt.datetime(2024, 2, 29, 10, 0, 1)),
    ],
)
def test_a_cut_separates_its_neighbours(threshold, low, high):
    tree = Tree.from_dict(cut("x", threshold))
    assert (tree.predict([low]), tree.predict([high])) == ("low", "high")


def test_a_feature_tested_only_for_missing_takes_any_type():
    tree = Tree.from_dict({"x": {"is missing": "gap", "is not missing": "value"}})
    assert [tree.predict([each]) for each in (None, math.nan, 5, "a")] == ["gap", "gap", "value", "value"]


def test_a_missing_value_counts_each_leaf_once():
    assert Tree.from_dict(FISH).predict_proba([None, 1]) == pytest.approx([1 / 3, 2 / 3])
    assert Tree.from_dict({"x": {1: 10, 2: 20, 3: 60}}, regression=True).predict([None]) == pytest.approx(30)


def test_a_missing_or_unseen_value_takes_the_branch_that_says_so():
    tree = Tree.from_dict({"x": {"<= 1": "low", "> 1 or missing": {"y": {"p": "p", ("q", None): "q"}}}})
    assert tree.predict([[None, "p"], [2, None], [None, "new"], [0, None]]) == ["p", "q", "q", "low"]


def test_numpy_values_and_a_test_with_one_branch_are_taken():
    tree = Tree.from_dict({"x": {np.int64(0): {"y": {"a": np.str_("no")}}, np.int64(1): np.str_("yes")}})
    assert repr(tree.to_dict()) == "{'x': {0: 'no', 1: 'yes'}}"


def test_a_very_deep_tree_converts_both_ways():
    tree = chain_tree(2000)
    rows = [[float(each)] for each in (-1, 0, 1500, 3000)]
    rebuilt = Tree.from_dict(tree.to_dict())
    assert (rebuilt.depth, rebuilt.predict(rows)) == (2000, tree.predict(rows))


@pytest.mark.parametrize(
    ("textbook", "message"),
    [
        ({}, "A split must read"),
        ({"a": {0: 1}, "b": {0: 1}}, "A split must read"),
        ({"a": "yes"}, "A split must read"),
        ({"a": {}}, "A split must read"),
        ({3: {0: "no", 1: "yes"}}, "A split must read"),
        (None, "leaves must be of one type"),
        ({"a": {0: "no", 1: 1}}, "leaves must be of one type"),
        ({"a": {0: 2.0, 1: True}}, "leaves must be of one type"),
        ({"a": {0: ["no"], 1: ["yes"]}}, "leaves must be of one type"),
        ({"a": {0: 1.0, 1: math.nan}}, "NaN"),
        ({"a": {0: "no", "1": "yes"}}, "categories of 'a'"),
        ({"a": {None: "no", 1: "yes"}}, "have none"),
        ({"a": {(1, 2): "no", 2: "yes"}}, "repeat a category"),
        ({"a": {(): "no", 2: "yes"}}, "have none"),
        ({"a": {"<= 30": "no", "> 40": "yes"}}, "same threshold"),
        ({"a": {"<= 30": "no"}}, "same threshold"),
        ({"a": {"<= 30 or missing": "no", "> 30 or missing": "yes"}}, "at most one"),
        ({"a": {(1, None): "no", (2, None): "yes"}}, "repeat a category"),
        (cut("a", "soon"), "all numbers, all dates"),
        (cut("a", "nan"), "all numbers, all dates"),
        (cut("a", 1, cut("a", "2024-01-01")), "all numbers, all dates"),
        (cut("a", 1, {"a": {0: "no", 1: "yes"}}), "both cuts and categories"),
    ],
)
def test_bad_dicts_are_refused(textbook, message):
    with pytest.raises(SparktreeError, match=message):
        Tree.from_dict(textbook)


def test_bad_options_are_refused():
    with pytest.raises(SparktreeError, match="splits on 'flippers'"):
        Tree.from_dict(FISH, ["no surfacing"])
    with pytest.raises(SparktreeError, match="different names"):
        Tree.from_dict(FISH, "flippers")
    with pytest.raises(SparktreeError, match="name of the label"):
        Tree.from_dict(FISH, label=["no", "yes"])
    with pytest.raises(SparktreeError, match="finite numbers"):
        Tree.from_dict(FISH, regression=True)


def test_endless_and_huge_dicts_are_refused():
    loop = {"a": {0: "no"}}
    loop["a"][1] = loop
    with pytest.raises(SparktreeError, match="contains itself"):
        Tree.from_dict(loop)
    doubled = "leaf"
    for _ in range(100):
        doubled = {"a": {0: doubled, 1: doubled}}
    with pytest.raises(SparktreeError, match="limit"):
        Tree.from_dict(doubled)
