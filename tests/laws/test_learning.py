"""What every kind of model must learn from a table, and what it must not."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from sparktree import importances
from sparktree.data.limits import EXACT_ROWS
from tests.laws.cases import MODELS, SEEDS, SHAPES, every_case, trained

pytestmark = pytest.mark.filterwarnings("ignore::sparktree.SparktreeWarning", "error::RuntimeWarning")

#: The textbook algorithms are held to their definitions, which fit noise and prune rare classes away.
DEFAULTS = [name for name, kind in MODELS.items() if "algorithm" not in kind.settings]
every_default = pytest.mark.parametrize("kind", [MODELS[name] for name in DEFAULTS], ids=DEFAULTS)
every_seed = pytest.mark.parametrize("seed", SEEDS)


def answers(model, rows):
    """Has a column for each class, or one for the predicted number."""
    return (
        np.array(model.predict(rows))[:, None] if model.is_regression else np.array(model.predict_proba(rows))
    )


@every_case()
def test_predictions_on_the_training_rows_add_up_to_the_labels(kind, shape, seed):
    table, model = trained(kind, shape, seed)
    labels = np.array(table["label"].to_pylist())[:, None]
    weights = table["weight"].to_numpy() if "weightCol" in shape.settings else np.ones(len(table))
    actual = labels if model.is_regression else labels == np.array(model.classes)
    assert weights @ answers(model, table) == pytest.approx(weights @ actual, rel=0.02)


def uniform_columns(random, rows):
    return {f"x{at}": each for at, each in enumerate(random.random((4, rows)))}


RULES = {
    "tail": lambda x0, **_: x0 > 0.998,
    "band": lambda x0, **_: (x0 > 0.4) & (x0 < 0.402),
    "corner": lambda x0, x1, **_: (x0 > 0.93) & (x1 < 0.07),
    "exclusive or": lambda x0, x1, **_: (x0 > 0.5) ^ (x1 > 0.5),
    "exclusive or, in part": lambda x0, x1, x2, **_: ((x0 > 0.5) ^ (x1 > 0.5)) | (x2 > 0.9),
}


@every_default
@every_seed
@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_planted_rule_is_found_however_thin(kind, rule, seed):
    random = np.random.default_rng(seed)
    training, fresh = uniform_columns(random, 12_000), uniform_columns(random, 50_000)
    flagged = np.array(kind.fit(training | {"label": rule(**training)}).predict(fresh))
    truth = rule(**fresh)
    assert np.sum(flagged & truth) / np.sum(flagged | truth) > (0.97 if truth.mean() > 0.1 else 0.6)


@every_default
@every_seed
def test_a_thin_segment_of_large_amounts_is_found(kind, seed):
    random = np.random.default_rng(seed)
    columns = uniform_columns(random, 6000)
    is_in_segment = (columns["x0"] > 0.4) & (columns["x0"] < 0.405)
    model = kind.fit(columns | {"label": random.normal(size=6000) + 50 * is_in_segment}, "regression")
    predicted = np.array(model.predict(columns))
    assert predicted[is_in_segment].mean() > 35
    assert abs(predicted[~is_in_segment].mean()) < 0.1


@every_default
@every_seed
def test_noise_gives_no_importance_and_an_honest_half(kind, seed):
    def noise(seed):
        table = SHAPES["two classes"].table(seed, 2000)
        return table.drop_columns("label").append_column(
            "label", [np.random.default_rng(~seed % 997).random(2000) < 0.3]
        )

    model, fresh = kind.fit(noise(seed)), noise(seed + 500)
    assert roc_auc_score(fresh["label"], answers(model, fresh)[:, 1]) == pytest.approx(0.5, abs=0.05)
    found = importances(model, fresh).to_table()
    assert max(found["importance"].to_pylist(), default=0) < 0.02
    assert sum(model.feature_importances.values()) < 0.5 or model.num_leaves < 10


@every_default
@every_seed
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_one_more_row_past_the_size_for_exact_cuts_changes_next_to_nothing(kind, task, seed):
    x = np.random.default_rng(seed).lognormal(0, 1, EXACT_ROWS + 1)
    table = pa.table({"x": x, "label": 2 * x if task == "regression" else (x > 22) | (abs(x - 2) < 0.004)})
    actual = table["label"].to_numpy().astype(float)
    few_trees = (
        {"numTrees": 4} if kind.model == "Forest" else {"maxIter": 20} if kind.model == "Booster" else {}
    )

    def r_squared(rows):
        return (
            1
            - np.mean((answers(kind.fit(rows, task, **few_trees), table)[:, -1] - actual) ** 2) / actual.var()
        )

    assert r_squared(table) == pytest.approx(r_squared(table[:-1]), abs=0.05)
