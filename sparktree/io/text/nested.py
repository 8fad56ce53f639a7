"""Parses JSON without changing a digit, and finds the type of a field that holds objects or arrays.

The type of such a field is kept as an example of it: a value that has every field that any row has.
"""

import json
from functools import reduce
from typing import Any

import pyarrow as pa

from sparktree.io.text.parts import FileFault


class _Number(str):
    """The digits of a JSON number, as they stand in the file."""

    __slots__ = ()


def _distinct_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise FileFault(f"has an object with two fields named {max(names, key=names.count)!r}")
    return fields


DECODER = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=_distinct_fields
)


def as_json(value: Any) -> str:
    """Writes a value from DECODER as JSON text again, with the same digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(name)}:{as_json(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def wider_example(example: Any, value: Any) -> Any:
    """Returns an example whose type holds both of these. Values of different types are held as text."""
    given = [each for each in (example, value) if each is not None]
    types = set(map(type, given))
    if types == {dict}:
        names = sorted(set().union(*given))
        return {name: wider_example(given[0].get(name), given[-1].get(name)) for name in names}
    if types == {list}:
        return [reduce(wider_example, (element for each in given for element in each), None)]
    if types == {_Number}:
        return next((each for each in given if not _is_whole(each)), given[0])
    return "" if len(types) > 1 else next(iter(given), None)


def _is_whole(number: _Number) -> bool:
    return number.lstrip("-").isdecimal() and len(number) < 21 and abs(int(number)) < 2**63


def nested_values(example: Any, cells: pa.Array) -> pa.Array:
    """Converts cells of JSON text to the type of the example."""
    values = [cell and _like(example, DECODER.decode(cell)) for cell in cells.to_pylist()]
    return pa.array(values, _arrow_type(example))


def _arrow_type(example: Any) -> pa.DataType:
    if isinstance(example, dict) and example:
        return pa.struct({name: _arrow_type(each) for name, each in example.items()})
    if isinstance(example, list):
        return pa.list_(_arrow_type(example[0]))
    return pa.string() if example is None else pa.scalar(_like(example, example)).type


def _like(example: Any, value: Any) -> Any:
    if value is None or isinstance(example, bool):
        return value
    if isinstance(example, dict) and example:
        return {name: _like(example[name], each) for name, each in value.items()}
    if isinstance(example, list):
        return [_like(example[0], each) for each in value]
    if isinstance(example, _Number):
        return int(value) if _is_whole(example) else float(value)
    return str(value) if isinstance(value, str) else as_json(value)
