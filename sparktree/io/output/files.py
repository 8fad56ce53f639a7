"""Output as one file or as a folder of files: what is checked and published, whoever writes the rows."""

import re
from abc import abstractmethod
from contextlib import ExitStack
from typing import Any
from urllib.parse import unquote

from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import name_some
from sparktree.io.filesystem import Place
from sparktree.io.formats import extension, format_by_name, is_data_file
from sparktree.io.options import WriteOptions, spell
from sparktree.io.output import cells
from sparktree.io.output.base import Approval, Destination
from sparktree.io.output.staging import has_run, staged


class FileOutput(Destination):
    """A path. A subclass writes the rows into a draft, with Spark or with Arrow."""

    place: Place
    #: The files that Spark, sparktree or a file browser may have left in a folder of results.
    _own_file = re.compile(
        r"([^/]+=[^/]*/)*(\.?(part-\d{5,}[^/]*|_SUCCESS|_started_\d+|_committed_\w+)(\.crc)?"
        r"|\.DS_Store|(_temporary/|\.sparktree-).*)"
    )
    #: Whether the files that are there decide what new ones must be like.
    _has_sample = True

    def __init__(self, place: Place, format: str | None, writing: WriteOptions) -> None:
        keeps_files = self._has_sample and writing.mode in ("append", "partitions") and place.is_folder()
        #: The path of one of the files that will stay, which shows what the new ones must be like.
        self._sample = next(filter(is_data_file, place.files()), "") if keeps_files else ""
        super().__init__(place, format or format_by_name(self._sample) or "parquet", writing)
        if self.mode == "partitions" and not writing.partition_by and "/" not in self._sample:
            self.mode, self._sample = "all", ""  # Spark too replaces all of a folder without partitions.
        self._is_text = self.format in cells.DEFAULTS
        self._defuses = self.format == "csv" and not writing.allow_formulas
        # People expect scored.csv to be a file, where Spark would make a folder of that name.
        is_named_as_file = self._is_text and format_by_name(place.text) == self.format
        self._is_one_file = (
            (self.format == "xlsx" or (is_named_as_file and not place.text.endswith("/")))
            and self.mode in ("new", "all")
            and not writing.partition_by
        )

    @abstractmethod
    def _types_of(self, rows: Any) -> dict[str, str]:
        """Returns the SQL type of each column of the rows."""

    @abstractmethod
    def _types_in(self, file: Place) -> dict[str, str]:
        """Returns the SQL type of each column of a file that was written earlier."""

    @abstractmethod
    def _write_draft(self, rows: Any, header: list[str], partitions: list[str], draft: Place) -> int:
        """Writes files into `draft` with the column names `header`. Returns the number of defused cells."""

    def check(self) -> None:
        """Refuses options that cannot hold, and an output that it is not safe to change."""
        if self.format == "xlsx" and (not self._is_one_file or extension(self.place.text)[1]):
            raise SparktreeError(
                f"{self.place} is a workbook, which is written whole: it cannot be added to, partitioned "
                "or compressed. Write CSV or Parquet instead."
            )
        codec = extension(self.place.text)[1] or "none"
        if self._is_one_file and self.writing.option("maxRecordsPerFile"):
            raise SparktreeError(
                f"{self.place} is one file, so maxRecordsPerFile cannot hold. Name a folder."
            )
        if self._is_one_file and (self.writing.option("compression") or codec).lower() != codec:
            raise SparktreeError(
                f"The name {self.place} does not match that compression. End it in .gz or .bz2 instead."
            )
        self._check_place()

    def _check_place(self) -> None:
        place = self.place
        if place.is_folder():
            if stranger := next((name for name in place.files() if not self._own_file.fullmatch(name)), None):
                raise SparktreeError(
                    f"Refusing to write {place}: it holds {stranger!r}, so it is not an earlier result. "
                    "Name a new folder."
                )
        elif place.exists() and self.mode in ("append", "partitions"):
            raise SparktreeError(
                f"{place} is a single file. Only a folder can be added to, or partly replaced."
            )
        if place.exists():
            self.writing.refuse_unasked(place)

    def column_types(self) -> dict[str, str]:
        """Returns the column types of the Parquet or ORC files that will stay."""
        return self._types_in(self.place.child(self._sample)) if self._sample and not self._is_text else {}

    def is_written(self) -> bool:
        """Tells whether the folder holds the append with this run id, and if so tidies up after its job."""
        run_id = self.writing.run_id
        if not (run_id and has_run(self.place, run_id)):
            return False
        with staged(self.place) as stage:
            stage.take_turn()
            return has_run(self.place, run_id)

    def write(self, rows: Any, approve: Approval, cleanup: ExitStack) -> bool:
        """Writes the rows into a draft, and publishes it once it is whole and approved."""
        types = self._types_of(rows)
        partitions = self._partitions(list(types))
        header = [cells.defused(name) if self._defuses and name not in partitions else name for name in types]
        if self._sample:
            self._check_columns(dict(zip(header, types.values(), strict=True)), partitions)
        stage = cleanup.enter_context(staged(self.place))
        formulas = self._write_draft(rows, header, partitions, stage.draft) + len(set(header) - set(types))
        approve(True)
        stage.take_turn()
        self._check_place()  # Something may have appeared there while the rows were written.
        if self._is_one_file:
            stage.publish_one_file()
        elif not stage.publish(self.mode, self.writing.run_id):
            return False
        if formulas:
            warn(
                f"A spreadsheet would run {formulas:,} cell(s) as formulas, so each got a ' before it. "
                f"{spell('allow_formulas')} writes them as they are."
            )
        return True

    def _all_options(self) -> dict[str, str]:
        """Returns the writer's options: the defaults, then what the file's name implies, then the user's."""
        if not self._is_text:
            return self.options
        kind, codec = extension(self.place.text)
        implied = {"compression": codec} if codec else {}
        if kind in ("tsv", "tab", "psv") and not self.writing.option("delimiter"):
            implied["sep"] = "|" if kind == "psv" else "\t"
        return (
            cells.DEFAULTS[self.format] | implied | {key.lower(): str(v) for key, v in self.options.items()}
        )

    def _partitions(self, columns: list[str]) -> list[str]:
        """Returns the columns to partition by. A folder with two layouts could not be read again."""
        partitions = self.writing.partitions(columns)
        if self._sample:
            theirs = [unquote(part.partition("=")[0]) for part in self._sample.split("/")[:-1]]
            fits = partitions in ([], theirs) and set(theirs) <= set(columns)
            if format_by_name(self._sample) != self.format or not fits:
                raise SparktreeError(
                    f"Cannot add to {self.place}: its format or partitions differ. It holds {self._sample!r}."
                )
            return theirs
        if set(partitions) == set(columns):
            raise SparktreeError("Cannot partition by every column, as the files would hold nothing.")
        return partitions

    def _check_columns(self, types: dict[str, str], partitions: list[str]) -> None:
        """Refuses rows whose columns differ from those of the files that will stay."""
        old, new = (
            [name if self._is_text else f"{name} {each[name]}" for name in each if name not in partitions]
            for each in (self._types_in(self.place.child(self._sample)), types)
        )
        fits = set(old) == set(new)
        if self.format == "csv":
            fits = len(old) == len(new) if self.writing.option("header") == "false" else old == new
        elif self.format == "json" and (not old or self.writing.option("ignoreNullFields")):
            fits = set(old) <= set(new)  # The file is empty, or leaves out nulls.
        if not fits:
            # A long list is cut short, so the columns that differ come first.
            alike = set(old) & set(new)
            old, new = (sorted(names, key=alike.__contains__) for names in (old, new))
            raise SparktreeError(
                f"Cannot add to {self.place}: it has the columns {name_some(old)}, "
                f"and the new rows have {name_some(new)}."
            )
