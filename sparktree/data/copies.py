"""Draws among rows by their content, which no order or partitioning changes, while telling copies apart.

Equal rows are of two kinds. Where the features have few values, different cases look alike by chance, and
each copy is a row of its own. Where someone has oversampled a class, or a join has multiplied the rows, the
copies are clones of one case. Clones must stay on one side of any hold-out, or a model is judged on rows that
it has learned by heart.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from sparktree.core.arrays import Array, mix, runs
from sparktree.core.cores import row_ranges
from sparktree.data.block import Block
from sparktree.data.encode import Codebook

#: Runs a function on each block of a table, and returns the results in any order.
Gather = Callable[[Callable[[Block], Block]], list[Block]]

#: Copies may be clones only if the features could tell apart this many times the table's rows.
_LEAST_ROOM = 30
#: By chance, rows with equal features often differ in their labels. Fewer such rows than this for each
#: repeated row are a sign of clones.
_MOST_CONFLICTS = 0.15
#: A row that makes up more than this share of a table, with more than so many copies, is simply common.
_MOST_CLONED_SHARE, _FEW_COPIES = 0.02, 10
_ROWS_TO_INSPECT = 100_000
#: So few rows do not tell what is usual.
_FEW_ROWS = 10
#: So many rows' hashes stay in the processor's cache.
_HASHED_AT_ONCE = 2**15


def row_hashes(block: Block) -> Array:
    """Returns a 64-bit hash of each row's codes, label and weight. Its frequency plays no part."""
    hashes = mix(block.labels.astype(np.float64).view(np.uint64))
    if block.weights is not None:
        hashes = mix(hashes ^ block.weights.view(np.uint64))
    return mix(absorb(hashes, block.codes))


def feature_hashes(block: Block) -> Array:
    """Returns a 64-bit hash of each row's codes alone."""
    return mix(absorb(np.zeros(len(block.labels), np.uint64), block.codes))


def absorb(hashes: Array, columns: Sequence[Array] | Array) -> Array:
    """Stirs columns of unsigned numbers into the rows' hashes, in place, and returns the hashes."""
    for chunk in row_ranges(len(hashes), _HASHED_AT_ONCE):
        own = hashes[chunk]
        for column in columns:
            own += column[chunk]
            own *= np.uint64(0x9E3779B97F4A7C15)
            own ^= own >> np.uint64(29)
    return hashes


def uniform(hashes: Array, salt: int) -> Array:
    """Returns a number from 0 up to 1 for each hash. Another salt gives independent numbers."""
    salted = hashes + mix(np.array([salt % 2**64], np.uint64))
    return (mix(salted) >> np.uint64(11)) * 2.0**-53


def merge_copies(block: Block) -> Block:
    """Returns each distinct row once, in the order of the hashes. Its frequency is how often it occurs."""
    hashes = row_hashes(block)
    order = np.argsort(hashes)
    block, hashes = block.take(order), hashes[order]
    twins = np.flatnonzero(hashes[1:] == hashes[:-1])
    is_new = np.ones(len(order), bool)
    is_new[twins + 1] = (block.codes[:, twins] != block.codes[:, twins + 1]).any(axis=0)
    starts = np.flatnonzero(is_new)
    distinct = block.take(starts) if len(twins) else block
    return distinct._replace(frequencies=np.add.reduceat(copies_of(block), starts))


def without_copies(block: Block) -> Block:
    """Returns each distinct row once. There are no frequencies if all would be 1, which is quicker."""
    merged = merge_copies(block)
    return merged._replace(frequencies=None) if merged.population == len(merged.labels) else merged


def copies_of(block: Block) -> Array:
    """Returns the block's frequencies as an array, even where they are None."""
    return np.ones(len(block.labels)) if block.frequencies is None else block.frequencies


def find_clone_limit(gather: Gather, codebooks: Iterable[Codebook], population: int) -> float:
    """Returns the most copies that a row of this table can have and be taken for one case and its clones.

    It is 0 if chance explains the table's copies. This takes at most one pass, over blocks merged or not.
    """
    return _clone_limit(population) if _sample_if_cloned(gather, codebooks, population) else 0.0


def find_usual_clones(
    gather: Gather, codebooks: Iterable[Codebook], population: int, regression: bool
) -> float:
    """Returns how many times a usual case occurs, which is 1 unless most cases have been cloned.

    This takes at most one pass, over blocks merged or not.
    """
    sample = _sample_if_cloned(gather, codebooks, population)
    copies = usual_copies(sample, regression) if sample else 1.0
    return copies if copies <= _clone_limit(population) else 1.0


def _clone_limit(population: int) -> float:
    return max(_MOST_CLONED_SHARE * population, _FEW_COPIES)


def _sample_if_cloned(gather: Gather, codebooks: Iterable[Codebook], population: int) -> Block | None:
    """Returns a sample of the distinct rows, or None if chance explains the table's copies."""
    room = sum(math.log(max(codebook.width - 1, 1)) for codebook in codebooks)
    if room < math.log(_LEAST_ROOM * population):
        return None
    sample = merge_copies(Block.join(gather(partial(_sample_by_features, _ROWS_TO_INSPECT / population))))
    conflicts = len(sample.labels) - len(np.unique(feature_hashes(sample)))
    are_clones = conflicts < _MOST_CONFLICTS * np.count_nonzero(copies_of(sample) > 1)
    return sample if are_clones else None


def _sample_by_features(share: float, block: Block) -> Block:
    """Returns about this share of the rows. Rows with equal features are all in it, or all out of it."""
    return block.take(np.flatnonzero(uniform(feature_hashes(block), 0) < share))


def independent_cases(merged: Block, clone_limit: float) -> Array:
    """Returns how many independent cases each distinct row stands for: 1 for clones, or else its copies."""
    copies = copies_of(merged)
    return np.where(copies <= clone_limit, 1.0, copies)


def usual_copies(merged: Block, regression: bool) -> float:
    """Returns the median number of copies of some distinct rows, or 1 if they are too few to tell.

    The commonest class is left out, since it is the rarer ones that get oversampled and that splits rest on.
    """
    copies = copies_of(merged)
    if not regression:
        copies = copies[merged.labels != np.bincount(merged.labels.astype(np.int64), minlength=1).argmax()]
    return float(np.sort(copies)[(len(copies) - 1) // 2]) if len(copies) > _FEW_ROWS else 1.0


def hold_out(merged: Block, fraction: float, clone_limit: float = 0.0) -> tuple[Block, Block]:
    """Returns the rows to keep, and that fraction of the rows. Only clones are sure to stay together."""
    copies, cases = copies_of(merged), independent_cases(merged, clone_limit)
    held = np.floor(cases * fraction + uniform(row_hashes(merged), 1)) * (copies / cases)
    return merged.with_frequencies(copies - held), merged.with_frequencies(held)


def split_by_content(block: Block, parts: int) -> Iterator[tuple[int, Block]]:
    """Yields the rows of each part under its number. A row's copies get the same part in any block."""
    part = (row_hashes(block) % np.uint64(parts)).astype(np.min_scalar_type(parts))
    order = np.argsort(part, kind="stable")
    for start, length in zip(*runs(part[order]), strict=True):
        yield int(part[order[start]]), block.take(order[start : start + length])
