"""The form in which rows cross from the JVM into Python: one array per type.

Spark's Arrow writer measures every column again after each row, so few columns cross much faster than many.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparktree.spark.columns import as_text

#: Each column of a table has a fixed cost, so a wide table is worth more memory.
_WIDE_COLUMNS, _NARROW_TABLE_BYTES, _WIDE_TABLE_BYTES = 100, 32 * 2**20, 128 * 2**20


@dataclass(frozen=True)
class Transfer:
    #: The columns to send, in order, and their types.
    dtypes: Mapping[str, str]

    def pack(self, rows: DataFrame) -> DataFrame:
        sent = {name: f"binary({name})" if dtype == "string" else name for name, dtype in self.dtypes.items()}
        arrays = [f"array({', '.join(sent[name] for name in names)})" for names in self._arrays()]
        return rows.selectExpr(*(f"{each} AS c{at}" for at, each in enumerate(arrays)))

    def unpack(self, table: pa.Table) -> pa.Table:
        columns = {}
        for names, array in zip(self._arrays(), table.columns, strict=True):
            batches = [chunk.flatten() for chunk in array.chunks]
            for at, name in enumerate(names):
                parts = [cells.take(np.arange(at, len(cells), len(names))) for cells in batches]
                columns[name] = pa.chunked_array(parts, array.type.value_type)
        return pa.table({name: as_text(columns[name]) for name in self.dtypes})

    def tables(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        """A task's rows, unpacked, in tables that are large enough for NumPy to be quick on."""
        held: list[pa.RecordBatch] = []
        held_bytes, enough = 0, _WIDE_TABLE_BYTES if len(self.dtypes) > _WIDE_COLUMNS else _NARROW_TABLE_BYTES
        for batch in filter(len, batches):
            held.append(batch)
            held_bytes += batch.nbytes
            if held_bytes >= enough:
                yield self.unpack(pa.Table.from_batches(held))
                held, held_bytes = [], 0
        if held:
            yield self.unpack(pa.Table.from_batches(held))

    def _arrays(self) -> list[list[str]]:
        by_type = defaultdict(list)
        for name, dtype in self.dtypes.items():
            by_type[dtype].append(name)
        return list(by_type.values())
