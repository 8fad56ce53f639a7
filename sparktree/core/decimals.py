"""Turns decimals into their nearest doubles and back, exactly and quickly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

#: A decimal of up to so many digits can be told from its nearest double.
DIGITS_IN_A_DOUBLE = 15
#: A double holds the powers of ten up to this one exactly.
_EXACT_POWERS = 22


def nearest_doubles(decimals: pa.Array) -> pa.Array:
    """Returns the double that is nearest to each decimal, which Arrow's own cast can miss."""
    if pa.types.is_decimal128(decimals.type) and 0 <= decimals.type.scale <= _EXACT_POWERS and len(decimals):
        # A decimal is stored as a whole number of its smallest unit, in two words, with the low one first.
        words = np.frombuffer(decimals.buffers()[1], np.int64, 2 * len(decimals), 16 * decimals.offset)
        units, high = words[::2], words[1::2]
        if np.array_equal(high, units >> 63) and units.min() > -(2**53) and units.max() < 2**53:
            # Both sides of the division are exact doubles, so its result is rounded only once.
            is_null = decimals.is_null().to_numpy(zero_copy_only=False) if decimals.null_count else None
            return pa.array(units / float(10**decimals.type.scale), mask=is_null)
    return decimals.cast(pa.string()).cast(pa.float64())


def from_nearest_doubles(doubles: pa.Array, dtype: pa.Decimal128Type) -> pa.Array:
    """Reverses `nearest_doubles`, for a type with at most `DIGITS_IN_A_DOUBLE` digits."""
    units = pc.round(pc.multiply(doubles, float(10**dtype.scale))).cast(pa.int64())
    return units.cast(pa.decimal128(38, 0)).view(dtype)
