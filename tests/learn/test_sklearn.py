"""CART against scikit-learn, and against brute force where scikit-learn has no counterpart."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.support.training import fit

SEEDS = range(4)


def tie_free(seed, rows=500):
    """Random weights keep any two splits from tying. scikit-learn holds features as float32."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4)).astype(np.float32).astype(float)
    signal = x[:, 0] * x[:, 1] + x[:, 2] + random.normal(scale=0.5, size=rows)
    return x, signal, random.uniform(1, 2, rows)


def columns(x, **others):
    return pa.table({f"x{at}": values for at, values in enumerate(x.T)} | others)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("impurity", ["gini", "entropy"])
@pytest.mark.parametrize("alpha", [None, 0.004, 0.02])
def test_classifier(seed, impurity, alpha):
    x, signal, weight = tie_free(seed)
    label, pruning = (
        np.digitize(signal, [-0.5, 0.5]),
        {"pruning": "cost_complexity", "alpha": alpha} if alpha else {},
    )
    theirs = DecisionTreeClassifier(criterion=impurity, min_samples_leaf=20, ccp_alpha=alpha or 0)
    theirs.set_params(min_impurity_decrease=1e-12)  # Or rounding makes it split pure nodes.
    theirs.fit(x, label, weight)

    table = columns(x, label=label, w=weight)
    ours = fit(table, weightCol="w", algorithm="cart", impurity=impurity, minInstancesPerNode=20, **pruning)

    fresh = tie_free(seed + 100)[0]
    assert ours.num_leaves == theirs.get_n_leaves()
    np.testing.assert_allclose(ours.predict_proba(columns(fresh)), theirs.predict_proba(fresh), atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("alpha", [None, 0.01])
def test_regressor_even_with_labels_near_a_billion(seed, offset, alpha):
    x, signal, _ = tie_free(seed)
    signal = signal + offset - offset
    pruning = {"pruning": "cost_complexity", "alpha": alpha} if alpha else {}
    theirs = DecisionTreeRegressor(min_samples_leaf=15, ccp_alpha=alpha or 0).fit(x, signal)

    ours = fit(
        columns(x, label=signal + offset),
        regression=True,
        algorithm="cart",
        minInstancesPerNode=15,
        **pruning,
    )

    fresh = tie_free(seed + 100)[0]
    assert ours.num_leaves == theirs.get_n_leaves()
    np.testing.assert_allclose(
        np.array(ours.predict(columns(fresh))) - offset, theirs.predict(fresh), atol=1e-6
    )


def test_one_huge_label_does_not_blur_the_small_ones():
    labels = [0.001] * 500 + [0.002] * 499 + [1e12]
    tree = fit({"x": range(1000), "label": labels}, regression=True, algorithm="cart")
    assert tree.num_leaves == 3
    assert tree.predict([[0], [600], [999]]) == pytest.approx([0.001, 0.002, 1e12], rel=1e-9)


def test_balanced_class_weights():
    x, signal, weight = tie_free(0)
    label = (signal > 1.5).astype(int)
    balance = weight.sum() / (2 * np.bincount(label, weight))
    theirs = DecisionTreeClassifier(max_depth=2).fit(x, label, weight * balance[label])
    for class_weights in ("balanced", {"0": balance[0], 1: balance[1]}):
        table = columns(x, label=label, w=weight)
        ours = fit(table, weightCol="w", algorithm="cart", maxDepth=2, classWeights=class_weights)
        np.testing.assert_allclose(ours.predict_proba(columns(x)), theirs.predict_proba(x), atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("classes", "categories"), [(2, 11), (4, 8)])
def test_the_best_of_all_groupings_is_found(seed, classes, categories):
    random = np.random.default_rng(seed)
    value, label = random.integers(categories, size=300), random.integers(classes, size=300)

    def gini(labels):
        return len(labels) - (np.bincount(labels) ** 2).sum() / len(labels)

    groups = (
        group for size in range(1, categories) for group in itertools.combinations(range(categories), size)
    )
    best = min(gini(label[np.isin(value, group)]) + gini(label[~np.isin(value, group)]) for group in groups)

    tree = fit({"v": value, "label": label}, categoricalCols=["v"], algorithm="cart", maxDepth=1)

    assert sum(gini(label[np.isin(value, group)]) for group in tree.split_at(0).groups) == pytest.approx(best)


def test_categories_whose_rates_are_tiny_are_grouped_by_them():
    table = {
        "v": list("abcd") * 2,
        "label": [0] * 4 + [1] * 4,
        "times": [10**9] * 4 + [10, 400, 11, 399],
    }
    tree = fit(table, algorithm="cart", impurity="entropy", frequencyCol="times", maxDepth=1)
    assert tree.split_at(0).groups == [["a", "c"], ["b", "d"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_alpha_is_chosen_by_validation_error(seed):
    (x, signal, _), (held_x, held_signal, _) = tie_free(seed), tie_free(seed + 100)
    path = DecisionTreeRegressor(min_samples_leaf=15).cost_complexity_pruning_path(x, signal).ccp_alphas
    candidates = (
        DecisionTreeRegressor(min_samples_leaf=15, ccp_alpha=a + 1e-12).fit(x, signal) for a in path
    )
    best = min(candidates, key=lambda tree: np.sum((tree.predict(held_x) - held_signal) ** 2))

    settings = {"regression": True, "algorithm": "cart", "minInstancesPerNode": 15}
    for pruning in ("cost_complexity", "loss"):
        validation = columns(held_x, label=held_signal)
        ours = fit(columns(x, label=signal), pruning=pruning, validation=validation, **settings)
        assert ours.num_leaves == best.get_n_leaves()
