"""A histogram as the search reads it, and the splits that the search proposes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, ranges, runs, starts_of
from sparktree.core.nodes import MISSING, unpair
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.criteria import x_log_x
from sparktree.learn.objective import Objective


class Cells(NamedTuple):
    """The cells of a histogram that hold known values.

    A cell holds the statistics of the rows at one node that have one code of one feature. The cells of a
    feature at a node lie together in ascending order of code, and are called a segment.
    """

    code: Array
    #: With shape (sums, cells).
    stats: Array
    # The rest have one element, or column, per segment.
    starts: Array
    lengths: Array
    feature: Array
    #: The node's position in its batch.
    position: Array
    #: The statistics of the rows that have a value, and of those that lack it.
    known: Array
    missing: Array
    known_weight: Array
    #: Known and missing together.
    weight: Array

    @classmethod
    def of(cls, histogram: Histogram, batch_size: int, objective: Objective, missing_is_known: bool) -> Cells:
        """Reads a piece of a batch's histogram. With `missing_is_known`, missing is one more category."""
        segment, code = unpair(histogram.keys)
        stats = histogram.stats
        holes = code[:0] if missing_is_known else np.flatnonzero(code == MISSING)
        hole_segments = segment[holes]
        if len(holes):
            kept = np.flatnonzero(code)
            segment, code, stats = segment.take(kept), code.take(kept), stats.take(kept, axis=1)
        starts, lengths = runs(segment)
        known = np.add.reduceat(stats, starts, axis=1)
        missing = np.zeros_like(known)
        if len(holes):
            _, at, hole = np.intersect1d(segment[starts], hole_segments, True, return_indices=True)
            missing[:, at] = histogram.stats[:, holes[hole]]
        feature, position = np.divmod(segment[starts], batch_size)
        weights = objective.weight(known), objective.weight(known + missing)
        return cls(code, stats, starts, lengths, feature, position, known, missing, *weights)

    def spread(self, per_segment: Array) -> Array:
        """Repeats each segment's value for each of its cells."""
        return np.repeat(per_segment, self.lengths, axis=-1)

    def cells_of(self, segments: Array) -> Array:
        """Returns the positions of all the cells of some segments."""
        return ranges(self.starts[segments], self.lengths[segments])

    def select(self, segments: Array) -> Cells:
        """Returns only these segments, which must be in ascending order."""
        if len(segments) == len(self.starts):
            return self
        cells, starts = self.cells_of(segments), starts_of(self.lengths[segments])
        rest = (each.take(segments, axis=-1) for each in self[3:])
        return Cells(self.code.take(cells), self.stats.take(cells, axis=1), starts, *rest)

    def split_info(self, branch_terms: Array, placed_weight: Array) -> Array:
        """Returns the entropy of each segment's division into branches, which the gain ratio divides by.

        `branch_terms` is the sum of `x_log_x` over the branches' weights. The rows in none are one more.
        """
        parts = branch_terms + x_log_x(np.maximum(self.weight - placed_weight, 0))
        return (x_log_x(self.weight) - parts) / self.weight

    def two_way_info(self, left_weight: Array, right_weight: Array) -> Array:
        """Returns `split_info` for two branches of these weights."""
        return self.split_info(x_log_x(left_weight) + x_log_x(right_weight), left_weight + right_weight)


class Branches(NamedTuple):
    """Where some splits send each code, in ascending order of split and code."""

    #: These four have an element, or a column, for each code of each split.
    split: Array
    code: Array
    branch: Array
    stats: Array
    #: For each split, the missing rows that are in none of `stats`.
    missing: Array
    #: For each split, the branch that is best for missing values, from 1, or 0 if neither is.
    default: Array

    @classmethod
    def in_two(cls, codes: Array, left: Array, right: Array, missing: Array, default: Array) -> Branches:
        """Describes splits in two. `codes` has shape (splits, 2): the last code left and the first right."""
        splits = np.arange(2 * len(codes))
        stats = np.stack([left, right], axis=2).reshape(len(left), -1)
        return cls(splits >> 1, codes.reshape(-1), splits & 1, stats, missing, default)


class Candidates(NamedTuple):
    """The best split of one kind for some (feature, node) pairs."""

    kind: int
    feature: Array
    position: Array
    #: Impurity saved per unit of the node's weight, less any charge; -inf where no split is valid.
    gain: Array
    split_info: Array
    #: Works out the branches of the candidates that win.
    branches: Callable[[Array], Branches]
    #: The gain that is as much evidence as one bit. It is set only where the recipe weighs evidence.
    bit: Array | None = None
