"""Output to Delta and Iceberg tables, through their own inserts. Each write is one commit."""

import re
from contextlib import ExitStack

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, StructField, StructType

from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import name_some
from sparktree.export.sql.dialects import backticked
from sparktree.io import catalog
from sparktree.io.filesystem import Place
from sparktree.io.formats import lake_format
from sparktree.io.options import WriteOptions
from sparktree.io.output.base import Approval
from sparktree.io.output.journal import data_files
from sparktree.io.output.replacing import replace_by_keys
from sparktree.io.output.table import TableOutput
from sparktree.spark.compat import run_job

#: The name under which a run id is kept: in Iceberg a snapshot's property, in Delta a prefix of `txnAppId`.
_RUN_ID = "sparktree.run-id"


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
            replace_by_keys(rows, keys, self.name, self.format, options)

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
