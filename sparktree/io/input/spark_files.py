"""Text files whose parts are read by Spark's tasks."""

import io
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from sparktree.core.dtypes import arrow_type
from sparktree.data.schema import zone_name
from sparktree.io.filesystem.hadoop import escape_glob
from sparktree.io.input.local_files import HADOOP_CODECS, LocalFiles
from sparktree.io.output.cells import IS_JSON
from sparktree.io.text.parts import HEAD_CHARACTERS, HEAD_LINES, Part, Result
from sparktree.spark.columns import column
from sparktree.spark.compat import runs_here, session_setting, ship_package
from sparktree.spark.exchange import collect_pickles, held_back, wrap_rows

#: The column that holds a line of a file. The other columns are partitions.
LINE = "_sparktree_line"
_PARTS_PER_TASK = 32
Batches = Iterable[pa.RecordBatch]


class SparkFiles:
    """Reads a table's text files in Spark's tasks. `parts.Files` describes the attributes and the methods."""

    def __init__(self, lines: DataFrame, wanted: DataFrame, line_end: bytes, scratch: Path | None) -> None:
        self._lines, self._wanted, self._line_end, self._spark = lines, wanted, line_end, lines.sparkSession
        self._scratch = scratch if runs_here(self._spark) else None
        self.zone = zone_name(session_setting(self._spark, "spark.sql.session.timeZone", "UTC"))
        self.partitions = pa.schema([(name, arrow_type(dtype)) for name, dtype in lines.dtypes[1:]])
        self.may_split = bool(line_end)
        # Where the tasks can open the files themselves, that is several times as fast as through the JVM.
        uris = lines.inputFiles() if runs_here(self._spark) and not self.partitions else []
        are_plain = uris and all(uri.startswith("file:") and not uri.endswith(HADOOP_CODECS) for uri in uris)
        files = {Path(_path(uri)): () for uri in sorted(uris)}
        self._local = LocalFiles(files, self.partitions, self.zone, True) if are_plain else None

    def head(self) -> Part:
        """Fetches the first lines of one file to the driver."""
        if self._local:
            return self._local.head()
        line = F.col(LINE).cast("binary")
        line = F.substring(line, 1, 8 * HEAD_CHARACTERS) if self._line_end else line
        starts = self._lines.where("_metadata.file_block_start = 0").select("_metadata.file_path", line)
        first = starts.coalesce(1).take(HEAD_LINES if self._line_end else 1)
        file = first[0][0] if first else "The table"
        content = b"".join(bytes(line) + self._line_end for own_file, line in first if own_file == file)
        return Part(_path(file), lambda: io.BytesIO(content))

    def collect(self, task: Callable[[Iterator[Part]], Result]) -> list[Result]:
        """Runs `task` in each of Spark's tasks. The first error in the order of the tasks is raised here."""
        tasks, parts_of = self._work()
        results = collect_pickles(
            wrap_rows(tasks, lambda batches: [(_task_number(), task(parts_of(batches)))])
        )
        return [results[number] for number in sorted(results)]

    def rows(self, convert: Callable[[Part], Iterator[pa.RecordBatch]], schema: pa.Schema) -> DataFrame:
        """Returns a DataFrame of the converted rows. It is lazy, unless the rows are left in `scratch`."""
        names, scratch = [f"c{at}" for at in range(len(schema))], self._scratch
        types = (from_arrow_type(each.type, prefer_timestamp_ntz=True) for each in schema)
        plain_schema = StructType(list(map(StructField, names, types)))

        def converted(parts: Iterator[Part]) -> Iterator[pa.RecordBatch]:
            return (pa.record_batch(batch.columns, names) for part in parts for batch in convert(part))

        if scratch:
            self.collect(lambda parts: _spill(converted(parts), scratch / f"{_task_number()}.parquet"))
            rows = self._spark.read.schema(plain_schema).parquet(f"file:{escape_glob(str(scratch))}")
        else:
            ship_package(self._spark)
            tasks, parts_of = self._work()
            rows = tasks.mapInArrow(lambda batches: held_back(converted(parts_of(batches))), plain_schema)
        # Text that holds JSON keeps its mark, so that a JSON output takes it as it is.
        marks = ({IS_JSON: "true"} if each.metadata else {} for each in schema)
        named = zip(names, schema.names, marks, strict=True)
        return rows.select(*(F.col(old).alias(new, metadata=mark) for old, new, mark in named))

    def _work(self) -> tuple[DataFrame, Callable[[Batches], Iterator[Part]]]:
        """Returns a DataFrame with a partition for each task, and what turns a task's rows into parts."""
        if self._local:
            parts = replace(self._local, may_split=self.may_split).parts()
            slots = self._spark.sparkContext.defaultParallelism
            count = min(len(parts), slots * math.ceil(len(parts) / slots / _PARTS_PER_TASK))
            tasks = self._spark.range(len(parts), numPartitions=count)
            return tasks, lambda batches: (parts[at] for batch in batches for at in batch["id"].to_pylist())
        line_end, types = self._line_end, self.partitions.types  # A task must not be sent `self`.
        lines = self._wanted.select(
            F.col(LINE).cast("binary").alias("line"),
            F.col("_metadata.file_path").alias("file"),
            F.col("_metadata.file_block_start").alias("start"),
            F.expr("_metadata.file_block_length = _metadata.file_size AS is_whole"),
            *(column(name).alias(f"partition{at}") for at, name in enumerate(self.partitions.names)),
        )
        if line_end and not self.may_split:  # All the lines of a file go to one task, in their order.
            numbered = lines.withColumn("number", F.monotonically_increasing_id())
            in_order = numbered.repartition("file").sortWithinPartitions("file", "start", "number")
            lines = in_order.drop("number").withColumns({"start": F.lit(0), "is_whole": F.lit(True)})
        return lines, lambda batches: _parts_of_lines(batches, line_end, types)


def _parts_of_lines(batches: Batches, line_end: bytes, types: list[pa.DataType]) -> Iterator[Part]:
    """Puts the lines of each part together again, in a temporary file."""
    for (file, start, is_whole, *partition), runs in groupby(_runs(batches), lambda run: run[0]):
        with tempfile.TemporaryFile() as content:
            for _, lines in runs:
                as_list = pa.ListArray.from_arrays([0, len(lines)], lines.cast(pa.binary()))
                content.writelines([pc.binary_join(as_list, line_end)[0].as_buffer(), line_end])
            content.seek(0)
            values = [value.cast(kind) for value, kind in zip(partition, types, strict=True)]
            yield Part(_path(file.as_py()), lambda: content, start.as_py(), is_whole.as_py(), values)


def _runs(batches: Batches) -> Iterator[tuple[list[pa.Scalar], pa.Array]]:
    """Yields each run of lines that are from one part, after the values that describe that part."""
    for batch in filter(len, batches):
        lines, file, start = batch.columns[:3]
        changes = pc.or_(pc.not_equal(file[1:], file[:-1]), pc.not_equal(start[1:], start[:-1]))
        firsts = (pc.indices_nonzero(changes).to_numpy() + 1).tolist()
        for first, end in pairwise([0, *firsts, len(batch)]):
            yield [each[first] for each in batch.columns[1:]], lines[first:end]


def _spill(batches: Iterator[pa.RecordBatch], file: Path) -> None:
    if (first := next(batches, None)) is None:
        return
    text = [each.name for each in first.schema if pa.types.is_string(each.type)]
    with pq.ParquetWriter(file, first.schema, compression="none", use_dictionary=text) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


def _task_number() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _path(uri: str) -> str:
    return re.sub(r"^file:(//)?", "", unquote(uri))
