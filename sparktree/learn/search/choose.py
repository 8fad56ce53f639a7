"""Chooses among the candidates of all features."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, round_to, runs, starts_of
from sparktree.learn.count.histogram import Histogram
from sparktree.learn.count.layout import Layout
from sparktree.learn.recipe import Recipe
from sparktree.learn.search.cells import Branches, Candidates, Cells
from sparktree.learn.search.cuts import gain_of_a_bit, propose_cuts, propose_is_missing
from sparktree.learn.search.groups import propose_multiway, propose_two_groups
from sparktree.learn.search.ties import first_best

#: C4.5 lets a split fall this far short of the average gain.
_AVERAGE_SLACK = 1e-3
_STATS_AT_ONCE = 120_000
#: Under `auto`, a split must save this many bits beyond what it is charged.
_SPARE_BITS = 1.25
#: A feature whose split of the root saves this many bits has a relevance of one half.
_HALF_RELEVANT_BITS = 20.0
#: A feature that is surely relevant has a head start of this many bits at every node.
_RELEVANCE_BITS = 9.0
#: `auto` divides a gain by this power of the split's entropy. The gain ratio has 1, and the plain gain 0.
_RATIO_POWER = 0.6


class Splits(NamedTuple):
    """Chosen splits of one kind."""

    kind: int
    #: Each split's node, by its position in the batch.
    position: Array
    feature: Array
    branches: Branches


def propose(counts: Iterable[Histogram], batch_size: int, recipe: Recipe, layout: Layout) -> list[Candidates]:
    """Finds each feature's best splits at each node of a batch, from the batch's histograms."""
    pieces = _in_even_pieces(counts, batch_size, layout)
    return [each for piece in pieces for each in _propose_for_piece(piece, batch_size, recipe, layout)]


def _propose_for_piece(
    counts: Histogram, batch_size: int, recipe: Recipe, layout: Layout
) -> list[Candidates]:
    objective = layout.objective
    is_categorical = _is_categorical(counts, batch_size, layout)
    groups_missing = is_categorical and not (recipe.blends or recipe.multiway)
    cells = Cells.of(counts, batch_size, objective, missing_is_known=groups_missing)
    if not len(cells.code):
        return []
    if not is_categorical:
        found = [propose_cuts(cells, recipe, objective)]
    elif recipe.multiway:
        found = [propose_multiway(cells, recipe, objective)]
    else:
        found = [propose_two_groups(cells, layout.widths - 1, recipe, objective)]
    if recipe.tests_missing and cells.missing.any():
        found.append(propose_is_missing(cells, recipe, objective))
    bit = gain_of_a_bit(cells, recipe, objective) if recipe.weighs_evidence else None
    return [each._replace(bit=bit) for each in found]


def _is_categorical(piece: Histogram, batch_size: int, layout: Layout) -> bool:
    return bool(layout.categorical[(piece.keys[0] >> 32) // batch_size])


def _in_even_pieces(pieces: Iterable[Histogram], batch_size: int, layout: Layout) -> Iterator[Histogram]:
    """Yields the histograms in pieces that hold one kind of feature, and are of about one size.

    That size is large enough to be worth NumPy's calls, and small enough for the cache.
    """
    enough = max(1, _STATS_AT_ONCE // layout.objective.width)
    held: dict[bool, list[Histogram]] = {False: [], True: []}
    for piece in (each for each in pieces if len(each.keys)):
        # A piece is cut only where a segment starts.
        cuts = np.searchsorted(piece.keys, piece.keys[enough::enough] >> 32 << 32).tolist()
        own = held[_is_categorical(piece, batch_size, layout)]
        for start, stop in pairwise(sorted({0, *cuts, len(piece.keys)})):
            own.append(Histogram(piece.keys[start:stop], piece.stats[:, start:stop]))
            if 2 * sum(len(each.keys) for each in own) >= enough:
                yield Histogram.join(own)
                own.clear()
    yield from (Histogram.join(own) for own in held.values() if own)


def gain_ratio(gain: Array, split_info: Array) -> Array:
    """Returns C4.5's gain ratio, or 0 for a split that leaves all the rows together."""
    return np.divide(gain, split_info, out=np.zeros_like(gain), where=split_info > 1e-12)


def relevance_of_features(at_root: list[Candidates], features: int) -> Array:
    """Returns how surely each feature matters, from 0 up to 1, by the bits that its best split saves."""
    bits = np.zeros(features)
    for each in at_root:
        assert each.bit is not None
        saved = np.divide(each.gain, each.bit, out=np.zeros_like(each.gain), where=each.bit > 0)
        np.maximum.at(bits, each.feature, saved)
    # The last bits of a logarithm differ between processors, and the model file must not.
    return round_to(bits / (bits + _HALF_RELEVANT_BITS), 2.0**-12)


def choose_splits(
    counts: Iterable[Histogram], any_gain_will_do: Array, recipe: Recipe, layout: Layout
) -> Iterator[Splits]:
    """Yields the best split of each node of a batch that should be split.

    `any_gain_will_do` marks the nodes that are to be split even if that gains nothing.
    """
    return best_of(propose(counts, len(any_gain_will_do), recipe, layout), any_gain_will_do, recipe, layout)


def best_of(
    proposals: list[Candidates], any_gain_will_do: Array, recipe: Recipe, layout: Layout
) -> Iterator[Splits]:
    """Does the work of `choose_splits` for candidates that have been proposed already."""
    if not proposals:
        return
    winners = np.sort(_winners(proposals, any_gain_will_do, recipe, layout))
    offsets = starts_of(np.array([len(each.gain) for each in proposals]))
    by_proposal = np.split(winners, np.searchsorted(winners, offsets[1:]))
    for candidates, offset, won in zip(proposals, offsets, by_proposal, strict=True):
        if len(won := won - offset):
            yield Splits(
                candidates.kind, candidates.position[won], candidates.feature[won], candidates.branches(won)
            )


def _winners(proposals: list[Candidates], any_gain_will_do: Array, recipe: Recipe, layout: Layout) -> Array:
    """Returns where each node's best candidate lies, when all the proposals are put end to end."""
    fields = zip(
        *((each.feature, each.position, each.gain, each.split_info) for each in proposals), strict=True
    )
    feature, position, score, info = map(np.concatenate, fields)
    is_valid = score >= (recipe.min_gain or -1.0)
    if recipe.weighs_evidence:
        bit = np.concatenate([each.bit for each in proposals])
        is_valid &= score > _SPARE_BITS * bit
        if recipe.relevance is not None:
            score = score + _RELEVANCE_BITS * recipe.relevance[feature] * bit
    valid = np.flatnonzero(is_valid)
    order = valid[np.argsort(position[valid] * len(layout.widths) + feature[valid], kind="stable")]
    if not len(order):
        return order
    starts, lengths = runs(position[order])
    score = score[order]
    if recipe.by_ratio and recipe.weighs_evidence:
        score = gain_ratio(score, np.maximum(info[order], 0) ** _RATIO_POWER)
    elif recipe.by_ratio:
        has_many_values = layout.categorical & (layout.widths - 1 >= recipe.many_categories)
        is_averaged = (~has_many_values | has_many_values.all())[feature[order]]
        is_enough = _reaches_average(score, is_averaged, starts, lengths)
        score = np.where(is_enough, gain_ratio(score, info[order]), -np.inf)
    best = first_best(score, starts, lengths, recipe)
    gains = score[best] > recipe.tolerance * recipe.criterion.scale(score[best])
    return order[best[gains | any_gain_will_do[position[order[best]]]]]


def _reaches_average(gain: Array, is_averaged: Array, starts: Array, lengths: Array) -> Array:
    """Marks the candidates whose gain is at least their node's average. C4.5 compares only those."""
    number = np.add.reduceat(is_averaged, starts, dtype=np.int64)
    average = np.where(number, np.add.reduceat(gain * is_averaged, starts) / np.maximum(number, 1), np.inf)
    return gain >= np.repeat(average - _AVERAGE_SLACK, lengths)
