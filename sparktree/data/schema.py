"""A table's columns as training sees them, whether they are Spark's or Arrow's. Structs are flattened."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.dtypes import dtype_of
from sparktree.core.inputs.tables import declared_categorical
from sparktree.core.inputs.vectors import is_vector
from sparktree.core.values import in_one_piece

_OFFSET = re.compile(r"(?:GMT|UTC|UT)?([-+])(\d\d?):?(\d\d)?")
_UTC = re.compile(r"(Etc/)?(UTC|UCT|GMT|UT|Universal|Zulu)|Z|[-+]00:00")


class TableColumn(NamedTuple):
    """A column, or a field of a struct column, that is no struct itself."""

    #: The column's name, then any struct fields to follow.
    path: tuple[str, ...]
    #: The SQL type of its values, or of its elements if it has a `container`.
    dtype: str
    #: "vector", "array" or None.
    container: str | None = None
    #: What MLlib's stages recorded about it, as `ml_attr`.
    attributes: Mapping[str, Any] = {}
    zone: str | None = None
    #: For an ordered categorical of text, its categories from the lowest up.
    order: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The path, joined by dots."""
        return ".".join(self.path)


def table_columns(table: pa.Table) -> Iterator[TableColumn]:
    """Lists the columns of an Arrow table, with the order of each ordered categorical."""
    ordered: dict[tuple[str, ...], tuple[str, ...]] = {
        (field.name,): tuple(pc.unique(in_one_piece(values).dictionary).drop_null().to_pylist())
        for field, values in zip(table.schema, table.columns, strict=True)
        if pa.types.is_dictionary(field.type) and field.type.ordered and _dtype(field.type) == "string"
    }
    for column in arrow_columns(table.schema, declared_categorical(table)):
        yield column._replace(order=ordered.get(column.path, ()))


def arrow_columns(
    fields: Iterable[pa.Field], categorical: Container[str] = (), above: tuple[str, ...] = ()
) -> Iterator[TableColumn]:
    """Lists the columns of an Arrow schema. The fields that are named in `categorical` hold categories."""
    for field in fields:
        path, arrow = (*above, field.name), field.type
        attributes = {"type": "nominal"} if field.name in categorical else {}
        if is_vector(arrow):
            yield TableColumn(path, "double", "vector")
        elif pa.types.is_struct(arrow):
            yield from arrow_columns(arrow, (), path)
        elif pa.types.is_list(arrow) or pa.types.is_large_list(arrow) or pa.types.is_fixed_size_list(arrow):
            yield TableColumn(path, _dtype(arrow.value_type), "array")
        else:
            zone = getattr(arrow, "tz", None)
            yield TableColumn(path, _dtype(arrow), None, attributes, zone and zone_name(zone))


def _dtype(arrow: pa.DataType) -> str:
    return "string" if pa.types.is_null(arrow) else dtype_of(arrow)


def zone_name(zone: str) -> str:
    """Returns a time zone's name, with one spelling for UTC and one for each fixed offset."""
    if offset := _OFFSET.fullmatch(zone):
        zone = f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    return "UTC" if _UTC.fullmatch(zone) else zone


def category_names(attribute: Mapping[str, Any]) -> tuple[str, ...]:
    """Returns the categories that an indexer's numbers stand for, if its metadata names them."""
    return tuple(attribute.get("vals", ())) if is_category(attribute) else ()


def is_category(attribute: Mapping[str, Any]) -> bool:
    """Tells whether MLlib's metadata marks unordered categories. A Bucketizer's buckets are ordered."""
    return attribute.get("type") == "nominal" and not attribute.get("ord")


def slot_attributes(vector: TableColumn) -> dict[int, Mapping[str, Any]]:
    """Returns what MLlib recorded about a Vector's slots, by their positions."""
    by_type = vector.attributes.get("attrs", {})
    return {each["idx"]: {"type": kind, **each} for kind, slots in by_type.items() for each in slots}


def select_columns(table: pa.Table, columns: Iterable[TableColumn]) -> pa.Table:
    """Returns those columns in that order, named c0, c1 and so on."""
    arrays = []
    for name, *fields in (column.path for column in columns):
        array = table[name]
        for field in fields:
            array = pc.struct_field(array, [array.type.get_field_index(field)])
        arrays.append(array)
    return pa.table(arrays, names=[f"c{at}" for at in range(len(arrays))])
