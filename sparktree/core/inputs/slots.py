"""Takes a feature out of the column that holds it: a struct, an array, a Vector, or indexed categories."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.dtypes import NUMBERS, dtype_of, family_of
from sparktree.core.errors import SparktreeError
from sparktree.core.inputs.tables import is_sequence, names_of, to_arrow
from sparktree.core.inputs.vectors import VECTOR, VECTOR_FIELDS, array_elements, is_vector, vector_elements
from sparktree.core.spec import Slot, require_column
from sparktree.core.values import plain, to_numbers


def slot_values(column: Any, slot: Slot) -> pa.Array:
    """Returns the values at a slot of a column, which is an Arrow array or any sequence of Python values."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return with_names(_from_arrow(plain(column), slot), slot)
    cells = [_field_of(cell, slot) for cell in column]
    if slot.index is None:
        values = to_arrow(slot.column, cells)
    elif any(isinstance(cell, dict) and cell.keys() == VECTOR_FIELDS for cell in cells):
        values = _element_of_arrow(pa.array(cells, VECTOR, from_pandas=True), slot, slot.index)
    else:
        values = to_arrow(slot.column, [_element_of(cell, slot, slot.index) for cell in cells])
    return with_names(values, slot)


def with_names(values: pa.Array, slot: Slot) -> pa.Array:
    """Turns an indexer's numbers into the categories that they stood for in training. Text stays as it is."""
    if not slot.names or family_of(dtype_of(values.type)) not in NUMBERS:
        return values
    encoded = plain(values).dictionary_encode()
    numbers = to_numbers(encoded.dictionary).tolist()
    names = [slot.names[int(at)] if 0 <= at < len(slot.names) else str(float(at)) for at in numbers]
    return pa.array(names, pa.string()).take(encoded.indices)


def _field_of(cell: Any, slot: Slot) -> Any:
    for field in slot.fields:
        if (record := names_of(cell)) is None:
            return _nothing(cell, slot)
        cell = record[require_column(field, record, f"{slot.column}'s nested")]
    return cell


def _element_of(cell: Any, slot: Slot, index: int) -> Any:
    if not is_sequence(cell):
        return _nothing(cell, slot)
    return cell[index] if index < len(cell) else None


def _nothing(cell: Any, slot: Slot) -> None:
    """Returns None for a cell that is missing, and refuses any other cell that has no parts."""
    if not to_arrow(slot.column, [cell]).null_count:
        raise _misfit(slot, type(cell).__name__)


def _from_arrow(column: pa.Array, slot: Slot) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column))
    for field in slot.fields:
        if not pa.types.is_struct(column.type):
            raise _misfit(slot, str(column.type))
        names = [each.name for each in column.type]
        column = pc.struct_field(
            column, [names.index(require_column(field, names, f"{slot.column}'s nested"))]
        )
    return (
        to_arrow(slot.column, column) if slot.index is None else _element_of_arrow(column, slot, slot.index)
    )


def _element_of_arrow(column: pa.Array, slot: Slot, index: int) -> pa.Array:
    position = range(index, index + 1)
    if is_vector(column.type):
        return next(vector_elements(column, position))
    if not hasattr(column, "value_lengths"):
        raise _misfit(slot, str(column.type))
    return next(array_elements(column, to_arrow(slot.column, column.flatten()), position))


def _misfit(slot: Slot, held: str) -> SparktreeError:
    was = "a struct" if slot.fields else "an array" if slot.in_array else "a Vector"
    return SparktreeError(f"Column {slot.column!r} holds {held} values, but was {was} in training.")
