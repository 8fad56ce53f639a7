import numpy as np
import pytest

from sparktree.core import router
from sparktree.core.splits import Cut, Groups
from tests.support.random_trees import FEATURES, random_rows, random_tree
from tests.support.reading import codes_of


def leaf_by_hand(tree, row):
    node = 0
    while test := tree.split_at(node):
        value = row[test.feature.name]
        is_missing = value is None or value != value
        if isinstance(test, Groups):
            branch = next((at for at, group in enumerate(test.groups) if value in group), test.default)
        elif isinstance(test, Cut):
            branch = test.default if is_missing else value > test.threshold
        else:
            branch = not is_missing
        node = tree.children(node)[branch]
    return node


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("lookups", [0, 40, 10**6])
def test_rows_reach_the_leaf_that_the_tests_say(monkeypatch, seed, lookups):
    monkeypatch.setattr(router, "_MOST_LOOKUPS", lookups)
    monkeypatch.setattr(router, "_CHUNK", 64)
    tree = random_tree(seed, [FEATURES[at] for at in (0, 2, 5, 8, 9, 10)], depth=6, missing="branch")
    rows = random_rows(tree, 300, seed)
    expected = [leaf_by_hand(tree, row) for row in rows.to_pylist()]
    np.testing.assert_array_equal(tree.leaves(codes_of(tree, rows)), [expected])
