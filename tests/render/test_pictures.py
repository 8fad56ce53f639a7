"""SVG, DOT and the page as documents. tests/browser gives them to browsers and Graphviz."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from sparktree import Tree
from sparktree.core.spec import Feature
from sparktree.render.colours import WARNING
from sparktree.render.page import render
from tests.support.random_trees import LABELS, chain_tree, full_tree, varied_tree, wide_tree
from tests.support.reading import churn_tree, hostile_tree


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def boxes(svg):
    return len(ElementTree.fromstring(svg).findall("{*}g"))


def page_data(html):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', html)[1])


def test_a_tree_draws_itself_in_a_notebook():
    texts = svg_texts(churn_tree()._repr_svg_())
    assert (texts[0], *texts[2:4]) == ("Tree for label: 4 leaves, depth 3", "yes (positive)", "no")
    assert texts[4:8] == ["all rows", "→ no", "estimated P(yes) 28%", "100 rows"]
    assert texts[-5:] == ["age > 60", "→ no", "estimated P(yes) 30%", "lift 1.07×", "30 rows · leaf 4"]
    assert svg_texts(churn_tree()._repr_html_()) == texts


@pytest.mark.parametrize(("positive", "marked"), [(1, ["5", "4"]), (0, ["1", "6"])])
def test_leaves_rich_in_the_positive_class_have_the_warning_colour(positive, marked):
    drawn = ElementTree.fromstring(churn_tree(positive=positive).to_svg())
    warned = [box for box in drawn.findall("{*}g") if box.find("{*}rect").get("fill-opacity", "0") > "0.08"]
    assert {box.find("{*}rect").get("fill") for box in warned} == {WARNING}
    assert [box.findall("{*}text")[-1].text[-1] for box in warned] == marked


def test_a_tree_of_twenty_leaves_is_drawn_whole_however_deep():
    assert boxes(chain_tree(19).to_svg()) == 39


def test_a_big_picture_folds_and_accounts_for_every_leaf():
    tree = full_tree(8)
    texts = svg_texts(tree.to_svg())
    folded = [int(found[1]) for text in texts if (found := re.search(r"… (\d+) leaves", text))]
    assert boxes(tree.to_svg()) == 49
    assert sum(folded) == 256
    assert boxes(tree.to_svg(max_depth=8)) == 511


def test_a_wide_root_is_drawn_up_to_a_point():
    assert (boxes(wide_tree(80).to_svg()), boxes(wide_tree(501).to_svg())) == (81, 1)


def test_hostile_text_adds_no_element_to_the_svg():
    svg = hostile_tree().to_svg(max_depth=2)
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "g", "rect", "path", "text", "title"}
    assert {"<b>! <= 1", "→ &lt;", "'two\\nlines!' > 1"} <= set(svg_texts(svg))


def test_dot_has_each_node_and_branch():
    dot = churn_tree().to_dot()
    assert re.findall(r'(\d) -> (\d) \[label=" (.*) "\]', dot) == [
        ("0", "1", "age <= 30"),
        ("0", "2", "age > 30"),
        ("2", "3", "age <= 60"),
        ("3", "5", "plan = basic"),
        ("3", "6", "plan in {plus, pro}"),
        ("2", "4", "age > 60"),
    ]
    assert r'5 [label="yes\n20 rows\nyes: 15, no: 5\nestimated P(yes) 75%\nlift 2.68×\nleaf 5"' in dot
    assert churn_tree().to_dot(max_depth=1).count("->") == 2


@pytest.mark.parametrize("seed", range(len(LABELS)))
def test_every_type_of_label_and_feature_is_drawn(seed):
    tree = varied_tree(seed, depth=3)
    size = len(tree.nodes)
    assert boxes(tree.to_svg(max_depth=3)) == size
    assert tree.to_dot().count(" -> ") == size - 1
    nodes = page_data(tree.to_html())["nodes"]
    assert (len(nodes), sum(node["isLeaf"] for node in nodes)) == (size, tree.num_leaves)


def test_one_leaf_is_drawn():
    tree = Tree.from_dict(2.5, regression=True)
    assert svg_texts(tree.to_svg())[3:] == ["all rows", "→ 2.5", "1 row · leaf 0"]
    assert len(page_data(tree.to_html())["nodes"]) == 1


def test_a_very_deep_tree_is_drawn():
    tree = chain_tree(2000)
    assert tree.to_dot().count(" -> ") == 4000
    assert "… 1,977 leaves" in tree.to_svg()
    assert len(page_data(tree.to_html())["nodes"]) == 4001


def test_a_page_past_its_limit_folds_and_says_so(monkeypatch):
    monkeypatch.setattr(render, "MAX_NODES", 5)
    html = churn_tree().to_html()
    assert [node["id"] for node in page_data(html)["nodes"]] == [0, 1, 2, 3, 4]
    assert "holds 5 of the tree's 7 nodes" in html


def test_the_page_holds_no_value_of_a_column_that_no_test_uses():
    tree = churn_tree()
    names = Feature("customer", "string", True, ("Ada Lovelace", "Alan Turing"))
    html = Tree(replace(tree.spec, features=(*tree.spec.features, names)), tree.nodes).to_html()
    assert "customer" in html
    assert "Lovelace" not in html
