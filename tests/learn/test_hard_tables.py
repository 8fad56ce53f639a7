"""Small tables that break other tree tools."""

import datetime as dt
import math
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from sparktree import SparktreeError, SparktreeWarning, Tree
from tests.support.tables import mixed_table
from tests.support.training import fit

ALGORITHMS = ["auto", "id3", "c45", "cart"]
UTC = dt.timezone.utc


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (2**53, 2**53 + 1),
        (-(2**63), 2**63 - 1),
        (1.6e308, 1.7e308),
        (1.0, math.nextafter(1.0, 2)),
        (1e-9, 2e-9),
        (-math.inf, math.inf),
        (1.0, math.inf),
        (np.float32(0.7), np.nextafter(np.float32(0.7), np.float32(1))),
        (Decimal("0.10"), Decimal("0.11")),
        (dt.date(2024, 2, 28), dt.date(2024, 2, 29)),
        (dt.datetime(2024, 1, 1, tzinfo=UTC), dt.datetime(2024, 1, 1, microsecond=1, tzinfo=UTC)),
    ],
)
def test_a_cut_separates_its_neighbours(algorithm, low, high):
    tree = fit({"x": [low, high] * 10, "label": ["low", "high"] * 10}, algorithm=algorithm)
    assert Tree.from_json(tree.to_json()).predict([[low], [high]]) == ["low", "high"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "table",
    [
        {"x": [7] * 4, "label": [1, 1, 1, 2]},
        {"x": pa.nulls(4, pa.float64()), "s": pa.nulls(4, pa.string()), "label": [1, 1, 1, 2]},
        {"x": [1, 2, 3], "label": [1, 1, 1]},
        {"x": ["only"], "label": [1]},
    ],
)
def test_a_table_with_nothing_to_learn_gives_one_leaf(algorithm, table):
    tree = Tree.from_json(fit(table, algorithm=algorithm).to_json())
    assert (tree.num_leaves, tree.predict({})) == (1, 1)


@pytest.mark.parametrize(
    "labels", [[-1, 1], [200, 404], [False, True], [0.5, 2.0], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]]
)
def test_labels_keep_their_type(labels):
    tree = Tree.from_json(fit({"x": [0, 1] * 10, "label": labels * 10}).to_json())
    assert repr(tree.classes) == repr(tree.predict([[0], [1]])) == repr(labels)


def test_awkward_values_are_ordinary_categories():
    values = ["a,b", "O'Neil", "<b>", '"', "\\", "\n", "", "?"]
    tree = Tree.from_json(fit({"v": values * 5, "label": list(range(8)) * 5}, algorithm="id3").to_json())
    assert tree.to_dict() == {"v": {value: at for at, value in enumerate(values)}}


def test_a_label_that_never_repeats_suggests_regression():
    with pytest.raises(SparktreeError, match="regression"):
        fit({"x": range(100), "label": np.arange(100) / 7})


def test_an_identifier_is_left_out():
    with pytest.warns(SparktreeWarning, match="'id'.*identifier"):
        tree = fit(
            {"id": [f"u{at}" for at in range(100)], "x": [0, 1] * 50, "label": [0, 1] * 50}, algorithm="id3"
        )
    assert tree.features == ["x"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rows", "values"), [(600, 60), (30_000, 60), (30_000, 10_000)])
def test_auto_ignores_a_noise_column(seed, rows, values):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    noise = random.integers(values, size=rows).astype(str)
    tree = fit({"noise": noise, "x": x, "label": (x > 0) ^ (random.random(rows) < 0.15)})
    assert [feature.name for feature in tree.used_features] == ["x"]


def test_eighty_values_that_decide_eighty_classes_are_learned():
    table = pa.table({"v": [f"v{at}" for at in range(80)] * 10, "label": list(range(80)) * 10})
    assert fit(table).predict(table) == table["label"].to_pylist()


def test_ten_positives_in_a_thousand_are_found():
    table = pa.table({"x": range(1000), "label": np.arange(1000) >= 990})
    assert fit(table).predict(table) == table["label"].to_pylist()


def test_groups_that_differ_only_in_risk_stay_apart():
    tree = fit({"g": ["a"] * 100 + ["b"] * 100, "label": [1] + [0] * 99 + [1] * 40 + [0] * 60})
    assert [p for _, p in tree.predict_proba([["a"], ["b"]])] == pytest.approx([0.01, 0.40], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algorithm": "c45"}, "too few errors"),
        ({"minInstancesPerNode": 150}, "within minInstancesPerNode"),
        ({"pruning": "loss", "alpha": 1000}, "alpha"),
    ],
)
def test_a_single_leaf_says_why(settings, cause):
    with pytest.warns(SparktreeWarning, match=f"single leaf.*{cause}"):
        fit({"g": ["a"] * 100 + ["b"] * 100, "label": [1] + [0] * 99 + [1] * 40 + [0] * 60}, **settings)


def test_a_rare_class_is_ranked_nearly_as_well_as_by_its_true_risk():
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 80_000))
    risk = 1 / (1 + np.exp(3.9 - x[0] - 0.7 * x[1] - 0.5 * (x[2] > 0)))
    label = random.random(80_000) < risk
    table = pa.table({f"x{at}": each for at, each in enumerate(x)} | {"label": label})
    predicted = np.array(fit(table[:40_000]).predict_proba(table[40_000:]))[:, 1]
    assert roc_auc_score(label[40_000:], predicted) > roc_auc_score(label[40_000:], risk[40_000:]) - 0.03


def test_a_null_can_decide_the_label():
    assert fit({"x": [5, None] * 20, "label": ["five", "null"] * 20}).predict([[5], [None]]) == [
        "five",
        "null",
    ]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_frequencies_count_as_rows(algorithm):
    rows = pa.table({"a": ["x", "x", "y", "y"], "b": [1, 2, 1, 2], "label": [0, 1, 1, 1]})
    weighted = fit(rows.append_column("w", [[500] * 4]), frequencyCol="w", algorithm=algorithm)
    repeated = fit(pa.concat_tables([rows] * 500), algorithm=algorithm)
    assert weighted.num_leaves == 3
    assert weighted.to_text() == repeated.to_text()


def test_weights_that_sum_to_one_still_grow_a_tree():
    table = mixed_table(0)
    assert fit(table.append_column("w", [[1 / 300] * 300]), weightCol="w").to_dict() == fit(table).to_dict()


def test_a_very_deep_tree_saves_pickles_prints_and_scores():
    table = pa.table({"x": range(1, 2001), "label": [0, 1] * 1000})
    tree = pickle.loads(pickle.dumps(Tree.from_json(fit(table, algorithm="cart").to_json())))
    assert tree.depth == 1999
    assert tree.predict(table) == table["label"].to_pylist()
    assert "1999.5" in tree.to_text(max_depth=2000)


def test_far_more_columns_than_rows():
    x = np.random.default_rng(0).normal(size=(2500, 100))
    tree = fit({f"x{at}": each for at, each in enumerate(x)} | {"label": x[1234] > 0})
    assert [feature.name for feature in tree.used_features] == ["x1234"]


def test_cart_solves_exclusive_or():
    for regression in (False, True):
        table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "label": [0, 1, 1, 0]}
        assert fit(table, algorithm="cart", regression=regression).predict(pa.table(table)) == [0, 1, 1, 0]


@pytest.mark.parametrize("algorithm", ["auto", "c45"])
def test_costs_move_the_decision_and_keep_the_split_that_it_needs(algorithm):
    table = {"g": ["a"] * 100 + ["b"] * 100, "label": [1] * 2 + [0] * 98 + [1] * 30 + [0] * 70}
    assert fit(table, algorithm=algorithm).predict([["a"], ["b"]]) == [0, 0]
    for costs in ({1: {0: 5}}, [[0, 1], [5, 0]]):
        assert fit(table, algorithm=algorithm, costMatrix=costs).predict([["a"], ["b"]]) == [0, 1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algorithm": "c50"}, "algorithm must be one of"),
        ({"maxBins": 1}, "maxBins"),
        ({"maxDepth": -1}, "maxDepth"),
        ({"alpha": 1, "pruning": "none"}, "alpha needs pruning"),
        ({"regression": True, "algorithm": "id3"}, "auto, cart"),
        ({"classWeights": {7: 2}}, "names 7"),
        ({"costMatrix": [[0, 1]]}, "2 rows of 2"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(SparktreeError, match=cause):
        fit({"x": [0, 1], "label": [0, 1]}, **settings)


@pytest.mark.parametrize("idle", [{"confidence": 0.1}, {"validationFraction": 0.5}, {"validationMargin": 1}])
def test_a_setting_that_has_no_effect_is_named(idle):
    with pytest.warns(SparktreeWarning, match=f"{next(iter(idle))} has no effect"):
        fit({"x": [0, 1] * 10, "label": [0, 1] * 10}, **idle)


def test_cart_prefers_a_real_feature_to_a_vast_column_but_can_still_use_it():
    random = np.random.default_rng(0)
    x, vast = random.normal(size=3000), random.integers(1000, size=3000)
    table = pa.table({"vast": vast.astype(str), "x": x, "label": (x > 0) ^ (random.random(3000) < 0.35)})
    assert fit(table, algorithm="cart", maxDepth=1).split_at(0).feature.name == "x"
    assert fit(table.drop_columns("x"), algorithm="cart", maxDepth=1).num_leaves == 2


def test_c45_tries_every_value_of_a_coarse_column_in_a_large_table():
    minute = np.arange(120_000) % 1440
    table = {"minute": minute, "label": np.random.default_rng(0).random(120_000) < 0.3 + 0.4 * (minute > 617)}
    assert Tree.fit(table, algorithm="c45", maxDepth=1).root.split.threshold == 617
