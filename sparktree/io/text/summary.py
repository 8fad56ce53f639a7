"""Summarises the cells of each column. Each task summarises its own, and the summaries add up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.io.text import cells
from sparktree.io.text.nested import wider_example

#: A column with more different words than this is not searched for two that differ only in letter case.
MOST_WORDS = 5000
_MOST_OTHERS = 16
_LONGEST_WORD = 60


@dataclass
class CellSummary:
    """What the cells of one column look like. A shape is a name that `cells.shapes` gives."""

    #: The number of cells of each shape. Empty cells are not counted.
    counts: Counter[str] = field(default_factory=Counter)
    #: Some of the different values of each shape.
    samples: dict[str, set[str]] = field(default_factory=dict)
    #: Whether reading the cells as numbers would lose digits or signs. It is only found for copied columns.
    is_more_than_a_number: bool = False

    def look_at(self, column: pa.Array, markers: Sequence[str], spellings: Mapping[str, str]) -> None:
        """Adds these cells. `markers` are the texts that stand for a missing value."""
        values, counts = pc.value_counts(column).flatten()
        values = cells.trimmed(values, markers)
        values, counts = values.drop_null(), counts.filter(values.is_valid()).to_numpy()
        for shape, chosen in cells.shapes(values, spellings) if len(values) else ():
            self.counts[shape] += int(counts[chosen].sum())
            if self._has_room(shape):
                some = pc.utf8_slice_codeunits(values.take(chosen[: _room(shape)]), 0, _LONGEST_WORD)
                self.samples[shape].update(cells.as_text(some, fold=False).to_pylist())

    def add(self, other: CellSummary) -> None:
        """Adds the summary of other cells of the same column."""
        self.counts += other.counts
        self.is_more_than_a_number |= other.is_more_than_a_number
        for shape, values in other.samples.items():
            if self._has_room(shape):
                self.samples[shape] |= values

    def _has_room(self, shape: str) -> bool:
        return len(self.samples.setdefault(shape, set())) < _room(shape)

    def count(self, shapes: Collection[str]) -> int:
        """Counts the cells that have any of these shapes."""
        return sum(self.counts[shape] for shape in shapes)

    def distinct(self, shapes: Collection[str]) -> int:
        """Counts the different values of these shapes. If there are many, the count is too low."""
        return sum(len(self.samples.get(shape, ())) for shape in shapes)

    def example(self, shapes: Collection[str]) -> str:
        """Returns a value that has one of these shapes, for a message."""
        return min(value for shape in shapes for value in self.samples.get(shape, ()))

    def twins(self) -> tuple[str, str] | None:
        """Finds two words that differ only in letter case, or in the kind of space or quote."""
        words, seen = self.samples.get("text", set()), dict[str, str]()
        for word in sorted(words) if len(words) < MOST_WORDS else ():
            if len(word) < _LONGEST_WORD and seen.setdefault(cells.folded(word), word) != word:
                return seen[cells.folded(word)], word
        return None


def _room(shape: str) -> int:
    return MOST_WORDS if shape == "text" else _MOST_OTHERS


@dataclass
class Findings:
    """All that the first pass over some parts of a table has found."""

    columns: defaultdict[str, CellSummary] = field(default_factory=lambda: defaultdict(CellSummary))
    #: In CSV, the number of rows that repeat a title or the header.
    repeated_headers: int = 0
    #: In JSON, the names of all the fields, and an example of the type of each field that was summarised.
    names: set[str] = field(default_factory=set)
    examples: dict[str, Any] = field(default_factory=dict)

    def add(self, other: Findings) -> None:
        """Adds what was found in other parts."""
        self.repeated_headers += other.repeated_headers
        self.names |= other.names
        for name, summary in other.columns.items():
            self.columns[name].add(summary)
            self.examples[name] = wider_example(self.examples.get(name), other.examples.get(name))
