"""Tables with room for every bucket, into which amounts are added as quickly as NumPy can."""

from collections.abc import Sequence

import numpy as np

from sparktree.core.arrays import Array

#: `np.add.at` is quicker than `np.bincount` from this version on, and far slower before it.
_HAS_QUICK_ADD_AT = np.lib.NumpyVersion(np.__version__) >= "1.25.0"

#: What instances add, as in `Addends`. None stands for all ones.
Amounts = Sequence[Array | None]


class FullTables:
    """Adds up several amounts, such as weights and labels, by bucket.

    Most of the time goes into finding a bucket, so two amounts share a table of complex numbers where they
    can. Plain counts get integers of half the size, which stay in the processor's cache for longer.
    """

    def __init__(self, amounts: Amounts, buckets: int) -> None:
        given = [at for at, amount in enumerate(amounts) if amount is not None]
        pairs = list(zip(given[::2], given[1::2], strict=False)) if _HAS_QUICK_ADD_AT else []
        singles = [(at,) for at in range(len(amounts)) if at not in given[: 2 * len(pairs)]]
        #: The positions of the amounts that each table holds.
        self._groups: list[tuple[int, ...]] = [*pairs, *singles]
        self._tables = [np.zeros(buckets, np.complex128) for _ in pairs]
        self._tables += [np.zeros(buckets, np.float64 if at in given else np.int32) for (at,) in singles]

    def paired(self, amounts: Amounts) -> Amounts:
        """Returns some instances' amounts in the form that `add` takes, with one array for each table."""
        paired: list[Array | None] = []
        for group in self._groups:
            own = [each for at in group if (each := amounts[at]) is not None]
            # An unpickled array, as every block in a Spark task is, has a dtype that equals NumPy's but is
            # another object. That makes `np.add.at` 40 times as slow. The view gives it NumPy's own dtype.
            dtype = np.complex128 if len(own) == 2 else np.float64
            paired.append(
                np.stack(own, axis=1).astype(np.float64, copy=False).view(dtype)[:, 0] if own else None
            )
        return paired

    def add(self, offset: int, buckets: Array, paired: Amounts) -> None:
        """Adds each instance's amounts to its bucket, counted from `offset`."""
        for table, amount in zip(self._tables, paired, strict=True):
            if _HAS_QUICK_ADD_AT:
                np.add.at(table[offset:], buckets, np.int32(1) if amount is None else amount)
            else:
                sums = np.bincount(buckets, amount)
                table[offset : offset + len(sums)] += sums

    def sums(self) -> list[Array]:
        """Returns each amount's sums, in the order of the amounts."""
        by_position: dict[int, Array] = {}
        for group, table in zip(self._groups, self._tables, strict=True):
            by_position.update(
                zip(group, (table.real, table.imag) if len(group) == 2 else (table,), strict=True)
            )
        return [by_position[at] for at in sorted(by_position)]
