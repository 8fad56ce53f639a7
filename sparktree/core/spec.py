"""What a model knows about its features and its label. This is saved with the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sparktree.core.dtypes import family_of
from sparktree.core.errors import SparktreeError


@dataclass(frozen=True)
class Slot:
    """Where a feature is found, when it is not simply the column of its name."""

    column: str
    #: Its position in a Vector or an array. None if the value stands alone.
    index: int | None = None
    #: The category that each number stands for, if the column's metadata named them in training.
    names: tuple[str, ...] = ()
    #: The struct fields to follow from the column, before any `index`.
    fields: tuple[str, ...] = ()
    #: Whether `index` is into an array, and not a Vector.
    in_array: bool = False

    @property
    def in_vector(self) -> bool:
        """Whether the feature is an element of a pyspark.ml Vector."""
        return self.index is not None and not self.in_array


@dataclass(frozen=True)
class Feature:
    """One column, or one element or field of a column, that a model may split on."""

    name: str
    #: Its SQL type in training, such as "double".
    dtype: str
    categorical: bool
    #: Ascending: the categories seen in training, or the thresholds that the tree cuts at.
    values: tuple[Any, ...] = ()
    slot: Slot | None = None
    #: For a timestamp, the time zone of training, in which a time without a zone is read.
    zone: str | None = None
    #: The share of the training rows that lack it, where that is known.
    missing_share: float | None = None
    #: 1 if the answer never falls as it rises, and -1 if the answer never rises.
    monotone: int = 0
    #: Whether it was a CHAR column in training. Spaces at the end of a text are then no part of the value.
    padded: bool = False

    @property
    def family(self) -> str:
        """The group of types that can stand in for the feature's own, such as all the kinds of number."""
        return family_of(self.dtype)


@dataclass(frozen=True)
class Label:
    """The column that a model predicts."""

    name: str
    dtype: str
    #: Ascending, and empty for regression.
    classes: tuple[Any, ...] = ()

    @property
    def family(self) -> str:
        """The group of types that can stand in for the label's own."""
        return family_of(self.dtype)


@dataclass(frozen=True)
class Spec:
    """A model's features, in training order, and its label."""

    features: tuple[Feature, ...]
    label: Label


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Finds the column of this name or, failing that, of this name in another letter case. Else None."""
    columns = list(columns)
    found = [column for column in columns if column == name] or [
        column for column in columns if str(column).lower() == name.lower()
    ]
    if len(found) > 1:
        raise SparktreeError(f"Several columns are named {name!r}: {found}. Rename or drop all but one.")
    return found[0] if found else None


def require_column(name: str, columns: Iterable[str], role: str) -> str:
    """Like `find_column`, but an absent column is an error that says what it was needed as."""
    check_column_name(name, role)
    columns = list(columns)
    found = find_column(name, columns)
    if found is None:
        raise SparktreeError(f"There is no {role} column {name!r}. The columns are {name_some(columns)}.")
    return found


def check_column_name(name: Any, role: str) -> None:
    """Refuses anything but text where a column is to be named, such as the column's values."""
    if not isinstance(name, str):
        raise SparktreeError(
            f"Give the name of one {role} column, as text, and not a value of type {type(name).__name__}."
        )


def name_some(names: Iterable[Any], most: int = 12) -> str:
    """Lists names for a message, and cuts the list short if it is long."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest
