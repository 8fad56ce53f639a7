"""Sends the columns of one type from the JVM to Python as a single array.

Spark's Arrow writer measures every column again after each row, so few columns cross much faster than many.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.decimals import DIGITS_IN_A_DOUBLE, from_nearest_doubles
from sparktree.core.dtypes import arrow_type, family_of
from sparktree.core.values import in_one_piece

Values: TypeAlias = pa.Array | pa.ChunkedArray

#: Fewer columns of one type cross faster apart than in an array.
_WORTH_AN_ARRAY = 3


def crossing_type(dtype: str) -> str:
    """Returns the SQL type in which values of this type cross.

    Numbers that a double holds without loss cross as doubles. They can then share one array, and the JVM is
    very slow to send a decimal.
    """
    is_short_decimal = family_of(dtype) == "decimal" and arrow_type(dtype).precision <= DIGITS_IN_A_DOUBLE
    return "double" if is_short_decimal or dtype in ("float", "int", "smallint", "tinyint") else dtype


def restored(column: pa.Array, dtype: str) -> pa.Array:
    """Gives a column that has crossed its own type again."""
    if crossing_type(dtype) == dtype:
        return column
    own = arrow_type(dtype)
    return from_nearest_doubles(column, own) if pa.types.is_decimal(own) else column.cast(own, safe=False)


def group_by_type(dtypes: Sequence[str | None]) -> list[list[int]]:
    """Returns the positions of the columns that cross together. One whose type is None crosses alone."""
    by_type = defaultdict(list)
    for at, dtype in enumerate(dtypes):
        by_type[dtype or at].append(at)
    arrays = [group for group in by_type.values() if len(group) >= _WORTH_AN_ARRAY]
    return arrays + [[at] for group in by_type.values() if len(group) < _WORTH_AN_ARRAY for at in group]


def cells_of(group: Sequence[int], received: Values) -> Values:
    """Returns the values that crossed for one group, row after row."""
    return pc.list_flatten(received) if len(group) > 1 else received


def unpack(groups: Sequence[Sequence[int]], cells: Sequence[Values]) -> list[pa.Array]:
    """Turns each group's cells into columns again, and returns them all in their first order."""
    columns = {
        at: column
        for group, own in zip(groups, cells, strict=True)
        for at, column in zip(group, _columns_of(own, len(group)), strict=True)
    }
    return [columns[at] for at in sorted(columns)]


def _columns_of(cells: Values, width: int) -> list[pa.Array]:
    """Returns the columns of rows that lie end to end, with so many cells each."""
    if width == 1:
        return [in_one_piece(cells)]
    if pa.types.is_dictionary(cells.type):
        cells = in_one_piece(cells)
        by_column = _columns_of(cells.indices, width)
        return [pa.DictionaryArray.from_arrays(each, cells.dictionary, safe=False) for each in by_column]
    if cells.null_count or not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cells = in_one_piece(cells)
        return [cells.take(np.arange(offset, len(cells), width)) for offset in range(width)]
    # NumPy turns rows into columns several times as fast, and joins the batches on the way.
    batches = [each.to_numpy().reshape(-1, width).T for each in getattr(cells, "chunks", [cells])]
    columns = np.empty((width, len(cells) // width), batches[0].dtype)
    return list(map(pa.array, np.concatenate(batches, axis=1, out=columns)))
