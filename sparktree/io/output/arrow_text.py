"""Spells the values of Arrow columns as Spark's CSV and JSON writers do, so that both give the same file.

Each function takes an array of shape (rows,) and returns strings of that shape. A null stays a null.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.errors import NeedsSpark
from sparktree.io.output.cells import IS_JSON


def as_text(values: pa.Array) -> pa.Array:
    """Returns the values as the cells of a CSV file, without quotes."""
    values, kind = _unsliced(values), values.type
    if pa.types.is_dictionary(kind):
        return as_text(values.dictionary).take(values.indices)
    if pa.types.is_nested(kind):
        return as_json(values)
    if pa.types.is_floating(kind):
        return _as_java_numbers(values)
    if pa.types.is_timestamp(kind):
        micros = values.cast(pa.timestamp("us", kind.tz), safe=False)
        text = pc.strftime(micros, "%Y-%m-%dT%H:%M:%S%Ez" if kind.tz else "%Y-%m-%dT%H:%M:%S")
        return pc.replace_substring(text, "+00:00", "Z")
    if "binary" in str(kind):
        return _where(values.is_valid(), values, lambda each: base64.b64encode(each).decode())
    return values.cast(pa.string())


def is_flat(kind: pa.DataType) -> bool:
    """Tells whether a spreadsheet has a kind of cell for this type, other than text."""
    return bool(re.match("u?int|float|double|decimal|bool|date|timestamp", str(kind)))


def as_json(values: pa.Array) -> pa.Array:
    """Returns each value as JSON text."""
    values, kind = _unsliced(values), values.type
    if pa.types.is_dictionary(kind):
        return as_json(values.dictionary).take(values.indices)
    if pa.types.is_struct(kind):
        return pc.if_else(values.is_valid(), as_json_objects(zip(kind, values.flatten(), strict=True)), None)
    if pa.types.is_map(kind):
        members = joined(_quoted(as_text(values.keys)), ":", as_json(values.items).fill_null("null"))
        return joined("{", _join_within_rows(members, values), "}")
    if pa.types.is_fixed_size_list(kind):
        return as_json(values.cast(pa.list_(kind.value_type)))
    if pa.types.is_nested(kind):
        return joined("[", _join_within_rows(as_json(values.values).fill_null("null"), values), "]")
    text = as_text(values)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(values), text, joined('"', text, '"'))
    return text if is_flat(kind) and not pa.types.is_temporal(kind) else _quoted(text)


def as_json_objects(columns: Iterable[tuple[pa.Field, pa.Array]]) -> pa.Array:
    """Returns one JSON object for each row. A column that is marked as JSON text goes in as it is."""
    members = []
    for field, values in columns:
        text = values.cast(pa.string()) if IS_JSON.encode() in (field.metadata or {}) else as_json(values)
        members.append(joined(_json_string(field.name) + ":", text.fill_null("null")))
    if not members:
        raise NeedsSpark("A column holds objects with no fields.")
    return joined("{", pc.binary_join_element_wise(*members, ","), "}")


def joined(*parts: pa.Array | str) -> pa.Array:
    """Joins the parts end to end, row by row."""
    return pc.binary_join_element_wise(*parts, "")


def _unsliced(values: pa.Array) -> pa.Array:
    """Copies a slice of an array, as pyarrow 14's `if_else` returns wrong bytes for a slice of strings."""
    return pa.concat_arrays([values]) if values.offset else values


def _join_within_rows(items: pa.Array, lists: pa.Array) -> pa.Array:
    """Joins the texts of each list's items by commas. `items` holds a text for each item of all the lists."""
    texts = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), ",")
    return pc.if_else(lists.is_valid(), texts, None)


def _quoted(text: pa.Array) -> pa.Array:
    needs_escapes = pc.match_substring_regex(text, r'["\\\x00-\x1f]')
    return pc.coalesce(_where(needs_escapes, text, _json_string), joined('"', text, '"'))


def _json_string(text: str) -> str:
    # Java writes the digits of an escape in upper case. The first alternative skips an escaped backslash.
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(
        r"\\\\|\\u(\w{4})", lambda found: f"\\u{found[1].upper()}" if found[1] else found[0], quoted
    )


def _as_java_numbers(values: pa.Array) -> pa.Array:
    """Spells floating-point numbers as Java, and so Spark, does.

    Java always writes a decimal point, and uses an exponent outside the range from 0.001 to 10 million.
    """
    text, size = values.cast(pa.string()), pc.abs(values)
    is_ordinary = pc.or_(pc.equal(size, 0), pc.and_(pc.greater_equal(size, 1e-3), pc.less(size, 1e7)))
    ordinary = pc.if_else(pc.match_substring(text, "."), text, joined(text, ".0"))
    return pc.coalesce(_where(pc.invert(is_ordinary), text, _with_exponent), ordinary)


def _with_exponent(number: str) -> str:
    text = np.format_float_scientific(float(number), trim="0", exp_digits=1)
    return text.replace("e", "E").replace("E+", "E").replace("nan", "NaN").replace("inf", "Infinity")


def _where(is_chosen: pa.Array, values: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """Calls Python once for each distinct value among those chosen. The other rows are null."""
    chosen = pc.if_else(is_chosen, values, None).dictionary_encode()
    return pa.array(map(spell, chosen.dictionary.to_pylist()), pa.string()).take(chosen.indices)
