"""Writes a DataFrame as files, with Spark's own writers."""

import json
import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place
from sparktree.io.filesystem.hadoop import escape_glob
from sparktree.io.options import WriteOptions
from sparktree.io.output import cells, workbook
from sparktree.io.output.base import observed
from sparktree.io.output.files import FileOutput
from sparktree.io.output.journal import data_files
from sparktree.spark.columns import column
from sparktree.spark.compat import run_job


class SparkFiles(FileOutput):
    """A path that Spark writes. `FileOutput` describes the methods."""

    def __init__(self, spark: SparkSession, place: Place, format: str | None, writing: WriteOptions) -> None:
        super().__init__(place, format, writing)
        self.spark = spark

    def _types_of(self, rows: DataFrame) -> dict[str, str]:
        return dict(rows.dtypes)

    def _types_in(self, file: Place) -> dict[str, str]:
        return dict(self.spark.read.load(escape_glob(file.uri), self.format, **self._all_options()).dtypes)

    def _write_draft(self, rows: DataFrame, header: list[str], partitions: list[str], draft: Place) -> int:
        if self.format in ("csv", "xlsx"):
            rows = rows.select(*map(_flat, rows.schema)).toDF(*rows.columns)
        if self.format == "xlsx":
            # A workbook has no time zones, so it gets the times that the session shows.
            times = {name: column(name).cast("timestamp_ntz") for name, t in rows.dtypes if t == "timestamp"}
            rows = (rows.withColumns(times) if times else rows).limit(workbook.MOST_ROWS + 1)
            workbook.write(draft, header, run_job(self.spark, "Writing", rows.collect), self.writing)
            return 0
        texts = [name for name, dtype in rows.dtypes if dtype == "string" and name not in partitions]
        formulas = Observation() if self._defuses and texts else None
        if formulas:
            found = F.array(*(_is_formula(name) for name in texts))
            rows = rows.observe(formulas, F.sum(F.size(F.filter(found, lambda each: each))).alias("cells"))
            rows = rows.select(*(_defused(name) if name in texts else column(name) for name in rows.columns))
        self._save(rows.toDF(*header) if self._defuses else rows, partitions, draft)
        return (observed(formulas).get("cells") or 0) if formulas else 0

    def _save(self, rows: DataFrame, partitions: list[str], draft: Place) -> None:
        options, format = self._all_options(), self.format
        if format == "json" and any(cells.IS_JSON in each.metadata for each in rows.schema):
            rows, format = _as_json_lines(rows, partitions, options), "text"
        if self._is_one_file:
            rows, options = rows.coalesce(1), options | {"maxRecordsPerFile": "0"}
        writer = rows.write.options(**options)
        run_job(self.spark, "Writing", lambda: writer.save(draft.uri, format, partitionBy=partitions or None))
        written = data_files(draft)
        if not draft.exists() or not (partitions or written):
            raise SparktreeError(
                f"Spark wrote {self.place} where this program cannot see it. Use storage that both share."
            )
        for name in written if format == "text" and not self._is_one_file else ():
            draft.child(name).move(draft.child(re.sub(r"\.txt(?=[^/]*$)", ".json", name)))


def _flat(field: T.StructField) -> Column:
    """Returns a column that a single cell can hold: JSON for nested values, and base64 for bytes."""
    values = column(field.name)
    if isinstance(field.dataType, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(values, cells.DEFAULTS["json"])
    if isinstance(field.dataType, T.BinaryType):
        return F.regexp_replace(F.base64(values), "[\r\n]", "")
    return values.cast("string") if isinstance(field.dataType, T.UserDefinedType | T.NullType) else values


def _is_formula(name: str) -> Column:
    return column(name).rlike(cells.STARTS_A_FORMULA) & ~column(name).rlike(cells.IS_HARMLESS)


def _defused(name: str) -> Column:
    return F.when(_is_formula(name), F.concat(F.lit("'"), column(name))).otherwise(column(name))


def _as_json_lines(rows: DataFrame, partitions: list[str], options: Mapping[str, str]) -> DataFrame:
    """Returns one column of whole lines, beside the partitions. Spark's own writer would quote JSON text."""
    if options.get("encoding", "utf-8").lower() != "utf-8":
        raise SparktreeError("JSON that passes through is written in UTF-8. Drop the option encoding.")

    def member(field: T.StructField) -> Column:
        value = column(field.name)
        if cells.IS_JSON not in field.metadata:
            whole = F.to_json(F.struct(value), dict(options))
            return F.when(whole != "{}", whole.substr(F.lit(2), F.length(whole) - 2))
        drops_nulls = options["ignorenullfields"].lower() == "true"
        value = F.when(value != "null", value) if drops_nulls else F.coalesce(value, F.lit("null"))
        return F.concat(F.lit(json.dumps(field.name, ensure_ascii=False) + ":"), value)

    members = [member(field) for field in rows.schema if field.name not in partitions]
    line = F.concat(F.lit("{"), F.concat_ws(",", *members), F.lit("}"))
    return rows.select(line.alias("_sparktree_line"), *map(column, partitions))
