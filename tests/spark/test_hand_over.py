"""The parts by which rows get from the JVM, or from the rows that it names, into a task."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import TreeClassifier
from sparktree.spark.compat import can_skip_measuring, unmeasured_batches
from sparktree.spark.packing import cells_of, unpack
from sparktree.spark.sources.cursor import RowCursor
from sparktree.spark.sources.source import NeedsJvm

ROWS_PER_BATCH = "spark.sql.execution.arrow.maxRecordsPerBatch"


@pytest.fixture
def cursor(tmp_path):
    """Each of the 100 rows holds its own position. `cursor.opened` lists the row groups as they are read."""
    pq.write_table(pa.table({"position": range(100)}), tmp_path / "rows.parquet", row_group_size=30)
    file, opened = pq.ParquetFile(tmp_path / "rows.parquet"), []
    cursor = RowCursor(file, lambda group: opened.append(group) or file.iter_batches(7, [group]))
    cursor.opened = opened
    return cursor


def read(cursor, positions):
    return [each for batch in cursor.rows_at(np.array(positions)) for each in batch["position"].to_pylist()]


@pytest.mark.parametrize("seed", range(5))
def test_a_cursor_gives_the_rows_that_are_asked_for_in_any_order_of_requests(cursor, seed):
    random = np.random.default_rng(seed)
    for size in (1, 7, 40, 300):
        positions = sorted(random.integers(100, size=size).tolist())
        assert read(cursor, positions) == positions
    assert read(cursor, range(100)) == list(range(100))


def test_a_cursor_decodes_only_the_groups_that_it_needs_and_each_once(cursor):
    for positions in ([1, 2], [2, 20], [29, 95], [99]):
        assert read(cursor, positions) == positions
    assert cursor.opened == [0, 3]
    with pytest.raises(NeedsJvm, match="fewer rows"):
        read(cursor, [100])


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2, 3], [4, 5, 6]],
        [[1.5, None, 3.0], [4.0, 5.0, 6.0]],
        [[True, False, True], [False] * 3],
        [["a", "b", None], ["c", "a", "a"]],
    ],
    ids=["integers", "nulls", "booleans", "text"],
)
def test_unpacking_gives_the_columns_of_sliced_batches(rows):
    batch = pa.array(rows * 2)
    cells = cells_of([0, 1, 2], pa.chunked_array([batch[1:], batch[:0], batch[:1]]))
    in_order = [*(rows * 2)[1:], rows[0]]
    assert [each.to_pylist() for each in unpack([[0, 1, 2]], [cells])] == np.array(
        in_order, object
    ).T.tolist()


def batch_sizes(df):
    def sizes(batches):
        return (pa.record_batch([pa.array([len(each)])], ["id"]) for each in batches)

    return df.mapInArrow(sizes, "id long")


def first_batch(df):
    return batch_sizes(df).collect()[0].id


def test_batches_are_smaller_only_within_the_block_and_unless_the_user_has_chosen(spark):
    df = spark.range(0, 20_000, 1, 1)
    if not can_skip_measuring(df):
        pytest.skip("needs classic Spark 4")
    with unmeasured_batches(spark):
        assert first_batch(df) == 4096
        spark.conf.set(ROWS_PER_BATCH, 500)
        try:
            assert first_batch(df) == 500
            spark.conf.set(ROWS_PER_BATCH, 0)
            assert not can_skip_measuring(df)
        finally:
            spark.conf.unset(ROWS_PER_BATCH)
    assert first_batch(df) == 10_000


def test_a_query_with_python_of_its_own_keeps_its_batches(spark):
    assert not can_skip_measuring(batch_sizes(spark.range(10)))


@pytest.mark.parametrize("length", [10, 8191, 8192, 8193, 100_000])
def test_long_texts_arrive_whole(spark, length):
    """With two columns of text, each may have 8,192 bytes before the JVM must measure its batches."""
    text = f"concat(id % 3, repeat('x', {length - 1}))"
    df = spark.range(0, 60, 1, 2).selectExpr(f"{text} AS text", "if(id % 3 = 0, 'a', 'b') AS label")
    tree = TreeClassifier(algorithm="cart").fit(df).tree
    assert tree.predict({"text": [f"{start}{'x' * (length - 1)}" for start in range(3)]}) == ["a", "b", "b"]
