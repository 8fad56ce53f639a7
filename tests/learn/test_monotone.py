"""Monotone constraints hold for every input."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from sparktree import Forest, SparktreeError, Tree
from tests.support.tables import mixed_table
from tests.support.training import fit

CONSTRAINTS = {"x": 1, "whole": -1}
RECIPES = [
    {},
    {"algorithm": "cart", "classWeights": "balanced"},
    {"algorithm": "c45"},
    {"algorithm": "id3", "maxDepth": 4},
    {"algorithm": "cart", "maxLeaves": 9},
    {"algorithm": "cart", "regression": True},
]


def assert_monotone(model, seed):
    rows = mixed_table(seed + 1, 150, missing=0.3)
    rows = rows.set_column(2, "word", [["unseen"] * 20 + rows["word"].to_pylist()[20:]])
    for name, sign in CONSTRAINTS.items():
        cuts = [float(each) for each in model.spec.features[model.features.index(name)].values]
        swept = rows.take(np.tile(np.arange(150), len(cuts) + 1)).drop_columns([name])
        swept = swept.append_column(name, [np.repeat([*cuts, 1e9], 150)])
        answers = model.predict(swept) if model.is_regression else np.array(model.predict_proba(swept))[:, 1]
        assert (
            sign * np.diff(np.reshape(answers, (-1, 150)), axis=0) >= (-1e-15 if model.num_trees > 1 else 0)
        ).all()


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), classes=st.sampled_from([2, 3]))
def test_no_row_moves_the_wrong_way_even_after_pruning(recipe, seed, classes):
    is_regression = "regression" in recipe
    table = mixed_table(seed, 400, classes=classes, regression=is_regression)
    tree = fit(table, monotoneConstraints=CONSTRAINTS, positiveClass=None if is_regression else 1, **recipe)
    tree = Tree.from_json(tree.to_json())
    assert_monotone(tree, seed)
    assert_monotone(tree.prune(max_leaves=tree.num_leaves // 2 + 1), seed)


def test_a_forest_keeps_them():
    assert_monotone(
        Forest.fit(mixed_table(0, classes=2), numTrees=8, monotoneConstraints=CONSTRAINTS, positiveClass=1), 0
    )


def test_true_constraints_cost_little():
    """Leaves of different extent can be out of order by right, which costs 0.003 to 0.006 over seeds."""
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 20_000))
    label = x.sum(axis=0) + random.logistic(size=20_000) > 1
    table = pa.table({"a": x[0], "b": x[1], "c": x[2], "label": label})
    free, bound = (
        roc_auc_score(
            label[10_000:], np.array(fit(table[:10_000], **each).predict_proba(table[10_000:]))[:, 1]
        )
        for each in ({}, {"monotoneConstraints": dict.fromkeys("abc", 1)})
    )
    assert bound > free - 0.007


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"missing": "blend"}, "blended"),
        ({"monotoneConstraints": {"word": 1}}, "'word'.*no order"),
        ({"monotoneConstraints": {"absent": 1}}, "'absent'"),
        ({"monotoneConstraints": {"x": 2}}, "1 or -1"),
        ({"positiveClass": None}, "positiveClass"),
    ],
)
def test_what_cannot_hold_is_refused(more, cause):
    with pytest.raises(SparktreeError, match=cause):
        fit(mixed_table(0), **{"monotoneConstraints": CONSTRAINTS, "positiveClass": 1} | more)
