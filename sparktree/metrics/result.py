"""What every answer about a model and a table can do: print itself, and turn into JSON."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any

from sparktree.core.dtypes import to_json


class Result(ABC):
    """The base of the results of `evaluate`, `segments`, `drift` and `rank_features`."""

    @abstractmethod
    def to_text(self) -> str:
        """Returns the result as `print` shows it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Returns the result in values that JSON can hold. A date or a decimal becomes text."""

    def to_json(self) -> str:
        """Returns `to_dict()` as indented JSON."""
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return self.to_text()


def plain_fields(record: Any) -> dict[str, Any]:
    """Returns the fields of a dataclass, and of those inside it, in values that JSON can hold."""
    return asdict(record, dict_factory=lambda pairs: {name: to_json(value) for name, value in pairs})


def tidy(amount: float) -> float:
    """Returns a whole number of rows as an int. Weights and frequencies can leave a fraction."""
    return int(amount) if float(amount).is_integer() and amount < 2**53 else float(amount)


def ratio(part: float, whole: float) -> float | None:
    """Returns the quotient, or None where `whole` is zero and the figure is therefore undefined."""
    return part / whole if whole else None
