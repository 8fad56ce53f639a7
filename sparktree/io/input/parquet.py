"""Reads a local Parquet file into Arrow, with the types and the values that Spark would find in it."""

import inspect
import re
from collections.abc import Container
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sparktree.core.errors import NeedsSpark, SparktreeError

#: Spark's names for what only Spark understands: Vectors, MLlib's attributes, CHAR's padding, old calendars.
_ONLY_FOR_SPARK = re.compile(rb'"udt"|"variant"|ml_attr|__CHAR_VARCHAR|org\.apache\.spark\.legacy')
#: Spark has no unsigned or half-sized types, and ignores the notes in which Arrow records types of its own.
_SPARK_TYPES = {
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "uint32": pa.int64(),
    "uint64": pa.decimal128(20, 0),
    "halffloat": pa.float32(),
    "large_string": pa.string(),
    "string_view": pa.string(),
    "large_binary": pa.binary(),
    "date64": pa.date32(),
    "duration": pa.int64(),
}
#: pyarrow verifies the checksums of pages from version 15 on.
_VERIFYING = {name: True for name in inspect.signature(pq.ParquetFile).parameters if "checksum" in name}


def open_parquet(file: Path) -> pq.ParquetFile:
    """Opens a file and reads its footer."""
    try:
        opened = pq.ParquetFile(file, coerce_int96_timestamp_unit="us", **_VERIFYING)
    except pa.ArrowInvalid as error:
        raise SparktreeError(f"{file} is not a Parquet file, or is damaged. {error}") from None
    if any(_ONLY_FOR_SPARK.search(key + value) for key, value in (opened.metadata.metadata or {}).items()):
        raise NeedsSpark(f"{file} has columns of a type that only Spark reads.")
    if not _VERIFYING and opened.metadata.created_by.startswith("parquet-mr"):
        raise NeedsSpark(f"{file} has checksums, which this version of pyarrow cannot verify.")
    return opened


def read_parquet(file: Path, wanted: Container[str], zone: str) -> pa.Table:
    """Reads those of the wanted columns that the file has. Times that have a zone are shown in `zone`."""
    opened = open_parquet(file)
    try:
        rows = opened.read([name for name in opened.schema_arrow.names if name in wanted])
    except (pa.ArrowInvalid, OSError) as error:
        raise SparktreeError(f"{file} is damaged: {error}") from None
    # Spark stores a time that has a zone as INT96, which Arrow reads as a time that has none.
    instants = {each.path for each in opened.schema if each.physical_type == "INT96"}
    for at, field in enumerate(rows.schema):
        if pa.types.is_nested(field.type) and any(path.startswith(f"{field.name}.") for path in instants):
            raise NeedsSpark(f"Only Spark reads the times inside the column {field.name!r}.")
        kind = pa.timestamp("us", zone) if field.name in instants else _spark_type(field.type, zone)
        column = rows.column(at)
        if getattr(column.type, "unit", "") == "ns" and pa.types.is_timestamp(kind):
            column = pc.floor_temporal(column.cast(pa.timestamp("ns")), unit="microsecond")
        rows = rows.set_column(at, field.name, column.cast(kind))
    return rows.replace_schema_metadata()


def _spark_type(kind: pa.DataType, zone: str) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type, zone)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and zone)
    if pa.types.is_struct(kind):
        return pa.struct([(each.name, _spark_type(each.type, zone)) for each in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_spark_type(kind.value_type, zone))
    return _SPARK_TYPES.get(str(kind).partition("[")[0], kind)
