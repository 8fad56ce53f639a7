"""Missing values that take one branch."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

from sparktree.core.routing import Instances
from tests.support.tables import mixed_table
from tests.support.training import fit


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
def test_every_row_has_one_leaf_whose_count_is_whole(algorithm):
    table = mixed_table(3, 600)
    tree = fit(
        table, algorithm=algorithm, **{"pruning": "none"} if algorithm == "auto" else {"missing": "branch"}
    )
    codes = tree.encode([table[each.name] for each in tree.used_features], len(table))
    leaves = tree.scorer.router.slide(codes, Instances.at_root(len(table)))
    is_leaf = tree.nodes.child_count == 0
    assert tree.num_leaves > 3
    assert np.bincount(leaves, minlength=len(is_leaf))[is_leaf].tolist() == tree.nodes.rows[is_leaf].tolist()


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
@pytest.mark.parametrize(("values", "like"), itertools.product([range(12), "abcdefghijkl"], [0, 11]))
def test_missing_values_join_the_rows_that_they_are_like(algorithm, values, like):
    labels = [at < 3 for at in range(12)]
    table = {"v": [*values, None] * 30, "label": [*labels, labels[like]] * 30}
    assert fit(table, algorithm=algorithm, missing="branch").predict({"v": None}) == labels[like]


@pytest.mark.parametrize("value", ["new", None])
@pytest.mark.parametrize("common", ["a", "z"])
def test_with_none_in_training_they_take_the_heaviest_branch(value, common):
    tree = fit({"v": [common] * 95 + ["rare"] * 5, "label": [0] * 95 + [1] * 5})
    assert tree.predict_proba({"v": value}) == tree.predict_proba({"v": common})


@pytest.mark.parametrize("seed", range(3))
def test_cart_places_them_as_scikit_learn_does(seed):
    random = np.random.default_rng(seed)
    x, weight = random.normal(size=(600, 3)).astype(np.float32).astype(float), random.uniform(1, 2, 600)
    label = x[:, 0] + x[:, 1] + random.normal(size=600) > 0
    x[random.random(x.shape) < 0.2] = np.nan
    table = pa.table({f"x{at}": each for at, each in enumerate(x.T)} | {"w": weight, "label": label})
    ours = fit(table, algorithm="cart", missing="branch", maxDepth=3, weightCol="w")
    theirs = DecisionTreeClassifier(max_depth=3).fit(x, label, weight)
    np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(x), atol=1e-9)
