"""Finds the bin of each of many numbers, about ten times as fast as a binary search does.

The leading bits of a floating-point number place it on a grid whose cells widen with their distance from
zero, so one grid suits amounts of any size and skew. A table gives the number of cuts in all the earlier
cells. Most cells hold one cut at most, so one comparison with the next cut then settles the bin.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array, is_first
from sparktree.core.cores import row_ranges

#: A cell is named by the first so many bits of a 32-bit float: its sign, its exponent, and eight more.
_CELL_BITS = 17
_CELLS_OF_ONE_SIGN = 2 ** (_CELL_BITS - 1)
#: With more cuts than this, most cells would hold several. With fewer numbers, a search is as quick.
_MOST_CUTS, _FEWEST_NUMBERS = 2_000, 4_096
#: Arrays of this length stay in the processor's cache.
_CHUNK = 32_768


class Bins:
    """The bins between some ascending cuts. A bin holds the numbers up to and including its cut."""

    def __init__(self, cuts: Array) -> None:
        self._cuts = cuts + 0  # Adding zero turns -0.0 into 0.0, which lies in another cell.

    def codes(self, column: pa.Array, numbers: Array) -> Array:
        """Codes a column, given its `numbers`: 0 for a null, and else 1 plus the number of cuts below it."""
        codes = self._positions(numbers)
        if column.null_count:
            codes *= column.is_valid().to_numpy(zero_copy_only=False)
        return codes

    def codes_of_doubles(self, column: pa.Array) -> Array:
        """Does the work of `codes` for doubles, the commonest type, without a copy. NaN counts as a null."""
        numbers = column.to_numpy(zero_copy_only=False)
        codes, missing = self._positions(numbers), np.isnan(numbers)
        return codes * ~missing if missing.any() else codes

    def _positions(self, numbers: Array) -> Array:
        """Returns 1 plus the number of cuts below each number."""
        if len(numbers) < _FEWEST_NUMBERS or not 0 < len(self._cuts) <= _MOST_CUTS:
            return np.searchsorted(self._cuts, numbers) + 1
        positions = np.empty(len(numbers), self._first_positions.dtype)
        for chunk in row_ranges(len(numbers), _CHUNK):
            own = positions[chunk]
            self._first_positions.take(_cells(numbers[chunk], self._centre), out=own, mode="wrap")
            own += numbers[chunk] > self._next_cuts.take(own, mode="wrap")
        if not positions.all():
            crowded = np.flatnonzero(positions == 0)
            positions[crowded] = np.searchsorted(self._cuts, numbers.take(crowded)) + 1
        return positions

    @cached_property
    def _centre(self) -> float:
        """Where the grid is finest: at zero, or at the middle cut if that parts more of the cuts."""
        middle = float(np.nan_to_num(self._cuts[len(self._cuts) // 2]))
        return max((0.0, middle), key=lambda centre: is_first(_cells(self._cuts, centre)).sum())

    @cached_property
    def _first_positions(self) -> Array:
        """For each cell, 1 plus the number of cuts in the cells below it, or 0 if it holds several itself."""
        cells = _cells(self._cuts, self._centre).astype(np.int64)
        # The cells of negative numbers are numbered last, and from zero downwards.
        ranks = np.where(cells < _CELLS_OF_ONE_SIGN, cells + _CELLS_OF_ONE_SIGN, 2**_CELL_BITS - 1 - cells)
        positions = np.arange(1, len(ranks) + 2, dtype=np.min_scalar_type(len(ranks) + 1))
        by_rank = positions.repeat(np.diff(ranks, prepend=-1, append=2**_CELL_BITS - 1))
        by_rank[ranks[~is_first(ranks)]] = 0
        negative, positive = np.split(by_rank, 2)
        return np.concatenate([positive, negative[::-1]])

    @cached_property
    def _next_cuts(self) -> Array:
        """The cut at the top of each position's bin.

        Position 0 marks a crowded cell, and the last bin has no top. Both get the highest possible number, so
        that the comparison never moves a number out of them.
        """
        highest = np.iinfo(np.int64).max if self._cuts.dtype.kind == "i" else np.inf
        return np.concatenate([[highest], self._cuts, [highest]])


def _cells(numbers: Array, centre: float) -> Array:
    """Returns each number's cell. No rounding here ever changes the order of two numbers."""
    with np.errstate(over="ignore", invalid="ignore"):
        distances = (numbers - centre if centre else numbers).astype(np.float32)
    return distances.view(np.uint32) >> np.uint32(32 - _CELL_BITS)
