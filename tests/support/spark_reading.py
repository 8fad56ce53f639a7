"""What training sees of a DataFrame, beside what Spark shows of it."""

import os

import pyarrow as pa

from sparktree.learn.in_memory import encode_arrow
from sparktree.settings import Settings
from sparktree.spark import encoding

WHOLE_FILES, NAMED_ROWS, JVM = "in the tasks", "at the rows that Spark names", "through the JVM"
#: Connect shows no plan, and older versions of pyarrow cannot verify a page's checksum.
READS_FILES = "SPARK_REMOTE" not in os.environ and int(pa.__version__.split(".")[0]) >= 15


def way_taken(said):
    """The last way of reading that was logged."""
    line = [each for each in said.messages if each.startswith("Reading the table")][-1]
    return next(way for way in (JVM, WHOLE_FILES, NAMED_ROWS) if way in line)


def encoded(df):
    """The spec, every bin's edge and every row's codes, which is more than any one tree looks at."""
    with encoding.encoder_of(df) as encoder:
        return _contents(encoder.encode(Settings()))


def collected(df):
    """The rows that `df.collect()` gives, as an Arrow table. Its numbers must be doubles or bigints."""
    return pa.Table.from_pylist([row.asDict() for row in df.collect()])


def assert_reads_as_spark_does(df):
    assert encoded(df) == _contents(encode_arrow(collected(df), Settings()))


def _contents(table):
    block = table.collect()
    edges = [None if each.edges is None else each.edges.tolist() for each in table.profile.codebooks]
    return table.profile.spec, edges, sorted(zip(block.labels.tolist(), *block.codes.tolist(), strict=True))
