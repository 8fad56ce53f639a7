"""Splits JSON Lines, or a JSON array of objects, into cells of text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from sparktree.io.text.nested import DECODER, as_json, wider_example
from sparktree.io.text.parts import FileFault, NeedsWholeFile, Part
from sparktree.io.text.summary import Findings

#: Before a field's name, this asks for the field's value as JSON text, with any quotes.
AS_JSON = "\0json:"
_ROWS_AT_ONCE = 50_000
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_SAVE_RECORDS = 'From pandas, save the table with to_json(orient="records")'
#: If each field of a file's only object holds the same keys, and more than these, the keys name rows.
_MOST_INNER_FIELDS = 20


@dataclass(frozen=True)
class JsonParser:
    """Reads the parts of JSON files."""

    #: Whether a value may span lines. One task then holds the whole file in memory.
    is_document: bool

    def columns(
        self, text: IO[str], part: Part, is_wanted: Callable[[str], bool], found: Findings
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Yields, for each block of rows, their number and those of the wanted columns that they have."""
        if self.is_document and not part.is_whole:
            raise NeedsWholeFile("has JSON values that span lines")
        objects = _objects([text.read()] if self.is_document else text, part.start)
        is_first = not part.start
        while rows := list(islice(objects, _ROWS_AT_ONCE)):
            if is_first and len(rows) == 1 and (orient := _pandas_orient(rows[0])):
                raise FileFault(
                    f'holds a whole table in one JSON object, as pandas writes it with orient="{orient}", '
                    f"but each row must be an object of its own. {_SAVE_RECORDS}"
                )
            is_first = False
            names = set().union(*rows)
            found.names |= names
            try:
                columns = {name: _cells(name, rows, found) for name in filter(is_wanted, names)}
                for name in names:
                    if is_wanted(AS_JSON + name):
                        columns[AS_JSON + name] = pa.array(
                            [as_json(row.get(name)) for row in rows], pa.string()
                        )
            except UnicodeEncodeError as error:
                raise FileFault(f"has half of a surrogate pair in {error.object!r:.80}") from None
            yield len(rows), columns


def spans_lines(head: str) -> bool:
    """Tells whether the file that starts with `head` is a JSON document, and not JSON Lines."""
    first = head.strip().splitlines()[0].strip()
    return first.startswith("[") or (first.startswith("{") and not first.endswith("}"))


def _pandas_orient(only: dict[str, Any]) -> str | None:
    """Returns the layout of pandas' `to_json` that a file's only object has, or None if it is a row."""
    if isinstance(only.get("data"), list):
        if only.keys() - {"index"} == {"columns", "data"} and isinstance(only["columns"], list):
            return "split"
        return "table" if only.keys() == {"schema", "data"} and isinstance(only["schema"], dict) else None
    first = next(iter(only.values()), None)
    if not first or not all(isinstance(each, dict) and each.keys() == first.keys() for each in only.values()):
        return None
    if all(map(str.isdigit, only)) and not all(map(str.isdigit, first)):
        return "index"
    return "columns" if all(map(str.isdigit, first)) or len(first) > _MOST_INNER_FIELDS else None


def _cells(name: str, rows: list[dict[str, Any]], found: Findings) -> pa.Array:
    values = [row.get(name) for row in rows]
    types = set(map(type, values)) - {type(None)}
    examples = values if types & {dict, list} else [""] * bool(types)
    found.examples[name] = reduce(wider_example, examples, found.examples.get(name))
    if types & {dict, list, bool}:
        values = [value if value is None or isinstance(value, str) else as_json(value) for value in values]
    return pa.array(values, pa.string())


def _objects(texts: Any, start: int) -> Iterator[dict[str, Any]]:
    """Yields the objects in each of the texts, which are the lines of a part or one whole document."""

    def where(line: int) -> str:
        return f"line {line} after byte {start:,}" if start else f"line {line}"

    for number, text in enumerate(texts):
        end = 0
        while found := _NEXT_VALUE.search(text, end):
            try:
                value, end = DECODER.raw_decode(text, found.start())
            except (json.JSONDecodeError, RecursionError) as error:
                lines = text.rstrip().split("\n")
                line = min(getattr(error, "lineno", 1), len(lines))
                reason, example = getattr(error, "msg", "nested too deeply"), lines[line - 1].strip()
                raise FileFault(
                    f"is not valid JSON at {where(number + line)} ({reason}): {example!r:.80}"
                ) from None
            for row in value if isinstance(value, list) else [value]:
                if not isinstance(row, dict):
                    raise FileFault(
                        f"has {as_json(row):.60} at {where(number + 1)}, where each row must be a JSON object"
                        + f". {_SAVE_RECORDS}" * isinstance(row, list)
                    )
                yield row
