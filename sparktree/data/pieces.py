"""A table is worked on in pieces: Arrow tables of a description's columns, of a size that suits NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.dtypes import arrow_type
from sparktree.core.errors import SparktreeError
from sparktree.core.inputs.slots import with_names
from sparktree.core.inputs.vectors import array_elements, vector_elements
from sparktree.core.values import in_one_piece, plain, to_numbers
from sparktree.data.describe import Description
from sparktree.data.schema import TableColumn

#: Each column of a piece has a fixed cost, so a wide table is worth more cells.
_ROWS, _FEWEST_ROWS, _CELLS, _MOST_CELLS = 2**18, 2**15, 6_000_000, 16_000_000
_BYTES = 128 * 2**20

#: A task's partial results, each under the key that it is merged by.
Keyed = Iterable[tuple[int, Any]]
Merge = Callable[[int, Iterator[Any]], Any]


class Source(Protocol):
    """A table's rows, in memory or on Spark."""

    def reduce(
        self, title: str, task: Callable[[Iterator[TablePiece]], Keyed], merge: Merge
    ) -> dict[int, Any]:
        """Makes one pass, which runs `task` on each share of the rows, and then `merge` once for each key."""


@dataclass(frozen=True)
class TablePiece:
    """Some rows of a table. It has the columns that the description lists, in that order."""

    table: pa.Table
    description: Description

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def label(self) -> pa.Array:
        """The label of each row."""
        return in_its_type(self.table[0], self.description.roles["label"])

    def numbers(self, role: str) -> Array | None:
        """Returns the label, weight or frequency as doubles, with NaN for a null. None if there is none."""
        if (values := self._role(role)) is None:
            return None
        numbers = to_numbers(values).astype(np.float64, copy=False)
        return np.where(is_known(values), numbers, np.nan) if values.null_count else numbers

    @cached_property
    def is_usable(self) -> Array:
        """Marks the rows that have a label, and count for something."""
        usable = is_known(self.label)
        for role in ("weight", "frequency"):
            if (amounts := self.numbers(role)) is not None:
                usable = usable & (amounts > 0)
        return usable

    @cached_property
    def is_held_out(self) -> Array:
        """Marks the rows that the validation indicator marks."""
        marks = self._role("validation indicator")
        return np.zeros(len(self), bool) if marks is None else _mask(pc.fill_null(marks, False))

    def training(self) -> TablePiece:
        """Returns the usable rows that are not marked for validation."""
        return self._where(self.is_usable & ~self.is_held_out)

    def validation(self) -> TablePiece:
        """Returns the usable rows that are marked for validation."""
        return self._where(self.is_usable & self.is_held_out)

    def features(self) -> Iterator[pa.Array]:
        """Yields each feature's values, with NaN as null. Text may be a dictionary."""
        described = iter(self.description.features)
        arrays = self.table.columns[len(self.description.roles) :]
        for array, (column, width) in zip(arrays, self.description.inputs, strict=True):
            for values in _elements(array, column, width):
                slot = next(described).slot
                yield with_names(values, slot) if slot else values

    def _role(self, role: str) -> pa.Array | None:
        roles = self.description.roles
        return in_its_type(self.table[list(roles).index(role)], roles[role]) if role in roles else None

    def _where(self, mask: Array) -> TablePiece:
        return self if mask.all() else TablePiece(self.table.filter(pa.array(mask)), self.description)


def training_pieces(pieces: Iterable[TablePiece]) -> Iterator[TablePiece]:
    """Yields the training rows of each piece that has any."""
    return filter(len, (piece.training() for piece in pieces))


def piece_rows(description: Description) -> int:
    """Returns the most rows that a piece of this table should have."""
    features = len(description.features)
    return max(min(_ROWS, _CELLS // features), min(_FEWEST_ROWS, _MOST_CELLS // features))


def in_pieces(tables: Iterable[pa.Table], description: Description) -> Iterator[TablePiece]:
    """Joins small tables and divides large ones, to give pieces of about the best size."""
    rows = piece_rows(description)
    for table in gather(tables, rows // 2, _BYTES):
        pieces = math.ceil(len(table) / rows)
        even = math.ceil(len(table) / pieces)
        yield from (TablePiece(table.slice(start, even), description) for start in range(0, len(table), even))


def gather(tables: Iterable[pa.Table], enough_rows: float, enough_bytes: int) -> Iterator[pa.Table]:
    """Joins small tables, and leaves out empty ones."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in filter(len, tables):
        if held and table.schema != held[0].schema:  # Files may store one type in several ways.
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
        held.append(table)
        rows, size = rows + len(table), size + table.get_total_buffer_size()
        if rows >= enough_rows or size >= enough_bytes:
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)


def is_known(values: pa.Array) -> Array:
    """Marks the values that are not null."""
    return _mask(values.is_valid()) if values.null_count else np.ones(len(values), bool)


def _mask(booleans: pa.Array) -> Array:
    return booleans.to_numpy(zero_copy_only=False)


def in_its_type(array: pa.Array | pa.ChunkedArray, column: TableColumn) -> pa.Array:
    """Casts values to the one Arrow type that stands for the column's SQL type, whatever their source."""
    values = in_one_piece(array)
    wanted = arrow_type(column.dtype)
    if pa.types.is_dictionary(values.type):
        categories = in_its_type(values.dictionary, column)
        if column.dtype == "string" and len(categories) > categories.null_count == 0:
            return pa.DictionaryArray.from_arrays(values.indices, categories, safe=False)
        return categories.take(values.indices)
    try:
        # Nanoseconds are cut off, as Spark cuts them.
        return plain(values.cast(options=pc.CastOptions(wanted, allow_time_truncate=True)))
    except pa.ArrowInvalid as error:
        raise SparktreeError(f"Column {column.name!r} cannot be read as {column.dtype}: {error}") from None


def _elements(array: pa.ChunkedArray, column: TableColumn, width: int) -> Iterator[pa.Array]:
    if not column.container:
        yield in_its_type(array, column)
        return
    whole = in_one_piece(array)
    if column.container == "vector":
        yield from vector_elements(whole, range(width))
    else:
        yield from array_elements(whole, in_its_type(whole.flatten(), column), range(width))
