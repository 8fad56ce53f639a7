"""What a caller may say about how to read or write a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import require_column

KINDS = ("text", "lowercase", "number", "category")
_CHOICES = {"decimal": (".", ","), "dateorder": ("dmy", "mdy")}


@dataclass(frozen=True)
class ReadOptions:
    #: One of `formats.FORMATS`, or None to go by the name.
    format: str | None = None
    #: Spark's reader options, and for CSV also skipRows, decimal and dateOrder.
    options: Mapping[str, str] = field(default_factory=dict)
    #: A SQL condition that rows must meet.
    where: str | None = None
    #: For columns of CSV or JSON text: one of KINDS.
    types: Mapping[str, str] = field(default_factory=dict)
    #: Texts that mean a missing value in any column of CSV or JSON text.
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Spark ignores the letter case of an option's name.
        object.__setattr__(self, "options", {key.lower(): value for key, value in self.options.items()})
        for name, kind in self.types.items():
            if kind not in KINDS:
                raise SparktreeError(f"The type of {name!r} must be one of {KINDS}, not {kind!r}.")
        for key, choices in _CHOICES.items():
            if self.options.get(key, choices[0]) not in choices:
                raise SparktreeError(f"The option {key} must be one of {choices}, not {self.options[key]!r}.")
        if not self.options.get("skiprows", "0").isdecimal():
            raise SparktreeError("The option skipRows must be a number of rows.")

    @property
    def markers(self) -> list[str]:
        return [*self.missing, *([self.options["nullvalue"]] if "nullvalue" in self.options else [])]


@dataclass(frozen=True)
class WriteOptions:
    #: One of `formats.FORMATS`, or None to go by the name, and else Parquet.
    format: str | None = None
    #: Spark's writer options.
    options: Mapping[str, str] = field(default_factory=dict)
    partition_by: Sequence[str] = ()
    overwrite: bool = False
    append: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", {key.lower(): value for key, value in self.options.items()})
        if self.overwrite and self.append:
            raise SparktreeError("Choose either --overwrite or --append.")
        if "path" in self.options:
            raise SparktreeError("Name the path with --output, not as a writer option.")

    def refuse_unasked(self, existing: object) -> None:
        if not (self.overwrite or self.append):
            raise SparktreeError(
                f"{existing} already exists. Choose another name, or pass --overwrite or --append."
            )

    def partitions(self, columns: Sequence[str]) -> list[str]:
        return [require_column(name, columns, "partition") for name in self.partition_by]
