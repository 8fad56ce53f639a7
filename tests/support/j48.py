"""Compares a tree with the text and the predictions that Weka's J48 gave."""

import json
import re

import pytest

from benchmarks.datasets import REFERENCE
from sparktree.core.splits import Cut

SETTINGS = {"default": {}, "no_raising": {"subtreeRaising": False}, "unpruned": {"pruning": "none"}}
NAMES = sorted(path.name.removesuffix(".j48.json") for path in REFERENCE.glob("*.j48.json"))

_LINE = re.compile(r"((?:\|   )*)(.*?)(?:: (.*) \(([\d.E-]+)(?:/([\d.E-]+))?\))?")


def results(name):
    return json.loads((REFERENCE / f"{name}.j48.json").read_text(encoding="utf-8"))


def _j48_branches(text):
    """(depth, test, threshold, class, weight, errors) for each branch, in print order."""
    for line in text.splitlines():
        indent, test, label, weight, errors = _LINE.fullmatch(line).groups()
        cut = re.fullmatch(r"([^=]+ (?:<=|>)) (\S+)", test)
        test, threshold = (cut[1], float(cut[2])) if cut else (test, 0)
        yield len(indent) // 4, test, threshold, label, float(weight or 0), float(errors or 0)


def _own_branches(tree):
    labels = tree.predictions(tree.answers)
    pending = [(0, "", 0)]
    while pending:
        node, text, threshold = pending.pop()
        depth, weight, test = max(0, tree.nodes.depth[node] - 1), tree.nodes.weight[node], tree.split_at(node)
        if test is None:
            yield depth, text, threshold, labels[node], weight, weight - tree.nodes.stats[node].max()
            continue
        if node:
            yield depth, text, threshold, None, 0, 0
        if isinstance(test, Cut):
            tests = [(f"{test.feature.name} {sign}", test.threshold) for sign in ("<=", ">")]
        else:
            tests = [(f"{test.feature.name} = {value}", 0) for (value,) in test.groups]
        pending += reversed([(child, *each) for child, each in zip(tree.children(node), tests, strict=True)])


def assert_same_tree(tree, expected):
    """J48 prints two decimals, and prints empty branches, which a Tree does not store."""
    ours = [each for each in _own_branches(tree) if each[3] is None or each[4] >= 0.005]
    theirs = [each for each in _j48_branches(expected["tree"]) if each[3] is None or each[4]]
    assert [(*each[:2], each[3]) for each in ours] == [(*each[:2], each[3]) for each in theirs]
    assert [each[2] for each in ours] == pytest.approx([each[2] for each in theirs], abs=2e-6)
    assert [x for each in ours for x in each[4:]] == pytest.approx(
        [x for each in theirs for x in each[4:]], abs=0.0051
    )
