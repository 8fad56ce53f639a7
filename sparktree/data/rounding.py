"""Picks a number that lies between two others, to serve as a threshold or as the edge of a bin.

Each function takes two ints or two floats, as `to_numbers` gives them, and the family of the column's type.
It returns a number that is at least `low` and under `high`, so that `x <= number` parts the two.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparktree.core.dtypes import TIMES

#: A day, an hour, a minute, a second and a millisecond, in the microseconds that timestamps count.
_TIME_STEPS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000)


def midpoint(low: Any, high: Any, family: str) -> Any:
    """Returns the number halfway between the two, as nearly as their type allows."""
    if isinstance(low, int):
        whole, odd = divmod(low + high, 2)
        return whole + 0.5 if odd and family not in TIMES and abs(whole) < 2**51 else whole
    middle = low / 2 + high / 2
    if family == "float":
        options = [float(np.float32(f"{middle:.6g}")), float(np.float32(middle))]
    else:
        options = [float(f"{middle:.15g}"), middle]  # The first reads 2.45, not 2.4499999999999997.
    return next((option for option in options if low <= option < high), low)


def roundest(low: Any, high: Any, family: str) -> Any:
    """Returns the number with the fewest digits between the two, and among those the most central."""
    middle = (low + high) // 2 if isinstance(low, int) else midpoint(low, high, family)
    return next((each for each in _roundings(low, middle, high, family) if low <= each < high), middle)


def _roundings(low: Any, middle: Any, high: Any, family: str) -> Iterator[Any]:
    """Round numbers near `middle` and `low`, the coarsest first."""
    if family in TIMES:
        yield from ((middle + step // 2) // step * step for step in _TIME_STEPS if family != "date")
    elif max(abs(low), abs(high)) < 1e300:
        # A step that is wider than the gap has at most one multiple in it, so no coarser step need be tried.
        coarsest = -math.floor(math.log10(high - low)) - 2
        for digits in range(coarsest, coarsest + 4):
            for rounded in (round(middle, digits) + 0, round(low, digits) + 0):  # Adding 0 undoes -0.0.
                yield float(np.float32(rounded)) if family == "float" and abs(rounded) < 3e38 else rounded
