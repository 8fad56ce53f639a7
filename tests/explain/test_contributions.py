import itertools
import math

import numpy as np
import pytest

from sparktree.core.fitted import Cut, IsMissing
from sparktree.explain import contributions as module
from sparktree.explain.contributions import contributions
from tests.support.random_trees import FEATURES, LABELS, chain_tree, full_tree, random_rows, random_tree

#: Few enough to enumerate, so most paths test one of them twice.
FEW = [FEATURES[index] for index in (0, 2, 8, 9, 11)]


def encode(tree, table):
    return tree.encode([table[feature.name] for feature in tree.used_features], len(table))


def answer_knowing(tree, row, node=0):
    """The answer from the definition, given only the columns that `row` holds."""
    test, children = tree.test(node), tree.children(node)
    if test is None:
        return tree.answers[node]
    if test.feature.name in row:
        value = row[test.feature.name]
        missing = value is None or value != value
        if isinstance(test, IsMissing):
            return answer_knowing(tree, row, children[not missing])
        if isinstance(test, Cut) and not missing:
            return answer_knowing(tree, row, children[value > test.threshold])
        if value in test.feature.values:
            taken = [child for child, group in zip(children, test.groups, strict=True) if value in group]
            return answer_knowing(tree, row, taken[0]) if taken else tree.answers[node]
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


@pytest.mark.parametrize("seed", range(12))
def test_equal_to_enumerating_every_coalition(seed):
    tree = random_tree(seed, FEW, LABELS[seed % 4], depth=5, widest=3)
    table = random_rows(tree, 6, seed, missing=0.3)
    expected = [by_enumeration(tree, row) for row in table.to_pylist()]
    np.testing.assert_allclose(contributions(tree, encode(tree, table)), expected, atol=1e-11)


@pytest.mark.parametrize(
    "tree",
    [full_tree(8), chain_tree(2000), random_tree(3, depth=9), random_tree(0, depth=0)],
    ids=["full", "deep", "regression", "one leaf"],
)
def test_they_sum_to_the_answer(tree):
    codes = encode(tree, random_rows(tree, 50))
    np.testing.assert_allclose(contributions(tree, codes).sum(axis=1), tree.answer(codes), atol=1e-10)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    tree = random_tree(2)
    codes = encode(tree, random_rows(tree, 25))
    whole = contributions(tree, codes)
    monkeypatch.setattr(module, "_CELLS_PER_ARRAY", 24)
    np.testing.assert_allclose(contributions(tree, codes), whole, atol=1e-14)


def test_no_rows():
    tree = random_tree(2)
    assert contributions(tree, encode(tree, random_rows(tree, 0))).shape == (
        0,
        len(tree.used_features) + 1,
        3,
    )
