"""Finds a model's features among a DataFrame's columns."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, CharType, DataType, StringType, StructField, StructType, VarcharType

from sparktree.core.coding import check_type
from sparktree.core.dtypes import NUMBERS, TIMES, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import Feature, Slot, find_column, require_column
from sparktree.data.schema import TableColumn, category_names, slot_attributes
from sparktree.export.sql.dialects import backticked

#: The `type` of a sparse Vector, as Spark stores it.
_SPARSE = 0
#: Spark shows a CHAR column as a string, and keeps its declared type in the metadata under this key.
_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"


def column(name: str) -> Column:
    """Returns the column of exactly this name, even if it holds dots, backticks or a star."""
    return F.col(backticked(name))


def dtype_of(spark_type: DataType) -> str:
    """Returns the name of a type as a model stores it, where every kind of text is "string"."""
    return (
        "string" if isinstance(spark_type, StringType | CharType | VarcharType) else spark_type.simpleString()
    )


def dtypes_of(df: DataFrame, columns: Sequence[Column]) -> list[str]:
    """Returns the type that each of these expressions has on a DataFrame."""
    # Without an alias, Spark 3.5 fails to make up a name for some expressions on a Vector.
    named = [each.alias(f"column_{at}") for at, each in enumerate(columns)]
    return [dtype_of(field.dataType) for field in df.select(*named).schema]


def sql_type(dtype: str) -> str:
    """Spells a type for Spark's SQL, where `spark.sql.timestampType` decides what a bare `timestamp` is."""
    return "timestamp_ltz" if dtype == "timestamp" else dtype


def table_columns(
    fields: Iterable[StructField], zone: str | None = None, above: tuple[str, ...] = ()
) -> Iterator[TableColumn]:
    """Yields the columns with their structs flattened. `zone` is the one in which timestamps are shown."""
    for field in fields:
        path, dtype, attributes = (
            (*above, field.name),
            _value_type(field.dataType),
            field.metadata.get("ml_attr", {}),
        )
        if isinstance(field.dataType, StructType):
            yield from table_columns(field.dataType, zone, path)
        elif isinstance(field.dataType, ArrayType):
            yield TableColumn(path, _value_type(field.dataType.elementType), "array")
        elif dtype == "vector":
            yield TableColumn(path, "double", "vector", attributes)
        else:
            yield TableColumn(path, dtype, None, attributes, zone if dtype == "timestamp" else None)


def char_lengths(fields: Iterable[StructField], declared_above: str = "") -> dict[tuple[str, ...], int]:
    """Finds the CHAR columns and struct fields, which Spark pads with spaces. Returns lengths by path."""
    lengths: dict[tuple[str, ...], int] = {}
    for field in fields:
        declared = f"{field.name}:{field.metadata.get(_DECLARED_TYPE) or field.dataType.simpleString()}"
        declared = f"<{declared},{declared_above.replace('`', '')}"
        if isinstance(field.dataType, StructType):
            inner = char_lengths(field.dataType, declared)
            lengths |= {(field.name, *path): length for path, length in inner.items()}
        elif dtype_of(field.dataType) == "string" and (
            found := re.search(rf"[<,]{re.escape(field.name)}:char\((\d+)\)", declared)
        ):
            lengths[(field.name,)] = int(found[1])
    return lengths


def _value_type(spark_type: DataType) -> str:
    """Returns the type's name without any inner types. A column of nothing but nulls counts as text."""
    dtype = dtype_of(spark_type)
    return "string" if dtype == "void" else dtype.partition("<")[0]


def feature_columns(df: DataFrame, features: Sequence[Feature]) -> list[Column]:
    """Returns each feature's values. A column that is absent, or of another sort, is an error."""
    found: dict[str, list[TableColumn]] = defaultdict(list)
    for each in table_columns(df.schema):
        found[each.name].append(each)
    names = [name for name, own in found.items() for _ in own]
    voids = {field.name for field in df.schema if dtype_of(field.dataType) == "void"}
    columns, padded_to = [], char_lengths(df.schema)
    for feature in features:
        held = found[_holder(feature, names)][0]
        if held.name in voids:
            columns.append(F.lit(None).cast(sql_type(feature.dtype)))
            continue
        values = _feature_column(feature, held)
        columns.append(F.rtrim(values) if _has_padding(feature, padded_to.get(held.path)) else values)
    return columns


def _has_padding(feature: Feature, char_length: int | None) -> bool:
    """Tells whether trailing spaces must go. They stay for a model that learned its categories with them."""
    if feature.dtype != "string" or not feature.values:
        return False
    return feature.padded or (
        char_length is not None and any(len(each) != char_length for each in feature.values)
    )


def _holder(feature: Feature, names: list[str]) -> str:
    """Returns the column that holds the feature as in training or, failing that, as a column of its own."""
    slot = feature.slot
    if slot is None or slot.index is None:
        return require_column(feature.name, names, "feature")
    container = ".".join((slot.column, *slot.fields))
    found = find_column(container, names) or find_column(feature.name, names)
    return found or require_column(container, names, "array" if slot.in_array else "Vector")


def _feature_column(feature: Feature, held: TableColumn) -> Column:
    slot, attribute = Slot(held.path[0], fields=held.path[1:]), held.attributes
    trained = feature.slot or slot
    if trained.index is not None and held.container:
        index, attribute = _find_slot(feature.name, trained.index, held)
        slot = replace(slot, index=index, in_array=held.container == "array")
    elif held.container or (trained.index is not None and held.name.lower() != feature.name.lower()):
        was = feature.dtype if trained.index is None else "an array" if trained.in_array else "a Vector"
        raise SparktreeError(
            f"Column {held.name!r} holds {held.container or held.dtype} values, but was {was} in training."
        )
    values = slot_column(slot)
    # An indexer that was fitted afresh numbers the same names in another order.
    names = category_names(attribute) or trained.names
    if names and feature.dtype == "string" and family_of(held.dtype) in NUMBERS:
        return _by_name(values, names)
    check_type(feature, held.dtype)
    # Times change type by the session's time zone, which executors' Python does not know.
    return values.cast(sql_type(feature.dtype)) if feature.family in TIMES else values


def _find_slot(name: str, trained_at: int, held: TableColumn) -> tuple[int, Mapping[str, Any]]:
    """Returns the position and the metadata of a named slot in the Vector that is being scored.

    A Vector that was assembled afresh may have its named slots in another order.
    """
    described = slot_attributes(held)
    if described.get(trained_at, {}).get("name", name) != name:
        moved = [at for at, attribute in described.items() if attribute.get("name") == name]
        trained_at = moved[0] if len(moved) == 1 else trained_at
    return trained_at, described.get(trained_at, {})


def slot_column(slot: Slot) -> Column:
    """Returns the value at a slot. An indexer's number stays a number."""
    values = column(slot.column)
    for field in slot.fields:
        values = values.getField(field)
    if slot.index is None:
        return values
    if slot.in_array:
        return F.get(values, slot.index)
    parts = F.unwrap_udt(values)
    position = (F.array_position(parts["indices"], slot.index) - 1).cast("int")
    sparse = F.when(parts["size"] > slot.index, F.coalesce(F.get(parts["values"], position), F.lit(0.0)))
    return F.when(parts["type"] == _SPARSE, sparse).otherwise(F.get(parts["values"], slot.index))


def vector_values(vector: Column) -> Column:
    """Turns a Vector into an array. MLlib's own function takes no null, and is not on Connect before 4.0."""
    parts = F.unwrap_udt(vector)
    stored = F.map_from_arrays(parts["indices"], parts["values"])
    sparse = F.transform(
        F.array_repeat(F.lit(0.0), parts["size"]),
        lambda zero, at: F.coalesce(F.try_element_at(stored, at), zero),
    )
    return F.when(parts["type"] == _SPARSE, sparse).otherwise(parts["values"])


def vector_size(vector: Column) -> Column:
    """Returns how many elements a Vector has, whether it is sparse or dense."""
    parts = F.unwrap_udt(vector)
    return F.when(parts["type"] == _SPARSE, parts["size"]).otherwise(F.array_size(parts["values"]))


def _by_name(index: Column, names: tuple[str, ...]) -> Column:
    number = index.cast("double")
    name = F.when((number >= 0) & (number < len(names)), F.get(_text_array(names), number.cast("int")))
    return F.when(~F.isnan(number) & number.isNotNull(), F.coalesce(name, number.cast("string")))


def _text_array(texts: Sequence[str]) -> Column:
    """Returns the texts as one literal, where `F.lit(list)` would make a call to the JVM for each."""
    return F.from_json(F.lit(json.dumps(texts)), "array<string>")


def text_hashes(spark: SparkSession, texts: Sequence[str]) -> list[int]:
    """Returns Spark's `xxhash64` of each text. Spark works them out while it plans, and starts no job."""
    listed = F.lit(",".join(text.encode().hex() for text in texts)).alias("listed")
    hashed = "transform(split(listed, ','), each -> xxhash64(unhex(each)))"
    return spark.sql("VALUES (0)").select(listed).selectExpr(hashed).collect()[0][0]


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Turns bytes back into text.

    Text crosses into Python as bytes, which takes little over half the time.
    """
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        return array.cast(pa.binary()).cast(options=pc.CastOptions(pa.string(), allow_invalid_utf8=True))
    return array
