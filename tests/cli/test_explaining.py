"""Boosters, and the commands that explain any model, on a table whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.csv import read_csv, write_csv

from sparktree import Booster, Tree


def loans(seed, shift=0):
    """A loan goes bad mostly if its debt is over 70. The branch means nothing."""
    random = np.random.default_rng(seed)
    debt = random.integers(100, size=800) + shift
    is_bad = random.random(800) < np.where(debt > 70, 0.9, 0.05)
    return pa.table({"debt": debt, "branch": random.choice(list("abc"), 800), "bad": is_bad})


@pytest.fixture
def boosted(sparktree):
    write_csv(loans(0), "old.csv")
    write_csv(loans(1), "new.csv")
    flags = "--boost --max-iter 20 --step-size 0.3 --max-depth 1"
    assert "20 trees" in sparktree(f"train old.csv --label bad --model b.json {flags}").err
    return sparktree


def test_a_booster_is_the_librarys_and_is_shown(boosted):
    assert Booster.load("b.json") == Booster.fit(
        loans(0), labelCol="bad", maxIter=20, stepSize=0.3, maxDepth=1
    )
    assert "Booster for bad: 20 trees" in boosted("show b.json").out
    header, base, *bands = boosted("show b.json --format scorecard").out.splitlines()
    assert header.split() == ["feature", "condition", "points", "rows"]
    assert base.split()[-1] == "800" and any("<= 70" in band for band in bands)
    assert boosted("show b.json --format sql --dialect duckdb").out.strip() == Booster.load("b.json").to_sql(
        "duckdb"
    )
    assert "<MiningModel" in boosted("show b.json --format pmml").out
    assert "sparktree distil" in boosted("show b.json --format svg", status=1).err
    assert "--boost --max-depth 1" in boosted("show fish.json --format scorecard", status=1).err


def test_importances_dependence_and_reasons_find_the_cause(boosted):
    importances = json.loads(boosted("importances new.csv --model b.json --json").out)
    assert importances["features"][0] == "debt"
    assert "branch" in boosted("dependence new.csv --model b.json --feature BRANCH").out
    assert (
        "no feature column 'age'" in boosted("dependence new.csv --model b.json --feature age", status=1).err
    )
    boosted("score new.csv --model b.json --output out.csv --reason")
    flagged = [row for row in read_csv("out.csv").to_pylist() if row["prediction"]]
    assert flagged and all(row["debt"] > 65 and "true: debt" in row["reason"] for row in flagged)


def test_a_distilled_tree_and_a_report(boosted):
    assert "same class" in boosted("distil new.csv --model b.json --output small.json --max-leaves 2").out
    assert Tree.load("small.json").predict([{"debt": 60}, {"debt": 80}]) == [False, True]
    boosted("report new.csv --model b.json --output page.html")
    assert "b.json" in Path("page.html").read_text()
    assert "already exists" in boosted("report new.csv --model b.json --output page.html", status=1).err
    assert (
        "which this job reads"
        in boosted("distil new.csv --model b.json --output b.json --overwrite", status=1).err
    )


def test_drift_against_training_or_a_reference(boosted):
    write_csv(loans(2, shift=50), "later.csv")
    write_csv(loans(3, shift=50), "latest.csv")
    check = "--model b.json --fail-on-drift"
    boosted(f"drift new.csv {check}")
    assert "debt" in boosted(f"drift latest.csv {check}", status=1).err
    boosted(f"drift latest.csv {check} --reference later.csv")
    boosted(f"score latest.csv {check} --drift-limit 50 --output out")
    assert "Cannot ignore 'age'" in boosted(f"drift new.csv {check} --drift-ignore age", status=1).err
