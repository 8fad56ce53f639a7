import itertools
import math

import numpy as np
import pytest

from sparktree.core.splits import Cut, IsMissing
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
from tests.support.reading import codes_of, forest_of

#: Few enough to enumerate, so most paths test one of them twice.
FEW = [FEATURES[index] for index in (0, 2, 8, 9, 11)]


def for_every_output(model, table):
    """An array (rows, used features + 1, outputs)."""
    codes, outputs = codes_of(model, table), range(model.answers.shape[1])
    return np.stack([contributions(model, codes, np.full(len(table), each)) for each in outputs], axis=2)


def answer_knowing(tree, row, node=0):
    """The answer from the definition, given only the columns that `row` holds."""
    test, children = tree.split_at(node), tree.children(node)
    if test is None:
        return tree.answers[node]
    if test.feature.name in row:
        value = row[test.feature.name]
        missing = value is None or value != value
        if isinstance(test, IsMissing):
            return answer_knowing(tree, row, children[not missing])
        if isinstance(test, Cut) and not missing:
            return answer_knowing(tree, row, children[value > test.threshold])
        groups = [] if isinstance(test, Cut) else test.groups
        if taken := [child for child, group in zip(children, groups, strict=False) if value in group]:
            return answer_knowing(tree, row, taken[0])
        if test.default is not None:
            return answer_knowing(tree, row, children[test.default])
        if value in test.feature.values:
            return tree.answers[node]
    weight = tree.nodes.weight
    return sum(weight[child] / weight[node] * answer_knowing(tree, row, child) for child in children)


def by_enumeration(tree, row):
    names = [feature.name for feature in tree.used_features]
    worth = {
        frozenset(known): answer_knowing(tree, {name: row[name] for name in known})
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
    monkeypatch.setattr(module, "_CELLS_PER_GROUP", 24)
    np.testing.assert_allclose(for_every_output(tree, table), whole, atol=1e-14)


def test_a_forest_has_the_mean_of_its_trees():
    forest = forest_of(
        *(random_tree(seed, FEW, LABELS[2], depth=seed, missing="branch") for seed in range(4))
    )
    table, names = random_rows(forest, 5), [feature.name for feature in forest.used_features]
    expected = np.zeros((5, len(names) + 1, 3))
    for tree in map(forest.member, range(4)):
        places = [*(names.index(feature.name) for feature in tree.used_features), -1]
        expected[:, places] += [by_enumeration(tree, row) for row in table.to_pylist()]
    np.testing.assert_allclose(for_every_output(forest, table), expected / 4, atol=1e-11)


def test_no_rows():
    tree = random_tree(2)
    assert for_every_output(tree, random_rows(tree, 0)).shape == (0, len(tree.used_features) + 1, 3)
