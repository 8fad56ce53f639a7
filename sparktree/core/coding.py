"""Turns the values of new rows into the codes that a fitted model's splits compare."""

import contextlib
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.binning import Bins
from sparktree.core.dtypes import NUMBERS, TIMES, arrow_type, dtype_of, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import MISSING, UNSEEN
from sparktree.core.spec import Feature
from sparktree.core.values import comparable_cuts, in_one_piece, plain, to_numbers, with_nulls_as
from sparktree.core.zones import to_instants

_NUMBER_TYPES = (int, float)
_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": _NUMBER_TYPES,
    "float": _NUMBER_TYPES,
    "double": _NUMBER_TYPES,
}


def check_type(feature: Feature, dtype: str) -> None:
    """Refuses a column that holds another sort of value than it did in training."""
    both = {feature.family, family_of(dtype)}
    if feature.values and len(both) > 1 and not (both <= NUMBERS or both <= TIMES):
        raise SparktreeError(
            f"Column {feature.name!r} holds {dtype} values, but the model was trained on {feature.dtype}. "
            f"Cast it to {feature.dtype}."
        )


class Coder:
    """Codes one feature's values: MISSING, UNSEEN, or the position among its categories or cuts, from 1."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature

    def __call__(self, column: pa.Array | pa.ChunkedArray) -> Array:
        """Returns the codes of a column, with shape (rows,)."""
        column = in_one_piece(column)
        if pa.types.is_dictionary(column.type) and len(column.dictionary) <= len(column):
            return _spread(self(column.dictionary), column.indices)
        if self._cuts_doubles and column.type == pa.float64():
            return self._float_bins.codes_of_doubles(column)
        column = plain(column)
        if column.null_count == len(column):
            return np.full(len(column), MISSING)
        if not self.feature.values:  # The splits only ask whether it is missing.
            return np.where(column.is_valid().to_numpy(zero_copy_only=False), UNSEEN, MISSING)
        check_type(self.feature, dtype_of(column.type))
        column = self._as_in_training(column)
        if self.feature.categorical:
            return self._category_codes(column)
        numbers = to_numbers(column)
        return (self._int_bins if numbers.dtype.kind == "i" else self._float_bins).codes(column, numbers)

    def code_of(self, value: Any) -> int | None:
        """Codes one value quickly. It returns None if Python might compare it otherwise than Arrow does."""
        if value is None:
            return MISSING
        if type(value) not in self._plain_types or (type(value) is int and abs(value) > 2**53):
            return None
        if value != value:
            return MISSING
        if not self.feature.values:
            return UNSEEN
        if self.feature.categorical:
            value = value.rstrip(" ") if self.feature.padded else value
            return self._codes.get(
                value.encode(errors="surrogatepass") if type(value) is str else value, UNSEEN
            )
        return bisect_left(self.feature.values, _as_single(value) if self._is_single else value) + 1

    @cached_property
    def _cuts_doubles(self) -> bool:
        return self.feature.dtype == "double" and bool(self.feature.values) and not self.feature.categorical

    @cached_property
    def _is_single(self) -> bool:
        return self.feature.family == "float"

    @cached_property
    def _plain_types(self) -> tuple[type, ...]:
        if self._is_single and self.feature.categorical:
            return ()
        return _PLAIN_TYPES.get(self.feature.family, ())

    def _as_in_training(self, column: pa.Array) -> pa.Array:
        family = self.feature.family
        if family in TIMES:
            return _as_time(column, self.feature)
        if family == "float":
            return column.cast(pa.float32(), safe=False)
        if family == "integer" and pa.types.is_decimal(column.type):
            with contextlib.suppress(pa.ArrowInvalid):  # Whole numbers stay exact; others go on as doubles.
                return column.cast(pa.int64())
        return column

    def _category_codes(self, column: pa.Array) -> Array:
        encoded = pc.dictionary_encode(column)
        values = self._keys(encoded.dictionary)
        if self.feature.padded:
            values = [value.rstrip(b" ") for value in values]
        if self.feature.family in ("double", "decimal") and dtype_of(column.type) != self.feature.dtype:
            codes = [self._codes_by_double.get(float(value), UNSEEN) for value in values]
        else:
            codes = [self._codes.get(value, UNSEEN) for value in values]
        return _spread(np.array(codes, np.int32), encoded.indices)

    def _keys(self, values: pa.Array) -> list[Any]:
        """Returns the values in the form in which they are looked up.

        Text is looked up as bytes, since it may not be UTF-8, and times as numbers, to allow any year.
        """
        if self.feature.family in TIMES:
            return to_numbers(values).tolist()
        return (values.cast(pa.binary()) if self.feature.family == "string" else values).to_pylist()

    @cached_property
    def _codes(self) -> dict[Any, int]:
        keys: Sequence[Any] = self.feature.values
        if self.feature.family in ("string", *TIMES):
            keys = self._keys(pa.array(keys, arrow_type(self.feature.dtype)))
        return {key: code for code, key in enumerate(keys, 1)}

    @cached_property
    def _codes_by_double(self) -> dict[float, int]:
        return {float(value): code for value, code in self._codes.items()}

    @cached_property
    def _int_bins(self) -> Bins:
        return Bins(comparable_cuts(self.feature.values, self.feature.dtype, integers=True))

    @cached_property
    def _float_bins(self) -> Bins:
        return Bins(comparable_cuts(self.feature.values, self.feature.dtype, integers=False))


def code_columns(coders: Sequence[Callable[[Any], Array]], columns: Sequence[Any], rows: int) -> Array:
    """Codes each column with its own coder, and returns an array of shape (columns, rows)."""
    codes = np.empty((len(coders), rows), np.int32)
    for index, (coder, column) in enumerate(zip(coders, columns, strict=True)):
        codes[index] = coder(column)
    return codes


def _spread(codes: Array, indices: pa.Array) -> Array:
    """Gives each row the code of the dictionary entry that it points to."""
    return np.append(codes, np.int32(MISSING)).take(with_nulls_as(len(codes), indices.cast(pa.int64())))


def _as_single(value: float) -> float:
    return array("f", [value])[0]


def _as_time(column: pa.Array, feature: Feature) -> pa.Array:
    zoned = bool(getattr(column.type, "tz", None))
    if feature.family == "timestamp" and not zoned:
        return to_instants(column.cast(pa.timestamp("us"), safe=False), feature.zone)
    if feature.family != "timestamp" and zoned:
        column = pc.local_timestamp(column)
    return column.cast(arrow_type(feature.family), safe=False)
