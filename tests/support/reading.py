"""Small trees for the tests of what people read."""

import html
import re
from dataclasses import replace

import numpy as np

from sparktree.core.fitted import FittedBooster, FittedForest
from sparktree.core.splits import Cut, IsMissing
from sparktree.tree import Tree
from tests.support.random_trees import AWKWARD

FISH = {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}

HOSTILE = [
    *AWKWARD,
    *["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--", "$label", "&lt;"],
    *[
        "\x1b[2J\x1b]0;title\x07",
        "\x9b31m",
        "\u202eevil",
        "a\u2028b",
        "\0",
        "\ufffe",
        "\\N\\G\\l",
        'x"]; y ["',
    ],
]


def hostile_tree():
    """Every hostile text as a feature's name, as a category and as a class."""
    names = [f"{text}!" for text in HOSTILE]
    below = {text: {name: {"<= 1": text, "> 1": "plain"}} for text, name in zip(HOSTILE, names, strict=True)}
    tree = Tree.from_dict({"<i>\x1b&": below}, label='</title><b>"\\\x1b')
    return Tree(tree.spec, tree.nodes, training={"<u>": "<u>\x1b"})


def with_counts(textbook, counts, **fields):
    """A tree whose leaves, level by level, hold these class counts."""
    tree = Tree.from_dict(textbook)
    nodes = tree.nodes
    nodes.stats[nodes.child_count == 0] = counts
    for tests in reversed(nodes.split_levels()):
        nodes.stats[tests] = nodes.sum_children(tests, nodes.stats)
    nodes.rows = nodes.weight = nodes.stats.sum(axis=1)
    return Tree(tree.spec, nodes, **fields)


def churn_tree(**fields):
    """Leaves 1, 4, 5 and 6, with 40, 30, 20 and 10 rows."""
    plans = {"plan": {"basic": "yes", ("plus", "pro"): "no"}}
    textbook = {"age": {"<= 30": "no", "> 30": {"age": {"<= 60": plans, "> 60": "no"}}}}
    return with_counts(textbook, [[36, 4], [21, 9], [5, 15], [10, 0]], **fields)


def branching_churn_tree(**fields):
    """The same, but missing values take one branch."""
    plans = {"plan": {"basic": "yes", ("plus", "pro", None): "no"}}
    textbook = {"age": {"<= 30": "no", "> 30 or missing": {"age": {"<= 60 or missing": plans, "> 60": "no"}}}}
    return with_counts(textbook, [[36, 4], [21, 9], [5, 15], [10, 0]], **fields)


def forest_of(*trees):
    """The trees must share a spec."""
    nodes = trees[0].nodes.copy()
    roots = nodes.append(*(tree.nodes for tree in trees[1:]))
    return FittedForest(trees[0].spec, nodes.subtrees(np.append(0, roots)), trees[0].smoothing)


def booster_of(*trees, base, link):
    """The trees must share a spec. Their nodes' answers become what the nodes add to the margin."""
    forest = forest_of(*trees)
    nodes = replace(forest.nodes, stats=forest.answers[:, : len(base)])
    return FittedBooster(forest.spec, nodes, base=np.array(base), link=link)


def answer_by_hand(tree, row, node=0):
    """A tree's answer by the definition. A column that `row` lacks sends it down every branch."""
    split, children = tree.split_at(node), tree.children(node)
    if split is None:
        return tree.answers[node]
    if split.feature.name in row:
        value = row[split.feature.name]
        missing = value is None or value != value
        if isinstance(split, IsMissing):
            return answer_by_hand(tree, row, children[not missing])
        if isinstance(split, Cut) and not missing:
            return answer_by_hand(tree, row, children[value > split.threshold])
        groups = [] if isinstance(split, Cut) else split.groups
        if taken := [child for child, group in zip(children, groups, strict=False) if value in group]:
            return answer_by_hand(tree, row, taken[0])
        if split.default is not None:
            return answer_by_hand(tree, row, children[split.default])
        if value in split.feature.values:
            return tree.answers[node]
    weight = tree.nodes.weight
    return sum(weight[child] / weight[node] * answer_by_hand(tree, row, child) for child in children)


def table_cells(fragment):
    """The text of each cell of the tables in some HTML, in reading order."""
    return [html.unescape(each) for each in re.findall(r"<span>([^<]*)</span></t[hd]>", fragment)]


def codes_of(tree, table):
    return tree.encode([table[feature.name] for feature in tree.used_features], len(table))
