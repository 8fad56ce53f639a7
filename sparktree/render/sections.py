"""The parts that every result is shown in. A result lists its sections once, for both text and HTML."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sparktree.explain.display import table
from sparktree.render.charts import Chart, Mark
from sparktree.render.html import fill


class Cell(NamedTuple):
    """A cell of a table that shows more than its text on a page."""

    text: str = ""
    #: Bars and dots to draw in the cell. A column of these is left out of plain text.
    marks: Sequence[Mark] | None = None
    #: A class of `templates/sections.css`, such as "right" or "wrong".
    style: str = ""
    #: How many levels the text is indented by.
    indent: int = 0
    #: What stands in place of the text in a table that is too wide for a phone.
    short: str = ""


class Section(NamedTuple):
    """A table or a chart under a title. With neither, the title is a paragraph of its own."""

    title: str
    #: The table, with its header first.
    rows: Sequence[Sequence[str | Cell]] = ()
    #: A `<` (left) or a `>` (right) for each column.
    align: str = ""
    #: How to read it. This is shown only on a page.
    note: str = ""
    chart: Chart | None = None
    #: Marks that the table or the chart uses, each with its meaning.
    legend: Sequence[tuple[Mark, str]] = ()
    #: Classes of `templates/sections.css`, such as "wide", "alert" or "folded".
    style: str = ""
    #: Whether plain text leaves it out.
    is_page_only: bool = False


def as_text(sections: Iterable[Section]) -> str:
    """Returns the titles and the tables as plain text. Charts are left out."""
    blocks = []
    for section in sections:
        if not (section.chart or section.is_page_only):
            lines = [section.title, _text_table(section) if section.rows else ""]
            blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join(blocks)


def _text_table(section: Section) -> str:
    def text(cell: str | Cell) -> str:
        return "  " * cell.indent + cell.text if isinstance(cell, Cell) else cell

    kept = [at for at, cell in enumerate(section.rows[-1]) if getattr(cell, "marks", None) is None]
    return table(
        [[text(row[at]) for at in kept] for row in section.rows], "".join(section.align[at] for at in kept)
    )


def as_fragment(sections: Iterable[Section]) -> str:
    """Returns HTML for a notebook. It has no script, and its styles reach nothing outside it."""
    return fill("fragment.html", sections=list(sections))


def as_page(title: str, chapters: dict[str, list[Section]], thresholds: Any = ()) -> str:
    """Returns a whole document that needs no network, with a heading for each chapter that has sections.

    `thresholds` is the data of `templates/threshold.js`, which the chapter named "Threshold" shows.
    """
    chapters = {name: sections for name, sections in chapters.items() if sections}
    return fill("report.html", title=title, chapters=chapters, thresholds=thresholds)
