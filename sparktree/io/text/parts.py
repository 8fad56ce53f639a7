"""The parts of text files that tasks read, and what can be wrong with one."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from sparktree.core.errors import SparktreeError
from sparktree.io.options import spell_options

Result = TypeVar("Result")

#: A file's layout is found from its first lines, of which at most so many characters are looked at.
HEAD_LINES, HEAD_CHARACTERS = 200, 2_000_000
#: Text is parsed about this many characters at a time.
BLOCK_CHARACTERS = 8 * 2**20
ENCODINGS = ("encoding=windows-1252", "encoding=UTF-16")


class FileFault(SparktreeError):
    """A file cannot be split into cells. The arguments are the problem, and the options that may settle it.

    The message is put together when it is shown, because a task does not know whether the user gives
    options as flags or in Python.
    """

    file = "The file"

    def __str__(self) -> str:
        problem, *options = self.args
        advice = f" Mend it, or pass {spell_options(*options)}." if options else ""
        return f"{self.file} {problem}.{advice}"


class NeedsWholeFile(FileFault):
    """A part of a file ends in the middle of a row, so one task must read the whole file."""


class Part(NamedTuple):
    """A whole file, or some of its lines."""

    file: str
    #: Opens the part's bytes, with any compression undone.
    open: Callable[[], IO[bytes]]
    #: Where the part starts in the file, in bytes.
    start: int = 0
    is_whole: bool = True
    #: The values that the file's folders, such as `year=2025`, give to its rows.
    partition: Sequence[pa.Scalar] = ()

    @contextmanager
    def text(self, format: str, options: Mapping[str, str]) -> Iterator[IO[str]]:
        """Opens the part as text, and puts the file's name into any fault that is found while it is open."""
        try:
            with self.open() as content:
                yield _as_text(content, format, options)
        except (FileFault, UnicodeError) as error:
            fault = error if isinstance(error, FileFault) else _undecodable(error, options)
            fault.file = self.file
            raise fault from None


class Files(Protocol):
    """The files of one table, and a way to work on all their parts: in threads, or in Spark's tasks."""

    #: The columns that come from the names of folders.
    partitions: pa.Schema
    #: The time zone of a time that has none, in a column in which other times have one.
    zone: str
    #: Whether one file may be divided into several parts.
    may_split: bool

    def head(self) -> Part:
        """Returns a part that holds at least the first HEAD_LINES lines of one of the files."""

    def collect(self, task: Callable[[Iterator[Part]], Result]) -> list[Result]:
        """Runs `task` on groups of parts, so that it sees each part once, and returns its results."""

    def rows(self, convert: Callable[[Part], Iterator[pa.RecordBatch]], schema: pa.Schema) -> Any:
        """Returns the batches that `convert` gives for all the parts, as an Arrow table or a DataFrame."""


def can_split(format: str, options: Mapping[str, str]) -> bool:
    """Tells whether the byte of a line feed always ends a line, so that a file can be divided there."""
    is_wide = any(bits in options.get("encoding", "") for bits in ("16", "32"))
    return format != "xlsx" and not is_wide and not options.get("linesep", "").strip("\r\n")


def _undecodable(error: Any, options: Mapping[str, str]) -> FileFault:
    start = getattr(error, "start", 0)
    around = getattr(error, "object", b"")[max(0, start - 20) : start + 20].decode(errors="replace")
    return FileFault(f"holds bytes that are not {options.get('encoding', 'UTF-8')}: {around!r}", *ENCODINGS)


def _as_text(content: IO[bytes], format: str, options: Mapping[str, str]) -> IO[str]:
    if format == "xlsx":
        from sparktree.io.text.workbook import sheet_as_csv

        sheet, decimal_mark = options.get("sheet"), options.get("decimal", ".")
        return io.StringIO(sheet_as_csv(content.read(), sheet, decimal_mark), "")
    text = io.TextIOWrapper(content, options.get("encoding", "UTF-8"), newline="")
    if options.get("linesep", "\n").strip("\r\n"):
        return io.StringIO(text.read().replace(options["linesep"], "\n"), "")
    return text
