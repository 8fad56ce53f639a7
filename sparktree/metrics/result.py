"""What every answer about a model and a table can do: print itself, draw itself, and turn into JSON."""

import json
from abc import ABC, abstractmethod
from dataclasses import fields, is_dataclass
from typing import Any

from sparktree.core.dtypes import to_json
from sparktree.render.sections import Section, as_fragment, as_text


class Result(ABC):
    """The base of the results of `evaluate`, `drift`, `report` and the like. Each is a dataclass."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Returns the tables and charts that show the result, in reading order."""

    def to_text(self) -> str:
        """Returns the result as `print` shows it."""
        return as_text(self.sections())

    def to_dict(self) -> dict[str, Any]:
        """Returns the result in values that JSON can hold. A date or a decimal becomes text."""
        return plain_fields(self)

    def to_json(self) -> str:
        """Returns `to_dict()` as indented JSON."""
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_fragment(self.sections())


def plain_fields(record: Any) -> dict[str, Any]:
    """Returns the public fields of a dataclass, and of those inside it, in values that JSON can hold."""
    return {each.name: _plain(getattr(record, each.name)) for each in fields(record) if each.name[0] != "_"}


def plain_rows(table: Any) -> list[dict[str, Any]]:
    """Returns the rows of an Arrow table as dicts of values that JSON can hold."""
    return [{name: to_json(value) for name, value in row.items()} for row in table.to_pylist()]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return plain_fields(value) if is_dataclass(value) else to_json(value)


def tidy(amount: float) -> float:
    """Returns a whole number of rows as an int. Weights and frequencies can leave a fraction."""
    return int(amount) if float(amount).is_integer() and amount < 2**53 else float(amount)


def ratio(part: float, whole: float) -> float | None:
    """Returns the quotient, or None where `whole` is zero and the figure is therefore undefined."""
    return part / whole if whole else None
