"""A column's distinct values and how often each occurs, found block by block and merged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array, runs
from sparktree.core.limits import MAX_VOCABULARY_BYTES


class Distinct(NamedTuple):
    values: pa.Array
    counts: Array

    def sorted(self) -> Distinct:
        order = pc.sort_indices(self.values)
        return Distinct(self.values.take(order), self.counts[order.to_numpy()])

    def exceeds(self, limit: int) -> bool:
        is_text = pa.types.is_string(self.values.type)
        text_bytes = pc.sum(pc.binary_length(self.values), min_count=0).as_py() if is_text else 0
        return len(self.values) > limit or text_bytes > MAX_VOCABULARY_BYTES


def enumerate_values(column: pa.Array) -> tuple[Distinct, Array]:
    """The distinct values, and each row's position among them from 1, or 0 for a null."""
    encoded = pc.dictionary_encode(column)
    codes = pc.fill_null(encoded.indices, -1).to_numpy() + 1
    size = len(encoded.dictionary) + 1
    return Distinct(encoded.dictionary, np.bincount(codes, minlength=size)[1:]), narrow(codes, size)


def narrow(codes: Array, width: int) -> Array:
    """Codes below `width` in the smallest type that holds them."""
    return codes.astype(np.min_scalar_type(width - 1), copy=False)


def merge_distinct(parts: Iterable[Distinct | None], limit: int) -> Distinct | None:
    """None stands for more values than the limit, in a part or in the whole."""
    merged = None
    for part in parts:
        if part is not None and merged is not None:
            both, codes = enumerate_values(pa.concat_arrays([merged.values, part.values]))
            counts = np.bincount(codes, np.concatenate([merged.counts, part.counts]), len(both.values) + 1)
            part = Distinct(both.values, counts[1:].astype(np.int64))
        if part is None or part.exceeds(limit):
            return None
        merged = part
    return merged


def bin_edges(values: Array, counts: Array, bins: int) -> Array:
    """Up to `bins` − 1 of the ascending `values`, which cut the rows into bins of about equal size."""
    if len(values) < bins:
        return values
    if len(values) == bins:
        return values[:-1]
    # A value that fills a bin alone counts as one bin, which leaves the others for the remaining values.
    descending = np.sort(counts)[::-1][:bins]
    shares = (counts.sum() - np.cumsum(descending) + descending) / np.arange(bins, 0, -1)
    share = shares[np.argmax(descending <= shares)]
    filled = np.cumsum(np.minimum(counts / share, 1.0))
    starts, _ = runs(np.ceil(filled - 1e-9))
    return values[starts[1:bins] - 1]
