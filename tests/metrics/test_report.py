import datetime as dt
import json
import math
import pickle
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from sparktree import Booster, SparktreeError, SparktreeWarning, Tree, evaluate
from sparktree.core.inputs import rows as reading
from sparktree.core.ranks import Ranks
from sparktree.metrics.class_totals import ClassTotals
from sparktree.metrics.curves import Curve
from sparktree.metrics.scan import OutcomeColumns, scan
from tests.support.random_trees import LABELS, random_rows, random_tree
from tests.support.reading import HOSTILE, churn_tree, with_counts

pytestmark = pytest.mark.filterwarnings("ignore:These rows differ")


def judge(tree, rows, labels, pieces=1, **amounts):
    table = pa.table(
        {
            **dict(zip(pa.table(rows).column_names, pa.table(rows).columns, strict=True)),
            "y": labels,
            **amounts,
        }
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "ROWS_AT_ONCE", max(1, len(table) // pieces))
        return evaluate(tree, table, "y", **{name: name for name in amounts})


def block(text, title):
    """The words on each line of the table whose title starts so."""
    (found,) = [each for each in text.split("\n\n") if each.startswith(title)]
    return [line.split() for line in found.splitlines()[1:]]


def scored_sample(seed, label):
    tree = random_tree(seed, label=label)
    rows = random_rows(tree, 400, seed)
    predicted, probabilities = tree.predict(rows), np.array(tree.predict_proba(rows))
    rng = np.random.default_rng(seed)
    actual = np.where(rng.random(400) < 0.5, predicted, rng.choice(tree.classes, 400)).tolist()
    return tree, rows, actual, predicted, probabilities


@pytest.mark.parametrize("seed", range(6))
def test_class_metrics_agree_with_scikit_learn(seed):
    tree, rows, actual, predicted, probabilities = scored_sample(seed, LABELS[2 * (seed % 2)])
    found = judge(tree, rows, actual, pieces=1 + seed)

    assert found.accuracy == metrics.accuracy_score(actual, predicted)
    assert found.baseline_accuracy == max(map(actual.count, tree.classes)) / 400
    assert found.confusion_matrix == metrics.confusion_matrix(actual, predicted).tolist()
    precision, recall, _, _ = metrics.precision_recall_fscore_support(actual, predicted, zero_division=0)
    assert [each.precision or 0 for each in found.classes] == pytest.approx(precision)
    assert [each.recall for each in found.classes] == pytest.approx(recall)
    aucs = metrics.roc_auc_score(np.array(actual)[:, None] == tree.classes, probabilities, average=None)
    assert found.auc == pytest.approx(aucs[tree.positive_index] if len(aucs) == 2 else aucs.mean(), abs=1e-12)
    assert found.log_loss == pytest.approx(metrics.log_loss(actual, probabilities.clip(1e-15, 1)))


@pytest.mark.parametrize("seed", range(4))
def test_weighted_metrics_of_the_positive_class_agree_with_scikit_learn(seed):
    tree, rows, actual, predicted, probabilities = scored_sample(seed, LABELS[0])
    rng = np.random.default_rng(seed)
    weights, times = rng.uniform(0, 5, 400), rng.integers(0, 4, 400)
    found = judge(tree, rows, actual, pieces=1 + seed, weightCol=weights, frequencyCol=times)

    weighted = {"sample_weight": weights * times}
    truth, flagged = (np.array(each) == tree.positive_class for each in (actual, predicted))
    scores = probabilities[:, tree.positive_index]
    fallout, recall, thresholds = metrics.roc_curve(truth, scores, drop_intermediate=False, **weighted)
    expected = {
        "rows": times.sum(),
        "accuracy": metrics.accuracy_score(truth, flagged, **weighted),
        "auc": metrics.roc_auc_score(truth, scores, **weighted),
        "pr_auc": metrics.average_precision_score(truth, scores, **weighted),
        "ks": np.abs(recall - fallout).max(),
        "brier": metrics.brier_score_loss(truth, scores.clip(0, 1), **weighted),
        "precision": metrics.precision_score(truth, flagged, **weighted),
        "recall": metrics.recall_score(truth, flagged, **weighted),
        "f1": metrics.f1_score(truth, flagged, **weighted),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    for point in found.thresholds[::7]:
        above = scores >= point.threshold
        assert point.precision == pytest.approx(metrics.precision_score(truth, above, **weighted))
        assert point.recall == pytest.approx(recall[thresholds == point.threshold][0])


def test_gains_and_calibration_by_hand():
    """Two leaves: 20 rows at 75%, of which 10 are positive, and 80 rows at 10%, of which 10 are."""
    rows = {"age": [45, 45, 20, 20], "plan": ["basic"] * 4}
    found = judge(churn_tree(), rows, ["yes", "no"] * 2, frequencyCol=[10, 10, 10, 70])
    assert [each.capture for each in found.gains] == pytest.approx([0.25, *np.linspace(0.5, 1, 9)])
    assert [each.lift for each in found.gains] == pytest.approx([2.5] * 2 + [0.625] * 8)
    bins = [[each.share, each.predicted, each.observed] for each in found.calibration]
    np.testing.assert_allclose(bins, [[0.8, 0.1, 0.125], [0.2, 0.75, 0.5]])


def test_means_over_many_classes_agree_with_scikit_learn():
    tree, rows, actual, predicted, probabilities = scored_sample(1, LABELS[2])
    found, truth = judge(tree, rows, actual), np.array(actual)[:, None] == tree.classes
    assert found.brier == pytest.approx(((probabilities - truth) ** 2).sum(axis=1).mean())
    assert found.f1 == pytest.approx(metrics.f1_score(actual, predicted, average="macro"))
    assert found.pr_auc == pytest.approx(metrics.average_precision_score(truth, probabilities), abs=1e-4)
    assert (found.gains, found.positive_class) == ([], None)


def test_ranks_stay_small_and_close_in_any_order():
    rng = np.random.default_rng(0)
    scores = rng.random(50_000)
    in_class = rng.random(50_000) < scores
    at_once, in_pieces = Ranks(1024), Ranks(1024)
    at_once.add(scores, np.ones(50_000), in_class)
    for piece in np.array_split(np.argsort(scores), 20):
        in_pieces.add(scores[piece], np.ones(len(piece)), in_class[piece])
    assert len(at_once.scores) <= 1024
    expected = pytest.approx(metrics.roc_auc_score(in_class, scores), abs=1e-4)
    assert Curve(at_once).auc() == Curve(in_pieces).auc() == expected
    assert len(Curve(at_once).operating_points()) <= 200


def test_the_text_with_null_and_unseen_labels():
    rows = {"age": [20, 20, 45, 45, 45, 70], "plan": ["pro", "pro", "basic", "basic", "pro", "pro"]}
    with pytest.warns(SparktreeWarning) as caught:
        found = judge(churn_tree(), rows, ["no", "yes", "yes", None, "no", "may\x1bbe"], pieces=6)
    assert [str(each.message) for each in caught][:2] == [
        "Left out 1 row where 'y' is null.",
        "Counted as wrong 1 row whose 'y' was not seen in training: 'may\\x1bbe'.",
    ]
    assert found.log_loss == pytest.approx(-math.log(0.9 * 0.1 * 0.75 * 1 * 1e-15) / 5)
    assert found.to_text().splitlines()[:10] == [
        "Tree for label: 4 leaves, depth 3",
        "Judged on 5 rows with a value of y, and 1 left out without one",
        "",
        "metric     value  meaning",
        "accuracy  0.6000  share predicted rightly; always predicting no gives 0.4000",
        "AUC       0.7500  chance that a row of class yes outranks another; 0.5 is guessing",
        "PR-AUC    0.7500  mean precision for class yes over all recalls; 1 is perfect",
        "KS        0.5000  widest gap between the shares flagged of class yes and of the rest",
        "log loss  7.4469  penalty for confident mistakes; 0 is perfect",
        "Brier     0.1945  mean squared error of the probabilities; 0 is perfect",
    ]
    assert block(found.to_text(), "Classes")[1:] == [
        ["no", "2", "0.5000", "1.0000", "0.9167"],
        ["yes", "2", "1.0000", "0.5000", "0.7500"],
        ["'may\\x1bbe'", "(not", "in", "training)", "1", "-", "0.0000", "-"],
    ]
    matrix = block(found.to_text(), "Confusion")[1:]
    assert matrix == [["no", "2", "0"], ["yes", "1", "1"], ["'may\\x1bbe'", "1", "0"]]


def test_endless_unseen_labels_take_bounded_room():
    tree, labels = Tree.from_dict(-1), pa.array(range(9999, -2, -1))
    found = scan(
        tree, OutcomeColumns("y"), lambda: ClassTotals(tree.spec.label, None), [([labels], len(labels))]
    )
    assert len(pickle.dumps(found)) < 5000
    with pytest.warns(SparktreeWarning, match="10,000 rows"):
        found = judge(tree, {"x": labels}, labels, pieces=3)
    assert [(each.label, each.rows) for each in found.classes[-2:]] == [(19, 1), (None, 9980)]


def test_labels_that_are_all_spelled_otherwise_are_an_error():
    with pytest.raises(SparktreeError, match=r"holds 'no\.', 'yes\.', and the classes are 'no', 'yes'"):
        judge(churn_tree(), {"age": [20, 45], "plan": ["pro", "pro"]}, ["yes.", "no."])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1], "holds -1"),
        ([1, None], "a missing value"),
        (["1", "2"], "needs numbers"),
        ([0, 0], "weight 0"),
    ],
)
def test_bad_weights_are_named(weights, cause):
    with pytest.raises(SparktreeError, match=cause):
        judge(churn_tree(), {"age": [20, 45], "plan": ["pro", "pro"]}, ["yes", "no"], weightCol=weights)


@pytest.mark.parametrize("text", HOSTILE[-9:-6])
def test_the_page_holds_three_curves_and_keeps_text_as_text(text):
    tree = Tree.from_dict({"x": {0: text, 1: "plain"}}, label=text).with_positive_class(text)
    page = evaluate(tree, {"x": [0, 1], text: [text, "plain"]}).to_html()
    assert page.count("<svg") == 3
    assert text not in page


@pytest.mark.parametrize(
    ("classes", "labels", "in_json"),
    [
        ((False, True), [False, True], [False, True]),
        ((0, 1), [0.0, 1.0], [0, 1]),
        ((dt.date(2024, 1, 1), dt.date(2024, 1, 2)), None, ["2024-01-01", "2024-01-02"]),
        ((Decimal("0.1"), Decimal("0.2")), None, ["0.1", "0.2"]),
        ((0.5, math.inf), None, [0.5, "inf"]),
    ],
)
def test_any_label_type_gives_strict_json(classes, labels, in_json):
    found = judge(Tree.from_dict({"x": dict(enumerate(classes))}), {"x": [0, 1]}, labels or classes)
    document = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (document["accuracy"], [each["label"] for each in document["classes"]]) == (1, in_json)


def test_many_classes_list_their_mistakes():
    tree = Tree.from_dict({"x": {each: each for each in range(30)}})
    text = judge(tree, {"x": [1, 1, 2, 3]}, [7, 7, 8, 3]).to_text()
    assert block(text, "Commonest mistakes")[1:] == [["7", "1", "2", "100%"], ["8", "2", "1", "100%"]]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_metrics_are_sound_far_from_zero(offset):
    tree = Tree.from_dict({"x": {each: offset + each / 1000 for each in range(3)}}, regression=True)
    rng = np.random.default_rng(0)
    rows = {"x": rng.integers(0, 3, 300)}
    actual, predicted = offset + (rows["x"] + rng.normal(size=300)) / 1000, tree.predict(pa.table(rows))
    found = judge(tree, rows, actual, pieces=7)
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(actual, predicted))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(actual, predicted))
    assert found.r2 == pytest.approx(metrics.r2_score(actual, predicted))
    mean = sum(map(Fraction, actual)) / 300
    variance = sum((Fraction(each) - mean) ** 2 for each in actual) / 300
    assert found.baseline_rmse == pytest.approx(math.sqrt(variance), rel=1e-12)


def test_weighted_regression_metrics_agree_with_scikit_learn():
    tree = Tree.from_dict({"x": {each: float(each) for each in range(3)}}, regression=True)
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 3, 300), rng.uniform(0, 3, 300)
    actual = x + rng.normal(size=300)
    found = judge(tree, {"x": x}, actual, pieces=7, weightCol=weights)
    scorers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [scorer(actual, x, sample_weight=weights) for scorer in scorers]
    assert [found.rmse, found.mae, found.r2] == pytest.approx(expected)


def test_regression_with_null_constant_and_infinite_labels():
    tree = Tree.from_dict(1.0, regression=True)
    with pytest.warns(SparktreeWarning, match="2 rows"):
        found = judge(tree, {"x": [0] * 5}, [None, math.nan, 0.1, 0.1, 0.1], pieces=3)
    assert [line.split()[:2] for line in found.to_text().splitlines()[4:7]] == [
        ["RMSE", "0.9"],
        ["MAE", "0.9"],
        ["R²", "-"],
    ]
    with pytest.raises(SparktreeError, match="infinite"):
        judge(tree, {"x": [0, 0]}, [1.0, math.inf])


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize(("labels", "cause"), [([], "no rows"), ([None], "null in every row")])
def test_nothing_to_evaluate_is_an_error(regression, labels, cause):
    with pytest.raises(SparktreeError, match=cause):
        judge(Tree.from_dict(1, regression=regression), {"x": labels}, labels)


def ladder(steps):
    """A tree with a leaf for each of so many probabilities, and rows whose labels follow them."""
    counts = [[steps - at, at + 1] for at in range(steps)]
    tree = with_counts({"x": {at: ["no", "yes"][at % 2] for at in range(steps)}}, counts)
    rng = np.random.default_rng(0)
    x = rng.integers(0, steps, 5000)
    return tree, {"x": x, "label": np.where(rng.random(5000) < x / steps, "yes", "no")}


def test_a_few_dozen_thresholds_are_all_listed_under_the_name_of_their_class():
    assert len(block(evaluate(*ladder(34)).to_text(), "Thresholds for label = yes\n")) == 1 + 34


def test_any_recall_can_be_looked_up_among_many_thresholds():
    tree, rows = ladder(600)
    found, truth = evaluate(tree, rows), rows["label"] == "yes"
    listed = block(found.to_text(), "Thresholds for label = yes, at each 5% of recall")[1:]
    assert [float(row[3][:-1]) for row in listed] == pytest.approx(np.arange(5, 101, 5), abs=0.6)
    _, recalls, thresholds = metrics.roc_curve(
        truth, np.array(tree.predict_proba(rows))[:, 1], drop_intermediate=False
    )
    for recall in (0.013, 0.7, 1):
        assert found.at_recall(recall).threshold == pytest.approx(thresholds[recalls >= recall][0])
    with pytest.raises(SparktreeError, match="from 0 to 1"):
        found.at_recall(70)


def claims():
    tree = Tree.from_dict({"x": {each: 0.5 + each for each in range(40)}}, regression=True)
    rng = np.random.default_rng(0)
    x = rng.integers(0, 40, 2000)
    return tree, {"x": x, "label": rng.poisson(x).astype(float), "w": rng.uniform(0, 3, 2000)}, x + 0.5


@pytest.mark.parametrize(("quantile", "power"), [(0.9, 1), (0.25, 1.5)])
def test_deviance_pinball_loss_and_coverage_agree_with_scikit_learn(quantile, power, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_AT_ONCE", 300)
    tree, rows, predicted = claims()
    found = evaluate(tree, rows, weightCol="w", quantile=quantile, tweediePower=power).metrics
    pair, weighted = (rows["label"], predicted), {"sample_weight": rows["w"]}
    assert found["deviance"] == pytest.approx(metrics.mean_tweedie_deviance(*pair, power=power, **weighted))
    assert found["pinball_loss"] == pytest.approx(
        metrics.mean_pinball_loss(*pair, alpha=quantile, **weighted)
    )
    assert found["coverage"] == pytest.approx(np.average(rows["label"] <= predicted, weights=rows["w"]))


@pytest.mark.parametrize(
    ("kind", "settings", "name", "scorer"),
    [
        (Tree, {"impurity": "poisson"}, "deviance", metrics.mean_poisson_deviance),
        (Booster, {"loss": "poisson"}, "deviance", metrics.mean_poisson_deviance),
        (Booster, {"loss": "tweedie"}, "deviance", partial(metrics.mean_tweedie_deviance, power=1.5)),
        (
            Booster,
            {"loss": "quantile", "quantile": 0.8},
            "pinball_loss",
            partial(metrics.mean_pinball_loss, alpha=0.8),
        ),
    ],
)
def test_a_model_is_judged_by_the_loss_that_it_was_trained_for(kind, settings, name, scorer):
    _, rows, _ = claims()
    model = kind.fit(rows, task="regression", **settings, **({"maxIter": 5} if kind is Booster else {}))
    found = evaluate(model, rows)
    assert found.metrics[name] == pytest.approx(scorer(rows["label"], model.predict(rows)))
    assert name.replace("_", " ") in found.to_text()


def test_a_loss_that_cannot_be_worked_out_says_why():
    tree, rows, _ = claims()
    for wrong, cause in [({"quantile": 90}, "between 0 and 1"), ({"tweediePower": 2}, "less than 2")]:
        with pytest.raises(SparktreeError, match=cause):
            evaluate(tree, rows, **wrong)
    with pytest.raises(SparktreeError, match="predicts a class"):
        evaluate(*ladder(3), quantile=0.5)
    with pytest.warns(SparktreeWarning, match="negative value"):
        assert evaluate(tree, {"x": [1, 2], "label": [-1, 2]}, tweediePower=1).deviance is None


def test_a_regression_report_has_totals_and_bands():
    tree = Tree.from_dict({"x": {each: each - 10.0 for each in range(20)}}, regression=True)
    x = np.arange(200) % 20
    # Only the highest tenth of the predictions are wrong, by 3.
    found = evaluate(tree, {"x": x, "label": x - 10 + 3 * (x >= 18)})
    assert (found.predicted_total, found.actual_total) == (-100, -40)
    assert [each.share for each in found.bands] == pytest.approx([0.1] * 10)
    assert [each.predicted for each in found.bands] == pytest.approx(np.arange(-9.5, 9, 2))
    assert [each.actual - each.predicted for each in found.bands] == pytest.approx([0] * 9 + [3])
    assert "Actual against predicted" in found.to_html()
