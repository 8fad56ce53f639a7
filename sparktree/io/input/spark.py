"""A table that Spark reads: at any URI, or in the catalog."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StringType, StructField, StructType

from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.io import catalog
from sparktree.io.filesystem import Place, can_locate, from_uri, locate
from sparktree.io.filesystem.hadoop import escape_glob
from sparktree.io.formats import LAKE_FORMATS, is_data_file
from sparktree.io.input import nanoseconds
from sparktree.io.input.base import Source, find_format
from sparktree.io.input.partitions import partition_type, partition_values
from sparktree.io.input.spark_files import LINE, SparkFiles
from sparktree.io.options import LISTING_OPTIONS, ReadOptions, spell
from sparktree.io.request import Request, TypedTable
from sparktree.io.text.parts import can_split

_RANDOM = re.compile(r"(?i)\b(rand\w*|uniform|uuid|shuffle|monotonically_increasing_id)\s*\(")
#: A log says which of such a table's files hold its rows.
_LOGGED = (*LAKE_FORMATS, "hudi")


class SparkSource(Source):
    """Reads a table through Spark.

    `table` is a name in the catalog, if `data` is one. `lake` is the format of a lake table's folder.
    """

    def __init__(
        self,
        spark: SparkSession,
        data: str,
        table: str | None,
        place: Place | None,
        lake: str | None,
        reading: ReadOptions,
    ) -> None:
        self._spark, self._place, self._is_reachable = spark, place, can_locate(data, spark)
        # The JVM would look for a relative pattern in the folder where it was started.
        pattern = locate(data, spark).uri if self._is_reachable and not (table or place) else data
        #: What Spark's reader is given.
        self._address = table or (pattern if not place else place.uri if lake else escape_glob(place.uri))
        if table:
            if not (details := catalog.describe(spark, table)):
                raise SparktreeError(f"There is no file or table {table}.")
            self._place = details.location
        elif place and not place.is_folder() and not is_data_file(place.name):
            raise SparktreeError(
                f"Spark does not read a file whose name starts with _ or a dot. Rename {data}."
            )
        format = "table" if table else lake or reading.format or find_format(data, place, self._list_files)
        super().__init__(data, format, reading)

    def places(self) -> Iterator[Place]:
        """Yields the table's own place, and then those of its files that this program can reach."""
        if self._place:
            yield self._place
        if self.format not in _LOGGED:
            uris = (
                self._spark.table(self._address).inputFiles()
                if self.format == "table"
                else self._list_files()
            )
            yield from (from_uri(uri, self._spark) for uri in uris if can_locate(uri, self._spark))

    def _list_files(self) -> list[str]:
        reader = self._spark.read.format("binaryFile").option("recursiveFileLookup", True)
        return reader.load(self._address).inputFiles()

    def _read_typed(self, request: Request) -> TypedTable:
        if self.format == "table":
            rows = self._reader().table(self._address)
        else:
            rows = (
                self._reader().load(self._address, self.format)
                if self.format in _LOGGED
                else self._load(request)
            )
        return TypedTable(rows, rows.columns, {name: name for name in request.copied(rows.columns)})

    def _reader(self) -> DataFrameReader:
        merged = {"mergeschema": "true"} if self.format in ("parquet", "orc") else {}
        return self._spark.read.options(**{**merged, **self.reading.options})

    def _load(self, request: Request) -> DataFrame:
        """Loads plain files, with exact partition values, and with any times in nanoseconds cut."""
        try:
            rows = self._reader().load(self._address, self.format)
            rows.schema  # noqa: B018 - Spark Connect checks a plan only when asked for its schema.
        except Exception as error:
            if nanoseconds.SIGN not in str(error) or not self._is_reachable:
                raise
            nanoseconds.allow(self._spark)
            rows = self._reader().load(self._address, self.format)
        files = self._checked_files(rows)
        if any(partition_values(unquote(uri)) for uri in files):
            exact = {
                each.name: each for each in self._partitions(self._reader().text(self._address), request)
            }
            schema = StructType([exact.get(each.name, each) for each in rows.schema])
            rows = rows if schema == rows.schema else self._reader().load(self._address, self.format, schema)
        if self.format == "parquet" and files and self._is_reachable and nanoseconds.are_allowed(self._spark):
            rows = nanoseconds.as_timestamps(rows, from_uri(min(files), self._spark))
        return rows

    def _checked_files(self, rows: DataFrame) -> list[str]:
        files = rows.inputFiles()
        self._refuse_parts_of_tables(
            files if self._is_reachable else (), lambda uri: from_uri(uri, self._spark)
        )
        return files

    def _partitions(self, listed: DataFrame, request: Request) -> list[StructField]:
        """Returns the partition columns of files that Spark's text reader has listed."""
        folders = [partition_values(unquote(uri)) for uri in listed.inputFiles()]
        dtypes = {
            name: partition_type(name, (each.get(name) for each in folders), self.reading, request)
            for name in listed.columns[1:]
        }
        return [StructField(name, from_arrow_type(arrow_type(dtype))) for name, dtype in dtypes.items()]

    def _text_files(self, reading: ReadOptions, request: Request) -> SparkFiles:
        listing = {
            key: reading.options[key] for key in map(str.lower, LISTING_OPTIONS) if key in reading.options
        }
        listed = self._spark.read.options(**listing).text(self._address)
        self._checked_files(listed)
        schema = StructType([StructField(LINE, StringType()), *self._partitions(listed, request)])
        is_split = can_split(self.format, reading.options)
        reader = self._spark.read.options(**listing).schema(schema)
        lines = wanted = reader.text(self._address, wholetext=not is_split, lineSep="\n")
        if len(schema) > 1 and reading.where and not _RANDOM.search(reading.where):
            with suppress(SparktreeError):  # A condition on partitions alone spares reading the others.
                wanted = self._filter(lines)
        return SparkFiles(lines, wanted, b"\n" if is_split else b"", request.scratch)

    def _filter(self, rows: DataFrame) -> DataFrame:
        where = self.reading.where or ""
        try:
            kept = rows.where(where)
            kept.schema  # noqa: B018 - Spark Connect checks a plan only when asked for its schema.
        except (AnalysisException, ParseException) as error:
            raise SparktreeError(f"{spell('where', where)}: {str(error).strip().splitlines()[0]}") from None
        return kept
