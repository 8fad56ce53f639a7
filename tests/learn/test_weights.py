"""Weights say what matters, and only rows and frequencies say how much is known."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import business
from sparktree import SparktreeError, SparktreeWarning
from tests.support.tables import mixed_table
from tests.support.training import fit

RECIPES = [{}, {"algorithm": "c45"}, {"algorithm": "cart", "maxDepth": 4}, {"regression": True}]


def one_noisy_split(rows=20_000):
    random = np.random.default_rng(0)
    x = random.random((4, rows))
    return {f"x{at}": each for at, each in enumerate(x)} | {
        "label": (x[0] > 0.5) ^ (random.random(rows) < 0.2)
    }


def test_every_weight_ten_learns_no_noise():
    table = one_noisy_split()
    tree = fit(table | {"w": np.full(20_000, 10)}, weightCol="w")
    assert tree.num_leaves == 2
    assert tree == fit(table)


def test_uneven_weights_learn_no_noise():
    weights = np.random.default_rng(1).lognormal(size=20_000)
    assert fit(one_noisy_split() | {"w": weights}, weightCol="w").num_leaves == 2


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-40, 0.003, 7.1, 1e30]))
def test_the_scale_of_weights_changes_no_test_and_no_answer(recipe, seed, scale):
    table = mixed_table(seed, weighted=True, regression="regression" in recipe)
    scaled = table.drop_columns(["weight"]).append_column("weight", [table["weight"].to_numpy() * scale])
    one, other = (fit(each, weightCol="weight", **recipe) for each in (table, scaled))
    assert [one.split_at(node) for node in range(len(one.nodes))] == [
        other.split_at(node) for node in range(len(other.nodes))
    ]
    np.testing.assert_allclose(one.answers, other.answers, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("recipe", [*RECIPES, {"pruning": "reduced_error"}], ids=str)
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), weighted=st.booleans())
def test_a_frequency_of_k_is_k_copies(recipe, seed, weighted):
    blends = "algorithm" in recipe  # A blended row's shares are rounded, once or k times.
    table = mixed_table(
        seed, 120, 0 if blends else 0.15, regression="regression" in recipe, weighted=weighted
    )
    times = np.random.default_rng(seed).integers(0, 5, len(table))
    recipe = recipe | {"weightCol": "weight" if weighted else None}
    counted = fit(table.append_column("times", [times]), frequencyCol="times", **recipe)
    assert counted.to_json() == fit(table.take(np.repeat(np.arange(len(table)), times)), **recipe).to_json()


@pytest.mark.parametrize("heaviest", [5000, 10_000, 1e12])
def test_one_weight_that_outweighs_the_table_is_named(heaviest):
    with pytest.raises(SparktreeError, match=r"'w', a weight of .* outweighs"):
        fit(one_noisy_split(5000) | {"w": [heaviest] + [1.0] * 4999}, weightCol="w")


def test_a_single_leaf_is_blamed_on_weights_that_leave_little_evidence():
    with pytest.warns(SparktreeWarning, match="'w' are so uneven that 5,000 rows tell only as much as 5 "):
        fit(one_noisy_split(5000) | {"w": [4000.0] + [1.0] * 4999}, weightCol="w")


def test_weights_decide_the_answer():
    table = {"x": [0, 1] * 200, "label": [0, 0, 1, 1] * 100, "w": [3.5, 0.5, 0.5, 3.5] * 100}
    probabilities = fit(table, weightCol="w").predict_proba([[0], [1]])
    assert [each[1] for each in probabilities] == pytest.approx([1 / 8, 7 / 8], abs=0.01)


@pytest.fixture(scope="module")
def loans():
    table = business("lending_club").table
    is_test = np.random.default_rng(0).permutation(len(table)) % 3 == 0
    return table.filter(~is_test), table.filter(is_test)


def risk_of(tree, rows):
    return np.array(tree.predict_proba(rows))[:, tree.classes.index("bad")]


@pytest.mark.parametrize(
    "emphasis", [{"costMatrix": {"bad": {"good": 10}}}, {"classWeights": "balanced"}], ids=str
)
def test_costs_and_class_weights_move_the_decision_and_do_not_harm_the_ranking(loans, emphasis):
    training, test = loans
    plain, emphasised = fit(training, "Class"), fit(training, "Class", **emphasis)
    is_bad = np.array(test["Class"].to_pylist()) == "bad"
    base = training["Class"].to_pylist().count("bad") / len(training)

    assert roc_auc_score(is_bad, risk_of(emphasised, test)) == pytest.approx(
        roc_auc_score(is_bad, risk_of(plain, test))
    )
    flagged = risk_of(plain, test) > (1 / 11 if "costMatrix" in emphasis else base)
    assert flagged.any()
    assert emphasised.predict(test) == np.where(flagged, "bad", "good").tolist()


def test_cost_complexity_without_alpha_ranks_the_risk(loans):
    training, test = loans
    tree = fit(training, "Class", pruning="cost_complexity")
    assert roc_auc_score(pa.compute.equal(test["Class"], "bad"), risk_of(tree, test)) > 0.65
