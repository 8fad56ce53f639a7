"""A regression label is set aside only if it dwarfs all the others."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree import SparktreeWarning, Tree
from sparktree.data.stray_labels import extreme_labels, range_without_strays
from tests.laws.cases import MODELS, SHAPES

RATINGS = [1.0, 2, 3, 4, 5] * 100


def kept_range(labels):
    return range_without_strays("y", *extreme_labels(np.array(labels), None), len(labels))


@pytest.mark.parametrize("strays", [[999_999], [-999] * 3, [9999, 1e90, -1e6]])
def test_labels_that_dwarf_the_rest_are_set_aside_and_named(strays):
    with pytest.warns(SparktreeWarning, match=f"{strays[0]:,}.* in {len(strays)} of 50. rows.*set aside"):
        assert kept_range(RATINGS + strays) == (1, 5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels", [[*RATINGS, 60], [0.0] * 999 + [100], [0.0] * 999 + [1, 2, 900], [1.0, 2, 900]]
)
def test_other_labels_are_kept(labels):
    assert kept_range(labels) == (min(labels), max(labels))


def test_a_huge_label_that_many_rows_have_is_kept_and_named():
    with pytest.warns(SparktreeWarning, match="999,999 in 12 of 512 rows.*It was kept"):
        assert kept_range(RATINGS + [999_999] * 12) == (1, 999_999)


@pytest.mark.parametrize("model", [name for name, kind in MODELS.items() if "algorithm" not in kind.settings])
def test_one_stray_label_does_not_move_the_total(model):
    table = SHAPES["number, nulls"].table(0, 600)
    labels = table["label"].to_numpy()
    spoiled = table.drop_columns("label").append_column("label", pa.array([999_999, *labels[1:]]))
    with pytest.warns(SparktreeWarning, match="999,999"):
        fitted = MODELS[model].fit(spoiled, "regression")
    assert np.mean(fitted.predict(table)) == pytest.approx(labels.mean(), rel=0.01)


def test_cart_takes_every_label_at_face_value():
    tree = Tree.fit(
        {"x": range(501), "label": [*RATINGS, 999_999]}, task="regression", algorithm="cart", maxDepth=1
    )
    assert tree.predict([500]) == 999_999
