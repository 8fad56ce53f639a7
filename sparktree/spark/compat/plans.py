"""Looks into the JVM's plan of a DataFrame, to find the columns that come unchanged from Parquet files."""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sparktree.spark.compat.session import driver_jvm, is_connect

_EXECUTION = "org.apache.spark.sql.execution"
_EXPRESSIONS = "org.apache.spark.sql.catalyst.expressions"
#: Steps that keep each row's identity, though they may drop the row or compute columns for it.
_ROW_BY_ROW = {f"{_EXECUTION}.{name}Exec" for name in ("Project", "Filter", "Sample")}
_PARQUET = f"{_EXECUTION}.datasources.parquet.ParquetFileFormat"
_DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
_ICEBERG = "org.apache.iceberg.spark.source.SparkBatchQueryScan"


class FileSplit(NamedTuple):
    """A range of one file's bytes, as Spark planned it."""

    uri: str
    #: How the table's metadata column spells the file.
    name: str
    start: int
    length: int
    file_size: int
    #: By partition column, as Spark holds them: a date as days, a time as microseconds, a decimal as text.
    partition_values: dict[str, Any]


class FileScan(NamedTuple):
    """The Parquet files behind a DataFrame."""

    #: For each of the DataFrame's columns, its name in the files or the partitions. None if it is computed.
    stored_names: list[str | None]
    splits: list[FileSplit]
    #: Whether the DataFrame surely has every row of the splits, once.
    is_whole: bool
    #: The metadata columns that give a row's file and its position there. Empty if the DataFrame hides them.
    row_names: tuple[str, ...]
    #: The reader's options, by lower-case name.
    options: dict[str, str]
    #: Hadoop's settings for S3.
    s3_settings: dict[str, str]
    #: The ids that columns must have in the files, if the table finds its columns by id.
    field_ids: dict[str, int]


def plan_text(df: DataFrame) -> str:
    """Returns the physical plan as `explain` prints it."""
    # A DataFrame keeps its first plan, so planning the user's own would hide later caches and files from it.
    query: Any = df.select("*")
    return (
        query._explain_string() if is_connect(df.sparkSession) else query._jdf.queryExecution().simpleString()
    )


def is_cache_unbuilt(df: DataFrame) -> bool:
    """Tells whether this very DataFrame is marked for caching, and no job has filled its cache yet."""
    if driver_jvm(df.sparkSession) is None or not df.is_cached:
        return False
    from py4j.protocol import Py4JError

    try:
        cached_relation = df.select("*")._jdf.queryExecution().optimizedPlan()
        return not cached_relation.cacheBuilder().isCachedColumnBuffersLoaded()
    except (Py4JError, PySparkException):  # A platform's own Spark may hide or change these classes.
        return False


def file_scan(df: DataFrame) -> FileScan | None:
    """Describes the files behind `df`, or returns None unless each of its rows is one row of a Parquet file.

    The files may be those of a Delta or Iceberg table, and the query may filter, sample and compute columns.
    The result is None for a join, an aggregation or a cached DataFrame, and always on Connect.
    """
    if driver_jvm(df.sparkSession) is None:
        return None
    from py4j.protocol import Py4JError

    try:
        # A DataFrame plans itself once, and then misses new files and new caches. A copy plans afresh.
        return _file_scan(df.select("*"))
    except (Py4JError, PySparkException):  # A platform's own Spark may hide or change these classes.
        return None


def _file_scan(df: DataFrame) -> FileScan | None:
    query = df._jdf.queryExecution()
    top = leaf = query.sparkPlan()
    keeps_all_rows = True
    while (step := _class_of(leaf)) in _ROW_BY_ROW:
        keeps_all_rows &= step.endswith("ProjectExec")
        leaf = leaf.child()
    if step == f"{_EXECUTION}.FileSourceScanExec":
        scan = _parquet_or_delta(leaf)
    elif step == f"{_EXECUTION}.datasources.v2.BatchScanExec" and _class_of(leaf.scan()) == _ICEBERG:
        scan = _iceberg(leaf, driver_jvm(df.sparkSession))
    else:
        return None
    if scan is None:
        return None
    readable = set(scan.stored_names)
    offered = {each.name() for each in _items(query.analyzed().metadataOutput())}
    return scan._replace(
        stored_names=[name if name in readable else None for name in _names_in_scan(top, leaf)],
        is_whole=scan.is_whole and keeps_all_rows,
        row_names=scan.row_names if {name.partition(".")[0] for name in scan.row_names} <= offered else (),
    )


def _names_in_scan(top: Any, leaf: Any) -> list[str | None]:
    """Gives the name under which the scan reads each column of the result, or None if it does not."""
    # A column prints as its name and a number that no other has, as in age#12.
    scanned = {printed: printed.rpartition("#")[0] for printed in _printed(leaf.output())}
    columns = top.projectList() if _class_of(top) == f"{_EXECUTION}.ProjectExec" else top.output()

    def renamed(column: Any) -> str | None:
        inner = column.child() if _class_of(column) == f"{_EXPRESSIONS}.Alias" else column
        is_copied = _class_of(inner) == f"{_EXPRESSIONS}.AttributeReference"
        return scanned.get(inner.toString()) if is_copied else None

    return [
        scanned.get(printed) or renamed(columns.apply(at)) for at, printed in enumerate(_printed(columns))
    ]


def _printed(expressions: Any) -> list[str]:
    """Returns each expression's text, by one call to the JVM. A call for each is slow on a wide table."""
    separator = uuid.uuid4().hex
    return expressions.mkString(separator).split(separator) if expressions.nonEmpty() else []


def _parquet_or_delta(scan: Any) -> FileScan | None:
    relation = scan.relation()
    file_format, schema = relation.fileFormat(), relation.schema().json()
    is_parquet = _class_of(file_format) == _PARQUET
    is_delta = _class_of(file_format) == _DELTA and file_format.columnMappingMode().name() == "none"
    if not (is_parquet or is_delta) or "parquet.field.id" in schema:  # Spark may find such columns by id.
        return None
    # Delta offers a row's position only in tables whose files may hold deleted rows.
    has_positions = any(field.name() == "row_index" for field in _items(file_format.metadataSchemaFields()))
    splits = list(_splits(scan, relation.partitionSchema()))
    s3_settings = {}
    if any(split.uri.startswith("s3a:") for split in splits):
        hadoop = relation.sparkSession().sessionState().newHadoopConf()
        s3_settings = dict(hadoop.getPropsWithPrefix("fs.s3a."))
    return FileScan(
        stored_names=[field["name"] for field in json.loads(schema)["fields"]],
        splits=splits,
        is_whole=(is_parquet or not has_positions) and scan.dataFilters().isEmpty(),
        row_names=("_metadata.file_path", "_metadata.row_index") if has_positions else (),
        options={pair._1().lower(): pair._2() for pair in _items(relation.options())},
        s3_settings=s3_settings,
        field_ids={},
    )


def _splits(scan: Any, partition_schema: Any) -> Iterator[FileSplit]:
    fields = [(field.name(), field.dataType()) for field in partition_schema.fields()]
    for partition in _items(scan.inputRDD().filePartitions()):
        for file in partition.files():
            uri, row = file.urlEncodedPath(), file.partitionValues()
            values = {name: _value(row, at, dtype) for at, (name, dtype) in enumerate(fields)}
            name = uri.replace("file:///", "file:/", 1)
            yield FileSplit(uri, name, file.start(), file.length(), file.fileSize(), values)


def _value(row: Any, at: int, dtype: Any) -> Any:
    value = None if row.isNullAt(at) else row.get(at, dtype)
    return value if isinstance(value, int | float | None) else str(value)


def _iceberg(scan: Any, jvm: Any) -> FileScan | None:
    table = scan.table().table()
    if _class_of(table) != "org.apache.iceberg.BaseTable":  # The others list a table's files or deletions.
        return None
    # A name that has meant two columns in the table's history is left to Iceberg.
    ids = defaultdict(set)
    for schema in table.schemas().values():
        for field in json.loads(jvm.org.apache.iceberg.SchemaParser.toJson(schema))["fields"]:
            ids[field["name"]].add(field["id"])
    field_ids = {name: min(own) for name, own in ids.items() if len(own) == 1}
    splits = []
    for partition in _items(scan.inputPartitions()):
        for task in _items(partition.taskGroup().tasks()):
            name, size = task.file().location(), task.file().fileSizeInBytes()
            uri = quote(f"file:{name}" if name.startswith("/") else name, safe=":/")
            splits.append(FileSplit(uri, name, task.start(), task.length(), size, {}))
    return FileScan(list(field_ids), splits, False, ("_file", "_pos"), {}, {}, field_ids)


def _class_of(java: Any) -> str:
    return java.getClass().getName()


def _items(collection: Any) -> Iterator[Any]:
    items = collection.iterator()
    while items.hasNext():
        yield items.next()
