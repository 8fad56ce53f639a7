"""Output to Delta and Iceberg tables, through their own inserts. Each write is one commit."""

import re
import uuid
from collections import defaultdict
from contextlib import ExitStack

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, StructField, StructType

from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import name_some
from sparktree.export.sql.dialects import Spark, backticked
from sparktree.io import catalog
from sparktree.io.filesystem import Place
from sparktree.io.formats import lake_format
from sparktree.io.options import WriteOptions
from sparktree.io.output.base import Approval
from sparktree.io.output.journal import data_files
from sparktree.io.output.table import TableOutput
from sparktree.spark.columns import column
from sparktree.spark.compat import cached, run_job

#: The name under which a run id is kept: in Iceberg a snapshot's property, in Delta a prefix of `txnAppId`.
_RUN_ID = "sparktree.run-id"
#: Iceberg says this if it is asked to replace some of the rows in a file.
_MIXED_FILE = "Cannot delete file where some, but not all, rows match"


class LakeOutput(TableOutput):
    """A Delta or Iceberg table, by its name in a catalog or by its path."""

    def __init__(
        self,
        spark: SparkSession,
        target: str | Place,
        format: str,
        writing: WriteOptions,
        existing: catalog.Details | None = None,
    ) -> None:
        #: The table's folder, if the user named that and not a table in a catalog.
        self.path = target if isinstance(target, Place) else None
        name = f"{format}.{backticked(target.uri)}" if isinstance(target, Place) else target
        if "${" in name:  # Spark would fill this in, and so reach some other table.
            raise SparktreeError(f"The path of a {format} table cannot hold ${{, as {target} does.")
        if self.path and format == "iceberg" and lake_format(self.path):
            existing = catalog.Details(format, self.path, list(writing.partition_by), {})
        elif self.path and data_files(self.path.child("_delta_log")):  # A killed first write leaves it empty.
            existing = catalog.describe(spark, name)
        super().__init__(spark, name, format, writing, existing)
        self.place = self.path or self.place
        #: Only this option of Delta's lets a write change the table's definition at will.
        self._redefines = self.mode == "all" and (writing.option("overwriteSchema") or "").lower() == "true"
        if writing.run_id:
            delta = {"txnAppId": f"{_RUN_ID}:{writing.run_id}", "txnVersion": "0"}
            self.options |= delta if format == "delta" else {f"snapshot-property.{_RUN_ID}": writing.run_id}

    def check(self) -> None:
        """Refuses what the table would ignore, and a folder of other files."""
        if self.path and self.format == "iceberg" and (not self.existing or self.mode == "partitions"):
            raise SparktreeError(
                "Spark creates an Iceberg table, or replaces its partitions, only through a catalog. "
                "Name table:CATALOG.DB.NAME."
            )
        if self.existing:
            self.writing.refuse_unasked(self.path or f"The table {self.name}")
            if self.mode != "partitions" and not self._redefines:
                self._check_partitions(self.existing)
            if ignored := [key for key in self.options if key.lower().startswith("delta.")]:
                raise SparktreeError(
                    f"{ignored[0]} is a property of the table {self.name}. Set it with ALTER TABLE."
                )
        elif self.path and not lake_format(self.path) and any(True for _ in self.path.files()):
            raise SparktreeError(f"Refusing to write {self.path}: it exists, and is not a Delta table.")

    def _table(self, part: str = "") -> DataFrame:
        """Returns the table's rows, or those of one of Iceberg's metadata tables, such as `snapshots`."""
        if self.path:
            return self.spark.read.load(self.path.uri + (part and f"#{part}"), self.format)
        return self.spark.table(self.name + (part and f".{part}"))

    def column_types(self) -> dict[str, str]:
        """Returns the types of the table's columns, unless the write will define them anew."""
        return {} if self._redefines else super().column_types()

    def is_written(self) -> bool:
        """Tells whether an Iceberg snapshot has this run id. Delta tells only when it is asked to write."""
        if not (self.writing.run_id and self.existing and self.format == "iceberg"):
            return False
        if not self.path:
            self.spark.catalog.refreshTable(self.name)
        marked = self._table("snapshots").where(F.col("summary")[_RUN_ID] == self.writing.run_id)
        # A snapshot that was rolled back is no part of the table.
        return not marked.join(self._table("history").where("is_current_ancestor"), "snapshot_id").isEmpty()

    def write(self, rows: DataFrame, approve: Approval, cleanup: ExitStack) -> bool:
        """Commits the rows. Delta makes no commit if it has seen their `txnAppId` before."""
        approve(False)
        if self.is_written():
            return False
        may_skip = self.existing and (self.writing.run_id or self.writing.option("txnAppId"))
        version = self._delta_version() if may_skip and self.format == "delta" else None
        with self._explaining_misfits():
            run_job(self.spark, "Writing", lambda: self._commit(rows))
        return version is None or self._delta_version() != version

    def _delta_version(self) -> int:
        return self.spark.sql(f"DESCRIBE HISTORY {self.name} LIMIT 1").collect()[0]["version"]

    def _commit(self, rows: DataFrame) -> None:
        scope = self.writing.option("replaceWhere")
        if not self.existing or self._redefines or (self.path and (scope or self.format == "iceberg")):
            self._save(rows)
            return
        lacking, added = self._compare_columns(rows)
        rows = self._with_table_types(rows)
        keys = self.writing.partitions(rows.columns)
        options = {key: value for key, value in self.options.items() if key.lower() != "replacewhere"}
        if self.mode == "all" and not scope:
            if lacking:
                names = name_some([each.name for each in lacking])
                warn(f"{self.name} keeps its column(s) {names}, for which the new rows have no values.")
            if self.format == "iceberg":
                self._add_columns(added)
                rows = rows.select("*", *(F.lit(None).cast(f.dataType).alias(f.name) for f in lacking))
            elif (added or lacking) and not self.writing.option("overwriteSchema"):
                # Unless an overwrite has a condition, mergeSchema makes Delta forget CLUSTER BY.
                options = {"mergeSchema": "true", "replaceWhere": "true"} | options
        writer = rows.writeTo(self.name).options(**options)
        if self.mode == "append":
            writer.append()
        elif self.mode == "all":
            writer.overwrite(F.expr(scope or "true"))
        elif not keys or (self.format == "delta" and keys == self.existing.partitions):
            writer.overwritePartitions()
        else:
            # The rows are read twice: once for their keys, and once to write them.
            with cached(rows):
                self._replace_rows_with_keys(rows, keys)

    def _with_table_types(self, rows: DataFrame) -> DataFrame:
        """Casts plain values as SQL's INSERT does. Delta's writer would refuse even an INT for a BIGINT."""
        schema = self._table().schema
        plain = {each.name.lower(): each for each in schema if isinstance(each.dataType, AtomicType)}
        fields = [plain.get(each.name.lower(), each) for each in rows.schema]
        return rows.to(StructType([StructField(each.name, each.dataType) for each in fields]))

    def _save(self, rows: DataFrame) -> None:
        """Writes with Spark's older interface, which can create or redefine a table, and takes any path."""
        partitions = self.writing.partitions(rows.columns)
        if self.existing and not partitions:
            partitions = [name for name in self.existing.partitions if name in rows.columns]
        options = {"overwrite-mode" if self.format == "iceberg" else "partitionOverwriteMode": "static"}
        if self.format == "delta" and any(re.search(r"[ ,;{}()\n\t=]", name) for name in rows.columns):
            options["delta.columnMapping.mode"] = "name"  # Delta needs this for `probability_<=50K`.
        # Saving over a table that another job has created meanwhile would replace its definition.
        mode = "append" if self.mode == "append" else "overwrite" if self.existing else "error"
        writer = rows.write.options(**options | self.options)
        save, target = (writer.save, self.path.uri) if self.path else (writer.saveAsTable, self.name)
        is_iceberg_path = self.path and self.format == "iceberg"
        save(target, self.format, mode, None if is_iceberg_path else partitions or None)

    def _replace_rows_with_keys(self, rows: DataFrame, keys: list[str]) -> None:
        """Replaces the rows that have the same values in `keys` as some new row.

        Spark's own dynamic overwrite replaces whole partitions of the table. A partition such as
        `months(dt)` also holds other dates, which must stay.
        """
        texts = F.concat_ws(",", *(column(name).cast("string") for name in keys))
        # Delta turns the condition back into text and parses it again, and Spark then fills in ${...}.
        if self.format == "delta" and not rows.where(texts.contains("${")).isEmpty():
            raise SparktreeError(f"Delta cannot replace rows by a value of {name_some(keys)} that holds ${{.")
        condition = _holds_keys_of(rows, keys)
        try:
            rows.writeTo(self.name).options(**self.options).overwrite(F.expr(condition))
        except Exception as error:
            if _MIXED_FILE not in str(error):
                raise
            self._merge(rows, keys)

    def _merge(self, rows: DataFrame, keys: list[str]) -> None:
        """Has Iceberg rewrite the files that hold both rows to replace and rows to keep, in one commit."""
        if self.options:
            raise SparktreeError(
                f"Some files of {self.name} must be rewritten, which Iceberg does with the table's own "
                f"properties. Drop the writer option {next(iter(self.options))}."
            )
        # Beside the new rows, the source has one marked row for each key, which deletes the old rows.
        marks = rows.select(*map(column, keys)).distinct().withColumn("_sparktree_deletes", F.lit(True))
        view = f"sparktree_{uuid.uuid4().hex}"
        rows.unionByName(marks, allowMissingColumns=True).createTempView(view)
        same_keys = " AND ".join(f"old.{name} <=> new.{name}" for name in map(backticked, keys))
        names = list(map(backticked, rows.columns))
        try:
            self.spark.sql(f"""
                MERGE INTO {self.name} AS old USING {view} AS new
                ON new._sparktree_deletes AND {same_keys} AND ({_holds_keys_of(rows, keys, "old.")})
                WHEN MATCHED THEN DELETE
                WHEN NOT MATCHED AND new._sparktree_deletes IS NULL
                THEN INSERT ({", ".join(names)}) VALUES ({", ".join(f"new.{name}" for name in names)})""")
        finally:
            self.spark.catalog.dropTempView(view)


def _holds_keys_of(rows: DataFrame, keys: list[str], qualifier: str = "") -> str:
    """Returns a SQL condition that is true where the columns `keys` have the values of one of the rows."""
    types = [dict(rows.dtypes)[name] for name in keys]
    # A time needs its offset, since one hour of the year comes twice.
    texts = [
        F.date_format(column(name), "yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX")
        if dtype == "timestamp"
        else column(name)
        for name, dtype in zip(keys, types, strict=True)
    ]
    names = [qualifier + backticked(name) for name in keys]

    def is_among(at: int, values: list[str | None]) -> str:
        known = [f"CAST({Spark().text(each)} AS {types[at]})" for each in values if each is not None]
        tests = [f"{names[at]} IN ({', '.join(known)})"] * bool(known) + [f"{names[at]} IS NULL"] * (
            None in values
        )
        return f"({' OR '.join(tests)})"

    # Keys that differ only in their last column share one IN, which keeps the condition short.
    last_values = defaultdict(list)
    for *others, last in rows.select(*(each.cast("string") for each in texts)).distinct().collect():
        last_values[tuple(others)].append(last)
    groups = [[*([each] for each in others), lasts] for others, lasts in last_values.items()]
    return " OR ".join(" AND ".join(map(is_among, range(len(keys)), group)) for group in groups) or "false"
