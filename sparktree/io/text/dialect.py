"""Finds how a CSV file separates and quotes its cells, and rewrites unusual ways as the standard one."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.io.text.cells import matches

_SEPARATORS = (",", ";", "\t", "|")
#: What parts aligned columns: any run of blanks or, where cells hold single spaces, a longer run.
_GAPS = (r"[ \t]+", r"[ \t]{2,}|\t")
_SNIFFED_CHARACTERS = 16_000


@dataclass(frozen=True)
class Dialect:
    """How a CSV file writes its cells."""

    #: A space stands for columns that are aligned with blanks.
    separator: str = ","
    quote: str = '"'
    #: What stands before a quote inside a quoted cell.
    escape: str = '"'
    #: Whether spaces may stand between a separator and the quote that opens a cell.
    is_spaced: bool = False
    #: A pattern for the separator, if it is not one ASCII character, which is all that Arrow takes.
    gap: str = ""

    @property
    def delimiter(self) -> str:
        """The character that separates the cells in the result of `standard`."""
        return "\x1f" if self.gap else self.separator

    @property
    def _cell_ends(self) -> str:
        """The characters after which a new cell starts, as the inside of a pattern's brackets."""
        return r"\r\n" + (r" \t" if self.separator == " " else re.escape(self.separator))

    @property
    def _quoted_so_far(self) -> str:
        """A pattern for a quoted cell, up to its closing quote."""
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        escaped = "" if escape == quote else f"|{escape}."
        return f"{quote}(?:[^{quote}{escape}]|{quote}{quote}{escaped})*"

    def end_in_quotes(self, texts: list[str]) -> Array:
        """Tells, for each text that starts where a row starts, whether it ends inside a quoted cell."""
        ends, quote, spaces = self._cell_ends, re.escape(self.quote), " " * self.is_spaced
        padding = " *" * self.is_spaced
        # A quote in the middle of a cell, as in 5" pipe, is an ordinary character.
        unquoted = f"{padding}(?:[^{ends}{quote}{spaces}][^{ends}]*)?"
        opened = padding + self._quoted_so_far
        whole_cell = f"(?:{opened}{quote})?{unquoted}[{ends}]"
        return matches(pa.array(texts), f"(?s-i)(?:{whole_cell})*{opened}")

    def standard(self, text: str) -> str:
        """Rewrites whole rows as RFC 4180 has them, with `delimiter` between the cells."""
        if not (self.gap or self.is_spaced or self.escape != self.quote):
            return text
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        escaped = re.compile(f"{escape}([{quote}{escape}])")

        def rewrite(found: re.Match[str]) -> str:
            if found[1] is None:
                return self.delimiter
            if escape == quote:
                return found[1]
            return escaped.sub(lambda each: each[1].replace(self.quote, 2 * self.quote), found[1])

        if self.separator == " ":
            text = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]+(?=\r?$)", "", text)
        quoted_cell = f"(?<![^{self._cell_ends}]){' *' * self.is_spaced}({self._quoted_so_far}{quote})"
        return re.sub(f"(?s){quoted_cell}|{self.gap or '(?!)'}", rewrite, text)

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Splits lines of standard text into rows of cells. It is for a few rows: Arrow splits the rest."""
        csv.field_size_limit(2**31 - 1)
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote)


def find_dialect(lines: list[str], options: Mapping[str, str]) -> Dialect:
    """Returns the dialect that a file's first lines show, except where the user's options say otherwise."""
    given, quote = options.get("sep", "").replace("\\t", "\t"), options.get("quote", '"')
    characters = sum(map(len, lines)) or 1
    sample = "".join(lines[: max(3, _SNIFFED_CHARACTERS * len(lines) // characters)])
    # A separator is in the header too, which tells it from decimal commas and from lists inside cells.
    candidates = [given] if given else [each for each in _SEPARATORS if each in sample]
    in_first_line = [each for each in candidates if each in sample.lstrip().partition("\n")[0]]
    if gap := _GAPS[0] if given == " " else not given and set(in_first_line) <= {"\t"} and _gap_of(sample):
        return Dialect(" ", quote, options.get("escape", quote), gap=gap)
    separator, escape = next(iter(in_first_line + candidates), ","), quote
    may_escape = f"\\{quote}" in sample and "escape" not in options
    if len(candidates) > 1 or (candidates and may_escape):
        from clevercsv import Detector

        if found := Detector().detect(sample, delimiters=candidates):
            separator = found.delimiter if found.delimiter in candidates else separator
            escape = "\\" if may_escape and found.escapechar == "\\" else quote
    unquoted = re.sub(f"(?s){re.escape(quote)}.*?({re.escape(quote)}|$)", quote, "".join(lines))
    is_spaced = re.search(f"{re.escape(separator)} +{re.escape(quote)}", unquoted) is not None
    gap = "" if separator.isascii() else re.escape(separator)
    return Dialect(separator, quote, options.get("escape", escape), is_spaced, gap)


def _gap_of(sample: str) -> str:
    """Returns the gap that parts every line into the same number of columns, or the empty text if none does.

    The first line may be one short, since R and pandas write no name over the rows' names.
    """
    lines = [line.strip() for line in re.sub('"[^"]*"', "quoted", sample).splitlines() if line.strip()]
    if not lines or all(re.search(r"[,;|]\s", line) for line in lines[1:] or lines):
        return ""
    for gap in _GAPS:
        first, *others = (len(re.split(gap, line)) for line in lines)
        is_even = first > 1 and set(others or [first]) in ({first}, {first + 1})
        # Spaces may only be parting the words of a cell, unless they come in runs or part many.
        if "\t" in lines[-1]:
            are_gaps = first > lines[0].count("\t") + 1 and all("  " in line for line in lines[1:])
        else:
            are_gaps = first > 2 or "  " in sample or sample.startswith('"')
        if is_even and are_gaps:
            return gap
    return ""
