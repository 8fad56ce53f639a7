"""Picks a number that lies between two others, to serve as a threshold or as the edge of a bin.

The two are both whole or both floating, as `to_numbers` gives them, and `family` is the column's.
The result is at least `low` and under `high`, so that `x <= result` parts the two.
"""

from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.dtypes import TIMES

#: A day, an hour, a minute, a second, a millisecond and a microsecond, which is what timestamps count.
_TIME_STEPS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)
_WHOLE_STEPS = tuple(10**power for power in range(18, -1, -1))
_POWERS = np.array([float(f"1e{power}") for power in range(-308, 309)])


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


def roundest(low: Array, high: Array, family: str) -> Array:
    """Returns, for each pair of numbers, the one with the fewest digits between them that is most central."""
    with np.errstate(all="ignore"):  # An option that overflows is out of range, and so is never taken.
        options = _whole_options(low, high, family) if low.dtype.kind == "i" else _decimal_options(low, high)
        if family == "float":
            options = options.astype(np.float32).astype(np.float64)
    fits = (low <= options) & (options < high)
    return np.where(fits.any(axis=0), options[np.argmax(fits, axis=0), np.arange(len(low))], low)


def _whole_options(low: Array, high: Array, family: str) -> Array:
    """Returns round numbers near the middle of each pair, with shape (options, pairs).

    Each step gives two, coarsest step first: its multiple nearest the middle, and its last multiple up to the
    middle.
    """
    middle = (low >> 1) + (high >> 1) + (low & high & 1)
    steps = np.array([1] if family == "date" else _TIME_STEPS if family in TIMES else _WHOLE_STEPS)[:, None]
    multiples = np.stack([(middle + steps // 2) // steps, middle // steps], axis=1)
    return (multiples * steps[:, None]).reshape(2 * len(steps), -1)


def _decimal_options(low: Array, high: Array) -> Array:
    """Does the same for fractions, and adds the middle itself."""
    middle = low / 2 + high / 2
    # A step that is wider than the gap has at most one multiple in it, so no coarser step need be tried.
    exponent = np.searchsorted(_POWERS, high - low) - len(_POWERS) // 2 + np.arange(1, -3, -1)[:, None]
    # A tenth is not exact and ten is, so a fraction is found by dividing.
    up, down = (_POWERS.take(len(_POWERS) // 2 + (sign * exponent).clip(0), mode="clip") for sign in (1, -1))
    scaled = middle / up * down
    multiples = np.stack([np.rint(scaled), np.floor(scaled)], axis=1) + 0.0  # Adding 0 undoes -0.0.
    return np.vstack([(multiples * up[:, None] / down[:, None]).reshape(-1, len(low)), middle])
