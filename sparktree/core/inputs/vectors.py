"""Reads the elements of Arrow columns that hold arrays, or pyspark.ml Vectors as Spark stores them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array, ranges, starts_of

#: A Vector's fields. Only a sparse one has a size and indices. pandas may have made doubles of its numbers.
VECTOR = pa.struct(
    {
        "type": pa.float64(),
        "size": pa.float64(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
VECTOR_FIELDS = {field.name for field in VECTOR}
_SPARSE = 0


def is_vector(arrow: pa.DataType) -> bool:
    """Tells whether a column of this type holds Vectors."""
    return pa.types.is_struct(arrow) and {field.name for field in arrow} == VECTOR_FIELDS


def lengths_of(column: pa.Array | pa.ChunkedArray) -> Array:
    """Returns how many elements each row's Vector or array has, or -1 for a null, with shape (rows,)."""
    if is_vector(column.type):
        size, values = (pc.struct_field(column, name) for name in ("size", "values"))
        lengths = pc.if_else(_is_sparse(column), size, pc.list_value_length(values))
    else:
        lengths = pc.list_value_length(column)
    return pc.fill_null(lengths.cast(pa.int64()), -1).to_numpy()


def array_elements(arrays: pa.Array, cells: pa.Array, positions: range) -> Iterator[pa.Array]:
    """Yields, for each position, the arrays' elements there. It is null where an array is too short.

    `cells` is `arrays.flatten()`, in whatever type the elements should have.
    """
    lengths = np.maximum(lengths_of(arrays), 0)
    starts = starts_of(lengths)
    return (cells.take(pa.array(starts + at, mask=lengths <= at)) for at in positions)


def vector_elements(vectors: pa.StructArray, positions: range) -> Iterator[pa.Array]:
    """Yields, for each position, the Vectors' elements there. It is null for NaN, and past a Vector's end."""
    indices, values = (pc.struct_field(vectors, name) for name in ("indices", "values"))
    stored = np.maximum(lengths_of(values), 0)
    # One more cell gives the rows that store nothing something to read. Adding zero turns -0.0 into 0.0.
    cells, starts = np.append(values.flatten().to_numpy(zero_copy_only=False), 0) + 0.0, starts_of(stored)

    sparse = np.flatnonzero(pc.fill_null(_is_sparse(vectors), False).to_numpy(zero_copy_only=False))
    owners, places = np.repeat(np.arange(len(sparse)), stored[sparse]), indices.flatten().to_numpy()
    wanted = (places >= positions.start) & (places < positions.stop)
    of_sparse = np.zeros((len(positions), len(sparse)))
    sparse_cells = cells[ranges(starts[sparse], stored[sparse])]
    of_sparse[places[wanted] - positions.start, owners[wanted]] = sparse_cells[wanted]

    lengths = lengths_of(vectors)
    for at, in_sparse in zip(positions, of_sparse, strict=True):
        elements = cells.take(starts + at, mode="clip")
        elements[sparse] = in_sparse
        elements[lengths <= at] = np.nan
        yield pa.array(elements, from_pandas=True)


def _is_sparse(vectors: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.equal(pc.struct_field(vectors, "type"), _SPARSE)
