"""The tree as a picture, with the root at the left, where long conditions and many branches fit."""

import textwrap
from html import escape
from itertools import accumulate
from typing import NamedTuple

from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import Captions, captions_of, headline
from sparktree.explain.display import clip, width
from sparktree.render.colours import Colours
from sparktree.render.outline import Line, outline

#: What fits a notebook, when no depth is asked for: any tree of up to 25 leaves.
_DEFAULT_NODES = 49
#: A wider root is still drawn by default, up to here, since folding it would leave nothing to see.
_WIDEST_ROOT = 500
_MAX_NODES = 10_000

_LINE, _GAP, _PAD, _TITLE = 15, 24, 10, 50
#: A generous width for one character: the viewer's font cannot be measured here.
_CELL = 7.2
_LONGEST_LINE, _MOST_TITLE_LINES, _LONGEST_HEADING = 30, 3, 140
_INK, _FAINT, _RULE = "#1c2430", "#4d5866", "#c3cad4"


class _Words(NamedTuple):
    title: list[str]
    answer: list[str]
    held: str

    @property
    def width(self) -> int:
        return round(_CELL * max(map(width, [*self.title, *self.answer, self.held]))) + 2 * _PAD

    @property
    def height(self) -> int:
        return (len(self.title) + len(self.answer) + 2) * _LINE + 2


def to_svg(tree: FittedModel, max_depth: int | None = None) -> str:
    """Returns the picture down to `max_depth` or, without one, of as many nodes as fit a notebook."""
    captions = captions_of(tree)
    view = captions.view
    default_nodes = max(_DEFAULT_NODES, 1 + min(len(view.children(0)), _WIDEST_ROOT))
    lines = list(outline(view, max_depth, default_nodes if max_depth is None else _MAX_NODES))
    return _Picture(captions, lines).draw()


class _Picture:
    """A title, a legend, and a column of boxes for each level."""

    def __init__(self, captions: Captions, lines: list[Line]) -> None:
        self.view, self.lines, self.captions = captions.view, lines, captions
        self.colours = Colours(self.captions)
        self.words = {line.node: self._words(line) for line in lines}
        self.widths = [0] * (1 + max(line.depth for line in lines))
        for line in lines:
            self.widths[line.depth] = max(self.widths[line.depth], self.words[line.node].width)
        self.lefts = list(accumulate((each + _GAP for each in self.widths), initial=_PAD))

    def draw(self) -> str:
        title, note = (
            clip(each, _LONGEST_HEADING) for each in (headline(self.view.tree), self.captions.note())
        )
        # The title's letters are larger than those in the boxes, and a sentence's are narrower on average.
        heading_width = round(_CELL * max(1.2 * width(title), 0.85 * width(note)))
        right = max(self.lefts[-1] - _GAP, heading_width) + _PAD
        legend, top = self._legend(right)
        middles, bottom = self._middles(top)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{bottom}" '
                f'viewBox="0 0 {right} {bottom}" font-family="Helvetica, Arial, sans-serif" font-size="12">',
                f'<rect width="{right}" height="{bottom}" fill="white"/>',
                _text(title, _PAD, 23, f'font-size="14" font-weight="bold" fill="{_INK}"'),
                _text(note, _PAD, 40, f'fill="{_FAINT}"'),
                *legend,
                *(self._edge(line, middles) for line in self.lines[1:]),
                *(self._box(line, middles[line.node]) for line in self.lines),
                "</svg>\n",
            ]
        )

    def _words(self, line: Line) -> _Words:
        captions, node = self.captions, line.node
        title = textwrap.wrap(line.title, _LONGEST_LINE, break_on_hyphens=False)
        if len(title) > _MOST_TITLE_LINES:
            title[_MOST_TITLE_LINES - 1 :] = [clip(" ".join(title[_MOST_TITLE_LINES - 1 :]), _LONGEST_LINE)]
        estimate, *others = [*captions.figures(node), ""]
        answer = [f"→ {clip(captions.prediction(node), _LONGEST_LINE)}", estimate, ", ".join(others[:-1])]
        held = " · ".join(filter(None, [captions.rows(node), line.ending]))
        return _Words(title, list(filter(None, answer)), held)

    def _legend(self, right: int) -> tuple[list[str], int]:
        """Returns the legend's shapes, in as many rows as they need, and the height at which it ends."""
        shapes, left, top = [], _PAD, _TITLE
        for colour, meaning in self.colours.legend():
            text = clip(meaning, _LONGEST_LINE + _PAD)
            room = round(_CELL * width(text)) + 2 * _LINE
            if left + room > right and left > _PAD:
                left, top = _PAD, top + _LINE
            shapes.append(f'<rect x="{left}" y="{top}" width="10" height="10" rx="2" fill="{colour}"/>')
            shapes.append(_text(text, left + _LINE, top + 9, f'fill="{_FAINT}"'))
            left += room
        return shapes, top + _LINE + _PAD

    def _middles(self, top: int) -> tuple[dict[int, float], int]:
        """Returns the height of each box's middle, and where the lowest box ends.

        Nodes without children are stacked in order, and each parent sits midway beside its children.
        """
        middles, bottom = {}, top
        for line in self.lines:
            if not line.is_open:
                middles[line.node] = bottom + self.words[line.node].height / 2
                bottom += self.words[line.node].height + _PAD
        for line in reversed(self.lines):
            if line.is_open:
                children = self.view.children(line.node)
                middles[line.node] = (middles[children[0]] + middles[children[-1]]) / 2
        return middles, bottom

    def _edge(self, line: Line, middles: dict[int, float]) -> str:
        """Draws the curve into a node, as thick as its share of the rows."""
        start, end, right = middles[self.view.parents[line.node]], middles[line.node], self.lefts[line.depth]
        bend, share = right - _GAP / 2, self.view.rows[line.node] / self.view.rows[0]
        path = f"M{right - _GAP} {start:.1f}C{bend} {start:.1f} {bend} {end:.1f} {right} {end:.1f}"
        return f'<path d="{path}" fill="none" stroke="{_RULE}" stroke-width="{1 + 6 * share:.1f}"/>'

    def _box(self, line: Line, middle: float) -> str:
        node, words, room = line.node, self.words[line.node], self.widths[line.depth]
        tip = [line.title, self.captions.prediction(node), self.captions.class_counts(node)]
        shapes = [
            f"<title>{escape(' · '.join(filter(None, tip)))}</title>",
            f'<rect width="{room}" height="{words.height}" rx="6" {self._look(line)}/>',
        ]
        texts = [(text, f'fill="{_INK}" font-weight="bold"') for text in words.title]
        texts += [(text, f'fill="{_INK}"') for text in words.answer]
        texts += [(words.held, f'fill="{_FAINT}" font-size="11"')]
        shapes += [
            _text(text, _PAD, place * _LINE + 2, style) for place, (text, style) in enumerate(texts, 1)
        ]
        left, top = float(_PAD), words.height - _PAD
        for fill, share in self.colours.bar(node):
            length = share * (room - 2 * _PAD)
            shapes.append(f'<rect x="{left:.1f}" y="{top}" width="{length:.1f}" height="5" fill="{fill}"/>')
            left += length
        corner = f"{self.lefts[line.depth]} {middle - words.height / 2:.1f}"
        return f'<g transform="translate({corner})">{"".join(shapes)}</g>'

    def _look(self, line: Line) -> str:
        if line.is_open:
            return f'fill="white" stroke="{_RULE}"'
        colour, opacity = self.colours.tint(line.node)
        dashes = "" if self.view.is_leaf[line.node] else ' stroke-dasharray="4 3"'
        return f'fill="{colour}" fill-opacity="{opacity:.2f}" stroke="{colour}"{dashes}'


def _text(text: str, left: int, baseline: int, style: str) -> str:
    return f'<text x="{left}" y="{baseline}" {style}>{escape(text)}</text>'
