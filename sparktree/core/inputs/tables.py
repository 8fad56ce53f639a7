"""Reads any table that plain Python holds: pandas, polars, Arrow, NumPy, SciPy, dicts and lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import name_some

_TABLES = "a pandas, polars or Arrow table, a dict of columns, a list of dicts, or a list of lists"


class NamedColumns(NamedTuple):
    """A table whose columns are fetched one by one, so that one that nobody reads costs nothing."""

    names: list[str]
    #: The values of the column at a position, in any form that `to_arrow` takes.
    values_at: Callable[[int], Any]
    rows: int

    def values(self, name: str) -> Any:
        """Fetches the column of exactly this name."""
        return self.values_at(self.names.index(name))


def is_spark_frame(rows: Any) -> bool:
    """Tells whether this is a Spark DataFrame, classic or Connect, without importing pyspark."""
    return hasattr(type(rows), "sparkSession")


def is_matrix(rows: Any) -> bool:
    """Tells whether this is a NumPy array or a SciPy sparse matrix, whose columns have no names."""
    return hasattr(type(rows), "tocsc") or (isinstance(rows, np.ndarray) and not rows.dtype.names)


def is_sequence(value: Any) -> bool:
    """Tells whether this holds several values in order, as a list does and as text and dicts do not."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def names_of(row: Any) -> Any:
    """Returns a dict, a named tuple, a pandas Series or a pyspark Row as a mapping, and else None."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, tuple):
        fields = getattr(row, "_fields", None) or getattr(row, "__fields__", None)
        return dict(zip(fields, row, strict=True)) if fields else None
    return dict(row) if hasattr(row, "keys") else None


def named_columns(rows: Any, columns: Sequence[str] | None = None) -> NamedColumns:
    """Opens any table for reading by column. `columns` names the values of a matrix, or of lists as rows."""
    if is_spark_frame(rows):
        raise SparktreeError(
            "This is plain Python, and takes no Spark DataFrame. Train with an estimator such as "
            "TreeClassifier, and score with a model's transform (see TreeClassifierModel.from_tree)."
        )
    if columns is not None and not _are_names(columns):
        raise SparktreeError(
            f"`columns` must be a list of distinct names, not {columns!r:.60}. "
            "The labels are no argument: they are a column of the table, which labelCol names."
        )
    found = _of_frame(rows)
    if found is not None and columns is not None:
        raise SparktreeError("`columns` names the values of a list of lists. This table has its own names.")
    if found is not None:
        return found
    if is_matrix(rows) and rows.ndim == 2:
        return _of_matrix(rows, columns)
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise SparktreeError(f"Expected {_TABLES}, not {type(rows).__name__}.")
    rows = rows if isinstance(rows, list | np.ndarray) else list(rows)
    return _of_records(rows) if columns is None else _of_lists(rows, columns)


def _are_names(columns: Any) -> bool:
    return is_sequence(columns) and len(set(map(str, columns))) == len(columns)


def _of_frame(rows: Any) -> NamedColumns | None:
    """Opens a table that is stored by column, or returns None. It imports neither pandas nor polars."""
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return NamedColumns(rows.schema.names, rows.column, len(rows))
    if hasattr(rows, "iloc") and rows.ndim == 2:
        return NamedColumns(list(map(str, rows.columns)), lambda at: rows.iloc[:, at], len(rows))
    if hasattr(type(rows), "collect_schema"):
        frame = rows.lazy().collect()
        return NamedColumns(frame.columns, frame.to_series, len(frame))
    if isinstance(rows, np.ndarray) and (fields := rows.dtype.names):
        return NamedColumns(list(fields), lambda at: rows[fields[at]], len(rows))
    if isinstance(rows, Mapping) and not is_matrix(rows):  # SciPy's dok_matrix is a dict.
        return _of_dict(rows)
    if hasattr(rows, "__arrow_c_stream__") and not hasattr(rows, "dtype"):  # Not a lone Series.
        return _of_frame(pa.table(rows))
    return None


def _of_dict(table: Mapping[Any, Any]) -> NamedColumns:
    if lone := [name for name, values in table.items() if not is_sequence(values)]:
        raise SparktreeError(f"A dict of columns needs a list for {lone[0]!r}. For one row, pass [row].")
    lengths = {len(values): name for name, values in table.items()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise SparktreeError(f"The columns differ in length: {sizes}.")
    return NamedColumns(list(map(str, table)), list(table.values()).__getitem__, max(lengths, default=0))


def _of_records(rows: Any) -> NamedColumns:
    """Opens a list of rows that name their values. A name that a row lacks is a missing value there."""
    records = [row if type(row) is dict else names_of(row) for row in rows]
    if None in records:
        raise SparktreeError(
            f"Row {records.index(None)} does not name its values. Pass dicts, or lists with columns=[…]."
        )
    keys = list({key: None for record in records for key in record})
    return NamedColumns(list(map(str, keys)), lambda at: [each.get(keys[at]) for each in records], len(rows))


def _of_matrix(matrix: Any, columns: Sequence[str] | None) -> NamedColumns:
    """Opens a NumPy array or a sparse matrix for reading by column.

    A sparse matrix is made dense one column at a time. What it does not store is zero, not missing.
    """
    rows, width = matrix.shape
    if columns is None or len(columns) != width:
        given = "" if columns is None else f", not the {len(columns):,} of {name_some(columns)}"
        raise SparktreeError(f"The matrix has {width:,} columns, so columns=[…] needs as many names{given}.")
    if isinstance(matrix, np.ndarray):
        return NamedColumns(list(map(str, columns)), lambda at: np.asarray(matrix)[:, at], rows)
    by_column = matrix.tocsc()
    return NamedColumns(list(map(str, columns)), lambda at: by_column[:, [at]].toarray().ravel(), rows)


def _of_lists(rows: Any, columns: Sequence[str]) -> NamedColumns:
    names = list(map(str, columns))
    for at, row in enumerate(rows):
        if not is_sequence(row) or len(row) != len(names):
            raise SparktreeError(
                f"Row {at} needs {len(names)} values, in the order {name_some(names)}; got {row!r:.80}."
            )
    return NamedColumns(names, lambda at: [row[at] for row in rows], len(rows))


def to_arrow(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    """Converts one column to a type that Spark has too. None, NaN and pandas' NA and NaT are all missing."""
    try:
        if hasattr(type(values), "to_arrow"):
            values = _from_polars(values)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(_as_arrow_takes(values), from_pandas=True)
        return _in_common_type(values)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise SparktreeError(
            f"Column {name!r} must hold values of one type, such as text or 64-bit numbers. "
            f"Convert it or leave it out. Arrow says: {error}"
        ) from None


def _from_polars(series: Any) -> pa.Array:
    """Converts a polars column to Arrow.

    Arrow has no integers of 128 bits. They become 64-bit integers if all fit, and else decimals.
    """
    if str(series.dtype) not in ("Int128", "UInt128"):
        return series.to_arrow()
    digits = series.cast(str).to_arrow()
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:
        return digits.cast(pa.decimal128(38, 0))


def _as_arrow_takes(values: Any) -> Any:
    """Makes a sparse pandas column dense, and turns intervals and categories of mixed types into text."""
    if hasattr(getattr(values, "dtype", None), "fill_value"):
        return np.asarray(values)
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if categories is not None and categories.inferred_type in ("interval", "mixed", "mixed-integer"):
        return values.cat.rename_categories(str)
    return values


def _in_common_type(column: Any) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind):
        whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        categories = _in_common_type(whole.dictionary)
        return pa.DictionaryArray.from_arrays(
            whole.indices.cast(pa.int32()), categories, ordered=kind.ordered
        )
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz), safe=kind.unit != "ns")
    if pa.types.is_float16(kind):
        return pa.array(column.to_numpy(zero_copy_only=False).astype(np.float32))
    if pa.types.is_unsigned_integer(kind):
        return column.cast(pa.int64())
    common = {"string_view": pa.large_string(), "date64[ms]": pa.date32()}.get(str(kind))
    return column.cast(common) if common else column


def to_table(
    rows: Any, columns: Sequence[str] | None = None, needed: Sequence[str] | None = None
) -> pa.Table:
    """Converts any table to an Arrow table, without a pandas index.

    If `needed` names the columns that will be read, another that Arrow cannot hold is left out. An ordered
    categorical of text stays an ordered dictionary, which lists its categories from the lowest up.
    """
    table = named_columns(rows, columns)
    if not table.names:
        raise SparktreeError("The table has no rows and no columns.")
    fields, arrays = [], []
    for at, name in enumerate(table.names):
        try:
            column = to_arrow(name, table.values_at(at))
        except SparktreeError:
            if needed is None or name.lower() in map(str.lower, needed):
                raise
            continue
        kind, about = column.type, None
        if pa.types.is_dictionary(kind) and "string" not in str(kind.value_type):
            column, about = column.dictionary_decode(), None if kind.ordered else {"categorical": "true"}
        fields.append(pa.field(name, column.type, metadata=about))
        arrays.append(column)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def declared_categorical(table: pa.Table) -> list[str]:
    """Lists the columns of `to_table`'s result that hold no text, but came as unordered categoricals."""
    return [field.name for field in table.schema if b"categorical" in (field.metadata or {})]
