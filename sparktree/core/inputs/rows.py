"""Finds a model's features in the rows that plain Python hands to it, and codes them."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import Array
from sparktree.core.coding import Coder
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.slots import slot_values, with_names
from sparktree.core.inputs.tables import (
    NamedColumns,
    is_matrix,
    is_sequence,
    named_columns,
    names_of,
    to_arrow,
)
from sparktree.core.spec import Feature, find_column, require_column
from sparktree.core.zones import zone_named

#: Rows are scored this many at a time, which is few enough to stay in the processor's cache.
ROWS_AT_ONCE = 2**16


def feature_values(feature: Feature, table: NamedColumns) -> pa.Array | pa.ChunkedArray:
    """Reads a feature from the column of its name or, failing that, from the one that held it in training."""
    slot = feature.slot
    if (
        slot
        and not find_column(feature.name, table.names)
        and (holder := find_column(slot.column, table.names))
    ):
        return slot_values(table.values(holder), slot)
    values = table.values(require_column(feature.name, table.names, "feature"))
    if feature.family == "timestamp" and isinstance(values, list):  # Some may have a zone, and some none.
        values = [_in_zone(each, feature.zone) for each in values]
    column = to_arrow(feature.name, values)
    return with_names(column, slot) if slot else column


def in_pieces(columns: Sequence[Any], rows: int) -> Iterator[tuple[list[Any], int]]:
    """Yields slices of the columns, each with its number of rows. An empty table yields one empty slice."""
    for start in range(0, max(rows, 1), ROWS_AT_ONCE):
        yield [each.slice(start, ROWS_AT_ONCE) for each in columns], min(ROWS_AT_ONCE, rows - start)


class RowReader:
    """Turns one row or many into the codes that a model scores, with shape (used features, rows)."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._coders = [Coder(feature) for feature in model.used_features]
        slots = [feature.slot for feature in model.spec.features if feature.slot]
        self._list_columns = {slot.column.lower() for slot in slots if slot.index is not None}

    def is_one_row(self, rows: Any) -> bool:
        """Tells one row, which gets one answer, from a table, which gets a list of answers."""
        if getattr(rows, "ndim", 1) == 2:
            return False
        if isinstance(rows, Mapping):
            return not self._are_columns(rows)
        if hasattr(rows, "iloc"):
            return True
        if isinstance(rows, np.ndarray) and rows.dtype.names:
            return False
        if not isinstance(rows, list | tuple | np.ndarray) or not len(rows):
            return False
        return names_of(rows) is not None or not (isinstance(rows[0], Mapping) or is_sequence(rows[0]))

    def _are_columns(self, named: Mapping[Any, Any]) -> bool:
        """Tells whether a dict holds the columns of a table, and not one row.

        A dict of lists is a table, unless each list could be one row's array or Vector.
        """
        return all(map(is_sequence, named.values())) and any(
            str(name).lower() not in self._list_columns or any(map(is_sequence, values))
            for name, values in named.items()
        )

    def code_one(self, row: Any, columns: Sequence[str] | None) -> Array:
        """Codes one row. A dict of plain values skips Arrow, whose overhead would be most of the time."""
        if type(row) is dict and columns is None:
            codes = [coder.code_of(row.get(coder.feature.name, ...)) for coder in self._coders]
            if None not in codes:
                return np.array(codes, np.int32)[:, None]
        return next(self.code_many([row], columns))

    def code_many(self, rows: Any, columns: Sequence[str] | None) -> Iterator[Array]:
        """Codes a table, and yields the codes of ROWS_AT_ONCE rows at a time."""
        return (self._model.encode(*piece) for piece in self.pieces(rows, columns))

    def pieces(self, rows: Any, columns: Sequence[str] | None) -> Iterator[tuple[list[Any], int]]:
        """Yields an Arrow array for each used feature, and their length, for ROWS_AT_ONCE rows at a time."""
        table = self._table(rows, columns)
        return in_pieces(
            [feature_values(feature, table) for feature in self._model.used_features], table.rows
        )

    def _table(self, rows: Any, columns: Sequence[str] | None) -> NamedColumns:
        if isinstance(rows, Iterator) and not isinstance(rows, pa.RecordBatchReader):
            rows = list(rows)
        if columns is not None or not (is_matrix(rows) or isinstance(rows, list | tuple)):
            return named_columns(rows, columns)
        if getattr(rows, "ndim", 1) == 2 or not len(rows) or names_of(rows[0]) is None:
            return named_columns(rows, self._model.features)
        return self._of_records(rows)

    def _of_records(self, rows: Sequence[Any]) -> NamedColumns:
        """Opens rows that name their values for reading by column.

        Each row must name every used feature, so that a misspelt key is not taken for a missing value.
        """
        features = self._model.used_features
        _refuse_renamed(getattr(rows[0], "_fields", ()), features)
        records = [row if type(row) is dict else self._record(row) for row in rows]

        def values_at(at: int) -> list[Any]:
            feature = features[at]
            if feature.slot and not any(find_column(feature.name, keys) for keys in set(map(tuple, records))):
                holders = [each[require_column(feature.slot.column, each, "feature")] for each in records]
                return slot_values(holders, feature.slot)
            try:
                return [each[feature.name] for each in records]
            except KeyError:
                return [each[require_column(feature.name, each, "feature")] for each in records]

        return NamedColumns([feature.name for feature in features], values_at, len(records))

    def _record(self, row: Any) -> Mapping[str, Any]:
        record = names_of(row)
        if record is None:
            raise SparktreeError(f"The first row names its values, so all must; got {row!r:.80}.")
        if hasattr(type(row), "asDict"):  # pyspark collects instants as this machine's local time.
            instants = {each.name.lower() for each in self._model.used_features if each.family == "timestamp"}
            record |= {name: _in_zone(record[name], None) for name in record if name.lower() in instants}
        return record


def _refuse_renamed(fields: Sequence[str], features: list[Feature]) -> None:
    """Refuses named tuples that have lost the name of a feature.

    A named tuple calls a field `_0`, `_1`, … if Python cannot take its name.
    """
    if not any(field == f"_{at}" for at, field in enumerate(fields)):
        return
    if lost := [each.name for each in features if not each.slot and not find_column(each.name, fields)]:
        raise SparktreeError(
            f"These named tuples have no field {lost[0]!r}: they hold only names that Python can take. "
            "Pass the table itself, or name their values with columns=[…]."
        )


def _in_zone(value: Any, zone: str | None) -> Any:
    if not isinstance(value, dt.datetime) or value.tzinfo or value != value:
        return value
    moment = dt.datetime.combine(value.date(), value.time(), zone_named(zone))
    return moment.astimezone(dt.timezone.utc)
