import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from sparktree import SparktreeError, Tree
from sparktree.explain import contributions as module
from sparktree.explain.contributions import contributions
from tests.support.random_trees import (
    FEATURES,
    LABELS,
    chain_tree,
    full_tree,
    random_rows,
    random_tree,
    varied_tree,
)
from tests.support.reading import answer_by_hand, booster_of, churn_tree, codes_of, forest_of

#: Few enough to enumerate, so most paths test one of them twice.
FEW = [FEATURES[index] for index in (0, 2, 8, 9, 11)]


def for_every_output(model, table):
    """An array (rows, used features + 1, outputs)."""
    codes = codes_of(model, table)
    return np.stack([contributions(model, codes, each) for each in model.classes or [None]], axis=2)


def by_enumeration(tree, row):
    names = [feature.name for feature in tree.used_features]
    worth = {
        frozenset(known): answer_by_hand(tree, {name: row[name] for name in known})
        for size in range(len(names) + 1)
        for known in itertools.combinations(names, size)
    }
    shapley = [
        sum(
            (worth[known | {name}] - worth[known]) / (len(names) * math.comb(len(names) - 1, len(known)))
            for known in worth
            if name not in known
        )
        for name in names
    ]
    return [*shapley, worth[frozenset()]]


@pytest.mark.parametrize("seed", range(16))
def test_equal_to_enumerating_every_coalition(seed):
    tree = varied_tree(seed, FEW, label=LABELS[seed // 2 % 4], depth=5, widest=3)
    table = random_rows(tree, 6, seed, missing=0.3)
    expected = [by_enumeration(tree, row) for row in table.to_pylist()]
    np.testing.assert_allclose(for_every_output(tree, table), expected, atol=1e-11)


@pytest.mark.parametrize(
    "tree",
    [full_tree(8), chain_tree(2000), random_tree(3, depth=9), random_tree(0, depth=0)],
    ids=["full", "deep", "regression", "one leaf"],
)
def test_they_sum_to_the_answer(tree):
    table = random_rows(tree, 50)
    answers = tree.answer(codes_of(tree, table))
    np.testing.assert_allclose(for_every_output(tree, table).sum(axis=1), answers, atol=1e-10)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    tree = random_tree(2)
    table = random_rows(tree, 25)
    whole = for_every_output(tree, table)
    monkeypatch.setattr(module, "_PAIRS_AT_ONCE", 24)
    np.testing.assert_allclose(for_every_output(tree, table), whole, atol=1e-14)


def summed_over(trees, model, table):
    """The trees' Shapley values by enumeration, added up in the columns of the whole model."""
    names = [feature.name for feature in model.used_features]
    total = np.zeros((len(table), len(names) + 1, trees[0].answers.shape[1]))
    for tree in trees:
        places = [*(names.index(feature.name) for feature in tree.used_features), -1]
        total[:, places] += [by_enumeration(tree, row) for row in table.to_pylist()]
    return total


def test_a_forest_has_the_mean_of_its_trees():
    forest = forest_of(
        *(random_tree(seed, FEW, LABELS[2], depth=seed, missing="branch") for seed in range(4))
    )
    table = random_rows(forest, 5)
    expected = summed_over([forest.member(index) for index in range(4)], forest, table) / 4
    np.testing.assert_allclose(for_every_output(forest, table), expected, atol=1e-11)


def test_a_booster_is_explained_on_its_margin():
    trees = [replace(random_tree(seed, FEW, LABELS[0], missing="branch"), smoothing=0) for seed in range(3)]
    booster = booster_of(*trees, base=[-1.5], link="logistic")
    table = random_rows(booster, 5)
    log_odds = summed_over(trees, booster, table)[:, :, 0]
    log_odds[:, -1] -= 1.5
    np.testing.assert_allclose(for_every_output(booster, table), np.dstack([-log_odds, log_odds]), atol=1e-11)


def test_with_two_classes_every_row_explains_the_positive_one():
    # P(yes) is 0.28 knowing nothing, 0.5 knowing the age, 0.355 knowing the plan and 0.75 knowing both.
    likely, unlikely = churn_tree().contributions([{"age": age, "plan": "basic"} for age in (45, 20)])
    assert likely == pytest.approx({"age": (0.22 + 0.395) / 2, "plan": (0.075 + 0.25) / 2, "(base)": 0.28})
    assert (unlikely["(base)"], sum(unlikely.values())) == pytest.approx((0.28, 0.1))


def test_with_more_classes_each_row_explains_its_prediction():
    tree = random_tree(2, depth=3)
    rows = random_rows(tree, 20)
    pairs = zip(tree.predict_proba(rows), tree.predict(rows), strict=True)
    expected = [probabilities[tree.classes.index(label)] for probabilities, label in pairs]
    assert [sum(row.values()) for row in tree.contributions(rows)] == pytest.approx(expected)


def test_an_unknown_class_is_refused():
    with pytest.raises(SparktreeError, match="'maybe', but the classes are 'no', 'yes'"):
        churn_tree().contributions({"age": 45, "plan": "basic"}, for_class="maybe")


def test_a_feature_may_have_the_name_of_the_base_value():
    tree = Tree.from_dict({"(base)": {0: 1, 1: 5}}, regression=True)
    assert tree.contributions([1]) == pytest.approx({"(base)": 2, "(base)_": 3})


def test_no_rows():
    tree = random_tree(2)
    assert for_every_output(tree, random_rows(tree, 0)).shape == (0, len(tree.used_features) + 1, 3)
