import numpy as np
import pandas as pd
import pytest

from sparktree import Booster, Forest, SparktreeError, SparktreeWarning, Tree, drift, evaluate, segments


def loans(seed, rows):
    rng = np.random.default_rng(seed)
    income, age = rng.lognormal(10, 0.5, rows), rng.integers(20, 70, rows)
    region, town = rng.choice(list("NESW"), rows), rng.zipf(1.5, rows) % 3000
    risk = 0.05 + 0.4 * (income < 12_000) + 0.2 * (age < 28) + 0.2 * (region == "N") + 0.1 * (town == 1)
    return pd.DataFrame(
        {
            "income": income,
            "age": np.where(rng.random(rows) < 0.1, np.nan, age),
            "region": region,
            "town": town.astype(str),
            "label": rng.random(rows) < risk,
        }
    )


@pytest.fixture(
    scope="module",
    params=[(Tree, {}), (Tree, {"algorithm": "cart"}), (Forest, {"numTrees": 6}), (Booster, {"maxIter": 20})],
    ids=["default", "unpruned", "forest", "booster"],
)
def model(request):
    kind, settings = request.param
    return kind.fit(loans(0, 6000), **settings)


@pytest.mark.parametrize("rows", [1, 5, 30, 300, 20_000])
def test_a_fresh_sample_is_quiet(model, rows):
    assert [drift(model, loans(seed, rows)).findings for seed in range(1, 6)] == [[]] * 5


@pytest.mark.parametrize(("column", "factor"), [("income", 100), ("income", 0.001), ("age", 12)])
def test_a_change_of_units_is_reported(model, column, factor):
    rows = loans(1, 1000)
    rows[column] *= factor
    for ask in [evaluate, segments] if isinstance(model, Tree) else [evaluate]:
        with pytest.warns(SparktreeWarning, match=f"Column '{column}' sends"):
            assert ask(model, rows).drift.is_large


def test_jumps_in_missing_and_unseen_values_are_named(model):
    rows = loans(1, 1000)
    rows.loc[:299, "income"] = np.nan
    rows.loc[:199, "region"] = "north"
    found = drift(model, rows)
    assert "Column 'income' is missing in 30% of the rows, against 0% in training." in found.findings
    assert "Column 'region' holds a value unseen in training in 20% of the rows." in found.findings
    assert {each.name: each.unseen_rows for each in found.columns}["region"] == 200


def test_frequencies_count_as_rows(model):
    rows = loans(1, 200)
    counted, repeated = drift(model, rows.assign(n=3), "n"), drift(model, pd.concat([rows] * 3))
    assert (counted.rows, counted.psi) == (600, pytest.approx(repeated.psi))


def in_cents(seed, rows):
    return loans(seed, rows).assign(income=lambda table: table.income * 100)


@pytest.mark.parametrize(("rows", "reference_rows"), [(5, 3000), (3000, 20), (300, 300), (8000, 2000)])
def test_rows_like_the_reference_are_quiet_however_they_differ_from_training(model, rows, reference_rows):
    for make in (loans, in_cents):
        assert drift(model, make(1, rows), reference=make(2, reference_rows)).findings == []


def test_rows_unlike_the_reference_are_reported(model):
    found = drift(model, loans(1, 2000), reference=in_cents(2, 2000).assign(age=np.nan))
    assert "from the reference: large" in found.to_text()
    assert "against 100% in the reference" in " ".join(found.findings)
    assert any(each.startswith("Column 'income' sends") for each in found.findings)
    assert drift(model, in_cents(1, 500), reference=in_cents(1, 500)).psi == pytest.approx(0, abs=1e-3)


def test_an_ignored_column_counts_neither_alone_nor_in_the_leaves(model):
    rows = in_cents(1, 4000).assign(region="north")
    found = drift(model, rows, ignore=["INCOME", "region"])
    assert (found.findings, {each.name for each in found.columns} - {"town"}) == ([], {"age"})
    assert found.psi < 0.1 < drift(model, rows).psi
    assert drift(model, rows.assign(age=99), ignore=["income", "region"]).is_large


def test_the_limit_decides_what_is_large_and_the_sentence_agrees():
    # Training's shares were 50% and 50%. The PSI of 70% and 30% is 0.2 × ln(1.4) + 0.2 × ln(1 / 0.6).
    tree = Tree.fit({"x": ["a", "b"] * 5000, "label": [0, 1] * 5000})
    rows = {"x": ["a"] * 7000 + ["b"] * 3000}
    assert drift(tree, rows).to_text().splitlines() == [
        "Drift from training: no large change.",
        "  PSI, the shift in the leaves' shares of the rows, is 0.169, within the limit of 0.25.",
    ]
    assert "large.\n  PSI" in (strict := drift(tree, rows, limit=0.1).to_text())
    assert "0.169, over the limit of 0.1." in strict
    assert "too few rows to tell" in drift(tree, {"x": ["a"] * 4}).to_text()
    assert not drift(tree, {"x": ["a"] * 1000}, limit=10).is_large


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"limit": 0}, "above 0"),
        ({"limit": "high"}, "above 0"),
        ({"ignore": "colour"}, "Cannot ignore 'colour'"),
        ({"reference": {"x": []}}, "reference table has no rows"),
    ],
)
def test_wrong_settings_are_named(wrong, cause):
    with pytest.raises(SparktreeError, match=cause):
        drift(Tree.from_dict({"x": {1: "a", 2: "b"}}), {"x": [1]}, **wrong)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_booster_whose_nodes_add_nothing_is_watched_without_a_warning():
    rows = {"x": [1] * 10, "label": ["a", "b"] * 5}
    assert not drift(Booster.fit(rows, maxIter=2), rows).is_large


def test_no_rows_are_not_taken_for_no_change(model):
    rows = loans(1, 10)
    with pytest.raises(SparktreeError, match="the table has no rows"):
        drift(model, rows[:0])
    with pytest.raises(SparktreeError, match="the table has no rows"):
        drift(model, rows[:0], reference=rows)
