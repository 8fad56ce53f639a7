"""The data that the page's script draws the tree and the rules from. Every figure is put into words here."""

from typing import Any

from sparktree.explain.captions import Captions
from sparktree.explain.conditions import Condition
from sparktree.explain.display import count, percent, show
from sparktree.export.sql.filters import Filters
from sparktree.render.colours import Colours
from sparktree.render.outline import Line


def page_data(captions: Captions, lines: list[Line], filters: Filters) -> dict[str, Any]:
    """Returns the nodes in reading order, and the conditions on their paths, as values that JSON can hold.

    A node names its parent and its conditions by their positions, so that a long list is held only once.
    """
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
    spelled = [{"text": each.text, "sql": filters.filter_or_none((each,))} for each in conditions]
    return {"nodes": nodes, "conditions": spelled}


def _node(captions: Captions, colours: Colours, line: Line) -> dict[str, Any]:
    node, view = line.node, captions.view
    return {
        "id": node,
        "depth": line.depth,
        "title": line.title,
        "values": _values(captions, node),
        "isLeaf": bool(view.is_leaf[node]),
        "leaves": int(view.leaves_under[node]),
        "ending": line.ending,
        "prediction": captions.prediction(node),
        "colour": colours.of_prediction(node),
        "bar": [[colour, round(share, 4)] for colour, share in colours.bar(node)],
        "classes": [
            [colours.of_class(index), captions.classes[index], *captions.class_holding(node, index)]
            for index in colours.largest_classes(node)
        ],
        # Each of these is a number to sort by, and its spelling.
        "rows": [view.rows[node], count(float(view.rows[node])), percent(view.rows[node] / view.rows[0])],
        "estimate": [captions.estimates[node], captions.figure(captions.estimates[node])],
        "observed": [captions.observed[node], captions.figure(captions.observed[node])],
        "lift": [captions.lifts[node], captions.lift(node)],
    }


def _values(captions: Captions, node: int) -> list[str]:
    """Lists what the search can find a node by: its feature, and its threshold or all of its categories."""
    if not node:
        return []
    split = captions.view.split(captions.view.parents[node])
    branch = split.branches[node - split.branches[0].child]
    values = branch.value if branch.operator == "in" else [branch.value] * (not split.asks_missing)
    return [show(split.feature.name), *(show(each, split.feature.family) for each in values)]
