"""Boosting: its losses, its settings, and the samples that stand for a large table."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score

from sparktree import Booster, SparktreeError
from sparktree.learn.boost import fit, folds, plan, pools
from tests.laws.cases import SHAPES

QUICK = {"maxIter": 25, "stepSize": 0.3}


def regress(table, **settings):
    return Booster.fit(table, task="regression", **settings)


@pytest.fixture
def small_pools(monkeypatch):
    """Makes a table of a few thousand rows take the path of one with many millions."""
    monkeypatch.setattr(pools, "POOL_ROWS", 3000)
    monkeypatch.setattr(fit, "SAMPLE_ROWS", 1500)


def test_the_trees_are_those_that_scikit_learn_grows_best_leaf_first(monkeypatch):
    monkeypatch.setattr(plan, "_PRIOR_ROWS", (5,) * len(plan._ROWS))
    random = np.random.default_rng(0)
    x = random.integers(12, size=(2000, 3)).astype(float)
    y = x[:, 0] * x[:, 1] + 8 * np.sin(x[:, 2]) + random.normal(size=2000)
    table = dict(zip("abc", x.T, strict=True)) | {"label": y}
    ours = regress(table, maxIter=4, maxLeaves=9, stepSize=0.5, subsamplingRate=1.0)
    theirs = HistGradientBoostingRegressor(
        max_iter=4, max_leaf_nodes=9, learning_rate=0.5, l2_regularization=5, min_samples_leaf=1
    ).fit(x, y)
    expected = theirs.predict(x)
    np.testing.assert_allclose(ours.predict(table), expected - expected.mean() + y.mean(), atol=1e-4)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_covers_its_share_of_fresh_rows(quantile):
    shape = SHAPES["skewed"]
    booster = regress(shape.table(0, 3000), loss="quantile", quantile=quantile, stepSize=0.2)
    fresh = shape.table(1, 20_000)
    is_covered, is_large = fresh["label"].to_numpy() <= booster.predict(fresh), fresh["size"].to_numpy() > 1
    assert is_covered.mean() == pytest.approx(quantile, abs=0.02)
    assert is_covered[is_large].mean() == pytest.approx(quantile, abs=0.07)


def test_the_absolute_loss_finds_medians():
    table = {"shop": ["a"] * 300 + ["b"] * 300, "label": [1.0, 2.0, 90.0] * 100 + [5.0, 7.0, 8.0] * 100}
    booster = regress(table, loss="absolute", **QUICK)
    assert booster.predict({"shop": ["a", "b"]}) == pytest.approx([2, 7], abs=0.05)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_rate_is_the_claims_over_the_exposure(loss):
    random = np.random.default_rng(0)
    is_young, years = random.random(4000) < 0.3, random.uniform(0.05, 1, 4000)
    # Short policies claim more often, so a mean of rates that ignored the exposure would be too high.
    claims = random.poisson(years * np.where(is_young, 0.6, 0.2) * np.where(years < 0.3, 4, 1))
    table = {"young": is_young, "years": years, "label": claims / years}
    booster = regress(table, loss=loss, weightCol="years", **QUICK)
    expected = [claims[rows].sum() / years[rows].sum() for rows in (~is_young, is_young)]
    assert booster.predict({"young": [False, True]}) == pytest.approx(expected, rel=0.01)


def test_many_classes_are_told_apart():
    x = np.random.default_rng(0).uniform(0, 12, 2400)
    table = {"x": x, "label": x.astype(int) * 5 % 12}
    assert np.mean(Booster.fit(table, **QUICK).predict(table) == table["label"]) > 0.96


@pytest.mark.parametrize("shape", ["two classes", "many classes, nulls", "number, nulls", "skewed"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_constraint_holds_for_the_whole_sum(shape, sign):
    settings = {
        "two classes": {"positiveClass": "no" if sign < 0 else "yes"},
        "many classes, nulls": {"positiveClass": 2},
        "skewed": {"loss": "quantile", "quantile": 0.8},
    }.get(shape, {})
    table = SHAPES[shape].table(0, 600)
    constraints = {"size": sign, "noise": -sign}
    booster = Booster.fit(
        table, task=SHAPES[shape].task, monotoneConstraints=constraints, **QUICK, **settings
    )
    rows = table.take(np.arange(40).repeat(30))
    moves = 0
    for name, direction in constraints.items():
        swept = rows.drop_columns([name]).append_column(name, [np.tile(np.linspace(-3, 4, 30), 40)])
        if booster.is_regression:
            answers = np.array(booster.predict(swept))
        else:
            answers = np.array(booster.predict_proba(swept))[:, booster.positive_index]
        rises = np.diff(answers.reshape(40, 30)) * direction
        assert rises.min() > -1e-12
        moves += np.count_nonzero(rises > 1e-6)
    assert moves


def test_class_weights_multiply_the_odds():
    table = SHAPES["two classes"].table(0, 400)
    plain, weighted = (
        np.array(Booster.fit(table, maxIter=5, classWeights=each).predict_proba(table))
        for each in (None, {"yes": 7})
    )
    np.testing.assert_allclose(weighted[:, 1] / weighted[:, 0], 7 * plain[:, 1] / plain[:, 0])


def test_a_threshold_and_costs_decide():
    table = SHAPES["two classes"].table(0, 400)
    by_threshold = Booster.fit(table, threshold=0.2, **QUICK)
    expected = np.where(np.array(by_threshold.predict_proba(table))[:, 1] >= 0.2, "yes", "no").tolist()
    assert by_threshold.predict(table) == expected
    assert Booster.fit(table, costMatrix={"yes": {"no": 4}}, **QUICK).predict(table) == expected


def test_frequencies_give_the_file_that_copies_give():
    table = SHAPES["two classes"].table(0, 200)
    times = np.random.default_rng(0).integers(0, 4, len(table))
    counted = Booster.fit(table.append_column("times", [times]), frequencyCol="times", stepSize=0.3)
    assert counted == Booster.fit(table.take(np.arange(len(table)).repeat(times)), stepSize=0.3)


def test_a_small_pure_segment_is_found_among_vast_counts():
    table = {"kind": ["a", "b", "c"], "label": [False, False, True], "times": [5 * 10**7, 5 * 10**7, 3000]}
    assert Booster.fit(table, frequencyCol="times").predict_proba({"kind": "c"})[1] > 0.99


def test_no_leaf_has_fewer_rows_than_asked():
    table = SHAPES["rare class"].table(0, 1000)
    booster = Booster.fit(table, minInstancesPerNode=120, subsamplingRate=1.0, **QUICK)
    assert booster.num_leaves > 3 * booster.num_trees
    assert booster.nodes.rows.min() >= 120


def test_marked_rows_choose_the_rounds_and_train_nothing():
    table, held = SHAPES["two classes"].table(0, 900), np.arange(900) % 3 == 0
    booster = Booster.fit(table.append_column("held", [held]), validationIndicatorCol="held", stepSize=0.3)
    validation, curve = table.filter(held), booster.learning_curve
    assert booster.training["rows"] == 600
    assert booster.num_trees == np.argmin(curve) + 1 < len(curve)
    loss = log_loss(validation["label"].to_pylist(), booster.predict_proba(validation))
    assert min(curve) == pytest.approx(loss, rel=0.01)


def test_noise_is_not_learned():
    random = np.random.default_rng(0)
    table = {"x": random.random(2000), "shop": random.integers(200, size=2000).astype(str)}
    booster = Booster.fit(table | {"label": random.random(2000) < 0.3})
    # The shops' own rates have a standard deviation of 0.14, all of it by chance.
    assert np.array(booster.predict_proba(table))[:, 1].std() < 0.04


@pytest.mark.parametrize("rows", [1, 2, 7, 21])
def test_tiny_tables_and_constant_labels_train(rows):
    table = {"x": np.arange(rows) % 2, "label": np.arange(rows) % 2 * 3.0}
    assert regress(table, stepSize=0.5).predict(table) == pytest.approx(table["label"], abs=0.1)
    assert Booster.fit(table | {"label": ["same"] * rows}).predict({"x": 1}) == "same"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "poisson"}, "needs labels of 0 or more, and not all 0, but 'label' runs from -1 to 2"),
        ({"loss": "quantile"}, "needs quantile to be set"),
        ({"quantile": 0.9}, "quantile needs loss to be 'quantile'"),
        ({"loss": "tweedie", "tweediePower": 2}, "above 1 and below 2"),
        ({"loss": "huber"}, "one of squared, absolute"),
        ({"stepSize": 0}, "stepSize must be above 0"),
        ({"algorithm": "c45"}, "applies only to: tree, forest"),
        ({"maxIter": 5, "validationIndicatorCol": "held"}, "Set only one"),
        ({"validationIndicatorCol": "held"}, "marks no row"),
    ],
    ids=str,
)
def test_a_wrong_setting_or_label_is_named(settings, message):
    with pytest.raises(SparktreeError, match=message):
        regress({"x": [1, 2, 3], "held": [False] * 3, "label": [-1.0, 0.0, 2.0]}, **settings)


def test_a_booster_that_could_pass_the_limit_of_nodes_is_refused():
    with pytest.raises(SparktreeError, match="Lower maxIter, maxLeaves or maxDepth"):
        Booster.fit(SHAPES["two classes"].table(), maxIter=100_000, maxLeaves=100)


@pytest.mark.parametrize("shape", ["rare class", "weighted classes", "many classes, nulls", "mostly zero"])
def test_pools_keep_the_total_and_do_not_depend_on_the_order(small_pools, shape):
    shape = SHAPES[shape]
    table, settings = shape.table(0, 12_000), shape.settings | {"task": shape.task, "stepSize": 0.3}
    booster = Booster.fit(table, **settings)
    assert Booster.fit(table.take(np.random.default_rng(0).permutation(12_000)), **settings) == booster
    weights, labels = table["weight"].to_numpy() if shape.settings else 1, table["label"].to_numpy()
    # These pools are 300 times smaller than real ones, so their totals are 18 times less exact.
    if booster.is_regression:
        assert np.sum(booster.predict(table)) == pytest.approx(labels.sum(), rel=0.06)
    else:
        predicted = (np.array(booster.predict_proba(table)).T * weights).sum(axis=1)
        actual = ((labels == np.array(booster.classes)[:, None]) * weights).sum(axis=1)
        np.testing.assert_allclose(predicted, actual, rtol=0.06)


def test_each_way_to_hold_the_rows_learns_as_well(monkeypatch):
    shape = SHAPES["two classes"]
    table, fresh = shape.table(0, 8000), shape.table(1, 20_000)

    def auc():
        booster = Booster.fit(table, stepSize=0.2)
        return roc_auc_score(fresh["label"].to_pylist(), np.array(booster.predict_proba(fresh))[:, 1])

    in_lanes = auc()
    for module, name in ((folds, "MOST_ROWS_FOR_LANES"), (fit, "SAMPLE_ROWS"), (pools, "POOL_ROWS")):
        monkeypatch.setattr(module, name, 6000)
        assert auc() == pytest.approx(in_lanes, abs=0.005)


def test_a_large_table_of_few_distinct_rows_loses_none(small_pools):
    random = np.random.default_rng(0)
    shop = random.integers(20, size=40_000)
    label = random.random(40_000) < (shop + 1) / 25
    booster = Booster.fit(pa.table({"shop": shop.astype(str), "label": label}), **QUICK)
    predicted = np.array(booster.predict_proba({"shop": np.arange(20).astype(str)}))[:, 1]
    np.testing.assert_allclose(predicted, np.bincount(shop, label) / np.bincount(shop), atol=0.03)


@pytest.mark.parametrize("rounds", [5, 20])
def test_the_default_step_suits_a_few_rounds(rounds):
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 3))
    risk = 1 / (1 + np.exp(-2 * x[:, 0] - x[:, 1]))
    label = random.random(6000) < risk
    table = pa.table({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "label": label})
    found = Booster.fit(table.slice(0, 3000), maxIter=rounds).predict_proba(table.slice(3000))
    assert log_loss(label[3000:], found) < log_loss(label[3000:], risk[3000:]) + 0.03
