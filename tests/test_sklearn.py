"""The estimators of sparktree.sklearn, under scikit-learn's own checks and inside its tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sparktree import SparktreeError, Tree, dependence, evaluate, importances
from sparktree import sklearn as estimators

ESTIMATORS = [
    estimators.TreeClassifier(),
    estimators.TreeRegressor(),
    estimators.ForestClassifier(numTrees=10),
    estimators.ForestRegressor(numTrees=10),
    estimators.BoostClassifier(maxIter=15, stepSize=0.4),
    estimators.BoostRegressor(maxIter=15, stepSize=0.4),
]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)

_WEIGHT_IS_NO_COUNT = (
    "A weight says how much a row matters, whatever its scale, and not how many rows it stands for. "
    "A weight of 3 is therefore less evidence than three rows. frequencyCol is for counts."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHT_IS_NO_COUNT,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHT_IS_NO_COUNT,
}


def customers(estimator, rows=400):
    """Returns raw columns, and a label that `plan` and `age` decide. `noise` means nothing."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "plan": random.choice(["basic", "gold", None], rows),
            "age": random.integers(18, 80, rows).astype(float),
            "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        }
    )
    risk = (X.plan == "basic") * 1.0 + (X.age > 50)
    return X, pd.Series(np.where(risk > 0, "yes", "no") if is_classifier(estimator) else risk, name="churn")


@every_estimator
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 45


@every_estimator
def test_search_and_cross_validation_take_raw_columns(estimator):
    X, y = customers(estimator)
    assert cross_val_score(estimator, X, y, cv=2).min() > 0.85
    search = GridSearchCV(estimator, {"maxLeaves": [1, 8]}, cv=2).fit(X, y)
    assert search.best_params_ == {"maxLeaves": 8}
    assert list(search.feature_names_in_) == ["plan", "age", "noise"]


@every_estimator
def test_inspection_finds_the_planted_rule(estimator):
    X, y = customers(estimator)
    fitted = clone(estimator).fit(X, y)
    plan, age, noise = permutation_importance(fitted, X, y, n_repeats=2, random_state=0).importances_mean
    assert min(plan, age) > 0.1 > abs(noise)
    assert fitted.feature_importances_.argmin() == 2
    (curve,) = partial_dependence(fitted, X, ["age"], grid_resolution=5).average
    assert curve[-1] - curve[0] > 0.5


@every_estimator
def test_our_importances_and_dependence_agree_with_scikit_learns(estimator):
    X, y = customers(estimator, 1500)
    fitted, rows = clone(estimator).fit(X, y), X.assign(churn=y)
    scoring = "neg_log_loss" if is_classifier(estimator) else "neg_mean_squared_error"
    theirs = permutation_importance(fitted, X, y, scoring=scoring, random_state=0).importances_mean
    ours = {row["feature"]: row for row in importances(fitted.model_, rows).to_table().to_pylist()}
    for name, expected in zip(X, theirs, strict=True):
        assert ours[name]["importance"] == pytest.approx(expected, abs=4 * ours[name]["error"] + 1e-12)

    curve = dependence(fitted.model_, rows, "age").to_table()
    (expected,) = partial_dependence(
        fitted, X, ["age"], custom_values={"age": curve["value"].to_numpy()}
    ).average
    assert curve["prediction"].to_numpy() == pytest.approx(expected)


@every_estimator
def test_it_ends_a_pipeline_and_pickles(estimator):
    X, y = customers(estimator)
    scale = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform="pandas"), clone(estimator)).fit(X, y)
    assert pickle.loads(pickle.dumps(pipeline)).score(X, y) > 0.9


@pytest.mark.parametrize("estimator", list(filter(is_classifier, ESTIMATORS)), ids=str)
def test_probabilities_can_be_calibrated(estimator):
    X, y = customers(estimator)
    calibrated = CalibratedClassifierCV(estimator, cv=2).fit(X, y)
    assert calibrated.predict_proba(X)[:, 1].mean() == pytest.approx((y == "yes").mean(), abs=0.03)


def test_pandas_and_polars_give_the_model_that_fit_gives():
    X, y = customers(estimators.TreeClassifier())
    weights = np.arange(len(X)) % 3 + 1.0
    expected = Tree.fit(X.assign(churn=y, w=weights), labelCol="churn", weightCol="w")
    for frame, labels in ((X, y), (pl.from_pandas(X), pl.from_pandas(y))):
        fitted = estimators.TreeClassifier().fit(frame, labels, sample_weight=weights)
        assert fitted.model_ == expected
        assert fitted.predict(frame).tolist() == expected.predict(X)


def test_columns_may_be_called_label_and_weight():
    X = pd.DataFrame({"label": [0, 1] * 20, "Weight": [1, 1, 2, 2] * 10})
    y = (X.label + 2 * X.Weight).to_numpy()
    assert estimators.TreeClassifier().fit(X, y, sample_weight=np.ones(40)).score(X, y) == 1


def test_a_class_with_no_weight_keeps_its_column():
    X, y = np.arange(60)[:, None] // 20, np.repeat(["a", "b", "c"], 20)
    fitted = estimators.TreeClassifier().fit(X, y, sample_weight=y != "a")
    assert fitted.predict([[1], [2]]).tolist() == ["b", "c"]
    assert fitted.predict_proba([[2]])[0] == pytest.approx([0, 0, 1], abs=0.1)


def test_a_setting_of_another_kind_of_model_is_refused():
    with pytest.raises(TypeError, match="numTrees"):
        estimators.TreeClassifier(numTrees=3)


def test_the_rest_of_sparktree_does_not_import_scikit_learn():
    program = "import sys, sparktree; sparktree.Tree, sparktree.distil; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_evaluate_takes_an_estimator_or_a_search():
    estimator = estimators.TreeClassifier(maxLeaves=2)
    X, y = customers(estimator)
    rows = X.assign(churn=y)
    with pytest.raises(SparktreeError, match=r"Call its fit\(\)"):
        evaluate(estimator, rows)
    for fitted in (estimator.fit(X, y), GridSearchCV(estimator, {"maxLeaves": [2, 3]}, cv=2).fit(X, y)):
        assert evaluate(fitted, rows).accuracy == pytest.approx(fitted.score(X, y))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_label_among_text_is_named(missing):
    with pytest.raises(SparktreeError, match="y has missing labels"):
        estimators.TreeClassifier().fit([[1], [2], [3]], pd.Series(["a", "b", missing], dtype=object))
