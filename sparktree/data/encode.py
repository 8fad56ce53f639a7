"""Turns the values of features into codes, which are the small whole numbers that training counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.binning import Bins
from sparktree.core.values import to_numbers, with_nulls_as
from sparktree.data.pieces import TablePiece
from sparktree.data.vocabulary import positions_of


@dataclass(frozen=True)
class Codebook:
    """The codes of one column: 0 for a missing value, and from 1 up in the order of the values."""

    #: Its position among the described features.
    column: int
    #: Its categories, or else None. Those of an ordered categorical are in their own order.
    categories: pa.Array | None = None
    #: For a number, each code's highest value.
    edges: Array | None = None
    #: Whether the edges are all the values that there are.
    exact: bool = True

    @property
    def width(self) -> int:
        """How many codes there are, with that for a missing value."""
        return 1 + len(self.categories if self.edges is None else self.edges) + (not self.exact)  # type: ignore[arg-type]

    def codes(self, values: pa.Array) -> Array:
        """Returns the code of each value."""
        if self.edges is None:
            return category_codes(values, self.categories)
        codes = Bins(self.edges).codes(values, to_numbers(values))
        # A table that changed since it was profiled is reported when the pass ends, so the pass must end.
        return np.minimum(codes, self.width - 1) if self.exact else codes


def category_codes(values: pa.Array, categories: pa.Array) -> Array:
    """Returns each value's position among the categories, from 1. Any other value, and a null, is 0."""
    dtype = np.min_scalar_type(len(categories))
    if pa.types.is_dictionary(values.type):
        by_position = np.append(category_codes(values.dictionary, categories), 0).astype(dtype)
        return by_position.take(positions_of(values), mode="wrap")
    return (with_nulls_as(-1, pc.index_in(values, categories)) + 1).astype(dtype)


def code_type(codebooks: Sequence[Codebook]) -> np.dtype:
    """Returns the smallest unsigned type that holds the codes of all these columns."""
    return np.min_scalar_type(max(codebook.width for codebook in codebooks) - 1)


def encode_features(piece: TablePiece, codebooks: Sequence[Codebook]) -> Array:
    """Returns the codes of a piece's rows, with shape (codebooks, rows)."""
    codes = np.empty((len(codebooks), len(piece)), code_type(codebooks))
    rows = {codebook.column: (row, codebook) for row, codebook in zip(codes, codebooks, strict=True)}
    for at, values in enumerate(piece.features()):
        if at in rows:
            row, codebook = rows[at]
            row[:] = codebook.codes(values)
    return codes
