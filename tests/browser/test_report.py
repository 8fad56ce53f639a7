import numpy as np
import pytest

from sparktree import Booster, Tree, evaluate, report
from tests.laws.cases import SHAPES
from tests.support.reading import HOSTILE

PLANS = [
    "basic",
    "business premium",
    "family",
    "legacy unlimited",
    "prepaid",
    "senior",
    "student",
    "traveller",
]


def with_plans(seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 80, 20_000)
    return {"age": age, "label": np.take(PLANS, (age + rng.integers(0, 9, 20_000)) // 10, mode="wrap")}


def reported(make, **settings):
    model, rows = Booster.fit(make(0), maxIter=8, stepSize=0.4, **settings), make(1)
    return model, rows, report(model, rows).to_html()


@pytest.fixture(scope="session")
def pages():
    return {
        "two classes": reported(SHAPES["two classes"].table),
        "eight classes": reported(with_plans),
        "regression": reported(SHAPES["skewed"].table, task="regression"),
    }


@pytest.mark.parametrize("kind", ["two classes", "eight classes", "regression"])
def test_nothing_is_hidden_on_a_phone_on_a_desk_or_on_paper(visit, pages, kind):
    page = visit(pages[kind][2])
    for width in (1920, 1100, 768, 360):
        page.resize(width, 800)
        assert page.hidden_sideways("html, .scrolls") == 0
    printed = " ".join(page.printed().split())
    assert [each for each in page.texts("h2") + page.texts(".matrix td") if each not in printed] == []


def test_the_matrix_marks_its_diagonal_and_its_large_mistakes(visit, pages):
    page = visit(pages["eight classes"][2])
    cells = "[it.parentElement.sectionRowIndex, it.cellIndex - 1]"
    assert page.each(".matrix .right", cells) == [[at, at] for at in range(8)]
    wrong = page.each(".matrix .wrong", cells)
    assert wrong
    assert all((actual - predicted) % 8 in (1, 7) for actual, predicted in wrong)


@pytest.mark.parametrize(("kind", "label"), [("two classes", "yes"), ("eight classes", "senior")])
def test_the_threshold_moves_by_keys_and_counts_as_the_model_would(visit, pages, kind, label):
    model, rows, document = pages[kind]
    page = visit(document)
    if kind == "eight classes":
        page.find("#threshold-class").send_keys(f"label = {label}")
    before = float(page.text("#threshold-value"))
    page.each("#threshold-slider", "it.focus()")
    page.press(*["LEFT"] * 7)
    threshold = float(page.text("#threshold-value"))
    flagged = np.array(model.with_threshold(threshold, label).predict(rows)) == label
    truth = np.array(rows["label"]) == label
    expected = [(truth & flagged).sum(), (truth & ~flagged).sum(), (~truth & flagged).sum()]
    assert threshold < before
    shown = [int(each.replace(",", "")) for each in page.texts("#found, #missed, #false-alarms")]
    assert shown == expected


def test_the_report_runs_inside_a_notebooks_frame(visit):
    rows = {"x": [0, 1] * 20, "label": ["no", "yes"] * 20}
    page = visit(report(Tree.fit(rows), rows)._repr_html_())
    page.driver.switch_to.frame(0)
    try:
        assert "finds 100% of the class" in page.text("#threshold-summary")
    finally:
        page.driver.switch_to.default_content()


@pytest.mark.parametrize("judge", [evaluate, report])
def test_hostile_text_stays_text(visit, judge):
    classes, label = HOSTILE[-13:], "</title><u>"
    tree = Tree.from_dict({"<u>": {each: each for each in classes}}, label=label)
    page = visit(judge(tree, {"<u>": classes * 2, label: classes * 2}).to_html(), width=375)
    assert page.hidden_sideways("html") == 0
    assert f"{label} = <img src=x onerror=window.ran=1>" in page.texts("option")
    assert (page.texts("img, u"), len(page.texts("script"))) == ([], 2)
    assert page.each("html", "window.ran") == [None]
