"""Neither the order of rows nor the way that work is cut up changes a model file."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparktree.core.binning import Bins
from sparktree.core.nodes import unpair
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.learn.count.counters import counter_for
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.layout import Layout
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


@given(
    seed=st.integers(0, 1000),
    centre=st.sampled_from([0, 1e9, 2**62]),
    spread=st.sampled_from([1e-9, 1, 1e4, 1e300]),
)
def test_binning_agrees_with_a_binary_search(seed, centre, spread):
    random = np.random.default_rng(seed)
    numbers = centre + random.standard_cauchy(5000).clip(-1e3, 1e3) * min(spread, 1e4 if centre else spread)
    numbers = (
        numbers.astype(np.int64) + random.integers(9, size=5000)
        if centre == 2**62
        else np.append(numbers, np.inf)
    )
    cuts = np.unique(numbers[:50])
    np.testing.assert_array_equal(
        Bins(cuts).codes(pa.array(numbers), numbers), np.searchsorted(cuts, numbers) + 1
    )
