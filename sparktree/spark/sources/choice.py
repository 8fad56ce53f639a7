"""Chooses how to read a DataFrame. Whatever pyarrow might read otherwise than Spark is left to the JVM."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pyspark.sql import DataFrame

from sparktree.data.schema import TableColumn
from sparktree.spark.columns import char_lengths
from sparktree.spark.compat import can_skip_measuring, file_scan, session_setting, unmeasured_batches
from sparktree.spark.passes import Passes
from sparktree.spark.sources.jvm import longest_unmeasured_text, read_through_jvm
from sparktree.spark.sources.named_rows import read_named_rows
from sparktree.spark.sources.parquet import ParquetFiles
from sparktree.spark.sources.source import LongText, NeedsJvm, Source
from sparktree.spark.sources.whole_files import read_whole_files

log = logging.getLogger(__name__)

Result = TypeVar("Result")

#: Options that only choose the files or the schema, which Spark has done.
_LISTING_OPTIONS = {
    "path", "paths", "basepath", "mergeschema", "recursivefilelookup", "pathglobfilter", "modifiedbefore",
    "modifiedafter", "timezone", "compression", "serialization.format", "versionasof", "timestampasof",
}  # fmt: skip
#: Settings that change what a file's bytes mean.
_REINTERPRETING = {
    "spark.sql.parquet.int96TimestampConversion": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "legacy",
    "spark.sql.parquet.int96RebaseModeInRead": "legacy",
}


def read_with(
    first_pass: Callable[[Source], Result],
    passes: Passes,
    df: DataFrame,
    columns: Sequence[TableColumn],
    batch_rows: int,
) -> Result:
    """Runs `first_pass` on the quickest source of these columns, and returns its result.

    Some files prove unfit, and some texts too long, only when a task meets them. The pass then runs again,
    in a slower way that can take them.
    """

    def attempt(longest_text: int | None) -> Result:
        try:
            source = _from_files(replace(passes, longest_text=longest_text), df, columns, batch_rows)
            log.info("Reading the table %s", source.way)
            return first_pass(source)
        except NeedsJvm as reason:
            source = read_through_jvm(replace(passes, longest_text=longest_text), df, columns, batch_rows)
            log.info("Reading the table %s, since %s", source.way, reason)
        return first_pass(source)

    if (longest_text := longest_unmeasured_text(columns)) and can_skip_measuring(df):
        with suppress(LongText), unmeasured_batches(passes.spark):
            return attempt(longest_text)
    return attempt(None)


def _from_files(passes: Passes, df: DataFrame, columns: Sequence[TableColumn], batch_rows: int) -> Source:
    if len({name.lower() for name in df.columns}) < len(df.columns):
        raise NeedsJvm("two columns have the same name")
    needed = {column.path[0] for column in columns}
    narrow = df.drop(*(name for name in df.columns if name not in needed))
    scan = file_scan(narrow)
    if scan is None or not scan.splits:
        raise NeedsJvm("its rows do not come straight from files")
    changed = [
        key for key, value in _REINTERPRETING.items() if session_setting(passes.spark, key).lower() == value
    ]
    if unknown := [*scan.options.keys() - _LISTING_OPTIONS, *changed]:
        raise NeedsJvm(f"{unknown[0]} is set")

    stored_names, padded = dict(zip(narrow.columns, scan.stored_names, strict=True)), char_lengths(df.schema)
    stored = {
        at: column._replace(path=(name, *column.path[1:]))
        for at, column in enumerate(columns)
        if (name := stored_names[column.path[0]]) is not None and column.path not in padded
    }
    files = ParquetFiles.of(scan, stored, batch_rows)
    if scan.is_whole and len(stored) == len(columns):
        return read_whole_files(passes, scan, files)
    return read_named_rows(passes, df, columns, scan, files)
