"""What a caller may say about how to read or write a table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import require_column
from sparktree.io.formats import FORMATS

#: What a write does to an earlier result: there is none, it adds, or it replaces some partitions or all.
Mode = Literal["new", "append", "partitions", "all"]

KINDS = ("text", "lowercase", "number", "category")
#: The reader's options for text: which files to read, how they are laid out, and how cells are spelled.
LISTING_OPTIONS = ("pathGlobFilter", "recursiveFileLookup", "basePath", "modifiedBefore", "modifiedAfter")
_LINES, _HEADER = ("encoding", "charset", "lineSep", "multiLine"), ("header", "headerRows", "skipRows")
LAYOUT_OPTIONS = {
    "csv": (*_LINES, "sep", "delimiter", "quote", "escape", *_HEADER),
    "json": _LINES,
    "xlsx": ("sheet", *_HEADER),
}
CELL_OPTIONS = (
    "decimal",
    "dateOrder",
    "firstYear",
    "dateFormat",
    "timestampFormat",
    "nullValue",
    "comment",
    "inferSchema",
)
#: Spark has two names for each of these options.
_SYNONYMS = {"charset": "encoding", "delimiter": "sep"}
#: For some options of the reader: a pattern for their values, and the same in words.
_VALUES = {
    "decimal": ("[.,]", "a point or a comma"),
    "dateOrder": ("dmy|mdy", "dmy or mdy"),
    "firstYear": (r"[1-9]\d{3}", "a year such as 1925"),
    "inferSchema": ("[tT]rue", "true"),
    "skipRows": (r"\d+", "a number of rows"),
    "headerRows": ("[1-9]", "a number of rows from 1 to 9"),
    "sep": (r"[^\r\n]|\\t", "one character"),
    "quote": ("[!-~]", "one character"),
    "escape": (".", "one character"),
}
_MODE_OPTIONS = ("partitionoverwritemode", "overwrite-mode")
_FILES = "compression maxRecordsPerFile"
_TEXT = f"{_FILES} encoding lineSep dateFormat timestampFormat timestampNTZFormat timeZone locale"
_WRITER_OPTIONS = {
    "parquet": f"{_FILES} parquet.*",
    "orc": f"{_FILES} orc.*",
    "xlsx": "header",
    "json": f"{_TEXT} ignoreNullFields",
    "csv": f"{_TEXT} sep delimiter header quote quoteAll escape escapeQuotes charToEscapeQuoteEscaping "
    "nullValue emptyValue ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace",
    "delta": f"{_FILES} mergeSchema overwriteSchema replaceWhere txnAppId txnVersion userMetadata "
    "optimizeWrite delta.*",
    "iceberg": "write-format target-file-size-bytes compression-codec compression-level distribution-mode "
    "fanout-enabled check-nullability check-ordering isolation-level validate-from-snapshot-id mergeSchema "
    "merge-schema snapshot-property.*",
}

#: How messages write a field of these options. The command line puts its flags here.
spelling: ContextVar[Callable[[str, Any], str]] = ContextVar("spelling", default="{}={!r}".format)


def spell(name: str, value: Any = True) -> str:
    """Writes a field of the options and its value for a message: as a flag in a shell, and else as Python."""
    return spelling.get()(name, value)


def spell_options(*choices: str) -> str:
    """Writes a choice among reader options for a message. Each of them is given as KEY=VALUE."""
    return " or ".join(spell("options", dict([choice.split("=", 1)])) for choice in choices)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table, and which of its rows."""

    #: One of `formats.FORMATS`, or None to go by the name.
    format: str | None = None
    #: Spark's reader options or, for CSV, JSON and Excel files, those that are listed above.
    options: Mapping[str, str] = field(default_factory=dict)
    #: A SQL condition that rows must meet.
    where: str | None = None
    #: One of KINDS for some columns of a CSV, JSON or Excel file.
    types: Mapping[str, str] = field(default_factory=dict)
    #: Texts that mean a missing value in any column of such a file.
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Spark ignores the letter case of an option's name.
        options = {_SYNONYMS.get(key.lower(), key.lower()): str(value) for key, value in self.options.items()}
        object.__setattr__(self, "options", options)
        for name, kind in self.types.items():
            if kind not in KINDS:
                raise SparktreeError(f"The type of {name!r} must be one of {KINDS}, not {kind!r}.")
        for key, (pattern, wanted) in _VALUES.items():
            if key.lower() in options and not re.fullmatch(pattern, options[key.lower()]):
                raise SparktreeError(f"The option {key} must be {wanted}, not {options[key.lower()]!r}.")
        try:
            "a".encode(options.get("encoding", "UTF-8"))
        except LookupError:
            raise SparktreeError(f"There is no encoding {options['encoding']!r}.") from None

    @property
    def markers(self) -> list[str]:
        """All the texts that the user has said to stand for a missing value."""
        return [*self.missing, *([self.options["nullvalue"]] if "nullvalue" in self.options else [])]

    def to_remember(self) -> dict[str, Any]:
        """Returns what a model keeps, so that it reads other files alike. That includes no path or sheet."""
        of_one_file = {"sheet", *map(str.lower, LISTING_OPTIONS)}
        said = {
            "options": {key: value for key, value in sorted(self.options.items()) if key not in of_one_file},
            "types": {name: kind for name, kind in sorted(self.types.items()) if kind != "category"},
            "missing": list(self.missing),
        }
        return {key: value for key, value in said.items() if value}


@dataclass(frozen=True)
class WriteOptions:
    """How to write a table, and what to do if the output exists."""

    #: One of `formats.FORMATS`, or None to go by the name, and else Parquet.
    format: str | None = None
    #: Spark's writer options.
    options: Mapping[str, str] = field(default_factory=dict)
    partition_by: Sequence[str] = ()
    overwrite: bool = False
    append: bool = False
    #: Replace the partitions that the rows fall in, and leave the others.
    overwrite_partitions: bool = False
    #: In CSV, put no ' before text that a spreadsheet would run.
    allow_formulas: bool = False
    #: Names an append. If the output already holds the append of that name, nothing is written.
    run_id: str | None = None

    def __post_init__(self) -> None:
        modes = [
            spell(name) for name in ("overwrite", "append", "overwrite_partitions") if getattr(self, name)
        ]
        if len(modes) > 1:
            raise SparktreeError(f"Choose either {modes[0]} or {modes[1]}.")
        if self.overwrite_partitions and not self.partition_by:
            raise SparktreeError(f"{modes[0]} needs {spell('partition_by', ['COL'])}.")
        if self.run_id is not None and not (self.append and self.run_id.strip()):
            raise SparktreeError(
                f"{spell('run_id', 'KEY')} names an append, so it needs {spell('append')} and a key that is "
                "not empty. Every other kind of write is already safe to repeat."
            )
        if self.format not in (None, *FORMATS):
            raise SparktreeError(
                f"The format to write must be one of {', '.join(FORMATS)}, not {self.format!r}."
            )
        fitting = ["dynamic"] if self.overwrite_partitions else ["static", "dynamic"] * self.overwrite
        if self.overwrite_scope not in ("", *fitting):
            raise SparktreeError(
                f"The writer option partitionOverwriteMode (static or dynamic) needs {spell('overwrite')}."
            )
        if self.option("replaceWhere") and self.mode != "all":
            raise SparktreeError(
                f"The writer option replaceWhere needs {spell('overwrite')}, and no other mode."
            )
        if self.run_id and (self.option("txnAppId") or self.option("txnVersion")):
            raise SparktreeError(f"Choose either {spell('run_id', 'KEY')} or the writer option txnAppId.")

    def option(self, name: str) -> str | None:
        """Returns the value of a writer option, whatever the letter case of its name."""
        return next((str(value) for key, value in self.options.items() if key.lower() == name.lower()), None)

    @property
    def overwrite_scope(self) -> str:
        """`static` or `dynamic` if a writer option of Spark's or Iceberg's says so, and otherwise empty."""
        return (self.option("partitionOverwriteMode") or self.option("overwrite-mode") or "").lower()

    @property
    def mode(self) -> Mode:
        """What the write does to an earlier result."""
        if self.overwrite_partitions or self.overwrite_scope == "dynamic":
            return "partitions"
        return "all" if self.overwrite else "append" if self.append else "new"

    def options_for(self, format: str) -> dict[str, str]:
        """Returns the options for Spark's writer. Refuses any that it would ignore without a word."""
        given = {key: value for key, value in self.options.items() if key.lower() not in _MODE_OPTIONS}
        refuse_unknown(given, _WRITER_OPTIONS[format].split(), f"Writing {format}")
        return given

    def refuse_unasked(self, existing: object) -> None:
        """Refuses to touch an existing output unless the caller has said what should happen to it."""
        if self.mode == "new":
            raise SparktreeError(
                f"{existing} already exists. Choose another name, or pass {spell('overwrite')}, "
                f"{spell('overwrite_partitions')} or {spell('append')}."
            )

    def partitions(self, columns: Sequence[str]) -> list[str]:
        """Returns the columns to partition by, spelled as they are in `columns`."""
        return [require_column(name, columns, "partition") for name in self.partition_by]


def refuse_unknown(options: Iterable[str], known: Sequence[str], work: str) -> None:
    """Refuses an option that is not among the `known` ones, which may be patterns such as `parquet.*`."""
    for key in options:
        if not any(fnmatchcase(key.lower(), each.lower()) for each in known):
            raise SparktreeError(f"{work} has no option {key!r}. Its options are {', '.join(known)}.")
