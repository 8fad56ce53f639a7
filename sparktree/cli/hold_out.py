"""Sets test rows aside by their content, so that no order, partitioning or file format changes the split.

A row's hash gives it a starting point from 0 up to 1. Each copy of the row adds the test fraction to that,
and is held out if the sum passes a whole number. So rows that are equal by chance are divided between the
two sides. Clones, as `data.copies` tells them, all go where their first copy goes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from hashlib import blake2b
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array, mix, ranges, runs
from sparktree.core.dtypes import NUMBERS, TIMES, dtype_of, family_of, is_usable
from sparktree.core.errors import SparktreeError
from sparktree.core.spec import require_column
from sparktree.data.block import Block
from sparktree.data.copies import absorb, find_clone_limit, uniform
from sparktree.settings import Settings

#: It differs from that of the validation rows, so that the two draws are independent.
_SALT = 2
#: So many rows are looked at to tell whether a table's copies are clones.
_SAMPLE_ROWS = 20_000
_DRAW, _COPY, _COPIES = "_sparktree_draw", "_sparktree_copy", "_sparktree_copies"


def hold_out(
    rows: Any, uses: Callable[[str], bool], fraction: float, settings: Settings, cleanup: ExitStack
) -> tuple[Any, Any]:
    """Returns the rows to train on and the rows to test on, of a DataFrame or of an Arrow table.

    Only the columns that the job `uses` decide a row's side. A row's frequency is divided between the sides
    as that many copies would be. The results can be read until `cleanup` closes.
    """
    label = require_column(settings.labelCol, rows.schema.names, "label")
    names = [
        *sorted((name for name in rows.schema.names if uses(name) and name != label), key=str.lower),
        label,
    ]
    frequency = settings.frequencyCol and require_column(
        settings.frequencyCol, rows.schema.names, "frequency"
    )
    if isinstance(rows, pa.Table):
        train, test = _divide_table(rows, names, fraction, frequency)
        is_empty = not (len(train) and len(test))
    else:
        train, test = _divide_frame(rows, names, fraction, frequency, cleanup)
        is_empty = test.isEmpty() or train.isEmpty()
    if is_empty:
        raise SparktreeError(f"The table has too few rows to hold out {fraction:g} of them.")
    return train, test


def _held(start: Any, copy: Any, share: Any, floor: Callable[[Any], Any]) -> Any:
    """Returns how much of a row is held out. The arguments are NumPy's arrays, or Spark's columns."""
    return floor(start + copy * share) - floor(start + (copy - 1) * share)


def _divide_table(
    rows: pa.Table, names: list[str], fraction: float, frequency: str | None
) -> tuple[Any, Any]:
    usable = [rows[name].combine_chunks() for name in names if is_usable(dtype_of(rows[name].type))]
    drawn = _draw(usable, len(rows))
    sample = drawn.take(pc.array_sort_indices(drawn.field("place"))[:_SAMPLE_ROWS])
    limit = _clone_limit(sample.field("codes").to_pylist(), len(rows))
    starts, copy = drawn.field("start").to_numpy(), np.zeros(len(rows))
    order = np.argsort(starts, kind="stable")
    copies = runs(starts[order])[1]
    copy[order] = np.where(np.repeat(copies, copies) <= limit, 1, ranges(np.ones_like(copies), copies))
    if not frequency:
        held = _held(starts, copy, fraction, np.floor)
        return rows.filter(pa.array(held == 0)), rows.filter(pa.array(held > 0))
    size, at = rows[frequency].cast(pa.float64()).to_numpy(), rows.column_names.index(frequency)
    # A faulty frequency stays in training, which reports it.
    held = np.where(size > 0, np.minimum(_held(starts, copy, size * fraction, np.floor), size), 0)
    train = rows.set_column(at, frequency, pa.array(size - held, from_pandas=True))
    return train, rows.set_column(at, frequency, pa.array(held)).filter(pa.array(held > 0))


def _divide_frame(
    rows: Any, names: list[str], fraction: float, frequency: str | None, cleanup: ExitStack
) -> tuple[Any, Any]:
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    from sparktree.spark import columns
    from sparktree.spark.compat import cached, call_arrow

    def draw(batches: Iterator[list[pa.Array]]) -> Iterator[pa.StructArray]:
        return (_draw(usable, len(first)) for first, *usable in batches)

    dtypes = {each.name: columns.dtype_of(each.dataType) for each in rows.schema}
    inputs = [
        (F.lit(0), "int"),
        *((columns.column(name), dtypes[name]) for name in names if is_usable(dtypes[name])),
    ]
    drawn = call_arrow(rows.sparkSession, draw, inputs, "start double, place double, codes binary")
    start = F.col(_DRAW)["start"]
    equals = Window.partitionBy(start).orderBy(start)
    numbers = {_COPY: F.row_number().over(equals), _COPIES: F.count("*").over(equals)}
    rows = cleanup.enter_context(cached(rows.withColumn(_DRAW, drawn).withColumns(numbers)))
    sample = rows.select(f"{_DRAW}.*").orderBy("place").limit(_SAMPLE_ROWS).collect()
    limit = _clone_limit([bytes(row.codes) for row in sample], rows.count())

    size = columns.column(frequency) if frequency else F.lit(1)
    copy = F.when(F.col(_COPIES) <= limit, 1).otherwise(F.col(_COPY))
    held = F.when(size > 0, F.least(_held(start, copy, size * fraction, F.floor), size)).otherwise(0)
    train, test = rows.where(held == 0), rows.where(held > 0)
    if frequency:
        train, test = rows.withColumn(frequency, size - held), test.withColumn(frequency, held)
    return train.drop(_DRAW, *numbers), test.drop(_DRAW, *numbers)


def _draw(columns: Sequence[pa.Array], rows: int) -> pa.StructArray:
    """Hashes rows whose label is the last of the columns. Each row gets three fields.

    `start` is its starting point. `place` orders the rows at random, but with equal features side by side.
    `codes` has one byte of the hash of each of its values.
    """
    hashes = np.array([_hashes(each) for each in columns], np.uint64).reshape(len(columns), rows)
    of_features = mix(absorb(np.zeros(rows, np.uint64), hashes[:-1]))
    start = uniform(absorb(of_features.copy(), hashes[-1:]), _SALT)
    place = uniform(of_features, _SALT) + start * 2.0**-40
    codes = pa.py_buffer(hashes.T.astype(np.uint8, order="C"))
    as_bytes = pa.Array.from_buffers(pa.binary(len(columns)), rows, [None, codes]).cast(pa.binary())
    return pa.StructArray.from_arrays([start, place, as_bytes], ["start", "place", "codes"])


def _clone_limit(sample: list[bytes], rows: int) -> float:
    """Returns the most copies that a row can have and be taken for one case, from a sample of `codes`."""
    if not sample or len(sample[0]) < 2:
        return 0.0
    codes = np.frombuffer(b"".join(sample), np.uint8).reshape(len(sample), -1).T
    block = Block(codes[:-1], codes[-1], None, None)
    codebooks: Any = [SimpleNamespace(width=len(np.unique(each)) + 1) for each in codes[:-1]]
    return find_clone_limit(lambda _: [block], codebooks, rows)


def _hashes(values: pa.Array) -> Array:
    """Hashes a column's values in a form that is the same whichever file format has held them."""
    family = family_of(dtype_of(values.type))
    if family in TIMES:
        values = values.cast(pa.timestamp("us", getattr(values.type, "tz", None))).cast(pa.int64())
    elif family in ("float", "decimal"):  # Their digits are what a CSV would hold.
        values = values.cast(pa.string())
    if family in NUMBERS | TIMES:
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) + 0.0
        return np.where(np.isnan(numbers), np.uint64(0), mix(numbers.view(np.uint64) + np.uint64(1)))
    coded = pc.ascii_trim_whitespace(values.cast(pa.string()).fill_null("")).dictionary_encode()
    texts = coded.dictionary.cast(pa.binary()).to_pylist()
    digests = b"".join(blake2b(text, digest_size=8).digest() if text else bytes(8) for text in texts)
    return np.frombuffer(digests, "<u8")[coded.indices.to_numpy()]
