import re

from sparktree import Tree
from sparktree.explain.display import show
from tests.support.random_trees import branching, chain_tree, full_tree, indexed_model
from tests.support.reading import HOSTILE, branching_churn_tree, churn_tree, hostile_tree, with_counts


def titles(page):
    return page.texts("#tree .title")


def chosen(page):
    return page.text("[aria-selected=true] .title")


def test_the_page_shows_every_part(visit):
    page = visit(churn_tree(training={"algorithm": "cart", "impurity": "gini"}).to_html())
    assert (
        page.text("header p") == "2 classes · 4 leaves · depth 3 · 100 training rows · 2 of 2 features used"
    )
    assert page.texts("#node-5 > span") == ["plan = basicleaf 5", "yes", "75%", "75%", "", "20"]
    yes, no = page.each("#node-5 .bar i", "it.getBoundingClientRect().width")
    assert round(yes / no) == 3
    # Gini falls by 4.32 and 1.2 at the cuts of age, and by 7.5 at plan.
    assert page.texts("#importances li") == ["plan57.6%", "age42.4%"]
    rule = ["5", "30 < age <= 60 and plan = basic", "yes", "20", "75%", "75%", "2.68×"]
    assert page.texts("#rules tr:nth-child(3) td") == rule
    assert page.texts("#columns tr:last-child td") == [
        "plan",
        "string",
        "3 categories",
        "57.6%",
        "basic, plus, pro",
    ]
    assert page.texts("#training td") == ["algorithm", "cart", "impurity", "gini"]


def test_a_path_on_an_indexed_column_has_no_filter_to_copy(visit):
    page = visit(indexed_model("branch")[0].to_html())
    page.click("#node-1")
    assert "to_html(indexed=" in page.text("#sql")
    assert page.each("#copy", "it.hidden") == [True]


def test_the_estimate_and_the_observed_rate_are_both_named(visit):
    page = visit(branching_churn_tree(smoothing=2.0).to_html())
    assert page.texts("#legend li") == ["yes (positive)", "no"]
    assert page.texts(".heading .figure") == ["Estimated P(yes)", "Observed rate", "Rows"]
    # (24 + 2 × 0.28) / (60 + 2)
    assert page.texts("#node-2 > span") == ["age > 30 or missing", "no", "39.6%", "40%", "", "60"]
    assert "for small samples" in page.text("#tree-card .note")


def test_a_click_selects_and_a_double_click_or_the_triangle_folds(visit):
    page = visit(churn_tree().to_html())
    page.click("#node-3 .title")
    assert (chosen(page), len(titles(page))) == ("age <= 60", 7)
    page.double_click("#node-2 .title")
    assert titles(page) == ["all rows", "age <= 30", "age > 30"]
    page.double_click("#node-0 .twisty")
    assert titles(page) == ["all rows"]
    page.click("#expand")
    assert len(titles(page)) == 7
    page.click("#collapse")
    assert titles(page) == ["all rows"]


def test_keys_walk_the_tree(visit):
    page = visit(churn_tree().to_html())
    page.click("#node-0 .title")
    page.press("DOWN", "DOWN", "RIGHT", "LEFT")
    assert (chosen(page), len(titles(page))) == ("age <= 60", 5)
    page.press("LEFT")
    assert chosen(page) == "age > 30"
    page.press("END")
    assert chosen(page) == "age > 60"
    page.press("HOME", "ENTER")
    assert titles(page) == ["all rows"]


def test_tab_reaches_a_rule_and_enter_shows_its_leaf(visit):
    page = visit(churn_tree().to_html())
    page.click("[data-sort=lift]")
    page.press("TAB", "ENTER")
    assert chosen(page) == "plan = basic"
    page.press("DOWN")
    assert chosen(page) == "plan in {plus, pro}"


def test_a_reload_keeps_the_selection(visit):
    page = visit(full_tree(6).to_html())
    page.click("#expand")
    page.click("#node-70 .title")
    page.click("nav a:last-child")
    page.driver.refresh()
    assert page.each("[aria-selected=true]", "it.id") == ["node-70"]


def test_search_leads_to_matches_and_filters_the_rules(visit):
    page = visit(churn_tree().to_html())
    page.search("PRO")
    assert titles(page) == ["all rows", "age > 30", "age <= 60", "plan in {plus, pro}"]
    assert (page.text("#found"), page.texts(".match .title")) == ("1 match", ["plan in {plus, pro}"])
    assert page.texts("#rules td:first-child") == ["6"]
    page.search("")
    assert len(titles(page)) == 7


def test_search_puts_whole_values_first_and_steps_through_them(visit):
    homes = ["I1", "SI1", "a+b", "free rent", "parents", "rent"]
    counts = [[17_000, 273], *[[3, 1]] * 5]
    page = visit(with_counts({"home": dict(zip(homes, "ababab", strict=True))}, counts).to_html())
    for query, found in [("i1", ["I1"]), ("a+b", ["a+b"]), ("aren", ["parents"]), ("17273", ["I1"])]:
        page.search(query)
        assert page.texts(".match .title") == [f"home = {each}" for each in found]
    page.search("rent")
    page.press("ENTER")
    assert (chosen(page), page.text("#found")) == ("home = rent", "1 of 2 matches")
    page.click("#next")
    assert chosen(page) == "home = free rent"
    page.click("#previous")
    page.click("#search")
    page.press("SHIFT+ENTER")
    assert (chosen(page), page.text("#found")) == ("home = free rent", "2 of 2 matches")


def test_search_finds_a_category_that_the_title_leaves_out(visit):
    tree = Tree.from_dict({"tail": {tuple(f"N{each:04}" for each in range(4000)): "a", "other": "b"}})
    page = visit(tree.to_html())
    page.search("n3999")
    assert page.text(".match small") == "leaf 1"


def test_rules_sort_and_their_filter_is_copied(visit):
    tree = churn_tree()
    page = visit(tree.to_html(dialect="duckdb"))
    page.click("#collapse")
    page.click("[data-sort=lift]")
    assert page.texts("#rules td:first-child") == ["5", "4", "1", "6"]
    page.click("#rules td")
    assert chosen(page) == "plan = basic"
    page.click("#copy")
    page.wait_for(lambda: page.text("#copy") == "Copied")
    page.click("#search")
    page.press("CONTROL+v")
    assert page.each("#search", "it.value") == [tree.rules("duckdb")[2].filter]


def test_on_a_phone_nothing_scrolls_sideways_and_the_whole_filter_is_in_view(visit):
    page = visit(branching(full_tree(6)).to_html(), width=360, height=720)
    page.click("#expand")
    page.click("#rules td")
    assert page.hidden_sideways("html, section, #tree, #sql") == 0
    assert page.each("#sql", "it.scrollHeight - it.clientHeight") == [0]
    assert [page.is_in_view(each) for each in ("#sql", "#copy", "[aria-selected=true]")] == [True] * 3


def test_all_that_is_open_is_printed(visit):
    tree = full_tree(8)
    page = visit(tree.to_html())
    page.click("#expand")
    printed = page.printed()
    assert {int(each) for each in re.findall(r"leaf (\d+)", printed)} == set(range(255, 511))
    assert re.search(r"Rules\s+256\b", printed)
    assert "Expand all" not in printed


def test_a_tree_of_a_few_dozen_leaves_is_printed_whole_as_it_opens(visit):
    assert len(set(re.findall(r"leaf (\d+)", visit(chain_tree(33).to_html()).printed()))) == 34


def test_a_regression_page_shows_its_number_once(visit):
    page = visit(Tree.from_dict({"x": {1: -10, 2: 0, 3: 40}}, regression=True).to_html())
    page.click("[data-sort=lift]")
    assert page.find("#rules tr").text.split() == ["3", "x", "=", "3", "1", "40", "40", "+30"]


def test_a_large_tree_draws_only_what_is_near_the_view(visit):
    page = visit(full_tree(12).to_html())
    page.click("#expand")
    assert len(titles(page)) < 300
    page.each("#tree", "it.scrollTop = it.scrollHeight")
    page.wait_for(lambda: page.texts("#node-8190"))
    page.click("#node-8190")
    assert page.text("#detail h2").startswith("Leaf 8190")
    page.click("#more")
    assert (page.text("#rule-count"), len(page.texts("#rules tr"))) == ("30 of 4,096", 30)


def test_every_level_is_indented_further_than_the_one_above(visit):
    page = visit(chain_tree(30).to_html())
    page.click("#expand")
    indents = dict(page.each("#tree .node", "[Number(it.ariaLevel), it.querySelector('.rails').offsetWidth]"))
    assert all(indents[level + 1] - indents[level] >= 4 for level in range(1, 31))


def test_the_bottom_of_a_very_deep_tree_can_be_read(visit):
    page = visit(chain_tree(2000).to_html())
    page.search("x > 1999")
    page.click("#rules td")
    assert page.text("#node-4000 small") == "depth 2000 · leaf 4000"
    assert page.hidden_sideways("#node-4000 .title") == 0


def test_hostile_text_stays_text(visit):
    page = visit(hostile_tree().to_html())
    page.click("#expand")
    assert page.driver.title == "'</title><b>\"\\\\\\x1b': decision tree"
    assert {f"{show(text + '!')} <= 1" for text in HOSTILE} <= set(titles(page))
    assert {"<b>! <= 1", "</script><script>window.ran=1</script>! > 1", "$label! > 1"} <= set(titles(page))
    assert page.texts("#training td") == ["<u>", "<u>\\x1b"]
    page.search("onerror=window.ran=1>! <= 1")
    page.press("ENTER")
    assert page.text("#detail h2").count("<img src=x") == 1
    assert (page.texts("b, u, img"), len(page.texts("script"))) == ([], 2)
    assert page.each("html", "window.ran") == [None]
