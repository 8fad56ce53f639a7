"""Output as Parquet, ORC, CSV or JSON Lines files. It is written beside its place, and then moved in."""

import re
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameWriter
from pyspark.sql.types import ArrayType, BinaryType, MapType, NullType, StructType, UserDefinedType

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import name_some
from sparktree.io.filesystem import Place
from sparktree.io.formats import extension, format_by_name, is_data_file
from sparktree.io.options import ReadOptions, WriteOptions
from sparktree.io.reading import find_source
from sparktree.spark.columns import quoted

#: What Spark, and a file browser that looked in, leave in a folder of results.
_RESULT_FILE = re.compile(
    r"([^/]+=[^/]*/)*(\.?(part-\d{5,}[^/]*|_SUCCESS|_started_\d+|_committed_\w+)(\.crc)?|\.DS_Store|_temporary/.*)"
)
#: Spark's defaults drop microseconds, trim cells, escape with backslashes and leave out null fields.
_TIMES = {
    "timestampformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampntzformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_DEFAULTS = {
    "json": {**_TIMES, "ignorenullfields": "false"},
    "csv": {
        **_TIMES,
        "header": "true",
        "escape": '"',
        "ignoreleadingwhitespace": "false",
        "ignoretrailingwhitespace": "false",
    },
}


class FileOutput:
    def __init__(self, place: Place, format: str | None, writing: WriteOptions) -> None:
        self.place, self.writing = place, writing
        self.format = format or (self._format_there() if writing.append else None) or "parquet"
        #: People expect scored.csv to be a file. Spark's folder is for the rest.
        self.is_one_file = (
            self.format in _DEFAULTS
            and format_by_name(place.text) == self.format
            and not (writing.partition_by or writing.append or place.text.endswith("/"))
        )

    def check(self) -> None:
        place = self.place
        if not place.exists():
            return
        if place.is_folder():
            if stranger := next((name for name in place.files() if not _RESULT_FILE.fullmatch(name)), None):
                raise SparktreeError(
                    f"Refusing to write {place}: it holds {stranger!r}, so it is not an earlier result. "
                    "Name a new folder."
                )
        elif self.writing.append:
            raise SparktreeError(f"{place} is a single file. --append adds files to a folder.")
        self.writing.refuse_unasked(place)

    def write(self, rows: DataFrame) -> None:
        if self.format == "csv":
            rows = _flattened(rows)
        partitions = self.writing.partitions(rows.columns)
        if self.writing.append and (existing := self._data_file()):
            partitions = self._check_append(rows, partitions, existing)
            self._writer(rows, partitions).mode("append").save(self.place.uri)
            return
        draft = self.place.scratch("draft")
        try:
            self._writer(rows.coalesce(1) if self.is_one_file else rows, partitions).save(draft.uri)
            self._publish(draft)
        finally:
            draft.delete()

    def _publish(self, draft: Place) -> None:
        parts = list(filter(is_data_file, draft.files()))
        if not draft.exists() or not (parts or self.writing.partition_by):
            raise SparktreeError(
                f"Spark wrote {self.place} where this program cannot see it. Use storage that both share."
            )
        self.check()  # Again: something may have appeared during the job.
        self.place.replace_with(draft.child(parts[0]) if self.is_one_file else draft)

    def _writer(self, rows: DataFrame, partitions: list[str]) -> DataFrameWriter:
        kind, codec = extension(self.place.text)
        options = {**_DEFAULTS.get(self.format, {}), **({"compression": codec} if codec else {})}
        if kind in ("tsv", "tab", "psv"):
            options["sep"] = "|" if kind == "psv" else "\t"
        writer = rows.write.format(self.format).options(**{**options, **self.writing.options})
        return writer.partitionBy(*partitions) if partitions else writer

    def _data_file(self) -> str | None:
        return next(filter(is_data_file, self.place.files()), None) if self.place.is_folder() else None

    def _format_there(self) -> str | None:
        return format_by_name(self._data_file() or "")

    def _check_append(self, rows: DataFrame, partitions: list[str], existing: str) -> list[str]:
        """Spark appends anything to anything, and the folder is then unreadable. Returns its partitioning."""
        theirs = [unquote(part.partition("=")[0]) for part in existing.split("/")[:-1]]
        if self._format_there() != self.format or partitions not in ([], theirs):
            raise SparktreeError(
                f"Cannot append to {self.place}: its format or partitions differ. It holds {existing!r}."
            )
        source = find_source(rows.sparkSession, self.place.child(existing).uri, ReadOptions(self.format))
        if self.format in _DEFAULTS:
            old: list = list(source.read(needed=lambda name: False).originals)
            new: list = [name for name in rows.columns if name not in theirs]
        else:
            old, new = source.read().rows.dtypes, [each for each in rows.dtypes if each[0] not in theirs]
        # CSV has columns by position, and an empty JSON file has none.
        fits = old == new if self.format == "csv" else not old or set(old) == set(new)
        if not fits or not set(theirs) <= set(rows.columns):
            raise SparktreeError(
                f"Cannot append to {self.place}: it has the columns {name_some([*old, *theirs])}, "
                f"and the new rows have {name_some(new)}."
            )
        return theirs


def _flattened(rows: DataFrame) -> DataFrame:
    """Every column in a type that CSV can hold."""
    to_text: dict[type | tuple[type, ...], str] = {
        (ArrayType, MapType, StructType): "to_json({})",
        BinaryType: "base64({})",
        (UserDefinedType, NullType): "cast({} AS string)",
    }
    forms = [
        next((form for types, form in to_text.items() if isinstance(each.dataType, types)), "{}")
        for each in rows.schema
    ]
    return rows.selectExpr(*map(str.format, forms, map(quoted, rows.columns))).toDF(*rows.columns)
