"""The columns that folders such as `year=2025` give to the rows of their files."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from sparktree.core.dtypes import NUMBERS, family_of
from sparktree.io.options import ReadOptions
from sparktree.io.request import Request

#: For each type, the values that mean just what is written when they are read as that type.
_EXACT = {
    "int": r"0|-?[1-9]\d{0,17}",
    "double": r"-?(0|[1-9]\d{0,17})(\.(0|\d*[1-9]))?(E-?\d+)?|NaN|-?Infinity",
    "date": r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])",
    "timestamp": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?",
}
#: If a model has the column as a number, 01 and 1.10 are numbers too.
_LOOSE = {"int": r"[-+]?\d{1,18}", "double": r"[-+]?\d+\.?\d*"}


def partition_values(path: str) -> dict[str, str | None]:
    """Returns the values that the folders in a file's path give, by the name of their column."""
    pairs = re.findall(r"(?:^|/)([^/=]+)=([^/]*)(?=/)", path)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }


def partition_type(name: str, values: Iterable[str | None], reading: ReadOptions, request: Request) -> str:
    """Returns the SQL type of a partition column. It is text wherever a number would lose something.

    Spark itself reads zip=00501 as 501, plan=7d as 7.0 and ver=1.10 as 1.1.
    """
    said = {each.name.lower(): family_of(each.dtype) for each in request.known or ()}
    said |= {column.lower(): kind for column, kind in reading.types.items() if kind != "category"}
    expected, written = said.get(name.lower()), {each for each in values if each is not None}
    if expected in ("string", "text", "lowercase") or not written:
        return "string"
    patterns = [*(_LOOSE.items() if expected in (*NUMBERS, "number") else ()), *_EXACT.items()]
    dtype = next(
        (dtype for dtype, each in patterns if all(re.fullmatch(each, text) for text in written)), "string"
    )
    if dtype == "double" and not expected and len(set(map(float, written))) < len(written):
        return "string"  # Such as ver=1 beside ver=1.0.
    return "bigint" if dtype == "int" and any(abs(int(text)) >= 2**31 for text in written) else dtype
