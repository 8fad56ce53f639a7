"""The form in which training rows cross from the JVM into Python."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparktree.spark.columns import as_text

#: Past this many columns Spark sends one array per type about twice as fast as the columns themselves.
_MOST_LOOSE_COLUMNS = 100
#: Each column of a table has a fixed cost, so a wide table is worth more memory.
_NARROW_TABLE_BYTES, _WIDE_TABLE_BYTES = 32 * 2**20, 128 * 2**20


@dataclass(frozen=True)
class Transfer:
    #: The columns to send, in order, and their types.
    dtypes: Mapping[str, str]

    def pack(self, rows: DataFrame) -> DataFrame:
        sent = {name: f"binary({name})" if dtype == "string" else name for name, dtype in self.dtypes.items()}
        arrays = [f"array({', '.join(sent[name] for name in names)})" for names in self._arrays()]
        return rows.selectExpr(*(f"{each} AS c{at}" for at, each in enumerate(arrays or sent.values())))

    def unpack(self, table: pa.Table) -> pa.Table:
        columns = {} if self._arrays() else dict(zip(self.dtypes, table.columns, strict=True))
        for names, array in zip(self._arrays(), table.columns, strict=False):
            batches = [chunk.flatten() for chunk in array.chunks]
            for at, name in enumerate(names):
                parts = [cells.take(np.arange(at, len(cells), len(names))) for cells in batches]
                columns[name] = pa.chunked_array(parts, array.type.value_type)
        return pa.table({name: as_text(columns[name]) for name in self.dtypes})

    def tables(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        """A task's rows, unpacked, in tables that are large enough for NumPy to be quick on."""
        held: list[pa.RecordBatch] = []
        enough = _WIDE_TABLE_BYTES if self._arrays() else _NARROW_TABLE_BYTES
        for batch in filter(len, batches):
            held.append(batch)
            if sum(each.nbytes for each in held) >= enough:
                yield self.unpack(pa.Table.from_batches(held))
                held = []
        if held:
            yield self.unpack(pa.Table.from_batches(held))

    def _arrays(self) -> list[list[str]]:
        by_type = defaultdict(list)
        for name, dtype in self.dtypes.items():
            by_type[dtype].append(name)
        return list(by_type.values()) if len(self.dtypes) > _MOST_LOOSE_COLUMNS else []
