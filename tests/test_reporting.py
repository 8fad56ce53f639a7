import datetime as dt
import html
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest

from sparktree import Booster, SparktreeError, Tree, dependence, distil, importances, report
from sparktree.render.sections import Section, as_fragment
from tests.support.reading import table_cells


def customers(seed, rows=4000, north_adds=0.0):
    rng = np.random.default_rng(seed)
    age, region = rng.integers(20, 70, rows), rng.choice(["north", "south", "east"], rows)
    risk = 0.1 + 0.4 * (age < 30) + 0.1 * (region == "east") + north_adds * (region == "north")
    return {"age": age, "region": region, "label": np.where(rng.random(rows) < risk, "yes", "no")}


@pytest.fixture(scope="module")
def booster():
    return Booster.fit(customers(0), stepSize=0.3)


def test_the_page_of_a_booster_has_every_part(booster, tmp_path):
    found = report(booster, customers(1, 3000), name="churn.json", maxLeaves=4)
    found.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    parts = [
        "Report on churn.json",
        "ROC curve",
        "Confusion",
        "is shuffled",
        "4 leaves that follows",
        "Learning curve",
    ]
    assert [part for part in parts if part not in page] == []
    assert [each.feature.name for each in found.dependences] == ["age", "region"]
    assert "http" not in page.replace("http-equiv", "")
    assert html.unescape(found._repr_html_()).count(page) == 1


def test_a_blind_spot_is_found_only_where_there_is_one(booster):
    assert report(booster, customers(1, 3000)).blind_spots == []
    spot = report(booster, customers(1, 3000, north_adds=0.15)).blind_spots[0]
    assert spot.condition == "region = north"
    assert spot.actual - spot.expected == pytest.approx(0.15, abs=0.04)


def test_the_training_rows_are_said_to_flatter(booster):
    assert "flatter" in report(booster, customers(0)).to_text()
    assert "flatter" not in report(booster, customers(1, 3000)).to_text()


def test_each_result_draws_itself_in_a_notebook(booster):
    rows = customers(1)
    drawn = [booster, dependence(booster, rows, "age"), distil(booster, rows, 3)]
    assert ["<svg" in each._repr_html_() for each in drawn] == [True] * 3
    assert 'class="mark bar"' in importances(booster, rows)._repr_html_()
    assert 'class="mark ring"' in dependence(booster, rows, "region")._repr_html_()
    assert "mean answers of a larger booster" in drawn[2].to_text()


@pytest.mark.parametrize(
    "values",
    [
        [dt.date(2024, 1, 1) + dt.timedelta(each) for each in range(200)],
        [dt.datetime(2024, 1, 1) + dt.timedelta(hours=each) for each in range(200)],
        [Decimal(each) / 4 for each in range(200)],
        [1e9 + each / 1000 for each in range(199)] + [float("inf")],
        [None] * 100 + [1.0] * 100,
        [False] * 100 + [True] * 100,
    ],
    ids=["date", "time", "decimal", "huge", "only missing", "boolean"],
)
def test_any_type_of_feature_is_plotted(values):
    rows = {"x": values * 2, "label": ([1e9] * 100 + [1e9 + 0.5] * 100) * 2}
    tree = Tree.fit(rows, task="regression", featureCols=["x"])
    page = report(tree, rows).to_html()
    assert "<h3>x</h3>" in page
    assert "1,000,000,000.5" in page


def test_a_model_with_no_split_and_rows_of_one_class_still_get_a_report():
    found = report(Tree.from_dict("yes"), {"label": ["yes"] * 3})
    assert (found.small_tree, found.evaluation.accuracy) == (None, 1)
    assert "<script" not in found.to_html()


def test_mistakes_are_named(booster):
    rows = customers(1, 50)
    with pytest.raises(SparktreeError, match="no label column 'outcome'"):
        report(booster, rows, "outcome")
    with pytest.raises(SparktreeError, match="maxLeaves"):
        report(booster, rows, maxLeaves=0)
    with pytest.raises(SparktreeError, match="URI"):
        report(booster, rows).save("file:///report.html")


def test_a_table_in_a_notebook_escapes_its_cells_and_stays_short():
    shown = as_fragment([Section("<i>", [["<b>", "n"], *[["a & b", "1"]] * 205], "<>")])
    assert table_cells(shown) == ["<b>", "n", *["a & b", "1"] * 200]
    assert "… 5 more" in shown
    assert "<i>" not in shown


def test_a_local_table_needs_no_pyspark():
    program = """
import sys
sys.modules["pyspark"] = None
import sparktree
rows = {"x": [1, 2] * 50, "label": ["a", "b"] * 50}
tree = sparktree.Tree.fit(rows)
for ask in (sparktree.report, sparktree.segments, sparktree.drift):
    ask(tree, rows)._repr_html_()
sparktree.rank_features(rows)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_distilled_tree_cuts_at_round_numbers():
    x = np.random.default_rng(0).normal(size=300)
    rows = {"x": x, "label": x + np.sin(3 * x)}
    (feature,) = distil(Tree.fit(rows, task="regression"), rows, 8).used_features
    assert feature.values
    assert feature.values == tuple(round(cut, 4) for cut in feature.values)
