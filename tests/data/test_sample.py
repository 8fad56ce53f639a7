"""Bin edges and hold-outs on tables that repeat their rows."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree import Tree
from sparktree.data import pieces
from sparktree.data.bins import bin_edges
from sparktree.data.rounding import roundest
from sparktree.data.sample import Sample, strata_of_numbers
from sparktree.learn.in_memory import encode_arrow
from sparktree.settings import Settings
from tests.support.tables import mixed_table


def edges_of(table, **settings):
    profile = encode_arrow(pa.table(table), Settings.of(settings, "regression")).profile
    return profile.codebooks[0].edges


@pytest.mark.parametrize("rows", [3 * 10**5, 3 * 10**6, 10**10])
def test_a_repetitive_column_keeps_its_bins_at_any_number_of_rows(rows):
    """Frequencies stand in for the copies of x = id % 150,000."""
    x = np.arange(150_000)
    edges = edges_of({"x": x, "label": x, "n": np.full(len(x), rows // len(x))}, frequencyCol="n")
    assert len(edges) > 240
    assert np.diff(edges, prepend=0, append=150_000).max() < 2 * 150_000 / 255


def test_a_heavy_value_does_not_use_up_the_bins():
    edges = bin_edges(np.arange(1001), np.array([100_000] + [1] * 1000), [], 11, "integer")
    assert edges.tolist() == list(range(0, 1000, 100))


@pytest.mark.parametrize("share", [1, 0.2])
@pytest.mark.parametrize("parts", [1, 3, 40])
def test_samples_of_parts_merge_into_the_sample_of_the_whole(parts, share):
    random = np.random.default_rng(0)
    labels = random.choice(random.lognormal(0, 2, 8000), 20_000)

    def sample_of(rows, share):
        sample = Sample(1, 500, share)
        sample.draw([pa.array(labels[rows])], strata_of_numbers(labels[rows]), None)
        return sample

    whole, merged = sample_of(np.arange(20_000), 1), Sample(1, 500, share)
    for rows in np.array_split(np.argsort(labels) if parts == 3 else random.permutation(20_000), parts):
        merged.add(sample_of(rows, share).rows)

    assert merged.is_full
    for mine, theirs in zip(merged.rows, whole.rows, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    assert merged.weights().sum() == pytest.approx(20_000, rel=0.2)
    assert merged.rows.column(0, False)[1].max() > labels.max() / 2


@pytest.mark.parametrize(
    ("low", "high", "family", "expected"),
    [
        (19.1612, 19.1714, "double", 19.17),
        (2.4, 2.5, "double", 2.4),
        (-0.3, 0.2, "double", 0.0),
        (0.1 + 0.2, 0.31, "double", 0.305),
        (1.6e308, 1.7e308, "double", 1.6e308),
        (1.0, np.inf, "double", 1.0),
        (float(np.float32(0.69)), float(np.float32(0.72)), "float", float(np.float32(0.7))),
        (3, 4, "integer", 3),
        (17_273, 21_004, "integer", 20_000),
        (2**53, 2**53 + 1, "integer", 2**53),
        (-(2**63), 2**63 - 1, "integer", 0),
        (19_001, 19_011, "date", 19_006),
        (3_500_000_000, 3_900_000_123, "timestamp", 3_600_000_000),
    ],
)
def test_the_roundest_number_between_two(low, high, family, expected):
    assert repr(roundest(np.array([low]), np.array([high]), family).item()) == repr(expected)


def test_a_few_heavy_rows_get_their_share_of_the_bins():
    """500 values hold half of 10^10 rows, and a plain sample would miss them all."""
    x, copies = np.arange(200_500), np.repeat([10**7, 25_000], [500, 200_000])
    edges = edges_of({"x": x, "label": x, "n": copies}, frequencyCol="n")
    assert np.mean(edges < 500) == pytest.approx(0.5, abs=0.1)


def test_a_value_too_rare_for_the_sample_still_gets_its_cut():
    x = np.where(np.arange(400_000) < 3, 7, np.arange(400_000) % 2)
    assert edges_of({"x": x, "label": np.random.default_rng(0).random(len(x))}).tolist() == [0, 1, 7]


@pytest.mark.parametrize("pruning", ["reduced_error", "pre", "cost_complexity"])
def test_copies_of_a_row_fall_on_both_sides_of_a_hold_out(pruning):
    index = np.arange(200_000)
    group = index % 8
    table = {"group": group.astype(str), "label": (group % 2 == 0) ^ (index // 8 % 10 == 0)}
    tree = Tree.fit(table, algorithm="cart", pruning=pruning)
    assert np.mean(np.array(tree.predict(pa.table(table))) == table["label"]) == 0.9
    assert tree.nodes.rows[0] == 150_000


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "c45", "missing": "branch"}, {"pruning": "reduced_error"}, {"maxBins": 8}]
)
def test_a_frequency_is_that_many_copies(settings):
    table, copies = mixed_table(3, 300), np.arange(300) % 4
    counted = Tree.fit(table.append_column("n", pa.array(copies)), frequencyCol="n", **settings)
    assert counted == Tree.fit(table.take(np.repeat(np.arange(300), copies)), **settings)


def test_neither_order_nor_pieces_change_a_sampled_profile(monkeypatch):
    table = mixed_table(4, 70_000, regression=True)
    settings = {"task": "regression", "maxBins": 32, "maxDepth": 4}
    whole = Tree.fit(table, **settings)
    monkeypatch.setattr(pieces, "_ROWS", 1000)
    monkeypatch.setattr(pieces, "_FEWEST_ROWS", 1000)
    assert Tree.fit(table.take(np.random.default_rng(0).permutation(len(table))), **settings) == whole
