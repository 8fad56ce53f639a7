"""What the page's script draws the tree and the rules from. Every figure is put into words here."""

from typing import Any

import numpy as np

from sparktree.explain.captions import Captions
from sparktree.explain.conditions import Condition
from sparktree.explain.display import count, percent, show
from sparktree.explain.rules import rules_of
from sparktree.export.sql.dialect import Dialect
from sparktree.render.colours import Colours
from sparktree.render.outline import Line


def page_data(captions: Captions, lines: list[Line], dialect: Dialect) -> dict[str, Any]:
    """Nodes are in reading order. They name conditions by position, so a long list is held only once."""
    view, colours = captions.view, Colours(captions)
    places = {line.node: place for place, line in enumerate(lines)}
    conditions: dict[Condition, int] = {}
    nodes = [
        {
            "parent": places.get(view.parents[line.node]),
            "path": [conditions.setdefault(each, len(conditions)) for each in view.path(line.node)],
            **_node(captions, colours, line),
        }
        for line in lines
    ]
    leaves = np.array([line.node for line in lines if view.is_leaf[line.node]], np.int64)
    rules = []
    for rule in rules_of(captions, leaves, dialect):
        share = rule.confidence if rule.rate is None else rule.rate
        rules.append(
            {
                "node": places[rule.leaf],
                "support": [rule.support, percent(rule.support)],
                "share": None if share is None else [share, percent(share)],
                "lift": [rule.lift, captions.lift(rule.leaf)],
            }
        )
    spelled = [{"text": each.text, "sql": dialect.condition(each)} for each in conditions]
    return {"nodes": nodes, "conditions": spelled, "rules": rules}


def _node(captions: Captions, colours: Colours, line: Line) -> dict[str, Any]:
    node, view = line.node, captions.view
    return {
        "id": node,
        "depth": line.depth,
        "title": line.title,
        "categories": _categories(captions, line),
        "prediction": captions.prediction(node),
        "share": captions.figure(captions.observed[node]) if captions.classes else "",
        "risk": captions.risk(node),
        "colour": colours.of_prediction(node),
        "rows": count(float(view.rows[node])),
        "size": float(view.rows[node]),
        "ending": line.ending,
        "bar": [[colour, round(share, 4)] for colour, share in colours.bar(node)],
        "classes": [_class(captions, colours, node, index) for index in colours.largest_classes(node)],
    }


def _class(captions: Captions, colours: Colours, node: int, index: int) -> list[str]:
    weight = float(captions.view.class_weights[node, index])
    rows = "" if captions.is_weighted else count(weight)
    return [
        colours.of_class(index),
        captions.classes[index],
        rows,
        percent(weight / captions.view.weight[node]),
    ]


def _categories(captions: Captions, line: Line) -> str:
    """The whole of a group, which its title may cut short, for the search to find."""
    if not line.node:
        return ""
    split = captions.view.split(captions.view.parents[line.node])
    branch = split.branches[line.node - split.branches[0].child]
    return (
        ", ".join(show(each, split.feature.family) for each in branch.value)
        if branch.operator == "in"
        else ""
    )
