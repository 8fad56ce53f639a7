import json
import math

import numpy as np
import pytest

from sparktree import SparktreeError, Tree, rank_features, segments
from tests.support.reading import churn_tree
from tests.support.tables import mixed_table
from tests.support.training import FISH

pytestmark = pytest.mark.filterwarnings("ignore:These rows differ")

#: In training, leaves 5, 4, 1 and 6 had 20, 30, 40 and 10 of 100 rows.
ROWS = {
    "age": [45, 45, 70, 70, 20, 20, 45],
    "plan": ["basic", "basic", "pro", "pro", "pro", "pro", "pro"],
    "label": ["yes", "no", "yes", "no", "yes", "no", "no"],
    "times": [6, 4, 3, 17, 1, 49, 20],
}


def test_the_table_by_hand():
    found = segments(churn_tree(), ROWS, frequencyCol="times")
    table = found.to_table().to_pydict()
    assert table["leaf"] == [5, 4, 1, 6]
    assert table["rule"][2] == "age <= 30"
    assert (table["rows"], table["positives"]) == ([10, 20, 50, 20], [6, 3, 1, 0])
    assert table["share"] == pytest.approx([0.1, 0.2, 0.5, 0.2])
    assert table["training_share"] == pytest.approx([0.2, 0.3, 0.4, 0.1])
    assert table["rate"] == pytest.approx([0.6, 0.15, 0.02, 0])
    assert table["lift"] == pytest.approx([6, 1.5, 0.2, 0])
    assert table["capture"] == pytest.approx([0.6, 0.9, 1, 1])
    assert found.psi == pytest.approx(0.1 * math.log(2 * 1.5 * 1.25 * 2))
    assert json.loads(found.to_json())["segments"][0]["rate"] == 0.6
    assert "age &lt;= 30" in found._repr_html_()


@pytest.mark.parametrize("missing", ["branch", "blend"])
def test_the_training_rows_have_not_shifted(missing):
    table = mixed_table(1, missing=0.3)
    tree = Tree.fit(table, algorithm="cart", maxDepth=3, missing=missing)
    assert segments(tree, table).psi == pytest.approx(0, abs=1e-3)


def test_weights_change_rates_and_not_shares():
    table = segments(churn_tree(), ROWS, weightCol="times").to_table().to_pydict()
    assert (table["rows"], table["rate"][0]) == ([2, 2, 2, 1], 0.6)


@pytest.mark.parametrize("labels", [{}, {"label": [None]}])
def test_rows_without_labels_list_every_leaf(labels):
    table = segments(churn_tree(), {"age": [20], "plan": ["pro"]} | labels).to_table()
    assert table["rows"].to_pylist() == [0, 0, 1, 0]
    assert "rate" not in table.column_names


def test_regression_gives_means_and_many_classes_accuracy():
    numbers = Tree.from_dict({"x": {0: 1.0, 1: 5.0, 2: 3.0}}, regression=True)
    rows = [[0, 2], [0, 4], [1, 7]]
    assert segments(numbers, rows, columns=["x", "label"]).to_table()["mean"].to_pylist() == [7, None, 3]
    classes = Tree.from_dict({"x": {0: 2, 1: 4, 2: 7}})
    found = segments(classes, rows, columns=["x", "label"])
    assert found.to_table()["accuracy"].to_pylist() == [0.5, 0, None]
    named = segments(classes, rows, columns=["x", "label"], positiveClass=4)
    assert named.to_table()["rate"].to_pylist() == [0, 0.5, None]


def test_mistakes_are_named():
    with pytest.raises(SparktreeError, match="no label column 'outcome'"):
        segments(churn_tree(), ROWS, "outcome")
    with pytest.raises(SparktreeError, match="No value of 'plan' is a class"):
        segments(churn_tree(), ROWS, "plan")
    with pytest.raises(SparktreeError, match="no rows"):
        segments(churn_tree(), {"age": [], "plan": []})


def test_features_are_ranked_from_plain_lists():
    ranking = rank_features(np.array(list(FISH.values()), object).T, columns=list(FISH))
    assert [each.gain for each in ranking] == pytest.approx([0.419973, 0.170951], abs=1e-6)
    assert ranking.to_table()["cut"].to_pylist() == ["0.5", "0.5"]
    assert "no surfacing" in ranking._repr_html_()


@pytest.mark.parametrize("impurity", ["variance", "poisson"])
@pytest.mark.parametrize("weights", [{}, {"weightCol": "exposure"}])
def test_on_the_training_rows_both_means_agree_and_weights_show(impurity, weights):
    rng = np.random.default_rng(0)
    x, exposure = rng.integers(0, 4, 3000), rng.uniform(0.1, 1, 3000)
    rows = {"x": x, "exposure": exposure, "label": rng.lognormal(5 + x / 2, 1.5)}
    tree = Tree.fit(rows, task="regression", featureCols=["x"], impurity=impurity, **weights)
    table = segments(tree, rows, **weights).to_table().to_pydict()
    assert table["training_mean"] == pytest.approx(table["mean"], rel=1e-4)
    if weights:
        assert sum(table["weight"]) == pytest.approx(exposure.sum())
        assert "Set weightCol" in segments(tree, rows).to_text()
