"""A table in files on this machine, which is read into an Arrow table with no Spark."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa
from tzlocal import get_localzone_name

from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.core.zones import to_instants
from sparktree.data.schema import zone_name
from sparktree.io.filesystem import Place
from sparktree.io.filesystem.local import LocalPlace
from sparktree.io.formats import extension, is_data_file
from sparktree.io.input.base import Source, find_format
from sparktree.io.input.local_files import HADOOP_CODECS, LocalFiles
from sparktree.io.input.parquet import open_parquet, read_parquet
from sparktree.io.input.partitions import partition_type, partition_values
from sparktree.io.options import LISTING_OPTIONS, ReadOptions
from sparktree.io.request import Request, TypedTable
from sparktree.io.text.parts import can_split
from sparktree.io.text.table import TextTable

#: A larger table takes Spark. A cell of Parquet counts as 8 bytes, and a compressed text 8 times its size.
MOST_BYTES = 512 * 10**6
#: What Windows leaves beside a user's files: the lock of a file that is open in Excel, and a folder's looks.
_LITTER = re.compile(r"(?i)(^|/)(~\$[^/]*|thumbs\.db|desktop\.ini)$")


class LocalSource(Source):
    """A file, a folder or a pattern of files. It raises `NeedsSpark` for what only Spark reads."""

    def __init__(self, data: str, place: Place | None, lake: str | None, reading: ReadOptions) -> None:
        if lake:
            raise NeedsSpark(f"{data} is a {lake} table.")
        self._place, self._files = place, _list_files(data, place, reading)
        format = reading.format or find_format(data, place, lambda: list(map(str, self._files)))
        super().__init__(data, format, reading)
        if not self._files:
            raise SparktreeError(f"{data} holds no data files.")
        self._refuse_parts_of_tables((str(file.absolute()) for file in self._files), LocalPlace)
        if not self.is_text and format != "parquet":
            raise NeedsSpark(f"Only Spark reads {format} files.")
        listing = set(map(str.lower, LISTING_OPTIONS)) if self.is_text else set(reading.options)
        if options := listing.intersection(reading.options) - {"pathglobfilter"}:
            raise NeedsSpark(f"Only Spark has the reader option {min(options)}.")
        self._zone = zone_name(get_localzone_name() or "UTC")

    def places(self) -> Iterator[Place]:
        """Yields the table's own place, and then its files, with links followed."""
        yield from filter(None, [self._place, *map(LocalPlace, self._files)])

    def check_header(self, request: Request) -> None:
        """Refuses a table that lacks a required column, by its first lines or by Parquet's footers."""
        if self.is_text:
            self._with_text(request, TextTable.check_header)
        else:
            request.check(self._parquet_names())

    def read(self, request: Request | None = None) -> TypedTable:
        """Reads the table into memory, if it is within MOST_BYTES."""
        if sum(map(self._size, self._files)) > MOST_BYTES:
            raise NeedsSpark(f"{self.text} holds more than {MOST_BYTES // 10**6} MB of data.")
        return super().read(request)

    def _size(self, file: Path) -> int:
        if self.is_text:
            return file.stat().st_size * (8 if extension(file.name)[1] else 1)
        footer = open_parquet(file).metadata
        stored = sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups))
        return max(stored, 8 * footer.num_rows * footer.num_columns)

    def _parquet_names(self) -> list[str]:
        in_files = [name for file in self._files for name in open_parquet(file).schema_arrow.names]
        names = list(dict.fromkeys([*in_files, *next(iter(self._files.values()))]))
        if len(self._files) > 1 and len(set(map(str.lower, names))) < len(names):
            # Arrow would make two columns of them, each of which is missing in some files' rows.
            raise NeedsSpark(f"The files of {self.text} spell a column's name in different letter cases.")
        return names

    def _read_typed(self, request: Request) -> TypedTable:
        names, files = self._parquet_names(), self._text_files(self.reading, request)
        copied = request.copied(names)
        wanted = [name for name in names if request.uses(name) or name in copied] or names[:1]
        tables = []
        for file, values in files.files.items():
            rows = read_parquet(file, set(wanted) - set(files.partitions.names), self._zone)
            for name, value in zip(files.partitions.names, values, strict=True):
                rows = rows.append_column(name, pa.repeat(value, len(rows)))
            tables.append(rows)
        try:
            rows = pa.concat_tables(tables, promote_options="default")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise SparktreeError(f"The files of {self.text} disagree on a column's type. {error}.") from None
        rows = rows.select([name for name in wanted if name in rows.column_names])
        return TypedTable(rows, names, {name: name for name in copied})

    def _text_files(self, reading: ReadOptions, request: Request) -> LocalFiles:
        """Returns the files that may hold wanted rows, with the typed values of their partitions."""
        paths, written = list(self._files), list(self._files.values())
        columns = {}
        for name in written[0]:
            texts = [each[name] for each in written]
            columns[name] = self._typed(texts, partition_type(name, texts, reading, request))
        chosen = list(range(len(paths)))
        if columns and reading.where:
            with suppress(SparktreeError):  # A condition on partitions alone spares reading the others.
                numbered = pa.table({**columns, "=file": chosen})
                chosen = self._filter(numbered)["=file"].to_pylist()
        # If no partition meets the condition, one file must still show the columns.
        files = {paths[at]: [column[at] for column in columns.values()] for at in chosen or [0]}
        return LocalFiles(
            files, pa.table(columns).schema, self._zone, can_split(self.format, reading.options)
        )

    def _typed(self, texts: list[str | None], dtype: str) -> pa.Array:
        cells, zone = pa.array(texts, pa.string()), self._zone
        if dtype == "timestamp":
            return to_instants(cells.cast(pa.timestamp("us")), zone).cast(pa.timestamp("us", zone))
        return cells.cast(arrow_type(dtype))

    def _filter(self, rows: pa.Table) -> pa.Table:
        from sparktree.io.input.condition import rows_where

        return rows_where(rows, self.reading.where or "")


def _list_files(data: str, place: Place | None, reading: ReadOptions) -> dict[Path, dict[str, str | None]]:
    """Returns the table's files in order, each with the values that its folders give it."""
    if place is None:
        matches = sorted(map(Path, glob.glob(data)))  # noqa: PTH207 - Path.glob takes no absolute pattern.
        files: dict[Path, dict[str, str | None]] = {file: {} for file in matches if _holds_rows(file.name)}
        is_plain = not set(data) & set("{^\\")
    else:
        names, root = sorted(filter(_holds_rows, place.files())), Path(place.uri.removeprefix("file:"))
        # A link keeps its own name, which shows whether the file is compressed.
        root = Path(data) if Path(data).exists() else root
        files = {root / name: partition_values(name) for name in names}
        is_plain = all(name.count("/") == len(files[root / name]) for name in names)
    is_plain &= all(not file.is_dir() and not file.name.endswith(HADOOP_CODECS) for file in files)
    if not is_plain or len(set(map(tuple, files.values()))) > 1:
        raise NeedsSpark(f"Only Spark lists or unpacks files such as those of {data}.")
    pattern = reading.options.get("pathglobfilter", "*")
    return {file: values for file, values in files.items() if fnmatchcase(file.name, pattern)}


def _holds_rows(relative_path: str) -> bool:
    return is_data_file(relative_path) and not _LITTER.search(relative_path)
