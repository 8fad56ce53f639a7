"""Every way of sending rows down trees gives the answer that following the splits by hand gives."""

from dataclasses import replace

import numpy as np
import pytest

from sparktree.core import router, scoring
from tests.support.random_trees import FEATURES, LABELS, full_tree, random_rows, random_tree, varied_tree
from tests.support.reading import answer_by_hand, codes_of, forest_of

SOME = [FEATURES[at] for at in (0, 2, 5, 8, 9, 10)]


def assert_scores_as_by_hand(model, trees, rows=150):
    table = random_rows(model, rows)
    expected = [np.mean([answer_by_hand(tree, row) for tree in trees], axis=0) for row in table.to_pylist()]
    np.testing.assert_allclose(model.answer(codes_of(model, table)), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("lookups", [0, 40, 10**6])
def test_walking_one_tree_with_and_without_lookup_tables(monkeypatch, seed, lookups):
    monkeypatch.setattr(router, "_MOST_LOOKUPS", lookups)
    monkeypatch.setattr(router, "_CHUNK", 64)
    monkeypatch.setattr(scoring, "_ROWS_PER_THREAD", 100)
    tree = varied_tree(seed, SOME, depth=6)
    assert_scores_as_by_hand(tree, [tree])
    assert_scores_as_by_hand(tree, [tree], rows=1)


@pytest.mark.parametrize("missing", ["branch", "blend"])
@pytest.mark.parametrize("depth", [0, 1, 3, 8])
def test_a_forest_of_small_or_large_trees(monkeypatch, depth, missing):
    monkeypatch.setattr(scoring, "_TREES_PER_TABLE", 3)
    trees = [
        replace(random_tree(seed, SOME, LABELS[2], depth, missing=missing), smoothing=0) for seed in range(7)
    ]
    forest = forest_of(*trees)
    assert forest.blends or forest.scorer._masks
    assert forest.scorer._are_small == (depth < 8)
    assert_scores_as_by_hand(forest, trees, rows=40)


@pytest.mark.parametrize("lookup_cost", [0, 1e9])
def test_large_trees_with_and_without_masks_for_their_tops(monkeypatch, lookup_cost):
    monkeypatch.setattr(scoring, "_LOOKUP_COST", lookup_cost)
    monkeypatch.setattr(scoring, "_MASKS_AT_ONCE", 100)
    monkeypatch.setattr(scoring, "_INSTANCES_AT_ONCE", 300)
    trees = [
        replace(random_tree(depth, SOME, LABELS[2], depth, missing="branch"), smoothing=0)
        for depth in (9, 0, 2, 5, 8)
    ]
    forest = forest_of(*trees)
    assert bool(forest.scorer._masks) == (lookup_cost == 0)
    assert not forest.scorer._are_small
    assert_scores_as_by_hand(forest, trees)


def test_masks_have_room_for_64_leaves():
    tree = replace(full_tree(6), smoothing=0)
    tree.nodes.default[tree.nodes.blends()] = 1
    forest = forest_of(tree, tree)
    assert forest.scorer._masks
    assert_scores_as_by_hand(forest, [tree], rows=400)
