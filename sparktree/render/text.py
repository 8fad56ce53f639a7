"""The tree as indented text."""

from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import Captions, captions_of, headline
from sparktree.render.outline import Line, outline

#: Indentation starts again after this many levels, so that a very deep tree's text grows only with its nodes.
_MOST_INDENTS = 40


def to_text(tree: FittedModel, max_depth: int | None = None) -> str:
    """Returns a headline, a line on what the figures mean, and a line for each node."""
    captions = captions_of(tree)
    lines = [headline(tree), captions.note()]
    rails: list[str] = []
    for line in outline(captions.view, max_depth):
        indent = ""
        if line.depth:
            del rails[line.depth - 1 :]
            skipped = len(rails) - len(rails) % _MOST_INDENTS
            indent = f"[+{skipped} levels] " if skipped else ""
            indent += "".join(rails[skipped:]) + ("└─ " if line.is_last else "├─ ")
            rails.append("   " if line.is_last else "│  ")
        lines.append(indent + _words(captions, line))
    return "\n".join(lines)


def _words(captions: Captions, line: Line) -> str:
    node = line.node
    held = captions.rows(node) + (f" [{captions.class_counts(node)}]" if captions.classes else "")
    parts = [
        f"{line.title} → {captions.prediction(node)}",
        held,
        ", ".join(captions.figures(node)),
        line.ending,
    ]
    return "  ".join(filter(None, parts))
