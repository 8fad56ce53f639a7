import itertools
import json
import subprocess

from sparktree.explain.display import show
from tests.support.reading import HOSTILE, hostile_tree


def test_graphviz_draws_hostile_text_as_text():
    drawn = subprocess.run(
        ["dot", "-Tjson"], input=hostile_tree().to_dot().encode(), capture_output=True, check=True
    )
    assert drawn.stderr == b""
    graph = json.loads(drawn.stdout)

    def texts(part):
        return {step["text"].strip() for item in graph[part] for step in item["_ldraw_"] if step["op"] == "T"}

    assert len(graph["objects"]) == len(graph["edges"]) + 1 == 1 + 3 * len(HOSTILE)
    assert set(map(show, HOSTILE)) <= texts("objects")
    assert {"\\N\\G\\l! > 1", "&lt;! > 1", 'x"]; y ["! > 1', "年齢! > 1", "'two\\nlines!' > 1"} <= texts(
        "edges"
    )


def test_svg_boxes_hold_their_text_and_do_not_overlap(visit):
    page = visit(hostile_tree().to_svg(max_depth=2), "tree.svg")
    measure = "it.getBoundingClientRect().toJSON()"
    groups, boxes = (page.each(parts, measure) for parts in ("g", "g > rect:first-of-type"))
    assert len(boxes) == 1 + 3 * len(HOSTILE)
    assert groups == boxes
    for one, other in itertools.combinations(boxes, 2):
        assert one["left"] != other["left"] or one["bottom"] <= other["top"]
    assert page.each("svg", "window.ran") == [None]
