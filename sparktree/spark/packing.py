"""Sends the columns of one type from the JVM to Python as a single array.

Spark's Arrow writer measures every column again after each row, so few columns cross much faster than many.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

#: Fewer columns of one type cross faster apart than in an array.
_WORTH_AN_ARRAY = 3


def group_by_type(dtypes: Sequence[str | None]) -> list[list[int]]:
    """Returns the positions of the columns that cross together. One whose type is None crosses alone."""
    by_type = defaultdict(list)
    for at, dtype in enumerate(dtypes):
        by_type[dtype or at].append(at)
    arrays = [group for group in by_type.values() if len(group) >= _WORTH_AN_ARRAY]
    return arrays + [[at] for group in by_type.values() if len(group) < _WORTH_AN_ARRAY for at in group]


def cells_of(group: Sequence[int], received: pa.Array) -> pa.Array:
    """Returns the values that crossed for one group, row after row."""
    return received.flatten() if len(group) > 1 else received


def unpack(groups: Sequence[Sequence[int]], cells: Sequence[pa.Array]) -> list[pa.Array]:
    """Turns each group's cells into columns again, and returns them all in their first order."""
    columns = {
        at: own.take(np.arange(offset, len(own), len(group))) if len(group) > 1 else own
        for group, own in zip(groups, cells, strict=True)
        for offset, at in enumerate(group)
    }
    return [columns[at] for at in sorted(columns)]
