"""Which class is the positive one must not hang on a few rows, or on a seed."""

import numpy as np
import pytest

from sparktree import Forest, SparktreeError, Tree


def table_with(share, names=("no", "yes"), rows=1000):
    """The second name has this share of the rows, and grows likelier with x."""
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    score = x + random.normal(size=rows)
    return {"x": x, "label": np.where(score > np.quantile(score, 1 - share), names[1], names[0])}


@pytest.mark.parametrize("share", [0.475, 0.529])
def test_yes_is_positive_on_either_side_of_balance(share):
    table = table_with(share)
    tree = Tree.fit(table, threshold=0.2, monotoneConstraints={"x": 1})
    assert tree.positive_class == "yes"
    assert tree.predict(table).count("yes") > 650
    assert tree.predict([[-3.0], [3.0]]) == ["no", "yes"]


@pytest.mark.parametrize("setting", [{"threshold": 0.2}, {"monotoneConstraints": {"x": 1}}], ids=str)
def test_other_labels_near_balance_need_the_positive_class_named(setting):
    table = table_with(0.475, ("stays", "leaves"))
    with pytest.raises(SparktreeError, match=r"about equally common.*positiveClass"):
        Tree.fit(table, **setting)
    assert Tree.fit(table, positiveClass="leaves", **setting).positive_class == "leaves"


@pytest.mark.parametrize("seed", range(6))
def test_a_forest_falls_back_on_the_rarer_class_of_the_table(seed):
    table = table_with(0.49, ("stays", "leaves"), rows=200)
    forest = Forest.fit(table, numTrees=2, seed=seed, positiveClass="stays")
    assert forest.with_positive_class(None).positive_class == "leaves"


def test_class_weights_do_not_change_the_rarer_class():
    table = table_with(0.2, ("stays", "leaves"))
    tree = Tree.fit(table, algorithm="cart", maxDepth=2, classWeights={"leaves": 100})
    assert tree.positive_class == "leaves"
    np.testing.assert_allclose(tree.class_shares, [0.2, 0.8], rtol=1e-6)
