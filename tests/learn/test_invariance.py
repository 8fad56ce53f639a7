"""Neither the order of rows nor the way that work is cut up changes a model file."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparktree.core.nodes import unpair
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count import counters
from sparktree.learn.count.counters import counter_for
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.layout import Layout
from sparktree.learn.draws import draw_features
from sparktree.learn.objective import ClassCounts
from tests.support.tables import mixed_table
from tests.support.training import fit

RECIPES = [
    {},
    {"algorithm": "id3", "maxDepth": 4},
    {"algorithm": "c45"},
    {"algorithm": "cart", "maxBins": 8, "pruning": "error", "subtreeRaising": True},
    {"regression": True},
    {"regression": True, "algorithm": "cart", "maxDepth": 5},
]


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), weighted=st.booleans())
def test_row_order_and_budget_change_nothing(recipe, seed, weighted):
    table = mixed_table(seed, 150, regression="regression" in recipe, weighted=weighted)
    shuffled = table.take(np.random.default_rng(seed).permutation(len(table)))
    weight = "weight" if weighted else None
    assert (
        fit(shuffled, weightCol=weight, memoryBudget=1e-6, **recipe).to_json()
        == fit(table, weightCol=weight, **recipe).to_json()
    )


@given(
    seed=st.integers(0, 1000),
    rows=st.integers(1, 200),
    nodes=st.integers(1, 20),
    width=st.sampled_from([2, 9, 300]),
)
def test_counts_are_what_counting_by_hand_gives(seed, rows, nodes, width):
    random = np.random.default_rng(seed)
    block = Block(random.integers(width, size=(3, rows)), random.integers(3, size=rows))
    instances = Instances(np.arange(rows), random.integers(nodes, size=rows))
    layout = Layout(np.full(3, width), np.zeros(3, bool), ClassCounts(classes=3, population=rows))
    expected = Counter(
        (feature * nodes + instances.node[row], block.codes[feature, row], block.labels[row])
        for feature in range(3)
        for row in range(rows)
    )

    keys, stats = Histogram.join(
        list(counter_for(block, instances, np.arange(nodes), layout, None).count(np.arange(3)))
    )

    segment, code = unpair(keys)
    assert {(segment[at], code[at], label): stats[label, at] for label, at in np.argwhere(stats)} == expected


@pytest.mark.parametrize("many_instances", [1, 10**9])
@given(seed=st.integers(0, 1000), nodes=st.integers(1, 6), has_unlucky_node=st.booleans())
def test_drawn_features_are_counted_as_by_hand(many_instances, seed, nodes, has_unlucky_node):
    random, widths, rows = np.random.default_rng(seed), np.array([2, 9, 30, 4, 17]), 300
    block = Block(random.integers(widths[:, None], size=(5, rows)), random.integers(3, size=rows))
    # Some instances are at a node that is not in the batch.
    instances = Instances(
        np.arange(rows), random.integers(nodes + 1, size=rows), random.integers(1, 4, rows) * 1.0
    )
    keys = random.integers(2**62, size=nodes, dtype=np.uint64) * np.uint64(2)
    keys[0] |= np.uint64(has_unlucky_node)
    layout = Layout(
        widths, np.zeros(5, bool), ClassCounts(classes=3, population=3 * rows), features_per_node=2
    )
    expected = Counter()
    for feature, node in np.argwhere(draw_features(keys, 5, 2)):
        for row in np.flatnonzero(instances.node == node):
            expected[feature * nodes + node, block.codes[feature, row], block.labels[row]] += (
                instances.weight[row]
            )

    with patch.object(counters, "_MANY_INSTANCES", many_instances):
        counter = counter_for(block, instances, np.arange(nodes), layout, keys)
        pieces = [piece for features in ([0, 3], [1, 2, 4]) for piece in counter.count(np.array(features))]

    assert all((np.diff(piece.keys) > 0).all() for piece in pieces)
    cells, stats = Histogram.join(pieces)
    segment, code = unpair(cells)
    assert {(segment[at], code[at], label): stats[label, at] for label, at in np.argwhere(stats)} == expected
