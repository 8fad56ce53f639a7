"""Turns a column's values into numbers that NumPy can order, and those numbers back into values."""

import datetime as dt
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.decimals import nearest_doubles
from sparktree.core.dtypes import TIMES, arrow_type, family_of
from sparktree.core.errors import SparktreeError


def in_one_piece(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns a column as one array. It is copied only if it has several chunks."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Returns a column as one array with no dictionary, with NaN as null and -0.0 as 0.0."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    column = in_one_piece(column)
    if pa.types.is_floating(column.type) and len(column) and _may_hold_nan_or_minus_zero(column):
        return pa.array(column.to_numpy(zero_copy_only=False) + 0.0, from_pandas=True)
    return column


def _may_hold_nan_or_minus_zero(column: pa.Array) -> bool:
    """Reads the values in place, with whatever lies under the nulls, because a copy costs far more."""
    width = column.type.bit_width // 8
    stored = np.frombuffer(column.buffers()[1], f"f{width}", len(column), column.offset * width)
    # A NaN makes the least value NaN, and -0.0 has the bits of the least integer.
    bits = stored.view(f"i{width}")
    return bool(np.isnan(stored.min()) or bits.min() == np.iinfo(bits.dtype).min)


def to_numbers(column: pa.Array) -> Array:
    """Returns int64 for integers, dates and timestamps, and float64 for the rest. A null becomes 0."""
    if pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    elif pa.types.is_decimal(column.type):
        column = nearest_doubles(in_one_piece(column))
    wide = pa.float64() if pa.types.is_floating(column.type) else pa.int64()
    return with_nulls_as(0, column.cast(wide))


def with_nulls_as(number: int, column: pa.Array) -> Array:
    """Returns a column of numbers as a NumPy array. It is copied only if it has nulls to replace."""
    return (pc.fill_null(column, number) if column.null_count else column).to_numpy()


def to_values(numbers: Sequence[int | float], dtype: str) -> list[Any]:
    """Turns the numbers of `to_numbers` back into Python values of this SQL type."""
    family = family_of(dtype)
    if family == "decimal":
        scale = arrow_type(dtype).scale
        shortest = [Decimal(repr(number)).normalize() for number in numbers]
        return [Decimal(f"{value:.{max(scale, -int(value.as_tuple().exponent))}f}") for value in shortest]
    if family in TIMES:
        return to_python(pa.array(numbers, arrow_type(dtype)))
    return list(numbers)


def check_years(name: str, column: pa.Array | pa.ChunkedArray) -> None:
    """Refuses dates and times that Python, and so a model, cannot hold."""
    if not pa.types.is_temporal(column.type):
        return
    try:
        to_python(pa.array([each for each in pc.min_max(column).values() if each.is_valid], column.type))
    except (OverflowError, ValueError):
        raise SparktreeError(
            f"Column {name!r} holds a date outside the years 1 to 9999. Set such values to null, or cap them."
        ) from None


def to_python(column: pa.Array) -> list[Any]:
    """Returns a column's values as a model file gives them back, with instants in UTC."""
    if not pa.types.is_timestamp(column.type):
        return column.to_pylist()
    zone = dt.timezone.utc if column.type.tz else None
    return [moment.replace(tzinfo=zone) for moment in column.cast(pa.timestamp("us")).to_pylist()]


def comparable_cuts(cuts: Sequence[Any], dtype: str, integers: bool) -> Array:
    """Returns thresholds as int64 or as float64, so that `x <= cut` is exact for every x of that type."""
    if family_of(dtype) in TIMES:
        return to_numbers(pa.array(cuts, arrow_type(dtype)))
    if integers:
        return np.array([math.floor(min(max(cut, -(2**63)), 2**63 - 1)) for cut in cuts], np.int64)
    rounded_up = [rounds_up(cut) for cut in cuts]
    doubles = np.array(cuts, np.float64)
    return np.where(rounded_up, np.nextafter(doubles, -np.inf), doubles)


def rounds_up(threshold: Any) -> bool:
    """Tells whether this is an integer whose nearest double lies above it, and so past other values."""
    return isinstance(threshold, int) and float(threshold) > threshold


def float_at_most(threshold: float) -> float:
    """Returns the largest 32-bit float that is not above the threshold."""
    nearest = np.float32(threshold)
    return float(nearest if float(nearest) <= threshold else np.nextafter(nearest, np.float32(-np.inf)))
