"""Binning by a grid gives the bins that NumPy's binary search gives."""

import numpy as np
import pyarrow as pa
import pytest

from sparktree.core.binning import Bins

ROWS = 40_000
EXTREMES = [0.0, -0.0, 5e-324, -5e-324, 1e-300, -1e-300, 1e300, -1e300, np.inf, -np.inf]
COLUMNS = {
    "normal": lambda random: random.normal(size=ROWS),
    "negative": lambda random: -random.lognormal(0, 8, ROWS),
    "half zeros": lambda random: np.maximum(random.normal(size=ROWS), 0),
    "cents": lambda random: random.lognormal(1, 1, ROWS).round(2),
    "far from zero": lambda random: 1e9 + random.standard_cauchy(ROWS) * 1e-3,
    "two clusters": lambda random: random.integers(2, size=ROWS) * 1e12 + random.random(ROWS),
    "extremes": lambda random: random.choice(EXTREMES, ROWS),
    "ages": lambda random: random.integers(-5, 100, ROWS),
    "beyond doubles": lambda random: 2**62 + random.integers(3000, size=ROWS),
    "any integer": lambda random: random.choice([-(2**63), -1, 0, 2**53 + 1, 2**63 - 2, 2**63 - 1], ROWS),
}


@pytest.mark.parametrize("cuts_tried", [0, 1, 3, 254, 255, 1500, 5000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_codes_agree_with_a_binary_search(kind, cuts_tried):
    random = np.random.default_rng(cuts_tried)
    numbers, is_null = COLUMNS[kind](random), random.random(ROWS) < 0.1
    cuts = np.unique(numbers[:cuts_tried])
    codes = Bins(cuts).codes(pa.array(numbers, mask=is_null), numbers)
    np.testing.assert_array_equal(codes, np.where(is_null, 0, np.searchsorted(cuts, numbers) + 1))


def test_nan_and_null_are_missing_and_minus_zero_is_zero():
    column = pa.array([np.nan, -np.nan, None, -0.0, 0.0, 5e-324, 1.0, 2.0] * 1000)
    codes = Bins(np.array([-0.0, 1.0])).codes_of_doubles(column)
    assert codes.tolist() == [0, 0, 0, 1, 1, 2, 2, 3] * 1000
