"""Turns new rows into codes by a fitted tree's spec."""

import contextlib
import datetime as dt
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.dtypes import NUMBERS, TIMES, arrow_type, dtype_of, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Feature
from sparktree.core.values import bin_codes, comparable_cuts, plain, to_numbers


def check_type(feature: Feature, dtype: str) -> None:
    """Refuses a column that holds another sort of value than it did in training."""
    both = {feature.family, family_of(dtype)}
    if feature.values and len(both) > 1 and not (both <= NUMBERS or both <= TIMES):
        raise SparktreeError(
            f"Column {feature.name!r} holds {dtype} values, but the tree was trained on {feature.dtype}. "
            f"Cast it to {feature.dtype}."
        )


class Coder:
    """Codes one feature's values: MISSING, UNSEEN, or the position among its categories or cuts, from 1."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature

    def __call__(self, column: pa.Array | pa.ChunkedArray) -> Array:
        column = plain(column)
        if column.null_count == len(column):
            return np.full(len(column), MISSING)
        if not self.feature.values:  # Only ever asked whether it is missing.
            return np.where(column.is_valid().to_numpy(zero_copy_only=False), UNSEEN, MISSING)
        check_type(self.feature, dtype_of(column.type))
        column = self._as_in_training(column)
        if self.feature.categorical:
            return self._category_codes(column)
        numbers = to_numbers(column)
        return bin_codes(column, numbers, self._int_cuts if numbers.dtype.kind == "i" else self._float_cuts)

    def _as_in_training(self, column: pa.Array) -> pa.Array:
        family = self.feature.family
        if family in TIMES:
            return _as_time(column, family)
        if family == "float":
            return column.cast(pa.float32(), safe=False)
        if family == "integer" and pa.types.is_decimal(column.type):
            with contextlib.suppress(pa.ArrowInvalid):  # Whole numbers stay exact; others go on as doubles.
                return column.cast(pa.int64())
        return column

    def _category_codes(self, column: pa.Array) -> Array:
        encoded = pc.dictionary_encode(column)
        is_text = self.feature.family == "string"  # Looked up as bytes, which need not be valid UTF-8.
        values = (encoded.dictionary.cast(pa.binary()) if is_text else encoded.dictionary).to_pylist()
        if self.feature.family in ("double", "decimal") and dtype_of(column.type) != self.feature.dtype:
            codes = [self._codes_by_double.get(float(value), UNSEEN) for value in values]
        else:
            codes = [self._codes.get(value, UNSEEN) for value in values]
        return np.array([*codes, MISSING])[pc.fill_null(encoded.indices, len(values)).to_numpy()]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        values = (value.encode() if isinstance(value, str) else value for value in self.feature.values)
        return {value: code for code, value in enumerate(values, 1)}

    @cached_property
    def _codes_by_double(self) -> dict[float, int]:
        return {float(value): code for value, code in self._codes.items()}

    @cached_property
    def _int_cuts(self) -> Array:
        return comparable_cuts(self.feature.values, self.feature.dtype, integers=True)

    @cached_property
    def _float_cuts(self) -> Array:
        return comparable_cuts(self.feature.values, self.feature.dtype, integers=False)


def code_columns(coders: Sequence[Coder], columns: Sequence[Any], rows: int) -> Array:
    """One row of codes per column."""
    codes = np.empty((len(coders), rows), np.int32)
    for index, (coder, column) in enumerate(zip(coders, columns, strict=True)):
        codes[index] = coder(column)
    return codes


def _as_time(column: pa.Array, family: str) -> pa.Array:
    zoned = bool(getattr(column.type, "tz", None))
    if family == "timestamp" and not zoned:
        # A time without a zone is local time, which is how pyspark hands instants to Python.
        naive = column.cast(pa.timestamp("us"), safe=False).to_pylist()
        return pa.array([each and each.astimezone(dt.timezone.utc) for each in naive], arrow_type(family))
    if family != "timestamp" and zoned:
        column = pc.local_timestamp(column)
    return column.cast(arrow_type(family), safe=False)
