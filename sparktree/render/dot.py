"""The tree in Graphviz's DOT language."""

from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import captions_of, headline
from sparktree.render.colours import Colours
from sparktree.render.outline import outline


def to_dot(tree: FittedModel, max_depth: int | None = None) -> str:
    """Returns a graph with a box for each node down to `max_depth`, and a condition on each arrow."""
    captions = captions_of(tree)
    colours = Colours(captions)
    title = _label(headline(tree), captions.note())
    statements = [
        f'graph [label={title}, labelloc=t, fontname="Helvetica"]',
        'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11]',
        'edge [color="#7a8594", fontname="Helvetica", fontsize=11]',
    ]
    for line in outline(captions.view, max_depth):
        node = line.node
        held = captions.rows(node), captions.class_counts(node)
        label = _label(captions.prediction(node), *held, *captions.figures(node), line.ending)
        colour, opacity = colours.tint(node)
        fill = "white" if line.is_open else f"{colour}{round(255 * opacity):02x}"
        statements.append(f'{node} [label={label}, color="{colour}", fillcolor="{fill}"]')
        if line.condition:
            statements.append(f"{captions.view.parents[node]} -> {node} [label={_label(f' {line.title} ')}]")
    return "\n".join(["digraph tree {", *(f"  {statement};" for statement in statements), "}\n"])


def _label(*lines: str) -> str:
    """Quotes some lines as one label.

    Graphviz reads backslash escapes and HTML entities even in a quoted label.
    """
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines if line) + '"'
