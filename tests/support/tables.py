"""Seeded random tables with every awkward kind of column."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa


def mixed_table(seed, rows=300, missing=0.15, classes=3, regression=False, weighted=False):
    random = np.random.default_rng(seed)
    x, whole, word = random.normal(size=rows), random.integers(12, size=rows), random.integers(11, size=rows)
    signal = x + (word % 3) + (whole > 6) + random.normal(scale=0.7, size=rows)

    def column(values, dtype=None):
        return pa.array(values, dtype, mask=random.random(rows) < missing)

    columns = {
        "x": column(x),
        "whole": column(whole),
        "word": column([f"w{each}" for each in word]),
        "flag": column(random.random(rows) < 0.5),
        "day": column(
            [dt.date(2024, 1, 1) + dt.timedelta(int(each)) for each in random.integers(40, size=rows)]
        ),
        "price": column(
            [Decimal(int(each)) / 100 for each in random.integers(900, size=rows)], pa.decimal128(9, 2)
        ),
        "label": signal + 1e9 if regression else np.floor(signal).astype(int) % classes,
    }
    return pa.table(columns | ({"weight": random.uniform(0.1, 3, rows)} if weighted else {}))
