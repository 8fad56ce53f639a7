"""The column types that a model can use, under their Spark SQL names."""

import datetime as dt
import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

_ARROW_TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}
_DECIMAL = re.compile(r"decimal\((\d\d?),(\d\d?)\)")

NUMBERS = frozenset({"integer", "float", "double", "decimal"})
TIMES = frozenset({"date", "timestamp", "timestamp_ntz"})


def arrow_type(dtype: str) -> pa.DataType:
    """Returns the Arrow type for a SQL type, or raises KeyError for one that a model cannot use."""
    if decimal := _DECIMAL.fullmatch(dtype):
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    return _ARROW_TYPES[dtype]


def is_usable(dtype: str) -> bool:
    """Tells whether a column of this SQL type can be a feature or a label."""
    return dtype in _ARROW_TYPES or bool(_DECIMAL.fullmatch(dtype))


def dtype_of(arrow: pa.DataType) -> str:
    """Returns the SQL name of an Arrow type, or Arrow's own name for one that a model cannot use."""
    if pa.types.is_dictionary(arrow):
        return dtype_of(arrow.value_type)
    if pa.types.is_decimal(arrow):
        return f"decimal({arrow.precision},{arrow.scale})"
    if pa.types.is_timestamp(arrow):
        return "timestamp" if arrow.tz else "timestamp_ntz"
    if pa.types.is_unsigned_integer(arrow):
        return "bigint"
    if pa.types.is_large_string(arrow) or str(arrow) == "string_view":
        return "string"
    return next((name for name, known in _ARROW_TYPES.items() if known == arrow), str(arrow))


def family_of(dtype: str) -> str:
    """Returns the type without its size: every integer type is `integer`, and every decimal `decimal`."""
    return "integer" if dtype in ("tinyint", "smallint", "int", "bigint") else dtype.partition("(")[0]


def to_json(value: Any) -> Any:
    """Returns a value in a form that JSON holds without loss, which is text where JSON has no such type."""
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, Decimal) or (isinstance(value, float) and math.isinf(value)):
        return str(value)
    return value


def from_json(held: Any, family: str) -> Any:
    """Reads what `to_json` wrote, and raises ValueError or ArithmeticError for anything else."""
    match family, held:
        case ("string", str()) | ("boolean", bool()):
            return held
        case "integer", int() | float() if not isinstance(held, bool) and -(2**63) <= held < 2**63:
            return held
        case "float" | "double", float() | "inf" | "-inf" if held == held:
            return float(held)
        case "decimal", str() if Decimal(held).is_finite() and abs(Decimal(held).adjusted()) < 99:
            return Decimal(held)
        case "date", str():
            return dt.date.fromisoformat(held)
        case "timestamp" | "timestamp_ntz", str():
            moment = dt.datetime.fromisoformat(held)
            if (moment.tzinfo is not None) == (family == "timestamp"):
                return moment
    raise ValueError(f"{held!r:.40} is not a {family} value")


def format_value(value: Any, family: str) -> str:
    """Spells a value as a person would, with the fewest digits that read back as the same value."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(float(str(np.float32(value))) if family == "float" else value).removesuffix(".0")
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value)
