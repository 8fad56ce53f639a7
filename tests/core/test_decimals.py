"""Decimals become the doubles that Python makes of them, and come back unchanged."""

from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from sparktree.core.decimals import from_nearest_doubles, nearest_doubles


def decimals(units, dtype):
    """The first value is cut off, so that the array does not start where its buffer does."""
    return pa.array(
        [None if each is None else Decimal(f"{each}e-{dtype.scale}") for each in [0, *units]], dtype
    )[1:]


@given(
    units=st.sampled_from([10**6, 2**53, 2**64, 10**38 - 1]).flatmap(
        lambda most: st.lists(st.none() | st.integers(-most, most), max_size=8)
    ),
    scale=st.sampled_from([0, 2, 18, 22, 23, 38]),
)
def test_the_nearest_double(units, scale):
    column = decimals(units, pa.decimal128(38, scale))
    assert nearest_doubles(column).to_pylist() == [
        None if each is None else float(each) for each in column.to_pylist()
    ]


@given(units=st.lists(st.none() | st.integers(1 - 10**15, 10**15 - 1), max_size=8), scale=st.integers(0, 15))
def test_fifteen_digits_come_back_from_their_doubles(units, scale):
    column = decimals(units, pa.decimal128(15, scale))
    doubles = pa.array([None if each is None else float(each) for each in column.to_pylist()], pa.float64())
    assert from_nearest_doubles(doubles, column.type).equals(column)
