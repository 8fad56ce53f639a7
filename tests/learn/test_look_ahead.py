"""`auto` looks past a split that gains nothing, and still leaves noise alone."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree import Tree, TreeRegressor
from sparktree.learn import auto_growth

pytestmark = pytest.mark.filterwarnings("ignore::sparktree.SparktreeWarning")


def accuracy(table, **settings):
    """Trains on half of the rows, and judges on the others."""
    table = pa.table(table)
    training, fresh = table[: len(table) // 2], table[len(table) // 2 :]
    return np.mean(np.array(Tree.fit(training, **settings).predict(fresh)) == fresh["label"].to_numpy())


@pytest.mark.parametrize(("rows", "features"), [(2000, 2), (2000, 40), (300_000, 5)])
def test_exclusive_or_is_found_among_other_columns(rows, features):
    x = np.random.default_rng(0).random((features, rows))
    assert (
        accuracy({f"x{at}": each for at, each in enumerate(x)} | {"label": (x[0] > 0.5) ^ (x[-1] > 0.5)})
        > 0.99
    )


@pytest.mark.parametrize(
    "settings",
    [{}, {"missing": "blend"}, {"maxLeaves": 4}, {"maxDepth": 2}, {"pruning": "reduced_error"}],
    ids=str,
)
def test_exclusive_or_of_categories_whose_counts_are_exactly_even(settings):
    index = np.arange(4000)
    city, plan = np.array(list("abcd"))[index % 4], index // 4 % 2 == 0
    assert accuracy({"city": city, "plan": plan, "label": (city < "c") ^ plan}, **settings) == 1


def test_exclusive_or_decides_a_number():
    a, b = np.random.default_rng(0).integers(2, size=(2, 1000))
    tree = Tree.fit({"a": a, "b": b, "label": 10.0 * (a ^ b)}, task="regression")
    assert tree.predict([[0, 0], [0, 1], [1, 0], [1, 1]]) == pytest.approx([0, 10, 10, 0], abs=1e-9)


def test_a_thin_band_is_found_in_noisy_labels():
    random = np.random.default_rng(0)
    x = random.random((3, 60_000))
    label = (random.random(60_000) < 0.3) | (abs(x[1] - 0.6) < 0.0005)
    tree = Tree.fit({"a": x[0], "b": x[1], "c": x[2], "label": label})
    assert tree.predict([[0.5, each, 0.5] for each in (0.59, 0.6, 0.61)]) == [False, True, False]


def test_neither_order_nor_frequencies_change_what_a_sample_finds(monkeypatch):
    monkeypatch.setattr(auto_growth, "_SAMPLE_ROWS", 300)
    random = np.random.default_rng(0)
    a, b = random.random((2, 1000))
    table = pa.table({"a": np.r_[a, a], "b": np.r_[b, 1 - b]})
    table = table.append_column("label", [(np.r_[a, a] > 0.5) ^ (np.r_[b, 1 - b] > 0.5)])
    counted = Tree.fit(table.append_column("n", [[3] * 2000]), frequencyCol="n")
    assert counted.num_leaves >= 4
    assert counted == Tree.fit(table.take(random.permutation(6000) % 2000))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("values", [2, 5, 10**6])
def test_noise_nearly_always_gives_one_leaf(task, values):
    def leaves(seed):
        random = np.random.default_rng(seed)
        columns = {f"x{at}": random.integers(values, size=1500) for at in range(6)}
        label = random.normal(size=1500) if task == "regression" else random.random(1500) < 0.3
        categories = list(columns) if values == 5 else None
        return Tree.fit(columns | {"label": label}, task=task, categoricalCols=categories).num_leaves

    assert sum(leaves(seed) > 1 for seed in range(12)) <= 1


def test_spark_finds_the_same_by_passes(spark, distributed):
    random = np.random.default_rng(0)
    x = random.random((3, 3000))
    label = 10.0 * ((x[0] > 0.5) ^ (x[1] > 0.5)) + random.standard_t(2, 3000)
    table = pa.table({"a": x[0], "b": x[1], "fold": x[2], "label": [999_999, *label[1:]]})

    tree = TreeRegressor(excludeCols=["fold"]).fit(spark.createDataFrame(table).repartition(3)).tree

    assert "Level 0" in distributed.text
    assert tree.predict([[0.2, 0.2], [0.2, 0.8]]) == pytest.approx([0, 10], abs=1)
    assert tree.to_json() == Tree.fit(table, task="regression", excludeCols=["fold"]).to_json()
