"""What a job wants from a table, and what it gets."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sparktree.core.spec import Feature, Label, require_column


class Copies(NamedTuple):
    """The input columns that go on to an output. The output decides which form keeps them unchanged."""

    #: The output's format.
    format: str
    #: The names of the columns, or None for all of them.
    names: Sequence[str] | None = None
    #: The SQL types of the columns that the output has already.
    dtypes: Mapping[str, str] = {}
    #: The columns by which the output is partitioned.
    partitions: Collection[str] = ()


@dataclass(frozen=True)
class Request:
    """What a job wants from a table. The default asks for every column, with the type that it shows."""

    #: Tells whether the job uses a column. The others may be left out, and may hold anything.
    uses: Callable[[str], bool] = lambda name: True
    #: The columns that must be there, each with the word for its role in a message, such as "label".
    required: Mapping[str, str] = field(default_factory=dict)
    #: A model's columns, whose types the cells of text then take. It is None if there is no model yet.
    known: Sequence[Feature | Label] | None = None
    #: The `TypedTable.reading` of the table that the model was trained on.
    remembered: Mapping[str, Any] = field(default_factory=dict)
    copies: Copies | None = None
    #: A folder in which a local Spark may keep the typed rows of text, for a job that reads them again.
    scratch: Path | None = None

    def check(self, columns: Sequence[str]) -> None:
        """Refuses a table that lacks a required column."""
        present = set(map(str.lower, columns))
        for name, role in self.required.items():
            if present.isdisjoint(holders(name)):
                require_column(name, columns, role)

    def copied(self, columns: Sequence[str]) -> list[str]:
        """Returns those of a table's columns that go on to the output, in the output's order."""
        if self.copies is None or self.copies.names is None:
            return list(columns) if self.copies else []
        return list(dict.fromkeys(require_column(name, columns, "such") for name in self.copies.names))


def holders(name: str) -> set[str]:
    """Returns, in lower case, the columns that could hold a feature: `a.b[0]` may be in `a` or in `a.b`."""
    return {name[: end.start()].lower() for end in re.finditer(r"[.\[]|\Z", name)}


class TypedTable(NamedTuple):
    """A table that has been read."""

    #: A DataFrame, or an Arrow table if there is no Spark. It has the used columns under their own names,
    #: and the columns that `copies` names.
    rows: Any
    #: The names of all the table's columns.
    names: Sequence[str]
    #: For each column to copy, in order, the name of the column of `rows` that holds it.
    copies: Mapping[str, str] = {}
    #: How the cells were read, as plain JSON values. It is empty if there is nothing to remember.
    reading: Mapping[str, Any] = {}
